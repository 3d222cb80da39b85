//! `mysql://` and `mariadb://` URLs, with the parameters of the `mysql` client.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::SourceConfig;
use crate::error::{Result, did_you_mean};
use crate::mysql_client::SslMode;
use crate::source::url::{self, Parts, keyword, or};

const EXAMPLE: &str = "mysql://user:password@host:3306/database";
const PARAMETERS: &str = "user password socket ssl-mode ssl-ca ssl-cert ssl-key connect-timeout";

pub struct Address {
    pub host: String,
    pub port: u16,
    /// Takes the place of the host and the port.
    pub socket: Option<PathBuf>,
    pub user: String,
    pub password: String,
    pub database: Option<String>,
    pub ssl_mode: SslMode,
    pub authority: Option<PathBuf>,
    client_certificate: Option<PathBuf>,
    client_key: Option<PathBuf>,
    pub connect_timeout: Duration,
}

impl Address {
    pub fn resolve(config: &SourceConfig) -> Result<Self> {
        let (mut address, in_url) = url::read(config, |url| Self::parse(url, &config.folder))?;
        let password = url::password(config, in_url, "MYSQL_PWD")?.unwrap_or_default();
        address.password = String::from_utf8(password).map_err(|_| config.url.at.fault("the password is not UTF-8"))?;
        Ok(address)
    }

    /// The files of the client's certificate and key.
    pub fn identity(&self) -> Option<(&Path, &Path)> {
        self.client_certificate.as_deref().map(|file| (file, self.client_key.as_deref().unwrap_or(file)))
    }

    /// A password is sent as it is only where no one else can read it.
    pub fn is_private(&self) -> bool {
        self.socket.is_some() || self.ssl_mode >= SslMode::Required
    }

    fn parse(text: &str, folder: &Path) -> Result<(Self, Option<Vec<u8>>), String> {
        use SslMode::{Disabled, Preferred, Required, VerifyCa, VerifyIdentity};
        let Parts { host, port, user, mut password, database, parameters } = Parts::parse(text, EXAMPLE)?;
        let mut address = Self {
            host: or(host, "localhost"),
            port: port.unwrap_or(3306),
            socket: None,
            user: or(user, &std::env::var("USER").unwrap_or_else(|_| "root".into())),
            password: String::new(),
            database: Some(database).filter(|name| !name.is_empty()),
            ssl_mode: Preferred,
            authority: None,
            client_certificate: None,
            client_key: None,
            connect_timeout: Duration::from_secs(10),
        };
        let mut mode = None;
        for (name, value) in parameters {
            match name.replace('_', "-").as_str() {
                "user" => address.user = value,
                "password" => password = Some(value.into()),
                "socket" => address.socket = Some(folder.join(value)),
                "ssl-mode" | "sslmode" => {
                    let words = ["DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"];
                    let meanings = [Disabled, Preferred, Required, VerifyCa, VerifyIdentity];
                    mode = Some(keyword(&name, &value.replace('-', "_"), words, meanings)?);
                }
                "ssl-ca" => address.authority = Some(folder.join(value)),
                "ssl-cert" => address.client_certificate = Some(folder.join(value)),
                "ssl-key" => address.client_key = Some(folder.join(value)),
                "connect-timeout" => match value.parse::<u16>() {
                    Ok(0) => address.connect_timeout = Duration::MAX,
                    Ok(seconds) => address.connect_timeout = Duration::from_secs(seconds.into()),
                    Err(_) => return Err(format!("has a `{name}` that is no number up to 65535")),
                },
                _ => {
                    let nearest = did_you_mean(&name, PARAMETERS.split(' '));
                    return Err(format!("has the unknown parameter `{name}`{nearest}"));
                }
            }
        }
        address.ssl_mode = mode.unwrap_or(if address.authority.is_some() { VerifyCa } else { Preferred });
        if address.ssl_mode == VerifyCa && address.authority.is_none() {
            return Err("has `ssl-mode=VERIFY_CA`, which needs `ssl-ca`".into());
        }
        if address.socket.is_some() {
            address.ssl_mode = Disabled;
        }
        Ok((address, password))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.socket {
            Some(path) => path.display().fmt(f),
            None => url::write_place(f, &self.host, self.port),
        }
    }
}
