//! The one error type. Its kind decides what happens next; its message says what happened and what to do.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// A bad command, config or server set-up.
    Setup,
    /// A failure at run time.
    Failure,
    /// A failure that starting again from the checkpoint may cure.
    Transient,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    pub fn setup(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Setup, message: message.into() }
    }

    pub fn failure(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Failure, message: message.into() }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Transient, message: message.into() }
    }

    /// Puts what the error happened to in front of its message.
    pub fn within(self, subject: impl fmt::Display) -> Self {
        Self { kind: self.kind, message: format!("{subject}: {}", self.message) }
    }

    /// Adds a sentence.
    pub fn followed_by(self, advice: &str) -> Self {
        Self { kind: self.kind, message: format!("{}. {advice}", self.message) }
    }

    /// All of these as one error, of the first one's kind.
    pub fn all(errors: Vec<Self>) -> Result<()> {
        let joined = errors.into_iter().reduce(|all, next| Self { message: format!("{all}\nerror: {next}"), ..all });
        joined.map_or(Ok(()), Err)
    }

    pub fn exit_status(&self) -> u8 {
        if self.kind == ErrorKind::Setup { 2 } else { 1 }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// "; did you mean …?" with the candidate nearest to a mistyped word, or nothing if there is none.
pub fn did_you_mean<S: AsRef<str>>(word: &str, candidates: impl IntoIterator<Item = S>) -> String {
    let word: String = word.to_lowercase().chars().take(200).collect();
    let distance = |candidate: &S| {
        let candidate = candidate.as_ref().to_lowercase();
        let unqualified = candidate.rsplit('.').next().unwrap_or_default();
        strsim::damerau_levenshtein(&word, &candidate).min(strsim::damerau_levenshtein(&word, unqualified))
    };
    let nearest = candidates.into_iter().min_by_key(distance);
    nearest.map(|nearest| format!("; did you mean `{}`?", nearest.as_ref())).unwrap_or_default()
}
