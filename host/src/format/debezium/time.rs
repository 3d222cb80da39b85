//! Dates and times, over a wider range of years than calendar crates take. `None` is for one that is on no calendar.

use super::form::Unit;
use crate::format::text::pad_fraction;

const SECOND: i128 = 1_000_000;
const DAY: i128 = 86_400 * SECOND;
/// A twelfth of 365.25 days.
const MONTH: i128 = DAY * 487 / 16;

impl Unit {
    pub fn count(self, micros: i128) -> i64 {
        saturate(match self {
            Self::Millis => micros.div_euclid(1000),
            Self::Micros => micros,
        })
    }
}

fn saturate(number: i128) -> i64 {
    number.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// Days since 1970. The infinities, here and in a timestamp, are what Debezium makes of its driver's marks for them.
pub fn date(text: &str) -> Option<i32> {
    match text {
        "infinity" => Some(-2_147_472_692),
        "-infinity" => Some(-2_147_472_691),
        _ => days(text)?.try_into().ok(),
    }
}

/// Microseconds since 1970.
pub fn timestamp(text: &str) -> Option<i128> {
    match text {
        "infinity" => Some(9_223_372_036_825_200_000),
        "-infinity" => Some(-9_223_372_036_832_400_000),
        _ => text.split_once('T').and_then(|(date, time)| Some(i128::from(days(date)?) * DAY + clock(time)?)),
    }
}

/// Microseconds, from `[-]H[:M[:S[.F]]]`.
pub fn clock(text: &str) -> Option<i128> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |text| (-1, text));
    let parts = text.split(':').zip([3600, 60, 1]).map(|(part, seconds)| Some(millionths(part)? * seconds));
    Some(sign * parts.sum::<Option<i128>>()?)
}

/// Microseconds, from ISO 8601's `P1Y-2M3DT4H5M6.5S`.
pub fn interval(text: &str) -> Option<i64> {
    match text {
        "infinity" => return Some(i64::MAX),
        "-infinity" => return Some(i64::MIN),
        _ => {}
    }
    let (mut total, mut is_time) = (0i128, false);
    for part in text.strip_prefix('P')?.split_inclusive(|character: char| character.is_ascii_uppercase()) {
        let (number, letter) = part.split_at_checked(part.len() - 1)?;
        let unit = match letter {
            "T" => {
                is_time = true;
                continue;
            }
            "Y" => 12 * MONTH,
            "M" if !is_time => MONTH,
            "D" => DAY,
            "H" => 3600 * SECOND,
            "M" => 60 * SECOND,
            "S" => SECOND,
            _ => return None,
        };
        total = total.saturating_add(millionths(number)? * (unit / SECOND));
    }
    Some(saturate(total))
}

/// From `05:06:07.12+02` to `03:06:07.12Z`.
pub fn zoned_time(text: &str) -> Option<String> {
    let (time, offset) = text.split_at(text.find(['+', '-'])?);
    let micros = (clock(time)? - clock(offset)?).rem_euclid(DAY);
    let (seconds, fraction) = (micros / SECOND, format!(".{:06}", micros % SECOND));
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    Some(format!("{:02}:{:02}:{:02}{fraction}Z", seconds / 3600, seconds / 60 % 60, seconds % 60))
}

/// With the column's digits of fraction, and a year as Java writes it.
pub fn zoned_timestamp(text: &str, digits: usize) -> Option<String> {
    if text.ends_with("infinity") {
        return Some(text.into());
    }
    let (date, time) = text.strip_suffix('Z')?.split_once('T')?;
    let ((year, month, day), time) = (calendar(date)?, pad_fraction(time, digits));
    Some(match year {
        0..=9999 => format!("{date}T{time}Z"),
        _ => format!("{year:+05}-{month:02}-{day:02}T{time}Z"),
    })
}

fn millionths(number: &str) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut micros = i128::from(whole.parse::<i64>().ok()?).abs() * SECOND;
    for (digit, worth) in fraction.chars().zip([100_000, 10_000, 1000, 100, 10, 1]) {
        micros += i128::from(digit.to_digit(10)?) * worth;
    }
    Some(if whole.starts_with('-') { -micros } else { micros })
}

fn calendar(date: &str) -> Option<(i32, u8, u8)> {
    let (rest, day) = date.rsplit_once('-')?;
    let (year, month) = rest.rsplit_once('-')?;
    let (year, month, day): (i32, u8, u8) = (year.parse().ok()?, month.parse().ok()?, day.parse().ok()?);
    let length = match month {
        1 | 3 | 5 | 7 | 8 | 10 | 12 => 31,
        4 | 6 | 9 | 11 => 30,
        2 => 28 + u8::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        _ => 0,
    };
    (1..=length).contains(&day).then_some((year, month, day))
}

fn days(date: &str) -> Option<i64> {
    let (year, month, day) = calendar(date)?;
    // In a year that begins in March, the leap day comes last.
    let (year, month) = (i64::from(year) - i64::from(month < 3), (i64::from(month) + 9) % 12);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    Some(365 * year + leap_days + (153 * month + 2) / 5 + i64::from(day) - 719_469)
}
