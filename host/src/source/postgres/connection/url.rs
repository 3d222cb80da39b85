//! `postgres://` URLs, with libpq's parameters.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::config::ChannelBinding;

use crate::config::SourceConfig;
use crate::error::{Result, did_you_mean};
use crate::source::url::{self, Parts, keyword, or};

const EXAMPLE: &str = "postgres://user:password@host:5432/database";
const PARAMETERS: &str = "host port user password dbname sslmode sslrootcert sslcert sslkey channel_binding \
    connect_timeout application_name options";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Roots {
    System,
    File(PathBuf),
}

pub struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: Option<Vec<u8>>,
    pub database: String,
    pub ssl_mode: SslMode,
    pub roots: Option<Roots>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub channel_binding: ChannelBinding,
    pub connect_timeout: Duration,
    pub application_name: String,
    pub options: String,
}

impl Address {
    pub fn resolve(config: &SourceConfig) -> Result<Self> {
        let mut address = url::read(config, |url| Self::parse(url, &config.folder))?;
        address.password = url::password(config, address.password, "PGPASSWORD")?;
        Ok(address)
    }

    fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let Parts { host, port, user, password, database, parameters } = Parts::parse(text, EXAMPLE)?;
        let mut address = Self {
            host: or(host, "localhost"),
            port: port.unwrap_or(5432),
            user: or(user, &std::env::var("USER").unwrap_or_else(|_| "postgres".into())),
            password,
            database,
            ssl_mode: SslMode::Prefer,
            roots: None,
            client_certificate: None,
            client_key: None,
            channel_binding: ChannelBinding::Prefer,
            connect_timeout: Duration::from_secs(10),
            application_name: "tailrace".into(),
            options: String::new(),
        };
        for (name, value) in parameters {
            address.set(&name, value, folder)?;
        }
        if address.host.contains(',') {
            return Err("has several hosts; a replication slot lives on one, so name that one".into());
        }
        if address.roots == Some(Roots::System) {
            address.ssl_mode = SslMode::VerifyFull;
        }
        address.database = or(address.database, &address.user);
        Ok(address)
    }

    fn set(&mut self, name: &str, value: String, folder: &Path) -> Result<(), String> {
        use SslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};
        let number = || value.parse::<u16>().map_err(|_| format!("has a `{name}` that is no number up to 65535"));
        match name {
            "host" => self.host = value,
            "port" => self.port = number()?,
            "user" => self.user = value,
            "password" => self.password = Some(value.into()),
            "dbname" => self.database = value,
            "sslmode" => {
                let words = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
                self.ssl_mode = keyword(name, &value, words, [Disable, Allow, Prefer, Require, VerifyCa, VerifyFull])?;
            }
            "sslrootcert" if value == "system" => self.roots = Some(Roots::System),
            "sslrootcert" => self.roots = Some(Roots::File(folder.join(value))),
            "sslcert" => self.client_certificate = Some(folder.join(value)),
            "sslkey" => self.client_key = Some(folder.join(value)),
            "channel_binding" => {
                let meanings = [ChannelBinding::Disable, ChannelBinding::Prefer, ChannelBinding::Require];
                self.channel_binding = keyword(name, &value, ["disable", "prefer", "require"], meanings)?;
            }
            "connect_timeout" if number()? == 0 => self.connect_timeout = Duration::MAX,
            "connect_timeout" => self.connect_timeout = Duration::from_secs(number()?.into()),
            "application_name" => self.application_name = value,
            "options" => self.options = value,
            "pgbouncer" => return Err(format!("is meant for PgBouncer; {}", super::POOLER)),
            _ => {
                return Err(format!("has the unknown parameter `{name}`{}", did_you_mean(name, PARAMETERS.split(' '))));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        url::write_place(f, &self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(url: &str) -> Result<(String, String, String, String), String> {
        let address = Address::parse(url, Path::new("."))?;
        let password = String::from_utf8(address.password.clone().unwrap_or_default()).unwrap();
        Ok((address.to_string(), address.user, password, address.database))
    }

    #[test]
    fn urls_are_read_as_libpq_reads_them() {
        for (url, expected) in [
            ("postgres://me:p%40ss%2F@db:6000/my%20shop", ("db:6000", "me", "p@ss/", "my shop")),
            ("PostgreSQL://me:p@ss@[::1]", ("[::1]:5432", "me", "p@ss", "me")),
            ("postgres://me@/shop?host=/run/pg&password=a+b", ("/run/pg:5432", "me", "a+b", "shop")),
        ] {
            let (place, user, password, database) = parts(url).unwrap();
            assert_eq!((&*place, &*user, &*password, &*database), expected);
        }
    }

    #[test]
    fn an_unescaped_password_is_refused_without_being_shown() {
        for url in
            ["postgres://me:12/hunter@db/shop", "postgres://me:hunter#2@db/shop", "postgres://me:1?hunter=2@db/shop"]
        {
            let fault = parts(url).unwrap_err();
            assert!(fault.starts_with("must have the form") && !fault.contains("hunter"), "{fault}");
        }
    }
}
