//! From a value as a batch holds it to Debezium's.

use serde_json::json;
use serde_json::value::RawValue;

use super::form::Form;
use super::{decimal, postgres, time};
use crate::change::Kind;
use crate::change::json::{write_string, write_value};
use crate::format::text::{write_float, write_integer, write_number};

const PLACEHOLDER: &str = "__debezium_unavailable_value";
/// Java's name-based UUID of the placeholder.
const PLACEHOLDER_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

impl Form {
    /// False if the value, or an element of it, has no such form and was replaced.
    pub fn write(&self, out: &mut Vec<u8>, value: &[u8], is_optional: bool) -> bool {
        let start = out.len();
        let written = match self {
            Self::Array(element) => element.write_elements(out, value),
            _ => self.write_scalar(out, value).map(|()| true),
        };
        written.unwrap_or_else(|| {
            out.truncate(start);
            self.write_missing(out, is_optional);
            false
        })
    }

    /// What stands for a value that there is none of, in a row's `before` or in this form.
    pub fn write_missing(&self, out: &mut Vec<u8>, is_optional: bool) {
        let json = match self {
            _ if is_optional => "null",
            Self::Boolean | Self::Flag => "false",
            Self::Integer(_) | Self::Unsigned | Self::Year => "0",
            Self::Date | Self::Time(_) | Self::Timestamp(_) | Self::Interval => "0",
            Self::Float(_) => "0.0",
            Self::Decimal { .. } | Self::Money => r#""AA==""#,
            Self::VariableDecimal => r#"{"scale":0,"value":"AA=="}"#,
            Self::Text(_) | Self::Labels { .. } | Self::Json | Self::Jsonb | Self::Hstore => r#""""#,
            Self::Bytes | Self::Bits { .. } => r#""""#,
            Self::ZonedTime => r#""00:00:00Z""#,
            Self::ZonedTimestamp(_) => r#""1970-01-01T00:00:00Z""#,
            Self::PostgresPoint | Self::MysqlPoint => r#"{"x":0.0,"y":0.0,"wkb":null,"srid":null}"#,
            Self::Geometry => r#"{"wkb":"","srid":null}"#,
            Self::Array(_) => "[]",
        };
        out.extend_from_slice(json.as_bytes());
    }

    /// What stands for a value that the log left out, if this form can hold one.
    pub fn placeholder(&self) -> Option<String> {
        match self {
            Self::Text(_) | Self::Labels { .. } | Self::Json | Self::Jsonb => Some(Self::text_placeholder()),
            Self::Bytes | Self::Bits { .. } => Some(json!(Kind::Bytes.to_text(PLACEHOLDER.as_bytes())).to_string()),
            Self::Hstore => Some(json!(json!({ PLACEHOLDER: PLACEHOLDER }).to_string()).to_string()),
            Self::Array(element) => match &**element {
                Self::Integer(_) => Some(json!(PLACEHOLDER.as_bytes()).to_string()),
                Self::Text(Some("Uuid")) => Some(json!([PLACEHOLDER_UUID]).to_string()),
                other => other.placeholder().map(|one| format!("[{one}]")),
            },
            _ => None,
        }
    }

    pub fn text_placeholder() -> String {
        format!("\"{PLACEHOLDER}\"")
    }

    fn write_elements(&self, out: &mut Vec<u8>, array: &[u8]) -> Option<bool> {
        let mut fits = true;
        out.push(b'[');
        for (nth, element) in serde_json::from_slice::<Vec<&RawValue>>(array).ok()?.into_iter().enumerate() {
            let (json, is_string) = (element.get(), element.get().starts_with('"'));
            out.extend((nth > 0).then_some(b','));
            match self {
                _ if json == "null" => out.extend_from_slice(b"null"),
                Self::Boolean | Self::Integer(_) | Self::Bytes => out.extend_from_slice(json.as_bytes()),
                Self::Float(_) if is_string => out.extend_from_slice(json.as_bytes()),
                _ if is_string && !self.is_json() => {
                    fits &= self.write(out, serde_json::from_str::<String>(json).ok()?.as_bytes(), true);
                }
                _ => fits &= self.write(out, json.as_bytes(), true),
            }
        }
        out.push(b']');
        Some(fits)
    }

