//! A column's value as an expression sees it.

use std::collections::HashMap;

use cel::common::types::{
    CelBool, CelBytes, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
};
use cel::common::value::Val;
use serde_json::Value as Json;
use tailrace_sdk::Value;

pub type Boxed<'a> = Box<dyn Val + 'a>;

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Typed,
    Text,
}

impl View {
    pub fn named(variable: &str) -> Option<Self> {
        match variable {
            "row" => Some(Self::Typed),
            "text" => Some(Self::Text),
            _ => None,
        }
    }

    /// `None` for a value that the log left out.
    pub fn show<'a>(self, column: &str, value: &'a Value) -> Result<Option<Boxed<'a>>, String> {
        let unreadable = || format!("`{column}` is nested too deep or has too large a number; read it from `text`");
        let shown: Boxed<'a> = match (self, value) {
            (_, Value::Absent) => return Ok(None),
            (_, Value::Null) => Box::new(CelNull),
            (_, Value::Text(text)) | (Self::Text, Value::Decimal(text) | Value::Json(text)) => string(text),
            (Self::Text, other) => Box::new(CelString::from(other.clone().into_text().unwrap_or_default())),
            (Self::Typed, Value::Boolean(truth)) => Box::new(CelBool::from(*truth)),
            (Self::Typed, Value::Integer(number)) => Box::new(CelInt::from(*number)),
            (Self::Typed, Value::Unsigned(number)) => Box::new(CelUInt::from(*number)),
            (Self::Typed, Value::Float(number)) => Box::new(CelDouble::from(*number)),
            (Self::Typed, Value::Decimal(digits)) => {
                Box::new(CelDouble::from(digits.parse::<f64>().map_err(|_| unreadable())?))
            }
            (Self::Typed, Value::Bytes(bytes)) => Box::new(CelBytes::from(bytes.as_slice())),
            (Self::Typed, Value::Json(text)) => document(serde_json::from_str(text).map_err(|_| unreadable())?),
        };
        Ok(Some(shown))
    }
}

pub fn string(text: &str) -> Boxed<'_> {
    Box::new(CelString::from(text))
}

pub fn map<'a>(members: HashMap<CelMapKey<'a>, Boxed<'a>>) -> Boxed<'a> {
    Box::new(CelMap::from(members))
}

fn document<'a>(json: Json) -> Boxed<'a> {
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(truth) => Box::new(CelBool::from(truth)),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Box::new(CelInt::from(whole)),
            (None, Some(whole)) => Box::new(CelUInt::from(whole)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Json::String(text) => Box::new(CelString::from(text)),
        Json::Array(items) => Box::new(CelList::from(items.into_iter().map(document).collect::<Vec<Boxed<'a>>>())),
        Json::Object(members) => {
            map(members.into_iter().map(|(name, member)| (CelMapKey::from(name), document(member))).collect())
        }
    }
}
