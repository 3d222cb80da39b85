//! The binary form of the usual types, which spares the server about a quarter of its work in a `COPY`.
//!
//! Only ordinary values are encoded. For any other the answer is `None`, and the rows go as text, for the server to
//! judge.

use bytes::BufMut;
use tailrace_copy::{Field, SqlType};

const MICROS_A_DAY: i64 = 86_400_000_000;
/// From 0000-03-01 to 2000-01-01, where the server starts to count.
const DAYS_TO_2000: i64 = 730_425;
const JSONB_VERSION: u8 = 1;
const NEGATIVE: u16 = 0x4000;
/// Well within the server's limits.
const LONGEST_NUMERIC: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Binary {
    Boolean,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    Date,
    Timestamp,
    Uuid,
    Bytes,
    Text,
    Jsonb,
}

impl Binary {
    pub fn of(field: &Field) -> Option<Self> {
        Some(match SqlType::new(&field.held.base).words.as_str() {
            "boolean" => Self::Boolean,
            "smallint" => Self::Int2,
            "integer" => Self::Int4,
            "bigint" => Self::Int8,
            "real" => Self::Float4,
            "double precision" => Self::Float8,
            "numeric" => Self::Numeric,
            "date" => Self::Date,
            "timestamp without time zone" | "timestamp with time zone" => Self::Timestamp,
            "uuid" => Self::Uuid,
            "bytea" => Self::Bytes,
            "text" | "character varying" | "character" | "json" => Self::Text,
            "jsonb" => Self::Jsonb,
            _ => return None,
        })
    }

    #[inline]
    pub fn write(self, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let text = || str::from_utf8(value).ok();
        match self {
            Self::Boolean => out.push(text()?.parse::<bool>().ok()?.into()),
            Self::Int2 => out.put_i16(integer(value)?.try_into().ok()?),
            Self::Int4 => out.put_i32(integer(value)?.try_into().ok()?),
            Self::Int8 => out.put_i64(integer(value)?),
            Self::Float4 => out.put_f32(text()?.parse().ok().filter(|&number| f32::is_finite(number))?),
            Self::Float8 => out.put_f64(text()?.parse().ok().filter(|&number| f64::is_finite(number))?),
            Self::Numeric => numeric(value, out)?,
            Self::Date => out.put_i32(days(value)? as i32),
            Self::Timestamp => out.put_i64(micros(value)?),
            Self::Uuid => out.put_u128(uuid(value)?),
            Self::Text | Self::Jsonb if value.contains(&0) => return None,
            Self::Bytes | Self::Text => out.extend_from_slice(value),
            Self::Jsonb => {
                out.push(JSONB_VERSION);
                out.extend_from_slice(value);
            }
        }
        Some(())
    }
}

#[inline]
fn digits(text: &[u8]) -> Option<i64> {
    let add = |number: i64, digit: &u8| number.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)?.into());
    text.iter().try_fold(0, add).filter(|_| !text.is_empty())
}

#[inline]
fn integer(text: &[u8]) -> Option<i64> {
    text.strip_prefix(b"-").map_or_else(|| digits(text), |rest| Some(-digits(rest)?))
}

/// Groups of four digits, counted from the point. The server drops the zeros at either end.
fn numeric(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (sign, text) = text.strip_prefix(b"-").map_or((0, text), |rest| (NEGATIVE, rest));
    let mut parts = text.splitn(2, |&byte| byte == b'.');
    let (whole, fraction) = (parts.next()?, parts.next().unwrap_or_default());
    if whole.is_empty() || text.len() > LONGEST_NUMERIC {
        return None;
    }
    let (before, after) = (whole.len().div_ceil(4) as u16, fraction.len().div_ceil(4) as u16);
    [before + after, before - 1, sign, fraction.len() as u16].into_iter().for_each(|number| out.put_u16(number));
    for group in whole.rchunks(4).rev() {
        out.put_u16(digits(group)? as u16);
    }
    for group in fraction.chunks(4) {
        out.put_u16(digits(group)? as u16 * 10_u16.pow(4 - group.len() as u32));
    }
    Some(())
}

fn days(date: &[u8]) -> Option<i64> {
    let [year @ .., b'-', m0, m1, b'-', d0, d1] = *<&[u8; 10]>::try_from(date).ok()? else { return None };
    let (year, month, day) = (digits(&year)?, digits(&[m0, m1])?, digits(&[d0, d1])?);
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let lengths = [0, 31, 28 + i64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if year == 0 || !(1..=*lengths.get(month as usize)?).contains(&day) {
        return None;
    }
    // In a year that begins in March, the leap day comes last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    Some(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 1 - DAYS_TO_2000)
}

fn micros(moment: &[u8]) -> Option<i64> {
    let (date, time) = moment.strip_suffix(b"Z").unwrap_or(moment).split_at_checked(10)?;
    let [b'T', h0, h1, b':', m0, m1, b':', s0, s1, ref fraction @ ..] = *time else { return None };
    let below = |limit: i64, pair: [u8; 2]| digits(&pair).filter(|&number| number < limit);
    let seconds = (below(24, [h0, h1])? * 60 + below(60, [m0, m1])?) * 60 + below(60, [s0, s1])?;
    let fraction = match fraction {
        [] => 0,
        [b'.', rest @ ..] if rest.len() <= 6 => digits(rest)? * 10_i64.pow(6 - rest.len() as u32),
        _ => return None,
    };
    Some(days(date)? * MICROS_A_DAY + seconds * 1_000_000 + fraction)
}

fn uuid(text: &[u8]) -> Option<u128> {
    let add = |number: u128, (at, &byte): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => (byte == b'-').then_some(number),
        _ => Some(number << 4 | u128::from(char::from(byte).to_digit(16)?)),
    };
    text.iter().enumerate().try_fold(0, add).filter(|_| text.len() == 36)
}
