//! Between [`Value`] and Rust's own types.

use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::value::{Error, SeqDeserializer};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use super::form::Form;
use crate::{Cell, Value};

fn from<'a, T: DeserializeOwned>(value: impl IntoDeserializer<'a, Error>) -> Option<T> {
    T::deserialize(value.into_deserializer()).ok()
}

/// As [`read`], from a packed value. One that can be long is read in place.
pub(super) fn read_packed<T: DeserializeOwned>(form: Form, bytes: &[u8]) -> Option<T> {
    let decoded = || read(&form.decode(Cell::Value(bytes)));
    match form {
        Form::Bytes => read_bytes(bytes),
        Form::Json => str::from_utf8(bytes).map_or_else(|_| decoded(), read_json),
        Form::Text | Form::Other => str::from_utf8(bytes).map_or_else(|_| decoded(), from),
        _ => decoded(),
    }
}

fn read_json<T: DeserializeOwned>(text: &str) -> Option<T> {
    serde_json::from_str(text).ok().or_else(|| from(text))
}

fn read_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let own = T::deserialize(SeqDeserializer::<_, Error>::new(bytes.iter().copied()));
    own.ok().or_else(|| from(STANDARD.encode(bytes)))
}

/// Tries the value's own type, and then its text. Serde's errors quote the value, so they are left out.
pub(super) fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    let own = match value {
        Value::Absent | Value::Null => None,
        Value::Boolean(truth) => from(*truth),
        Value::Integer(number) => from(*number),
        Value::Unsigned(number) => from(*number),
        // As a number, `serde_json::Value` would take it for null.
        Value::Float(number) if !number.is_finite() => from(value.clone().into_text()?).or_else(|| from(*number)),
        Value::Float(number) => from(*number),
        Value::Decimal(text) => from(text.as_str()).or_else(|| serde_json::from_str(text).ok()),
        Value::Text(text) => return from(text.as_str()),
        Value::Bytes(bytes) => return read_bytes(bytes),
        Value::Json(text) => return read_json(text),
    };
    own.or_else(|| from(value.clone().into_text()?))
}

/// As in the native format.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Boolean(truth) => truth.serialize(serializer),
            Self::Integer(number) => number.serialize(serializer),
            Self::Unsigned(number) => number.serialize(serializer),
            Self::Float(number) if number.is_finite() => number.serialize(serializer),
            Self::Decimal(text) | Self::Text(text) => text.serialize(serializer),
            // Parsing it would round its numbers.
            Self::Json(text) => {
                serde_json::from_str::<&RawValue>(text).map_err(ser::Error::custom)?.serialize(serializer)
            }
            other => other.clone().into_text().serialize(serializer),
        }
    }
}

macro_rules! values_from {
    ($($case:ident: $($plain:ty),+;)+) => {$($(
        impl From<$plain> for Value {
            fn from(value: $plain) -> Self {
                Self::$case(value.into())
            }
        }
    )+)+};
}

values_from! {
    Boolean: bool;
    Integer: i8, i16, i32, i64, u8, u16, u32;
    Unsigned: u64;
    Float: f32, f64;
    Text: String, &String, &str;
    Bytes: Vec<u8>, &[u8];
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Unsigned(number as u64)
    }
}

impl From<serde_json::Value> for Value {
    fn from(document: serde_json::Value) -> Self {
        Self::Json(document.to_string())
    }
}

/// For a `timestamp` column.
impl From<SystemTime> for Value {
    fn from(time: SystemTime) -> Self {
        let text = humantime::format_rfc3339_micros(time).to_string();
        Self::Text(format!("{}Z", text.trim_end_matches(['0', 'Z']).trim_end_matches('.')))
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
