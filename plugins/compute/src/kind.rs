//! Which results a column's type can hold. The host traps on a value that does not fit, and takes any text for a time.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value as Json};
use tailrace_expression::Answer;
use tailrace_sdk::Value;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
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
    Time,
    Datetime,
    Timestamp,
    Interval,
    Json,
    Bits,
    Uuid,
    Array,
}

/// The native format's text for the kinds that cross as text.
static FORMS: LazyLock<[(Kind, Regex); 8]> = LazyLock::new(|| {
    let date = r"(\d{4}|[+-]\d{6,})-(0\d|1[0-2])-([0-2]\d|3[01])";
    let minutes = r":[0-5]\d:[0-5]\d(\.\d+)?";
    let forms = [
        (Kind::Decimal, r"-?\d+(\.\d+)?|NaN|-?Infinity".into()),
        (Kind::Date, format!("{date}|-?infinity")),
        (Kind::Time, format!(r"-?\d\d\d?{minutes}")),
        (Kind::Datetime, format!(r"{date}T([01]\d|2[0-3]){minutes}|-?infinity")),
        (Kind::Timestamp, format!(r"{date}T([01]\d|2[0-3]){minutes}Z|-?infinity")),
        (Kind::Interval, r"P(-?\d+[YMD])+|P(-?\d+[YMD])*T(-?\d+(\.\d+)?[HMS])+|-?infinity".into()),
        (Kind::Bits, "[01]*".into()),
        (Kind::Uuid, "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}".into()),
    ];
    forms.map(|(kind, form): (Kind, String)| (kind, Regex::new(&format!("^({form})$")).expect("the forms are valid")))
});

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// A result that is not null, as a value of this kind.
    pub fn hold(self, answer: &Answer) -> Option<Value> {
        match (self, answer) {
            (Self::Json, _) | (Self::Array, Answer::List(_)) => Some(Value::Json(document(answer)?.to_string())),
            (Self::Bytes, Answer::Bytes(bytes)) => Some(Value::Bytes(bytes.to_vec())),
            (Self::Array | Self::Bytes, _) => None,
            (Self::Boolean, _) => scalar(answer)?.parse().ok().map(Value::Boolean),
            (Self::Integer, _) => scalar(answer)?.parse().ok().map(Value::Integer),
            (Self::Unsigned, _) => scalar(answer)?.parse().ok().map(Value::Unsigned),
            (Self::Float32, _) => {
                let number: f64 = scalar(answer)?.parse().ok()?;
                ((number as f32).is_finite() == number.is_finite()).then_some(Value::Float(number))
            }
            (Self::Float64, _) => scalar(answer)?.parse().ok().map(Value::Float),
            (Self::Text, _) => scalar(answer).map(Value::Text),
            _ => {
                let (_, form) = FORMS.iter().find(|(kind, _)| *kind == self)?;
                scalar(answer).filter(|text| form.is_match(text)).map(Value::Text)
            }
        }
    }
}

/// A double has no exponent here, and a whole one no fraction.
fn scalar(answer: &Answer) -> Option<String> {
    match answer {
        Answer::Bool(truth) => Some(truth.to_string()),
        Answer::Int(number) => Some(number.to_string()),
        Answer::UInt(number) => Some(number.to_string()),
        Answer::Float(number) => Value::Float(*number).into_text(),
        Answer::String(text) => Some(text.to_string()),
        _ => None,
    }
}

fn document(answer: &Answer) -> Option<Json> {
    match answer {
        Answer::Null => Some(Json::Null),
        Answer::Bool(truth) => Some(Json::Bool(*truth)),
        Answer::Int(number) => Some(Json::from(*number)),
        Answer::UInt(number) => Some(Json::from(*number)),
        Answer::Float(number) => Number::from_f64(*number).map(Json::Number),
        Answer::String(text) => Some(Json::String(text.to_string())),
        Answer::List(items) => items.iter().map(document).collect::<Option<_>>().map(Json::Array),
        Answer::Map(members) => {
            // A keyless table's old row must come out as it did before, and a map's own order is random.
            let sorted: BTreeMap<_, _> = members.map.iter().map(|(key, member)| (key.to_string(), member)).collect();
            let members = sorted.into_iter().map(|(name, member)| Some((name, document(member)?)));
            members.collect::<Option<_>>().map(Json::Object)
        }
        _ => None,
    }
}
