//! From the server's text for a value to the form that a batch holds. The log and `COPY` give the same text, so a row
//! is the same from both.

use serde::{Deserialize, Serialize};

use super::charset::Charset;
use crate::change::{Cell, Kind, Shape, json};
use crate::error::Error;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    Scalar(Kind),
    Array { element: Box<Codec>, delimiter: u8 },
}

/// Where converted values go.
pub struct Values<'a> {
    pub data: &'a mut Vec<u8>,
    charset: &'a Charset,
    /// Some bytes were invalid, and became U+FFFD.
    pub lossy: bool,
}

impl Codec {
    /// For a type in `pg_catalog`.
    pub fn builtin(name: &str) -> Self {
        if let Some(element) = name.strip_prefix('_') {
            return Self::Array {
                element: Box::new(Self::builtin(element)),
                delimiter: if element == "box" { b';' } else { b',' },
            };
        }
        Self::Scalar(match name {
            "bool" => Kind::Boolean,
            "int2" | "int4" | "int8" | "oid" => Kind::Integer,
            "float4" => Kind::Float32,
            "float8" => Kind::Float64,
            "numeric" => Kind::Decimal,
            "bytea" => Kind::Bytes,
            "date" => Kind::Date,
            "time" => Kind::Time,
            "timestamp" => Kind::Datetime,
            "timestamptz" => Kind::Timestamp,
            "interval" => Kind::Interval,
            "json" | "jsonb" => Kind::Json,
            "bit" | "varbit" => Kind::Bits,
            "uuid" => Kind::Uuid,
            _ => Kind::Text,
        })
    }

    #[inline]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Scalar(kind) => *kind,
            Self::Array { .. } => Kind::Array,
        }
    }

    #[cold]
    pub fn misread(shape: &Shape, column: usize) -> Error {
        let column = &shape.columns[column];
        Error::failure(format!("a value in column {} is not in the form of a {}", column.name, column.source_type))
    }

    /// `None` if the text is not of this type.
    #[inline]
    pub fn convert(&self, text: &[u8], values: &mut Values) -> Option<Cell> {
        let start = values.data.len();
        match self {
            Self::Scalar(Kind::Text) => values.text(text),
            Self::Scalar(Kind::Boolean) => values.data.extend_from_slice(match text {
                b"t" => b"true",
                b"f" => b"false",
                _ => return None,
            }),
            Self::Scalar(Kind::Bytes) => {
                let digits = text.strip_prefix(b"\\x")?;
                values.data.resize(start + digits.len() / 2, 0);
                hex::decode_to_slice(digits, &mut values.data[start..]).ok()?;
            }
            Self::Scalar(Kind::Json) => {
                values.text(text);
                let length = json::compact(&mut values.data[start..]);
                values.data.truncate(start + length);
            }
            Self::Scalar(kind @ (Kind::Date | Kind::Datetime | Kind::Timestamp)) => moment(*kind, text, values.data)?,
            Self::Scalar(_) => values.data.extend_from_slice(text),
            Self::Array { element, delimiter } => array(element, *delimiter, text, values)?,
        }
        Some(Cell::spanning(start..values.data.len()))
    }

    /// Whether [`Self::convert`] only copies, where the character set leaves the text as it is.
    pub fn keeps_text(&self) -> bool {
        use Kind::{Array, Boolean, Bytes, Date, Datetime, Json, Timestamp};
        !matches!(self.kind(), Array | Boolean | Bytes | Date | Datetime | Json | Timestamp)
    }

    /// Does as [`Self::convert`] with such text, and gives the value's length. `None`, with nothing done, if the value
    /// may not fit.
    #[inline]
    pub fn convert_in_place(&self, text: &mut [u8]) -> Option<usize> {
        let length = text.len();
        match (self.kind(), text) {
            (Kind::Json, document) => return Some(json::compact(document)),
            (Kind::Date, [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, b'0'..=b'9']) => {}
            (Kind::Datetime, [b'0'..=b'9', _, _, _, b'-', _, _, _, _, _, space @ b' ', .., b'0'..=b'9']) => {
                *space = b'T'
            }
            (
                Kind::Timestamp,
                [b'0'..=b'9', _, _, _, b'-', _, _, _, _, _, space @ b' ', .., zone @ b'+', b'0', b'0'],
            ) => {
                (*space, *zone) = (b'T', b'Z');
                return Some(length - 2);
            }
            _ => return None,
        }
        Some(length)
    }

    /// The way back. `None` for an array, whose bounds are lost.
    pub fn server_text(&self, value: &[u8]) -> Option<String> {
        let text = || str::from_utf8(value).ok();
        match self.kind() {
            Kind::Array => None,
            Kind::Boolean => text()?.get(..1).map(Into::into),
            Kind::Bytes => Some(format!("\\x{}", hex::encode(value))),
            Kind::Date | Kind::Datetime | Kind::Timestamp if !value.ends_with(b"infinity") => server_moment(text()?),
            _ => text().map(Into::into),
        }
    }
}

impl<'a> Values<'a> {
    pub fn new(data: &'a mut Vec<u8>, charset: &'a Charset) -> Self {
        Self { data, charset, lossy: false }
    }

