//! A column's type, in the one form that all its spellings come to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::change::Kind;
use crate::source::mysql::charset;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Base {
    /// Of this many bytes.
    Integer(u8),
    Decimal,
    Float,
    Double,
    Bit,
    Year,
    Date,
    Time,
    Datetime,
    Timestamp,
    Char,
    Varchar,
    /// Text or a blob, whose length takes this many bytes.
    Text(u8),
    Enum,
    Set,
    Json,
    Geometry(String),
    Vector,
    Uuid,
    Inet4,
    Inet6,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Form {
    pub base: Base,
    /// In characters, digits or bits; for a time, the digits of its fraction.
    #[serde(default, skip_serializing_if = "is_default")]
    pub length: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsigned: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub zerofill: bool,
    /// `binary` for bytes, and empty for a type without one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub charset: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<String>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Form {
    /// The type that holds its values as UTF-8, if that is another. A `TEXT`'s limit is in bytes.
    pub fn in_utf8(&self) -> Option<Self> {
        let grows = !["binary", "ascii", "utf8"].iter().any(|start| self.charset.starts_with(start));
        match self.base {
            Base::Text(size @ ..4) if grows => Some(Self { base: Base::Text(size + 1), ..self.clone() }),
            _ => None,
        }
    }

    pub fn new(base: Base) -> Self {
        let (charset, labels) = (String::new(), Vec::new());
        Self { base, length: None, scale: 0, unsigned: false, zerofill: false, charset, labels }
    }

    pub fn has_charset(&self) -> bool {
        matches!(self.base, Base::Char | Base::Varchar | Base::Text(_) | Base::Enum | Base::Set)
    }

    pub fn is_binary(&self) -> bool {
        self.charset == "binary"
    }

    pub fn size(&self) -> u32 {
        self.length.unwrap_or(0)
    }

    /// The most bytes that a string of this type takes.
    pub fn capacity(&self) -> u64 {
        match self.base {
            Base::Text(width) => (1 << (8 * width)) - 1,
            _ => u64::from(self.size()) * charset::widest(&self.charset),
        }
    }

    /// Fills in what a declaration leaves to the server.
    pub fn settle(&mut self, table_charset: &str) {
        if self.has_charset() && self.charset.is_empty() {
            self.charset = table_charset.into();
        }
        let declared_bytes = u64::from(self.size()) * charset::widest(&self.charset);
        match self.base {
            Base::Integer(bytes) if self.zerofill => {
                let digits = (u64::MAX >> (64 - 8 * bytes)).ilog10() + 1;
                self.length = self.length.filter(|&length| length > 0).or(Some(digits));
            }
            Base::Integer(1) if self.length == Some(1) && !self.unsigned => {}
            Base::Integer(_) => self.length = None,
            Base::Year => *self = Self { length: self.length.filter(|&digits| digits == 2), ..Self::new(Base::Year) },
            Base::Decimal => self.length = self.length.filter(|&digits| digits > 0).or(Some(10)),
            Base::Bit => self.length = Some(self.size().max(1)),
            Base::Char => self.length = self.length.or(Some(1)),
            Base::Time | Base::Datetime | Base::Timestamp => self.length = self.length.filter(|&digits| digits > 0),
            Base::Varchar if declared_bytes > 65535 => self.hold(declared_bytes),
            Base::Text(_) if declared_bytes > 0 => self.hold(declared_bytes),
            Base::Text(_) => self.length = None,
            Base::Enum | Base::Set if !self.is_binary() => {
                self.labels.iter_mut().for_each(|label| label.truncate(label.trim_end_matches(' ').len()));
            }
            _ => {}
        }
    }

    /// As `CONVERT TO CHARACTER SET` does: text keeps room for as many characters.
    pub fn convert(&mut self, to: &str) {
        if self.has_charset() && !self.is_binary() {
            if matches!(self.base, Base::Text(_)) && self.length.is_none() {
                self.length = Some((self.capacity() / charset::widest(&self.charset)) as u32);
            }
            self.charset = to.into();
            self.settle(to);
        }
    }

    fn hold(&mut self, bytes: u64) {
        (self.base, self.length) = (Base::Text((bytes.ilog2() / 8 + 1).min(4) as u8), None);
    }

    pub fn kind(&self) -> Kind {
        match self.base {
            Base::Integer(8) if self.unsigned => Kind::Unsigned,
            Base::Integer(_) | Base::Year => Kind::Integer,
            Base::Decimal => Kind::Decimal,
            Base::Float => Kind::Float32,
            Base::Double => Kind::Float64,
            Base::Bit => Kind::Bits,
            Base::Date => Kind::Date,
            Base::Time => Kind::Time,
            Base::Datetime => Kind::Datetime,
            Base::Timestamp => Kind::Timestamp,
            Base::Char | Base::Varchar | Base::Text(_) if self.is_binary() => Kind::Bytes,
            Base::Geometry(_) | Base::Vector => Kind::Bytes,
            Base::Json => Kind::Json,
            Base::Uuid => Kind::Uuid,
            Base::Char | Base::Varchar | Base::Text(_) | Base::Enum | Base::Set | Base::Inet4 | Base::Inet6 => {
                Kind::Text
            }
        }
    }
}

/// As MySQL 8 prints `COLUMN_TYPE`.
impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sized = |size: u8| ["tiny", "", "medium", "long"][usize::from(size.clamp(1, 4) - 1)];
        match (&self.base, self.is_binary()) {
            (Base::Integer(1), _) => f.write_str("tinyint"),
            (Base::Integer(2), _) => f.write_str("smallint"),
            (Base::Integer(3), _) => f.write_str("mediumint"),
            (Base::Integer(4), _) => f.write_str("int"),
            (Base::Integer(_), _) => f.write_str("bigint"),
            (Base::Char, true) => f.write_str("binary"),
            (Base::Varchar, true) => f.write_str("varbinary"),
            (Base::Text(size), binary) => write!(f, "{}{}", sized(*size), if binary { "blob" } else { "text" }),
            (Base::Geometry(name), _) => f.write_str(name),
            (other, _) => f.write_str(&format!("{other:?}").to_lowercase()),
        }?;
        let quote = |label: &String| {
            let escapes = [("\\", "\\\\"), ("'", "''"), ("\n", "\\n"), ("\r", "\\r"), ("\0", "\\0")];
            format!("'{}'", escapes.iter().fold(label.clone(), |label, (from, to)| label.replace(from, to)))
        };
        match (&self.base, self.length) {
            (Base::Enum | Base::Set, _) => {
                write!(f, "({})", self.labels.iter().map(quote).collect::<Vec<_>>().join(","))
            }
            (Base::Decimal | Base::Float | Base::Double, Some(digits)) => write!(f, "({digits},{})", self.scale),
            (_, Some(length)) => write!(f, "({length})"),
            (_, None) => Ok(()),
        }?;
        f.write_str(if self.unsigned { " unsigned" } else { "" })?;
        f.write_str(if self.zerofill { " zerofill" } else { "" })
    }
}
