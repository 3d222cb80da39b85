use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A point between two transactions of a source's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Position {
    Postgres { lsn: Lsn },
}

impl Position {
    /// The same text as serde gives, without its cost for each transaction.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        let Self::Postgres { lsn } = self;
        std::io::Write::write_fmt(out, format_args!(r#"{{"lsn":"{lsn}"}}"#)).unwrap_or_default();
    }
}

impl From<Lsn> for Position {
    fn from(lsn: Lsn) -> Self {
        Self::Postgres { lsn }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = Vec::new();
        self.write_json(&mut json);
        f.write_str(&String::from_utf8_lossy(&json))
    }
}

/// A byte offset in PostgreSQL's write-ahead log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Lsn(pub u64);

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl FromStr for Lsn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let number = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        number.map(Self).ok_or_else(|| format!("`{text}` is no LSN, such as 0/16B3748"))
    }
}

impl From<Lsn> for String {
    fn from(lsn: Lsn) -> Self {
        lsn.to_string()
    }
}

impl TryFrom<String> for Lsn {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
