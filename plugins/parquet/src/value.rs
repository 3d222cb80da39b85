//! From a value's native text to the bytes of its Parquet type: exactly, or not at all.

use chrono::NaiveDate;
use parquet::basic::Type as Physical;

use crate::MICROS_A_DAY;
use crate::types::Type;

/// Appends the value: an integer as eight little-endian bytes, whatever its width. The error says what it is not.
pub fn convert(kind: Type, value: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    if matches!(kind, Type::Text | Type::Json | Type::Bytes) {
        out.extend_from_slice(value);
        return Ok(());
    }
    str::from_utf8(value).ok().and_then(|text| parse(kind, text, out)).ok_or(match kind {
        Type::Decimal { .. } => "NaN, infinite, or has more digits than its Parquet decimal",
        Type::Date | Type::Timestamp { .. } => "a zero, impossible, infinite or too distant date, which Parquet lacks",
        Type::Time => "not a time of day before 24:00, as Parquet's must be",
        _ => "not one of its Parquet type",
    })
}

fn parse(kind: Type, text: &str, out: &mut Vec<u8>) -> Option<()> {
    match kind {
        Type::Boolean => out.push(text.parse::<bool>().ok()?.into()),
        Type::Integer { bits, is_signed } => out.extend(integer(text, bits, is_signed)?.to_le_bytes()),
        Type::Float => out.extend(text.parse::<f32>().ok()?.to_le_bytes()),
        Type::Double => out.extend(text.parse::<f64>().ok()?.to_le_bytes()),
        Type::Decimal { precision, scale } => {
            let units = decimal(text, precision, scale)?;
            match kind.physical() {
                Physical::FIXED_LEN_BYTE_ARRAY => out.extend(units.to_be_bytes()),
                _ => out.extend((units as i64).to_le_bytes()),
            }
        }
        Type::Date => out.extend(i64::from(days(text)?).to_le_bytes()),
        Type::Time => out.extend(time(text)?.to_le_bytes()),
        Type::Timestamp { .. } => out.extend(timestamp(text)?.to_le_bytes()),
        Type::Uuid => out.extend(hex::decode(text.replace('-', "")).ok().filter(|bytes| bytes.len() == 16)?),
        Type::Text | Type::Json | Type::Bytes => out.extend_from_slice(text.as_bytes()),
    }
    Some(())
}

/// Parquet keeps an unsigned number in the bits of a signed one.
fn integer(text: &str, bits: u8, is_signed: bool) -> Option<i64> {
    let range = if is_signed { -(1i128 << (bits - 1))..1 << (bits - 1) } else { 0..1 << bits };
    text.parse::<i128>().ok().filter(|number| range.contains(number)).map(|number| number as i64)
}

/// In units of the last place.
fn decimal(text: &str, precision: u32, scale: u32) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let padding = 10i128.pow(scale.checked_sub(fraction.len() as u32)?);
    let append = |number: i128, digit: char| number.checked_mul(10)?.checked_add(digit.to_digit(10)?.into());
    let units = whole.chars().chain(fraction.chars()).try_fold(0, append)?.checked_mul(padding)?;
    (units < 10i128.pow(precision)).then_some(sign * units)
}

/// Since 1970. The calendar repeats every 400 years, which brings any year within chrono's range.
fn days(text: &str) -> Option<i32> {
    let (rest, day) = text.rsplit_once('-')?;
    let (year, month) = rest.rsplit_once('-')?;
    let year: i32 = year.parse().ok()?;
    let date = NaiveDate::from_ymd_opt(year.rem_euclid(400), month.parse().ok()?, day.parse().ok()?)?;
    (i64::from(date.to_epoch_days()) + i64::from(year.div_euclid(400)) * 146_097).try_into().ok()
}

/// In microseconds since midnight.
fn time(text: &str) -> Option<i64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let (hours, minutes) = (decimal(hours, 2, 0)?, decimal(minutes, 2, 0)?);
    let micros = ((hours * 60 + minutes) * 60_000_000 + decimal(seconds, 8, 6)?) as i64;
    (!text.contains('-') && micros < MICROS_A_DAY).then_some(micros)
}

/// In microseconds since 1970.
fn timestamp(text: &str) -> Option<i64> {
    let (date, clock) = text.trim_end_matches('Z').split_once('T')?;
    i64::from(days(date)?).checked_mul(MICROS_A_DAY)?.checked_add(time(clock)?)
}
