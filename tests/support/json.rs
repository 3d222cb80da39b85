//! JSON whose numbers are exact. `serde_json::Value` rounds them to 64 bits, and would hide a lost digit.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::value::RawValue;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Json {
    Null,
    Bool(bool),
    /// `digits × 10^exponent`, with no zero at either end of the digits, so that equal numbers are equal values.
    Number {
        negative: bool,
        digits: String,
        exponent: i64,
    },
    String(String),
    Array(Vec<Json>),
    Object(BTreeMap<String, Json>),
}

impl Json {
    #[track_caller]
    pub fn parse(text: &str) -> Self {
        Self::read(text.trim()).unwrap_or_else(|error| panic!("{error} in {text:.300}"))
    }

    fn read(text: &str) -> serde_json::Result<Self> {
        Ok(match text.bytes().next() {
            Some(b'{') => {
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
                let members = members.into_iter().map(|(name, value)| Ok((name, Self::read(value.get())?)));
                Self::Object(members.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Self::Array(items.iter().map(|item| Self::read(item.get())).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Self::String(serde_json::from_str(text)?),
            Some(b'-' | b'0'..=b'9') => Self::number(text),
            _ => serde_json::from_str::<Option<bool>>(text)?.map_or(Self::Null, Self::Bool),
        })
    }

    fn number(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let padded = format!("{}{fraction}", whole.trim_start_matches('-'));
        let digits = padded.trim_matches('0').to_owned();
        let trailing_zeros = padded.len() - padded.trim_end_matches('0').len();
        let exponent = exponent.parse::<i64>().unwrap() + trailing_zeros as i64 - fraction.len() as i64;
        Self::Number { negative: text.starts_with('-'), exponent: if digits.is_empty() { 0 } else { exponent }, digits }
    }

    /// An object's member, or null.
    pub fn get(&self, name: &str) -> &Self {
        self.members().find(|&(found, _)| found == name).map_or(&Self::Null, |(_, value)| value)
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let members = if let Self::Object(members) = self { Some(members) } else { None };
        members.into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    #[track_caller]
    pub fn text(&self) -> &str {
        let Self::String(text) = self else { panic!("{self:?} is not a string") };
        text
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Number { negative, digits, exponent } => {
                f.write_str(if *negative { "-" } else { "" })?;
                match usize::try_from(*exponent) {
                    _ if digits.is_empty() => f.write_str("0"),
                    Ok(zeros @ ..20) => write!(f, "{digits}{}", "0".repeat(zeros)),
                    _ => write!(f, "{digits}e{exponent}"),
                }
            }
            Self::String(text) if text.len() > 200 => write!(f, "\"{text:.40}…\" ({} bytes)", text.len()),
            Self::String(text) => text.fmt(f),
            Self::Array(items) => items.fmt(f),
            Self::Object(members) => members.fmt(f),
        }
    }
}

#[test]
fn numbers_are_equal_only_if_every_digit_is() {
    assert_eq!(Json::parse("[1.50, 0.0, 1200, 1e400]"), Json::parse("[15e-1, 0, 1.2E+3, 10e399]"));
    assert_ne!(Json::parse("0.1"), Json::parse("0.10000000000000000001"));
    assert_ne!(Json::parse("-1"), Json::parse("1"));
}
