//! Between nested JSON arrays and the server's arrays.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use serde_json::value::RawValue;
use tailrace_copy::{Field, Kind, joined};

use crate::values::{kind_of, read_date, read_hex, write_date, write_hex};

const MOST_DIMENSIONS: usize = 6;

/// The type of an array's elements.
pub struct Element<'a> {
    sql: &'a str,
    kind: Kind,
}

impl<'a> Element<'a> {
    /// `None` unless both the source and the destination have an array.
    pub fn of(field: &'a Field) -> Option<Self> {
        let held = field.held.base.strip_suffix("[]").filter(|_| field.column.kind == Kind::Array)?;
        // The destination's may be a domain.
        let sql = field.column.base_type.strip_suffix("[]").unwrap_or(held);
        Some(Self { sql, kind: kind_of(sql) })
    }

    pub fn write(&self, json: &[u8], out: &mut Vec<u8>) -> Option<()> {
        self.write_level(str::from_utf8(json).ok()?, MOST_DIMENSIONS, out)
    }

    /// An array of documents is taken to have one dimension, since its form does not tell.
    fn write_level(&self, json: &str, levels: usize, out: &mut Vec<u8>) -> Option<()> {
        out.push(b'{');
        for (index, item) in serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().enumerate() {
            out.extend((index > 0).then_some(if self.sql == "box" { b';' } else { b',' }));
            match item.get() {
                "null" => out.extend_from_slice(b"NULL"),
                item if self.kind == Kind::Json => quote(item.as_bytes(), out),
                item if item.starts_with('[') => self.write_level(item, levels.checked_sub(1)?, out)?,
                item if item.starts_with('"') => quote(&self.spelt(serde_json::from_str(item).ok()?)?, out),
                item => quote(item.as_bytes(), out),
            }
        }
        out.push(b'}');
        Some(())
    }

    fn spelt(&self, item: String) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        match self.kind {
            Kind::Bytes => write_hex(&STANDARD.decode(item).ok()?, &mut text),
            kind if kind.has_date() => write_date(item.as_bytes(), &mut text)?,
            _ => text = item.into_bytes(),
        }
        Some(text)
    }

    /// Gives a column as nested JSON arrays of the server's text for each element. A cast to `text[]` alone would
    /// spell some types differently.
    pub fn selection(&self, column: &str) -> String {
        format!("to_json({column}{}::text[])", if self.sql == "box" { "" } else { "::text" })
    }

    /// From that to the native form.
    pub fn read(&self, selected: &Value) -> String {
        let string = |text: &str| Value::from(text).to_string();
        match (selected, self.kind) {
            (Value::Array(items), _) => format!("[{}]", joined(items, ",", |item| self.read(item))),
            (Value::String(text), Kind::Boolean) => (text == "t").to_string(),
            (Value::String(text), Kind::Json) => text.clone(),
            (Value::String(text), kind) if kind.is_number() && text.ends_with(char::is_numeric) => text.clone(),
            (Value::String(text), Kind::Bytes) => string(&STANDARD.encode(read_hex(text).unwrap_or_default())),
            (Value::String(text), kind) if kind.has_date() => string(read_date(text).as_ref().unwrap_or(text)),
            _ => selected.to_string(),
        }
    }
}

fn quote(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in text {
        out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        out.push(byte);
    }
    out.push(b'"');
}
