//! A position as a user gives it, before any server has looked at it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Lsn;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Lsn(Lsn),
    Offset {
        file: String,
        pos: u64,
        gtid: Option<String>,
    },
    /// The set that is already executed.
    Gtids(String),
    /// In microseconds since 1970.
    Time(i64),
    /// From a sink's watermark that has no GTIDs: its [`Place::transaction`](super::Place).
    Order(u64),
}

impl Target {
    pub const POSTGRES_FORM: &str = r#"on PostgreSQL a position is like {"lsn":"0/16B3748"}"#;
    pub const MYSQL_FORM: &str = r#"on MySQL a position is like {"file":"binlog.000012","pos":157} or {"gtid":"…"}"#;

    /// Takes JSON, or a bare LSN as PostgreSQL prints it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim();
        match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => Self::from_fields(fields),
            other => {
                lsn(&other.unwrap_or(text.into())).map(Self::Lsn).ok_or_else(|| misshapen("it is not a JSON object"))
            }
        }
    }

    pub fn from_fields(mut fields: Map<String, Value>) -> Result<Self, String> {
        if let Some(order) = fields.get("place").and_then(|place| place["transaction"].as_u64()) {
            let gtids = fields.get("gtid").and_then(Value::as_str).filter(|set| !set.is_empty());
            return Ok(gtids.map_or(Self::Order(order), |set| Self::Gtids(set.into())));
        }
        let known = ["lsn", "file", "pos", "gtid"].map(|name| fields.remove(name).filter(|value| !value.is_null()));
        if let Some(name) = fields.keys().next() {
            return Err(misshapen(format!("it has the unknown field `{name}`")));
        }
        let text = |name: &str, value: Value| {
            value
                .as_str()
                .map(|text| text.trim().to_owned())
                .ok_or_else(|| misshapen(format!("`{name}` is not a string")))
        };
        match known {
            [Some(given), None, None, None] => {
                lsn(&given).map(Self::Lsn).ok_or_else(|| misshapen("`lsn` is not an LSN"))
            }
            [None, Some(file), Some(pos), gtid] => Ok(Self::Offset {
                file: text("file", file)?,
                pos: number(&pos).ok_or_else(|| misshapen("`pos` is not a whole number"))?,
                gtid: gtid.map(|set| text("gtid", set)).transpose()?,
            }),
            [None, None, None, Some(set)] => text("gtid", set).map(Self::Gtids),
            [Some(_), ..] => Err(misshapen("it has fields of both databases")),
            [_, Some(_), ..] => Err(misshapen("it lacks `pos`")),
            [_, _, Some(_), _] => Err(misshapen("it lacks `file`")),
            _ => Err(misshapen("it is empty")),
        }
    }

    pub fn parse_time(text: &str) -> Result<Self, String> {
        let time = text.trim().parse::<jiff::Timestamp>();
        time.map(|time| Self::Time(time.as_microsecond()))
            .map_err(|_| format!("`{text}` is not a time with its zone, such as 2026-03-04T05:00:00Z"))
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.trim().parse().ok())
}

fn lsn(value: &Value) -> Option<Lsn> {
    number(value).map(Lsn).or_else(|| value.as_str()?.trim().parse().ok())
}

fn misshapen(fault: impl fmt::Display) -> String {
    format!("{fault}; {}, and {}", Target::POSTGRES_FORM, Target::MYSQL_FORM)
}

/// The same text however it was written.
impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lsn(lsn) => json!({ "lsn": lsn }).fmt(f),
            Self::Offset { file, pos, .. } => json!({ "file": file, "pos": pos }).fmt(f),
            Self::Gtids(set) => json!({ "gtid": set }).fmt(f),
            Self::Order(order) => json!({ "place": { "transaction": order } }).fmt(f),
            Self::Time(time) => jiff::Timestamp::from_microsecond(*time).unwrap_or_default().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Position;

    #[test]
    fn an_lsn_may_be_written_in_each_of_its_forms() {
        for text in [r#"{"lsn":"1/A"}"#, r#"{"lsn":4294967306}"#, r#" {"lsn":"4294967306"} "#, "1/a", "4294967306"] {
            assert_eq!(Target::parse(text), Ok(Target::Lsn(Lsn((1 << 32) + 10))), "{text}");
        }
    }

    #[test]
    fn a_printed_position_is_read_back_whole() {
        for gtid in [None, Some("0-1-7")] {
            let printed = Position::Mysql { file: "log.000002".into(), pos: 9, gtid: gtid.map(Into::into) }.to_string();
            let expected = Target::Offset { file: "log.000002".into(), pos: 9, gtid: gtid.map(Into::into) };
            assert_eq!(Target::parse(&printed), Ok(expected));
        }
    }
}
