//! Pieces of JSON that the formats share.

use crate::change::Kind;
use crate::change::json::write_value;

/// Makes an object of the members from `start` on, which each begin with a comma.
#[inline]
pub fn close_object(out: &mut Vec<u8>, start: usize) {
    match out.get_mut(start) {
        Some(first_comma) => *first_comma = b'{',
        None => out.push(b'{'),
    }
    out.push(b'}');
}

/// `,"name":`
pub fn member(name: &str) -> Vec<u8> {
    format!(",{}:", serde_json::json!(name)).into_bytes()
}

pub fn write_integer(out: &mut Vec<u8>, number: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// `lead` ends in a member's name and its colon.
pub fn write_number(out: &mut Vec<u8>, lead: &str, number: impl itoa::Integer) {
    out.extend_from_slice(lead.as_bytes());
    write_integer(out, number);
}

/// A whole number gets `.0`, as from Java, so that a reader without a schema still sees a float.
pub fn write_float(out: &mut Vec<u8>, value: &[u8]) {
    write_value(out, Kind::Float64, value);
    if value.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9')) {
        out.extend_from_slice(b".0");
    }
}

/// A time, or what ends in one, with at least `digits` of fraction.
pub fn pad_fraction(time: &str, digits: usize) -> String {
    match time.split_once('.').unwrap_or((time, "")) {
        (whole, fraction) if digits > 0 && whole.contains(':') => format!("{whole}.{fraction:0<digits$}"),
        _ => time.into(),
    }
}
