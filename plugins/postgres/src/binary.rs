//! The binary form of the usual types, which spares the server about a quarter of its work in a `COPY`.
//!
//! Only ordinary values are encoded. For any other the answer is `None`, and the rows go as text, for the server to
//! judge.

use bytes::BufMut;
use tailrace_copy::{Field, SqlType};

use crate::messages::sized;
use crate::values::{has_nul, make_room};

const MICROS_A_DAY: i64 = 86_400_000_000;
/// From 0000-03-01 to 2000-01-01, where the server starts to count.
const DAYS_TO_2000: i64 = 730_425;
const TENS: [i64; 7] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000];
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

    /// Appends a value after its length.
    #[inline(always)]
    pub fn write(self, value: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let text = || str::from_utf8(value).ok();
        match self {
            Self::Boolean => fixed([text()?.parse::<bool>().ok()?.into()], out),
            Self::Int2 => fixed(i16::try_from(integer(value)?).ok()?.to_be_bytes(), out),
            Self::Int4 => fixed(i32::try_from(integer(value)?).ok()?.to_be_bytes(), out),
            Self::Int8 => fixed(integer(value)?.to_be_bytes(), out),
            Self::Float4 => fixed(text()?.parse::<f32>().ok().filter(|number| number.is_finite())?.to_be_bytes(), out),
            Self::Float8 => fixed(text()?.parse::<f64>().ok().filter(|number| number.is_finite())?.to_be_bytes(), out),
            Self::Numeric => sized(out, 0, |out| numeric(value, out))?,
            Self::Date => fixed((days(value)? as i32).to_be_bytes(), out),
            Self::Timestamp => fixed(micros(value)?.to_be_bytes(), out),
            Self::Uuid => fixed(uuid(value)?.to_be_bytes(), out),
            Self::Text | Self::Jsonb if has_nul(value) => return None,
            Self::Bytes | Self::Text | Self::Jsonb => {
                make_room(value.len(), out);
                out.put_u32(value.len() as u32 + u32::from(self == Self::Jsonb));
                if self == Self::Jsonb {
                    out.push(JSONB_VERSION);
                }
                out.extend_from_slice(value);
            }
        }
        Some(())
    }
}

#[inline(always)]
fn fixed<const N: usize>(bytes: [u8; N], out: &mut Vec<u8>) {
    out.extend_from_slice(&(N as u32).to_be_bytes());
    out.extend_from_slice(&bytes);
}

/// Up to 19 of them, which can't overflow. A checked multiplication is slow in Wasm.
#[inline(always)]
fn digits(text: &[u8]) -> Option<i64> {
    if !(1..=19).contains(&text.len()) {
        return None;
    }
    let add = |number: u64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + u64::from(digit - b'0'));
    text.iter().try_fold(0, add)?.try_into().ok()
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
        out.put_u16(digits(group)? as u16 * TENS[4 - group.len()] as u16);
    }
    Some(())
}

fn days(date: &[u8]) -> Option<i64> {
    let [year @ .., b'-', m0, m1, b'-', d0, d1] = *<&[u8; 10]>::try_from(date).ok()? else { return None };
    let (year, month, day) = (digits(&year)? as u32, digits(&[m0, m1])? as u32, digits(&[d0, d1])? as u32);
    let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    let lengths = [0, 31, 28 + u32::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    if year == 0 || !(1..=*lengths.get(month as usize)?).contains(&day) {
        return None;
    }
    // In a year that begins in March, the leap day comes last.
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    Some(i64::from(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 1) - DAYS_TO_2000)
}

fn micros(moment: &[u8]) -> Option<i64> {
    let (date, time) = moment.strip_suffix(b"Z").unwrap_or(moment).split_at_checked(10)?;
    let [b'T', h0, h1, b':', m0, m1, b':', s0, s1, ref fraction @ ..] = *time else { return None };
    let below = |limit: i64, pair: [u8; 2]| digits(&pair).filter(|&number| number < limit);
    let seconds = (below(24, [h0, h1])? * 60 + below(60, [m0, m1])?) * 60 + below(60, [s0, s1])?;
    let fraction = match fraction {
        [] => 0,
        [b'.', rest @ ..] if rest.len() <= 6 => digits(rest)? * TENS[6 - rest.len()],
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