    #[inline]
    fn text(&mut self, text: &[u8]) {
        self.lossy |= self.charset.append(text, self.data);
    }
}

/// From `0044-03-15 05:06:07.12+00 BC` to `-000043-03-15T05:06:07.12Z`.
#[inline]
fn moment(kind: Kind, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if text.last() == Some(&b'y') {
        out.extend_from_slice(text);
        return text.ends_with(b"infinity").then_some(());
    }
    let (text, before_christ) = text.strip_suffix(b" BC").map_or((text, false), |text| (text, true));
    let text = if kind == Kind::Timestamp { text.strip_suffix(b"+00")? } else { text };
    let year_digits = text.iter().position(|&byte| byte == b'-')?;
    let after_year = text.len() - year_digits;
    if year_digits == 4 && !before_christ {
        out.extend_from_slice(text);
    } else {
        let year: i64 = str::from_utf8(&text[..year_digits]).ok()?.parse().ok()?;
        let year = if before_christ { 1 - year } else { year };
        out.extend_from_slice(if year == 0 { "0000".into() } else { format!("{year:+07}") }.as_bytes());
        out.extend_from_slice(&text[year_digits..]);
    }
    if kind != Kind::Date {
        let space = out.len() - after_year + "-03-15".len();
        *out.get_mut(space).filter(|byte| **byte == b' ')? = b'T';
    }
    out.extend((kind == Kind::Timestamp).then_some(b'Z'));
    Some(())
}

fn server_moment(text: &str) -> Option<String> {
    let (year, rest) = text.split_at(1 + text.get(1..)?.find('-')?);
    let (year, rest) = (year.parse::<i64>().ok()?, rest.replace('T', " ").replace('Z', "+00"));
    Some(if year > 0 { format!("{year:04}{rest}") } else { format!("{:04}{rest} BC", 1 - year) })
}

/// From `[0:1]={{1,NULL},{"a\"b",2}}` to nested JSON arrays.
fn array(element: &Codec, delimiter: u8, text: &[u8], values: &mut Values) -> Option<()> {
    let mut rest = &text[memchr::memchr(b'{', text)?..];
    let (mut unquoted, mut converted) = (Vec::new(), Vec::new());
    while let Some((&first, after)) = rest.split_first() {
        let item = match first {
            b'{' | b'}' => {
                values.data.push(if first == b'{' { b'[' } else { b']' });
                rest = after;
                continue;
            }
            _ if first == delimiter => {
                values.data.push(b',');
                rest = after;
                continue;
            }
            b'"' => {
                rest = unquote(after, &mut unquoted)?;
                Some(unquoted.as_slice())
            }
            _ => rest.split_off(..memchr::memchr2(delimiter, b'}', rest)?).filter(|item| *item != b"NULL"),
        };
        let Some(item) = item else {
            values.data.extend_from_slice(b"null");
            continue;
        };
        converted.clear();
        let mut inner = Values::new(&mut converted, values.charset);
        element.convert(item, &mut inner)?;
        values.lossy |= inner.lossy;
        json::write_value(values.data, element.kind(), &converted);
    }
    Some(())
}

/// Reads up to the closing quote, and returns what follows it.
fn unquote<'a>(mut rest: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    out.clear();
    loop {
        let at = memchr::memchr2(b'"', b'\\', rest)?;
        out.extend_from_slice(&rest[..at]);
        if rest[at] == b'"' {
            return Some(&rest[at + 1..]);
        }
        out.push(*rest.get(at + 1)?);
        rest = &rest[at + 2..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_converted_value_leads_back_to_the_servers_text() {
        for (name, text) in [
            ("bool", "f"),
            ("bytea", r"\x00ff"),
            ("date", "0001-02-03 BC"),
            ("date", "-infinity"),
            ("timestamp", "12345-01-01 00:00:00"),
            ("timestamptz", "0044-03-15 05:06:07.12+00 BC"),
            ("timestamptz", "2026-03-04 05:06:07+00"),
        ] {
            let (codec, mut value) = (Codec::builtin(name), Vec::new());
            codec.convert(text.as_bytes(), &mut Values::new(&mut value, &Charset::default()));
            assert_eq!(codec.server_text(&value).as_deref(), Some(text));
        }
    }

    #[test]
    fn damaged_text_never_causes_a_panic() {
        let samples = [
            ("_timestamptz", r#"[0:1]={"0044-03-15 05:06:07.12+00 BC",NULL,infinity}"#),
            ("_jsonb", r#"{{"{\"a\": \"b\\\\\"}",1},{2,3}}"#),
            ("bytea", r"\x00ff"),
            ("timestamp", "12345-01-01 00:00:00"),
        ];
        let mut dice = fastrand::Rng::with_seed(4);
        for (name, sample) in samples {
            let convert = |text: &[u8]| {
                Codec::builtin(name).convert(text, &mut Values::new(&mut Vec::new(), &Charset::default()))
            };
            assert!(convert(sample.as_bytes()).is_some(), "{sample}");
            for _ in 0..5000 {
                let mut text = sample.as_bytes()[..dice.usize(1..=sample.len())].to_vec();
                let at = dice.usize(..text.len());
                text[at] = *dice.choice(b"{}\"\\,- 0\xff").unwrap();
                convert(&text);
            }
        }
    }
}
