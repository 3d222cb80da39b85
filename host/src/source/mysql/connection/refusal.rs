//! The server's errors, sorted by what can be done about them.

use std::io;

use mysql_async::{DriverError, IoError};

use crate::error::Error;
use crate::mysql_client;

/// An error with the server's number for it, or 0.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub error: Error,
}

impl Refusal {
    pub const UNREADABLE_LOG: u16 = 1236;
    pub(super) const WRONG_PASSWORD: u16 = 1045;
    const NO_PLUGIN: u16 = 1524;
    /// Stands in for a number where TLS could not be agreed on.
    pub(super) const NO_TLS: u16 = u16::MAX;

    pub fn new(code: u16, message: &str) -> Self {
        let error = match code {
            _ if mysql_client::is_passing(code) => Error::transient(message),
            // The account, its password or its grants.
            1044 | 1045 | 1049 | 1130 | 1142 | 1143 | 1227 | 1251 | 1524 | 1698 | 1820 | 1862 | 3118 | 3159 | 4151 => {
                Error::setup(message)
            }
            _ => Error::failure(message),
        };
        Self { code, error }
    }

    /// From the body of an error packet.
    pub(super) fn parse(packet: &[u8]) -> Self {
        let [_, low, high, rest @ ..] = packet else { return Self::new(0, "the server sent an empty error") };
        let message = rest.strip_prefix(b"#").and_then(|stated| stated.get(5..)).unwrap_or(rest);
        Self::new(u16::from_le_bytes([*low, *high]), &String::from_utf8_lossy(message))
    }

    pub(super) fn no_tls(cause: impl std::fmt::Display) -> Self {
        let error = Error::setup(format!("TLS failed: {cause}; check the URL's `ssl-mode` and `ssl-ca`"));
        Self { code: Self::NO_TLS, error }
    }

    pub fn is_missing_table(&self) -> bool {
        matches!(self.code, 1049 | 1146)
    }

    /// A column is gone, or the table was rebuilt after the view was opened.
    pub fn is_changed_table(&self) -> bool {
        self.is_missing_table() || matches!(self.code, 1054 | 1412 | 1615)
    }

    /// The server does not say that an account is missing. It may even pretend that there is one, with any plugin.
    pub(super) fn may_lack_account(&self) -> bool {
        matches!(self.code, Self::WRONG_PASSWORD | 1130 | Self::NO_PLUGIN | 1698)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.code, 1044 | 1045 | 1142 | 1143 | 1227)
    }

    pub fn is_locked(&self) -> bool {
        matches!(self.code, 1205 | 1213)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { code: 0, error }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        match cause.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            Some(rustls::Error::DecryptError) | None => lost(cause).into(),
            Some(fault) => Self::no_tls(fault),
        }
    }
}

impl From<mysql_async::Error> for Refusal {
    fn from(error: mysql_async::Error) -> Self {
        use mysql_async::Error::{Driver, Io, Server};
        match error {
            Server(error) => Self::new(error.code, &error.message),
            Io(IoError::Io(cause)) => cause.into(),
            Io(IoError::Tls(cause)) => Self::no_tls(cause),
            Driver(DriverError::NoClientSslFlagFromServer) => Self::no_tls("the server offers none"),
            Driver(DriverError::ConnectionClosed) => lost("the server closed it").into(),
            Driver(DriverError::UnknownAuthPlugin { name }) => unknown_login(&name),
            Driver(DriverError::CleartextPluginDisabled) => open_password(),
            other => Error::failure(other.to_string()).into(),
        }
    }
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::transient(format!("lost the connection to MySQL: {cause}"))
}

pub fn silent() -> Error {
    lost("it has gone silent")
}

pub(super) fn unknown_login(plugin: &str) -> Refusal {
    let known = "caching_sha2_password, mysql_native_password or ed25519";
    Refusal::new(Refusal::NO_PLUGIN, &format!("the account logs in by {plugin}; use one of {known}"))
}

pub(super) fn open_password() -> Refusal {
    Error::setup("the server asks for the password itself, which is sent only with `ssl-mode=REQUIRED` or more").into()
}
