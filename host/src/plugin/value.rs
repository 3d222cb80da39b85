//! Between the interface's typed values and a batch's cells. Whatever a plugin stores is checked here, so that the
//! encoders can trust a batch.

use wasmtime::{Error, Result, format_err};

use super::bindings::data::Value;
use super::float::float_text;
use crate::change::{Cell, Column, Kind, is_ascii, json};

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
        Value::Float(number) => store_text(kind, &float_text(number, kind, &mut zmij::Buffer::new()), data),
        Value::Decimal(text) | Value::Text(text) | Value::Json(text) => store_text(kind, &text, data),
    };
    cell.ok_or_else(|| misfit(column))
}

/// Checks a value that is given as a batch holds values. `None` if these very bytes can be its cell; otherwise its
/// stored form is appended to `data`.
pub fn normalise(column: &Column, bytes: &[u8], data: &mut Vec<u8>) -> Result<Option<Cell>> {
    let start = data.len();
    let cell = simdutf8::basic::from_utf8(bytes).ok().and_then(|text| store_text(column.kind, text, data));
    let cell = cell.ok_or_else(|| misfit(column))?;
    if data[start..] != *bytes {
        return Ok(Some(cell));
    }
    data.truncate(start);
    Ok(None)
}

/// True only for bytes that would be stored unchanged, and for nearly all such bytes that rows hold.
#[inline]
pub fn is_plain(kind: Kind, bytes: &[u8]) -> bool {
    let unsigned = || bytes.strip_prefix(b"-").unwrap_or(bytes);
    match kind {
        Kind::Bytes => true,
        Kind::Boolean => matches!(bytes, b"true" | b"false"),
        Kind::Integer => bytes.len() <= 18 && is_whole(unsigned()) && bytes != b"-0",
        Kind::Unsigned => bytes.len() <= 19 && is_whole(bytes),
        Kind::Float32 => is_short_float(unsigned(), f32::DIGITS),
        Kind::Float64 => is_short_float(unsigned(), f64::DIGITS),
        Kind::Decimal => around_point(unsigned()).is_some(),
        Kind::Json | Kind::Array => false,
        _ => is_ascii(bytes) || simdutf8::basic::from_utf8(bytes).is_ok(),
    }
}

/// The number that a float column's text stands for in the column's own width. As bits, -0 differs from 0.
pub fn float_bits(kind: Kind, bytes: &[u8]) -> Option<u64> {
    let text = str::from_utf8(bytes).ok()?;
    let number = if kind == Kind::Float32 { text.parse::<f32>().map(f64::from) } else { text.parse::<f64>() };
    number.ok().map(f64::to_bits)
}

/// Digits, without a needless zero first.
#[inline]
fn is_whole(text: &[u8]) -> bool {
    !matches!(text, [] | [b'0', _, ..]) && text.iter().all(u8::is_ascii_digit)
}

/// The digits before and after the point, if the text is digits with at most one point between them.
#[inline]
fn around_point(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (whole, rest) = text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()));
    match rest {
        _ if whole.is_empty() => None,
        [] => Some((whole, rest)),
        [b'.', part @ ..] if !part.is_empty() && part.iter().all(u8::is_ascii_digit) => Some((whole, part)),
        _ => None,
    }
}

/// No two texts of so few digits read as the same float, so each is its float's shortest. Below 0.0001 that has an
/// exponent.
#[inline]
fn is_short_float(text: &[u8], digits: u32) -> bool {
    let is_tidy = |(whole, part): (&[u8], &[u8])| {
        whole.len() + part.len() <= digits as usize && !matches!(whole, [b'0', _, ..]) && part.last() != Some(&b'0')
    };
    text.len() <= digits as usize + 1 && around_point(text).is_some_and(is_tidy) && !text.starts_with(b"0.0000")
}

#[cold]
fn misfit(column: &Column) -> Error {
    format_err!("a value does not fit the {} column `{}`", column.kind.name(), column.name)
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
        Value::Float(number) => float_text(number, kind, &mut zmij::Buffer::new()).into_owned(),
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
        Kind::Float32 | Kind::Float64 => append(&float_text(text.parse().ok()?, kind, &mut zmij::Buffer::new())),
        Kind::Decimal => json::is_decimal(text).then(|| append(text))?,
        Kind::Json | Kind::Array => {
            serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
            (kind == Kind::Json || text.trim_start().starts_with('[')).then(|| json::append_compact(data, text))
        }
        _ => append(text),
    }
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
    fn what_the_quick_check_passes_would_be_stored_unchanged() {
        use Kind::{Boolean, Date, Decimal, Float32, Float64, Integer, Json, Text, Unsigned};
        let mut dice = fastrand::Rng::with_seed(6);
        for _ in 0..100_000 {
            let mut bytes = [&b""[..], b"", b"", b"-", b"0.", b"-0.000", b"true"][dice.usize(..7)].to_vec();
            let alphabet: &[u8] = if dice.bool() { b"0001234567899." } else { b"000111999555.-+e \xc3\xa9" };
            let longest = dice.usize(1..24);
            bytes.extend((0..dice.usize(..longest)).map(|_| alphabet[dice.usize(..alphabet.len())]));
            for kind in [Boolean, Integer, Unsigned, Float32, Float64, Decimal, Text, Date, Json] {
                if is_plain(kind, &bytes) {
                    let (text, mut data) = (str::from_utf8(&bytes).unwrap(), Vec::new());
                    assert!(store_text(kind, text, &mut data).is_some() && data == bytes, "{kind:?} from {text:?}");
                }
            }
        }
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
