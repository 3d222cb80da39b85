//! Which casts there are, and what each makes of a value. None rounds or cuts: a value fits exactly, or not at all.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tailrace_sdk::Value;

use crate::moment::Moment;
use crate::number;

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Boolean,
    Integer,
    Unsigned,
    Float32,
    Float64,
    Decimal,
    Text,
    Bytes,
    Date,
    Datetime,
    Timestamp,
    Json,
    Uuid,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Integer => "integer",
            Self::Unsigned => "unsigned",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
            Self::Decimal => "decimal",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Date => "date",
            Self::Datetime => "datetime",
            Self::Timestamp => "timestamp",
            Self::Json => "json",
            Self::Uuid => "uuid",
        }
    }
}

pub struct Cast {
    to: Kind,
    is_from_text: bool,
    /// `7` and `007` are two keys, so only a text that the cast leaves as it is can be let through.
    is_verbatim: bool,
}

impl Cast {
    /// `None` where every value fits, and the host converts it. An error goes on from "the column is `from`, ".
    pub fn new(from: &str, to: Kind, is_key: bool) -> Result<Option<Self>, String> {
        let is_from_text = from == "text";
        let is_from_number = matches!(from, "boolean" | "integer" | "unsigned" | "float32" | "float64" | "decimal");
        let exists = match (from, to) {
            (_, Kind::Text)
            | ("integer" | "unsigned", Kind::Decimal)
            | ("float32", Kind::Float64)
            | ("array", Kind::Json) => return Ok(None),
            ("text", _) => true,
            (_, Kind::Bytes) => false,
            (_, Kind::Uuid) => from == "bytes",
            (_, Kind::Date | Kind::Datetime | Kind::Timestamp) => matches!(from, "date" | "datetime" | "timestamp"),
            _ => is_from_number,
        };
        if !exists {
            return Err(format!("which can't be cast to {}", to.name()));
        }
        if is_key && matches!(to, Kind::Float32 | Kind::Float64 | Kind::Decimal | Kind::Json) {
            return Err(format!("and in the key: as {}, two keys could become one", to.name()));
        }
        Ok(Some(Self { to, is_from_text, is_verbatim: is_key && is_from_text && to != Kind::Bytes }))
    }

    /// What is wrong with a value for which `convert` gives nothing.
    pub fn misfit(&self) -> String {
        match self.is_verbatim {
            true => format!("is in the key, and not written just as {} would be", self.to.name()),
            false => format!("can't be held exactly as {}", self.to.name()),
        }
    }

    pub fn convert(&self, value: Value) -> Option<Value> {
        let text = match value {
            Value::Absent | Value::Null => return Some(value),
            Value::Bytes(bytes) => return Some(Value::Text(uuid(u128::from_be_bytes(bytes.try_into().ok()?)))),
            Value::Boolean(truth) if self.to != Kind::Json => u8::from(truth).to_string(),
            other => other.into_text()?,
        };
        let cast = self.parse(&text)?;
        (!self.is_verbatim || cast.clone().into_text()? == text).then_some(cast)
    }

    fn parse(&self, text: &str) -> Option<Value> {
        Some(match self.to {
            Kind::Boolean => Value::Boolean(truth(text)?),
            Kind::Integer => Value::Integer(number::whole(text)?.try_into().ok()?),
            Kind::Unsigned => Value::Unsigned(number::whole(text)?.try_into().ok()?),
            Kind::Float32 => Value::Float(number::float::<f32>(text)?.into()),
            Kind::Float64 => Value::Float(number::float::<f64>(text)?),
            Kind::Decimal => Value::Decimal(number::decimal(text)?),
            Kind::Text => Value::Text(text.into()),
            Kind::Bytes => Value::Bytes(text.into()),
            Kind::Json => serde_json::from_str::<IgnoredAny>(text).ok().map(|_| Value::Json(text.into()))?,
            Kind::Uuid => Value::Text(parse_uuid(text)?),
            Kind::Date | Kind::Datetime | Kind::Timestamp if matches!(text, "infinity" | "-infinity") => {
                Value::Text(text.into())
            }
            Kind::Date => Value::Text(self.moment(text)?.date()?),
            Kind::Datetime => Value::Text(self.moment(text)?.datetime()),
            Kind::Timestamp => Value::Text(format!("{}Z", self.moment(text)?.datetime())),
        })
    }

    /// What the source calls a date is one, even if no calendar has it.
    fn moment<'a>(&self, text: &'a str) -> Option<Moment<'a>> {
        let moment = Moment::split(text);
        (!self.is_from_text || moment.is_valid()).then_some(moment)
    }
}

fn truth(text: &str) -> Option<bool> {
    match (text.to_ascii_lowercase().as_str(), number::whole(text)) {
        ("true" | "t", _) | (_, Some(1)) => Some(true),
        ("false" | "f", _) | (_, Some(0)) => Some(false),
        _ => None,
    }
}

/// Takes either letter case, with all of the usual hyphens or none.
fn parse_uuid(text: &str) -> Option<String> {
    let digits = text.replace('-', "");
    let is_hex = digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let usual = uuid(u128::from_str_radix(&digits, 16).ok()?);
    (is_hex && (digits == text || usual.eq_ignore_ascii_case(text))).then_some(usual)
}

fn uuid(number: u128) -> String {
    let mut text = format!("{number:032x}");
    for at in [20, 16, 12, 8] {
        text.insert(at, '-');
    }
    text
}
