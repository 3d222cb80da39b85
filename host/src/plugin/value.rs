//! Between the interface's typed values and a batch's cells. Whatever a plugin stores is checked here, so that the
//! encoders can trust a batch.

use wasmtime::{Result, format_err};

use super::bindings::data::Value;
use crate::change::{Cell, Column, Kind, json};

pub fn load(kind: Kind, cell: Cell, data: &[u8]) -> Value {
    let Some(bytes) = cell.bytes(data) else {
        return if cell == Cell::NULL { Value::Null } else { Value::Absent };
    };
    if kind == Kind::Bytes {
        return Value::Bytes(bytes.into());
    }
    let text = String::from_utf8_lossy(bytes);
    let typed = match kind {
        Kind::Boolean => text.parse().ok().map(Value::Boolean),
        Kind::Integer => text.parse().ok().map(Value::Integer),
        Kind::Unsigned => text.parse().ok().map(Value::Unsigned),
        Kind::Float32 | Kind::Float64 => text.parse().ok().map(Value::Float),
        Kind::Decimal => return Value::Decimal(text.into()),
        Kind::Json | Kind::Array => return Value::Json(text.into()),
        _ => None,
    };
    typed.unwrap_or_else(|| Value::Text(text.into()))
}

pub fn store(column: &Column, value: Value, data: &mut Vec<u8>) -> Result<Cell> {
    let (kind, mut digits) = (column.kind, itoa::Buffer::new());
    let cell = match value {
        Value::Absent => Some(Cell::ABSENT),
        Value::Null => Some(Cell::NULL),
        Value::Bytes(bytes) if kind == Kind::Bytes => Some(Cell::append(data, &bytes)),
        Value::Bytes(bytes) if kind == Kind::Text => {
            let start = data.len();
            json::write_base64(data, &bytes);
            Some(Cell::spanning(start..data.len()))
        }
        Value::Bytes(_) => None,
        Value::Boolean(truth) => store_text(kind, if truth { "true" } else { "false" }, data),
        Value::Integer(number) => store_text(kind, digits.format(number), data),
        Value::Unsigned(number) => store_text(kind, digits.format(number), data),
        Value::Float(number) => store_text(kind, &float_text(number, kind), data),
        Value::Decimal(text) | Value::Text(text) | Value::Json(text) => store_text(kind, &text, data),
    };
    cell.ok_or_else(|| format_err!("a value does not fit the {} column `{}`", kind.name(), column.name))
}

/// For a value that is only compared, and so need not fit its column.
pub fn store_unchecked(kind: Kind, value: Value, data: &mut Vec<u8>) -> Cell {
    let text = match value {
        Value::Absent => return Cell::ABSENT,
        Value::Null => return Cell::NULL,
        Value::Bytes(bytes) => return Cell::append(data, &bytes),
        Value::Boolean(truth) => truth.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Unsigned(number) => number.to_string(),
        Value::Float(number) => float_text(number, kind),
        Value::Decimal(text) | Value::Text(text) | Value::Json(text) => text,
    };
    Cell::append(data, text.as_bytes())
}

fn store_text(kind: Kind, text: &str, data: &mut Vec<u8>) -> Option<Cell> {
    let mut append = |text: &str| Some(Cell::append(data, text.as_bytes()));
    match kind {
        Kind::Bytes => None,
        Kind::Boolean => text.parse::<bool>().ok().and_then(|_| append(text)),
        Kind::Integer => append(itoa::Buffer::new().format(text.parse::<i64>().ok()?)),
        Kind::Unsigned => append(itoa::Buffer::new().format(text.parse::<u64>().ok()?)),
        Kind::Float32 | Kind::Float64 => append(&float_text(text.parse().ok()?, kind)),
        Kind::Decimal => json::is_decimal(text).then(|| append(text))?,
        Kind::Json | Kind::Array => {
            serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
            (kind == Kind::Json || text.trim_start().starts_with('[')).then(|| json::append_compact(data, text))
        }
        _ => append(text),
    }
}

/// The shortest text that reads back equal in the column's own width.
fn float_text(number: f64, kind: Kind) -> String {
    let text = match kind {
        Kind::Float32 => format!("{:?}", number as f32),
        Kind::Decimal => number.to_string(),
        _ => format!("{number:?}"),
    };
    text.strip_suffix(".0").unwrap_or(&text).replace("inf", "Infinity")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(kind: Kind, value: Value) -> Option<String> {
        let column =
            Column { id: 1, name: "c".into(), kind, source_type: String::new(), base_type: None, nullable: true };
        let (mut data, mut out) = (Vec::new(), Vec::new());
        let cell = store(&column, value, &mut data).ok()?;
        json::write_value(&mut out, kind, cell.bytes(&data)?);
        String::from_utf8(out).ok()
    }

    #[test]
    fn a_plugins_value_is_stored_as_valid_json_or_refused() {
        let text = |text: &str| Value::Text(text.into());
        for (kind, value, expected) in [
            (Kind::Integer, text("+007"), Some("7")),
            (Kind::Integer, text("1,\"x\":2"), None),
            (Kind::Integer, Value::Unsigned(u64::MAX), None),
            (Kind::Unsigned, Value::Unsigned(u64::MAX), Some("18446744073709551615")),
            (Kind::Float32, Value::Float(0.1), Some("0.1")),
            (Kind::Float64, Value::Float(1e300), Some("1e300")),
            (Kind::Float64, Value::Float(f64::NEG_INFINITY), Some("\"-Infinity\"")),
            (Kind::Decimal, text("-12.50"), Some("\"-12.50\"")),
            (Kind::Decimal, text("1e5"), None),
            (Kind::Json, text("{ \"a\" :\n 1e400 }"), Some("{\"a\":1e400}")),
            (Kind::Json, text("{"), None),
            (Kind::Array, text("{}"), None),
            (Kind::Boolean, text("yes"), None),
            (Kind::Text, Value::Bytes(vec![0, 255]), Some("\"AP8=\"")),
        ] {
            assert_eq!(stored(kind, value.clone()).as_deref(), expected, "{kind:?} from {value:?}");
        }
    }
}
