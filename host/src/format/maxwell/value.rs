//! From a value as a batch holds it to Maxwell's.

use super::wkt;
use crate::change::json::{write_string, write_value};
use crate::change::{Column, Kind};
use crate::format::sql_type::SqlType;
use crate::format::text::{pad_fraction, write_float, write_integer};

#[derive(Clone, Copy)]
pub enum Form {
    Native(Kind),
    Float,
    Decimal,
    /// With the digits of its fraction.
    Time(usize),
    Bits,
    Set,
    Geometry,
}

impl Form {
    pub fn of(column: &Column, is_postgres: bool) -> Self {
        let base = SqlType::parse(column.base_type());
        match column.kind {
            Kind::Float32 | Kind::Float64 => Self::Float,
            Kind::Decimal => Self::Decimal,
            Kind::Time | Kind::Datetime | Kind::Timestamp => Self::Time(base.fraction_digits(is_postgres)),
            Kind::Bits if base.argument::<u32>(0).is_some_and(|length| length <= 64) => Self::Bits,
            Kind::Text if base.name == "set" => Self::Set,
            Kind::Bytes if base.is_geometry() => Self::Geometry,
            kind => Self::Native(kind),
        }
    }

    pub fn write(self, out: &mut Vec<u8>, value: Option<&[u8]>) {
        let Some(value) = value else { return out.extend_from_slice(b"null") };
        match self {
            Self::Native(kind) => write_value(out, kind, value),
            Self::Float => write_float(out, value),
            Self::Decimal if is_json_number(value) => out.extend_from_slice(value),
            Self::Decimal => write_string(out, value),
            Self::Time(digits) => {
                let time = String::from_utf8_lossy(value).replacen('T', " ", 1);
                write_string(out, pad_fraction(time.trim_end_matches('Z'), digits).as_bytes());
            }
            Self::Bits => write_integer(out, value.iter().fold(0u64, |bits, digit| bits << 1 | u64::from(digit & 1))),
            Self::Set => {
                out.push(b'[');
                for (nth, label) in value.split(|&byte| byte == b',').filter(|_| !value.is_empty()).enumerate() {
                    out.extend((nth > 0).then_some(b','));
                    write_string(out, label);
                }
                out.push(b']');
            }
            Self::Geometry => match wkt::from_mysql(value) {
                Some(text) => write_string(out, text.as_bytes()),
                None => write_value(out, Kind::Bytes, value),
            },
        }
    }
}

/// NaN and the infinities are not, and nor is a transform's `007`.
fn is_json_number(decimal: &[u8]) -> bool {
    let digits = decimal.strip_prefix(b"-").unwrap_or(decimal);
    matches!(digits, [b'0'] | [b'0', b'.', ..] | [b'1'..=b'9', ..]) && digits.last().is_some_and(u8::is_ascii_digit)
}
