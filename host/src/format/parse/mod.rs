//! Reads the native format back. Encoding what is read here gives the same line again.
//!
//! Three things are not in a line: the ids of tables and columns, which the reader assigns; a column's base type; and
//! whether a `json` column's `null` is SQL's or a document. It is a document only where the column can't be null.

mod fields;
mod guess;
mod row;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

pub use self::fields::Fields;
pub use self::guess::Guess;
use self::schema::{ColumnLine, TableName};
use crate::change::{Op, Place, Position};

/// One event, with its values still as JSON text. Only `op`, `table` and a row's images must be there.
#[derive(Deserialize)]
pub struct Line<'a> {
    pub id: Option<Id>,
    pub op: Op,
    #[serde(default = "usual_schema")]
    pub schema: String,
    pub table: String,
    #[serde(borrow)]
    pub key: Option<Fields<'a>>,
    #[serde(borrow)]
    pub before: Option<Fields<'a>>,
    #[serde(borrow)]
    pub after: Option<Fields<'a>>,
    pub omitted: Option<Vec<String>>,
    pub tx: Option<String>,
    /// Microseconds since 1970.
    #[serde(default, deserialize_with = "micros")]
    pub time: Option<i64>,
    pub position: Option<Position>,
    #[serde(default)]
    pub replayed: bool,
    columns: Option<Vec<ColumnLine>>,
    primary_key: Option<Vec<String>>,
    renamed_from: Option<TableName>,
    renamed_columns: Option<BTreeMap<String, String>>,
    ddl: Option<String>,
}

impl<'a> Line<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        if !text.trim_start().starts_with('{') {
            return Err("it is not a JSON object".into());
        }
        let line: Self = serde_json::from_str(text).map_err(|fault| fault.to_string().replace(" line 1 ", " "))?;
        let (has_before, has_after) = (line.before.is_some(), line.after.is_some());
        let fault = match line.op {
            Op::Read | Op::Insert | Op::Update if !has_after => "needs `after`",
            Op::Read | Op::Insert if has_before => "can't have `before`",
            Op::Delete if has_after => "can't have `after`",
            Op::Delete if !has_before && line.key.is_none() => "needs `before` or `key`",
            Op::Truncate | Op::Drop | Op::Schema if has_before || has_after => "can't have a row",
            Op::Schema if line.columns.is_none() => "needs `columns`",
            _ => return Ok(line),
        };
        Err(format!("the `op` {} {fault}", line.op.name()))
    }
}

/// The parts of an event's id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Id {
    pub epoch: u64,
    pub place: Place,
    pub serial: u64,
    pub suffix: String,
}

impl Id {
    pub fn parse(text: &str) -> Option<Self> {
        let number = |digits: &str, width| {
            let is_hex = digits.len() == width && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
            u64::from_str_radix(digits, 16).ok().filter(|_| is_hex)
        };
        let mut parts = text.split('-').peekable();
        let epoch = number(parts.next()?, 11)?;
        let place = Place { transaction: number(parts.next()?, 16)?, count: number(parts.next()?, 10)? };
        let serial = parts.next_if(|part| part.len() == 16).map_or(Some(0), |part| number(part, 16))?;
        let suffix = parts.map(|part| number(part, 8).map(|_| format!("-{part}"))).collect::<Option<_>>()?;
        Some(Self { epoch, place, serial, suffix })
    }
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("`id` is none that tailrace made")
    }
}

fn usual_schema() -> String {
    "public".into()
}

fn micros<'de, D: Deserializer<'de>>(from: D) -> Result<Option<i64>, D::Error> {
    let read = |text: String| {
        let since =
            humantime::parse_rfc3339(&text).ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let fault = || serde::de::Error::custom("`time` must be like \"2026-03-04T05:06:07.12Z\"");
        since.map(|since| since.as_micros() as i64).ok_or_else(fault)
    };
    Option::deserialize(from)?.map(read).transpose()
}
