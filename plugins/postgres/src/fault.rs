//! The server's errors, sorted by what is to be done about them.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;
use tailrace_copy::Refusal;
use tailrace_sdk::{Failure, Result};

/// The outer error is the connection's.
pub type Answer<T> = Result<std::result::Result<T, ServerError>>;

#[derive(Default)]
pub struct ServerError {
    /// The SQLSTATE.
    pub code: String,
    /// It may quote a value.
    pub message: String,
    /// The server hangs up after it.
    pub is_fatal: bool,
}

impl ServerError {
    pub fn of(body: &ErrorResponseBody) -> Self {
        let (mut error, mut fields) = (Self::default(), body.fields());
        while let Ok(Some(field)) = fields.next() {
            let text = || String::from_utf8_lossy(field.value_bytes()).into_owned();
            match field.type_() {
                b'C' => error.code = text(),
                b'M' => error.message = text(),
                b'V' => error.is_fatal = field.value_bytes() != b"ERROR",
                _ => {}
            }
        }
        error
    }

    pub fn is_among(&self, codes: &[&str]) -> bool {
        codes.iter().any(|start| self.code.starts_with(start))
    }

    /// A lost connection, a deadlock, a lack of resources, a shutdown, a disk's fault, a lock, or a standby.
    pub fn is_passing(&self) -> bool {
        self.is_among(&["08", "40", "53", "57", "58", "55P03", "25006", "25P03", "25P04"])
    }

    /// A bad value, a constraint, a limit, or a trigger's objection.
    pub fn is_about_a_row(&self) -> bool {
        self.is_among(&["21", "22", "23", "27", "44", "54", "P0"])
    }

    /// A constraint's message quotes only names. Any other may quote a value, in the quotes of the server's language.
    fn without_values(&self) -> String {
        const QUOTES: [char; 7] = ['"', '«', '»', '„', '“', '”', '‘'];
        if self.code.starts_with("P0") {
            return "a trigger raised an error, which is in the server's log".into();
        }
        match (self.message.split_once(QUOTES), self.message.rsplit_once(QUOTES)) {
            (Some((head, _)), Some((_, tail))) if self.code.starts_with("22") => format!("{head}…{tail}"),
            _ => self.message.clone(),
        }
    }

    pub fn into_refusal(self) -> Refusal {
        Refusal(format!("{} (SQLSTATE {})", self.without_values(), self.code))
    }

    /// `subject` says who failed, or at what.
    pub fn into_failure(self, subject: &str) -> Failure {
        let message = format!("{subject}: {} (SQLSTATE {})", self.without_values(), self.code);
        if self.is_passing() || self.is_fatal { Failure::BufferLost(message) } else { Failure::Fatal(message) }
    }
}
