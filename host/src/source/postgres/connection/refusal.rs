use std::error::Error as _;

use crate::error::Error;

pub const POOLER: &str = "a connection pooler, such as PgBouncer, seems to be in the way. tailrace needs sessions of \
    its own: point `source.url` at the server itself";
pub const NO_PASSWORD: &str = "the server asks for a password; give one in `source.password` or the URL";

/// An error with the server's SQLSTATE, for callers that can act on one.
#[derive(Debug)]
pub struct Refusal {
    /// Empty if the error is not the server's.
    pub code: String,
    pub error: Error,
}

impl Refusal {
    pub const LOCK_NOT_AVAILABLE: &str = "55P03";
    pub const OBJECT_IN_USE: &str = "55006";
    pub const INVALID_TEXT: &str = "22P02";
    pub const ALREADY_EXISTS: &str = "42710";
    pub const NOT_UNIQUE: &str = "23505";
    pub const CANCELLED: &str = "57014";
    pub const SYNTAX_ERROR: &str = "42601";
    pub const REJECTED_BY_HBA: &str = "28000";
    pub const WRONG_PASSWORD: &str = "28P01";

    /// Takes only the primary message, since the detail can quote a row.
    pub fn new(code: &str, message: &str) -> Self {
        let error = match (code.get(..2).unwrap_or_default(), code) {
            _ if message.contains("unsupported startup parameter") => Error::setup(format!("{message}; {POOLER}")),
            (_, Self::WRONG_PASSWORD) => {
                Error::setup(format!("{message}; check the password in `source.password` or the URL"))
            }
            // Log-in, database and privilege.
            ("28" | "3D", _) | (_, "42501") => Error::setup(message),
            // Connection, conflict, shutdown and too many clients.
            ("08" | "40" | "57", _) | (_, "53300" | Self::OBJECT_IN_USE | Self::LOCK_NOT_AVAILABLE) => {
                Error::transient(message)
            }
            _ => Error::failure(message),
        };
        Self { code: code.into(), error }
    }

    /// A table, a schema or a column is no longer there under the name that was used.
    pub fn is_missing_object(&self) -> bool {
        matches!(self.code.as_str(), "42P01" | "3F000" | "42703" | "42704")
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { code: String::new(), error }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        if refusal.code.is_empty() { refusal.error } else { refusal.error.within("PostgreSQL") }
    }
}

impl From<std::io::Error> for Refusal {
    fn from(cause: std::io::Error) -> Self {
        lost(cause).into()
    }
}

impl From<tokio_postgres::Error> for Refusal {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(refusal) = error.as_db_error() {
            return Self::new(refusal.code().code(), refusal.message());
        }
        let text = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
        Self::from(match text {
            text if text.contains("password missing") => Error::setup(NO_PASSWORD),
            text if text.starts_with("authentication error") => Error::setup(text),
            text if error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>()) => lost(text),
            text => Error::failure(text),
        })
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Refusal::from(error).into()
    }
}

pub fn lost(cause: impl std::fmt::Display) -> Error {
    Error::transient(format!("lost the connection to PostgreSQL: {cause}"))
}