    fn write_scalar(&self, out: &mut Vec<u8>, value: &[u8]) -> Option<()> {
        let text = || str::from_utf8(value).ok();
        match self {
            Self::Boolean | Self::Integer(_) | Self::Year => out.extend_from_slice(value),
            // Java's `long` wraps, and a reader gets the number back by taking it as unsigned.
            Self::Unsigned => write_integer(out, text()?.parse::<u64>().ok()? as i64),
            Self::Float(_) => write_float(out, value),
            Self::Decimal { scale, .. } => decimal::write(out, text()?, *scale)?,
            Self::Money => decimal::write(out, &text()?.replace(['$', ','], ""), 2)?,
            Self::VariableDecimal => {
                let scale = text()?.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len());
                write_number(out, r#"{"scale":"#, scale);
                out.extend_from_slice(br#","value":"#);
                decimal::write(out, text()?, scale.try_into().ok()?)?;
                out.push(b'}');
            }
            Self::Text(_) | Self::Labels { .. } | Self::Json => write_string(out, value),
            Self::Jsonb => write_string(out, &postgres::spaced_jsonb(value)),
            Self::Hstore => write_string(out, postgres::hstore(text()?)?.as_bytes()),
            Self::Bytes => write_value(out, Kind::Bytes, value),
            Self::Flag => out.extend_from_slice(if value == b"1" { b"true" } else { b"false" }),
            Self::Bits { is_trimmed, .. } => {
                let byte = |digits: &[u8]| digits.iter().fold(0, |byte: u8, digit| byte << 1 | digit & 1);
                let mut bytes: Vec<u8> = value.rchunks(8).map(byte).collect();
                while *is_trimmed && bytes.last() == Some(&0) {
                    bytes.pop();
                }
                write_value(out, Kind::Bytes, &bytes);
            }
            Self::Date => write_integer(out, time::date(text()?)?),
            Self::Time(unit) => write_integer(out, unit.count(time::clock(text()?)?)),
            Self::Timestamp(unit) => write_integer(out, unit.count(time::timestamp(text()?)?)),
            Self::Interval => write_integer(out, time::interval(text()?)?),
            Self::ZonedTime => write_string(out, time::zoned_time(text()?)?.as_bytes()),
            Self::ZonedTimestamp(digits) => write_string(out, time::zoned_timestamp(text()?, *digits)?.as_bytes()),
            Self::PostgresPoint => write_geometry(out, &postgres::point(text()?)?, true)?,
            Self::MysqlPoint => write_geometry(out, value, true)?,
            Self::Geometry => write_geometry(out, value, false)?,
            Self::Array(_) => return None,
        }
        Some(())
    }
}

/// From MySQL's form: an SRID, then WKB, all little-endian.
fn write_geometry(out: &mut Vec<u8>, value: &[u8], is_point: bool) -> Option<()> {
    let (srid, wkb) = value.split_first_chunk::<4>()?;
    out.push(b'{');
    if is_point {
        for (member, at) in [(r#""x":"#, 5), (r#""y":"#, 13)] {
            let number = f64::from_le_bytes(*wkb.get(at..)?.first_chunk()?);
            out.extend_from_slice(member.as_bytes());
            write_float(out, format!("{number:?}").replace("inf", "Infinity").as_bytes());
            out.push(b',');
        }
    }
    out.extend_from_slice(br#""wkb":"#);
    write_value(out, Kind::Bytes, wkb);
    match i32::from_le_bytes(*srid) {
        0 => out.extend_from_slice(br#","srid":null"#),
        srid => write_number(out, r#","srid":"#, srid),
    }
    out.push(b'}');
    Some(())
}
