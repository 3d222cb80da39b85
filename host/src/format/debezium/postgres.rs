//! PostgreSQL's types whose text Debezium passes on in another form than a batch holds.

use serde_json::{Map, Value};

/// The text that the server prints, which has a space after each comma and colon.
pub fn spaced_jsonb(compact: &[u8]) -> Vec<u8> {
    let (mut out, mut is_quoted, mut is_escaped) = (Vec::with_capacity(compact.len() * 9 / 8), false, false);
    for &byte in compact {
        out.push(byte);
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => is_quoted = !is_quoted,
            b',' | b':' if !is_quoted => out.push(b' '),
            _ => {}
        }
    }
    out
}

/// From `"a"=>"1", "b"=>NULL` to a JSON object.
pub fn hstore(mut text: &str) -> Option<String> {
    let mut object = Map::new();
    while !text.is_empty() {
        let (key, rest) = unquote(text)?;
        let (value, rest) = match rest.strip_prefix("=>NULL") {
            Some(rest) => (Value::Null, rest),
            None => unquote(rest.strip_prefix("=>")?).map(|(value, rest)| (Value::String(value), rest))?,
        };
        object.insert(key, value);
        text = rest.strip_prefix(", ").unwrap_or(rest);
    }
    Some(Value::Object(object).to_string())
}

/// The quoted text at the start, and what follows it.
fn unquote(text: &str) -> Option<(String, &str)> {
    let (mut characters, mut unquoted) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match characters.next()? {
            '"' => return Some((unquoted, characters.as_str())),
            '\\' => unquoted.push(characters.next()?),
            other => unquoted.push(other),
        }
    }
}

/// From `(1.5,-2)` to MySQL's form of a point, with no SRID.
pub fn point(text: &str) -> Option<Vec<u8>> {
    let (x, y) = text.strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
    let mut bytes = vec![0, 0, 0, 0, 1, 1, 0, 0, 0];
    for number in [x, y] {
        bytes.extend(number.parse::<f64>().ok()?.to_le_bytes());
    }
    Some(bytes)
}
