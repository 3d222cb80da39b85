//! Between a [`Value`] and its packed bytes, by the rules that the host applies in `rows` and `replace`.

use crate::{Cell, ImageWriter, Value};

/// A column's kind, as far as it decides its values' case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Boolean,
    Integer,
    Unsigned,
    Float,
    Decimal,
    Bytes,
    Json,
    Text,
    /// Text of some other kind, which takes no bytes.
    Other,
}

/// A value that its column can't take, and that would pass for another once it was packed.
pub(super) struct Misfit;

impl Form {
    pub fn of(kind: &str) -> Self {
        match kind {
            "boolean" => Self::Boolean,
            "integer" => Self::Integer,
            "unsigned" => Self::Unsigned,
            "float32" | "float64" => Self::Float,
            "decimal" => Self::Decimal,
            "bytes" => Self::Bytes,
            "json" | "array" => Self::Json,
            "text" => Self::Text,
            _ => Self::Other,
        }
    }

    pub fn decode(self, cell: Cell<'_>) -> Value {
        let bytes = match cell {
            Cell::Absent => return Value::Absent,
            Cell::Null => return Value::Null,
            Cell::Value(bytes) if self == Self::Bytes => return Value::Bytes(bytes.into()),
            Cell::Value(bytes) => bytes,
        };
        let Ok(text) = str::from_utf8(bytes) else { return Value::Text(String::from_utf8_lossy(bytes).into()) };
        let typed = match self {
            Self::Boolean => text.parse().ok().map(Value::Boolean),
            Self::Integer => text.parse().ok().map(Value::Integer),
            Self::Unsigned => text.parse().ok().map(Value::Unsigned),
            Self::Float => text.parse().ok().map(Value::Float),
            Self::Decimal => Some(Value::Decimal(text.into())),
            Self::Json => Some(Value::Json(text.into())),
            Self::Bytes | Self::Text | Self::Other => None,
        };
        typed.unwrap_or_else(|| Value::Text(text.into()))
    }

    pub fn encode(self, value: &Value, image: &mut ImageWriter<'_>) -> Result<(), Misfit> {
        let mut push = |text: &str| image.push(Cell::Value(text.as_bytes()));
        match (value, self) {
            (Value::Absent, _) => image.push(Cell::Absent),
            (Value::Null, _) => image.push(Cell::Null),
            (Value::Bytes(bytes), Self::Bytes) => image.push(Cell::Value(bytes)),
            (Value::Bytes(_), Self::Text) => push(&value.clone().into_text().unwrap_or_default()),
            (Value::Bytes(_), _) | (_, Self::Bytes) => return Err(Misfit),
            (Value::Boolean(truth), _) => push(if *truth { "true" } else { "false" }),
            (Value::Integer(number), _) => push(itoa::Buffer::new().format(*number)),
            (Value::Unsigned(number), _) => push(itoa::Buffer::new().format(*number)),
            // The host gives a float column its own text for the number, so any that reads back equal will do.
            (Value::Float(number), Self::Float) => push(trimmed(zmij::Buffer::new().format(*number))),
            (Value::Float(number), Self::Decimal) => push(&number.to_string().replace("inf", "Infinity")),
            (Value::Float(number), _) => push(&trimmed(&format!("{number:?}")).replace("inf", "Infinity")),
            (Value::Decimal(text) | Value::Text(text) | Value::Json(text), _) => push(text),
        }
        Ok(())
    }
}

fn trimmed(float: &str) -> &str {
    float.strip_suffix(".0").unwrap_or(float)
}
