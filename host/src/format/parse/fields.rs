//! A row's JSON object, and its values as cells.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::change::{Cell, Column, Kind, json};

/// Names, each with its value's JSON text, in their order. Nothing is converted, so no number is rounded.
pub struct Fields<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Fields<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Members)
    }
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of column names and values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::new();
        while let Some((Text(name), value)) = map.next_entry::<Text<'de>, &RawValue>()? {
            fields.push((name, value.get()));
        }
        Ok(Fields(fields))
    }
}

pub(super) fn string(value: &str) -> Option<Cow<'_, str>> {
    serde_json::from_str::<Text<'_>>(value).ok().map(|Text(text)| text)
}

/// `value` is valid JSON. `None` if it is not of the column's kind, which the encoders rely on.
pub(super) fn cell(column: &Column, value: &str, data: &mut Vec<u8>) -> Option<Cell> {
    if value == "null" && (column.kind != Kind::Json || column.nullable) {
        return Some(Cell::NULL);
    }
    let is_number = value.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let text: Cow<'_, str> = match column.kind {
        Kind::Boolean => value.parse::<bool>().ok().and(Some(value.into()))?,
        Kind::Integer => value.parse::<i64>().ok().and(Some(value.into()))?,
        Kind::Unsigned => value.parse::<u64>().ok().and(Some(value.into()))?,
        Kind::Float32 | Kind::Float64 if is_number => value.into(),
        Kind::Float32 | Kind::Float64 => {
            string(value).filter(|word| matches!(&**word, "NaN" | "Infinity" | "-Infinity"))?
        }
        Kind::Decimal => Some(string(value).unwrap_or(value.into())).filter(|digits| json::is_decimal(digits))?,
        Kind::Bytes => return Some(Cell::append(data, &BASE64_STANDARD.decode(&*string(value)?).ok()?)),
        Kind::Array if !value.starts_with('[') => return None,
        Kind::Json | Kind::Array => return Some(json::append_compact(data, value)),
        _ => string(value)?,
    };
    Some(Cell::append(data, text.as_bytes()))
}
