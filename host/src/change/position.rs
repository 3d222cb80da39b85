use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Bookmark;
use super::json::write_string;

/// A point between two transactions of a source's log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Position {
    Postgres {
        lsn: Lsn,
    },
    /// `gtid` is the set executed up to there, where the server numbers its transactions.
    Mysql {
        file: Arc<str>,
        pos: u64,
        gtid: Option<Arc<str>>,
    },
    /// A worker's own, in the partitions that it has. Its events keep the reader's.
    Kafka {
        topic: Arc<str>,
        offsets: Arc<[Bookmark]>,
    },
}

impl Position {
    /// The same text as serde gives, without its cost for each transaction.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Postgres { lsn } => {
                std::io::Write::write_fmt(out, format_args!(r#"{{"lsn":"{lsn}"}}"#)).unwrap_or_default()
            }
            Self::Mysql { file, pos, gtid } => {
                out.extend_from_slice(br#"{"file":"#);
                write_string(out, file.as_bytes());
                out.extend_from_slice(br#","pos":"#);
                out.extend_from_slice(itoa::Buffer::new().format(*pos).as_bytes());
                out.extend_from_slice(br#","gtid":"#);
                match gtid {
                    Some(set) => write_string(out, set.as_bytes()),
                    None => out.extend_from_slice(b"null"),
                }
                out.push(b'}');
            }
            Self::Kafka { .. } => serde_json::to_writer(out, self).unwrap_or_default(),
        }
    }

    /// For a source that has made sure that the state is PostgreSQL's.
    pub fn lsn(&self) -> Lsn {
        match self {
            Self::Postgres { lsn } => *lsn,
            Self::Mysql { .. } | Self::Kafka { .. } => Lsn::default(),
        }
    }

    pub fn gtid(&self) -> Option<&Arc<str>> {
        match self {
            Self::Postgres { .. } | Self::Kafka { .. } => None,
            Self::Mysql { gtid, .. } => gtid.as_ref(),
        }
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
