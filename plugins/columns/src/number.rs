//! Reads numbers from text, where they lose no digit.

use std::fmt::LowerExp;
use std::str::FromStr;

const SPECIAL: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// A number without an exponent.
struct Plain<'a> {
    is_negative: bool,
    whole: &'a str,
    fraction: &'a str,
}

impl<'a> Plain<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = whole.bytes().chain(fraction.bytes());
        let is_number = whole.len() + fraction.len() > 0 && digits.all(|byte| byte.is_ascii_digit());
        let whole = match whole.trim_start_matches('0') {
            "" => "0",
            rest => rest,
        };
        is_number.then_some(Self { is_negative: text.starts_with('-'), whole, fraction })
    }
}

pub fn whole(text: &str) -> Option<i128> {
    let plain = Plain::parse(text).filter(|plain| plain.fraction.bytes().all(|digit| digit == b'0'))?;
    let size: i128 = plain.whole.parse().ok()?;
    Some(if plain.is_negative { -size } else { size })
}

/// In the native form, with the scale that it had.
pub fn decimal(text: &str) -> Option<String> {
    if SPECIAL.contains(&text) {
        return Some(text.into());
    }
    let Plain { is_negative, whole, fraction } = Plain::parse(text)?;
    let (sign, point) = (if is_negative { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    Some(format!("{sign}{whole}{point}{fraction}"))
}

/// A float holds a number if its shortest text is that number, as with `0.1`.
pub fn float<F: FromStr + LowerExp>(text: &str) -> Option<F> {
    let float: F = text.parse().ok()?;
    (SPECIAL.contains(&text) || magnitude(text)? == magnitude(&format!("{float:e}"))?).then_some(float)
}

/// The digits, with no zero at either end, and the power of ten of the last.
fn magnitude(text: &str) -> Option<(String, i64)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (Plain { whole, fraction, .. }, exponent) = (Plain::parse(mantissa)?, exponent.parse::<i32>().ok()?);
    let padded = format!("{whole}{fraction}");
    let (digits, zeros) = (padded.trim_matches('0'), padded.len() - padded.trim_end_matches('0').len());
    let power = i64::from(exponent) + zeros as i64 - fraction.len() as i64;
    Some((digits.into(), if digits.is_empty() { 0 } else { power }))
}
