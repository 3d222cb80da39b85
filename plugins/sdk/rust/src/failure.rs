use std::panic::Location;
use std::time::Duration;

use crate::bindings::tailrace::plugin::host;

pub type Result<T> = std::result::Result<T, Failure>;

/// Why a call failed. `?` turns any standard error into [`Failure::Unexpected`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Failure {
    /// Nothing was lost: the host makes the same call again, after a back-off or after `delay`.
    Retry { message: String, delay: Option<Duration> },
    /// What was written since the last flush is gone: the host opens the plugin anew and sends it again.
    BufferLost(String),
    /// `key` is the dotted path of the config value at fault, such as `columns.0`.
    BadConfig { key: String, message: String },
    /// From a call for one row, that row stops the run or becomes a dead letter. Elsewhere it is fatal. Give no values
    /// in the reason.
    Reject(String),
    /// An error that `?` has passed on. It counts as [`Failure::Reject`].
    Unexpected { message: String, at: &'static Location<'static> },
    /// The run stops.
    Fatal(String),
}

impl Failure {
    pub fn bad_config(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self::BadConfig { key: key.into(), message: message.into() }
    }
}

impl<E: std::error::Error> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::Unexpected { message: error.to_string(), at: Location::caller() }
    }
}

impl From<Failure> for host::Failure {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Retry { message, delay } => Self::retry(&message, delay.map(|delay| delay.as_millis() as u64)),
            Failure::BufferLost(message) => Self::buffer_lost(&message),
            Failure::BadConfig { key, message } => Self::bad_config(&key, &message),
            Failure::Reject(message) | Failure::Unexpected { message, .. } | Failure::Fatal(message) => {
                Self::fatal(&message)
            }
        }
    }
}

/// "; did you mean …?" with the candidate nearest to a mistyped word, or nothing if there is none.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a String>) -> String {
    let nearest = candidates.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(candidate, word));
    nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default()
}
