//! The config's URL, whose parameters mean what they mean to libpq.

use tailrace_copy::Config;
use tailrace_sdk::net::TlsCheck;
use tailrace_sdk::{Description, Failure, Result, ServerUrl};

const PARAMETERS: &str =
    "user, password, dbname, sslmode, sslrootcert, sslcert, sslkey, connect_timeout, application_name and options";

#[derive(Clone, Copy, PartialEq)]
pub enum Privacy {
    Plain,
    Preferred,
    Required(TlsCheck),
}

pub struct Address {
    pub url: ServerUrl,
    pub user: String,
    pub password: Option<String>,
    pub privacy: Privacy,
    pub connect_seconds: u64,
    pub database: String,
    pub application_name: String,
    pub options: String,
    authority: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

fn fault(what: impl Into<String>) -> Failure {
    Failure::bad_config("url", what)
}

impl Address {
    pub fn of(config: &Config) -> Result<Self> {
        let mut url = ServerUrl::parse("url", &config.url, &["postgres", "postgresql"], 5432)?;
        let parameters = std::mem::take(&mut url.parameters);
        let mut address = Self {
            user: url.user.take().unwrap_or_else(|| "postgres".into()),
            password: url.password.take(),
            privacy: Privacy::Preferred,
            connect_seconds: 10,
            database: url.path.clone(),
            application_name: "tailrace".into(),
            options: String::new(),
            authority: None,
            certificate: None,
            key: None,
            url,
        };
        for (name, value) in parameters {
            address.set(&name.to_lowercase(), value)?;
        }
        address.password = config.password.clone().or(address.password);
        if address.database.is_empty() {
            address.database = address.user.clone();
        }
        if address.authority.take_if(|roots| roots == "system").is_some() {
            address.privacy = Privacy::Required(TlsCheck::IssuerAndName);
        }
        if address.authority.is_some() && address.privacy == Privacy::Required(TlsCheck::Nothing) {
            address.privacy = Privacy::Required(TlsCheck::Issuer);
        }
        Ok(address)
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        match name {
            "user" => self.user = value,
            "password" => self.password = Some(value),
            "dbname" => self.database = value,
            "sslmode" => self.privacy = privacy(&value)?,
            "sslrootcert" => self.authority = Some(value),
            "sslcert" => self.certificate = Some(value),
            "sslkey" => self.key = Some(value),
            "channel_binding" if matches!(value.as_str(), "disable" | "prefer") => {}
            "channel_binding" => {
                return Err(fault("asks for `channel_binding`, which this sink lacks; use `sslmode=verify-full`"));
            }
            "connect_timeout" => {
                let seconds = value.parse::<u16>().map_err(|_| fault("has a `connect_timeout` that is no number"))?;
                self.connect_seconds = if seconds == 0 { u16::MAX } else { seconds }.into();
            }
            "application_name" => self.application_name = value,
            "options" => self.options = value,
            _ => return Err(fault(format!("has the unknown parameter `{name}`; the known ones are {PARAMETERS}"))),
        }
        Ok(())
    }

    pub fn state_needs(&self, needs: &Description) {
        needs.needs_net(&self.url.place());
        needs.needs_tls(self.authority.as_deref(), self.certificate.as_deref(), self.key.as_deref());
    }
}

fn privacy(mode: &str) -> Result<Privacy> {
    Ok(match mode.to_lowercase().as_str() {
        "disable" => Privacy::Plain,
        "allow" | "prefer" => Privacy::Preferred,
        "require" => Privacy::Required(TlsCheck::Nothing),
        "verify-ca" => Privacy::Required(TlsCheck::Issuer),
        "verify-full" => Privacy::Required(TlsCheck::IssuerAndName),
        _ => {
            return Err(fault("has an `sslmode` other than disable, allow, prefer, require, verify-ca or verify-full"));
        }
    })
}
