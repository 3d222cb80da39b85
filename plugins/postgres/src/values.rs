//! Between a value's native form and the server's text.

use std::io::Write;

use tailrace_copy::{Field, Kind, Refusal, SqlType, Verdict};

use crate::arrays;

const LARGE_BYTES: usize = 1 << 20;

/// How a field's values are written.
pub struct Form<'a> {
    field: &'a Field,
    spelling: Spelling<'a>,
}

enum Spelling<'a> {
    Same,
    /// The server cuts off what is past so many characters: spaces always, and anything in a cast.
    Short(usize),
    Hex,
    Dated,
    Array(arrays::Element<'a>),
}

impl<'a> Form<'a> {
    pub fn of(field: &'a Field) -> Self {
        let base = SqlType::new(&field.held.base);
        let spelling = match (arrays::Element::of(field), base.words.as_str()) {
            (Some(element), _) => Spelling::Array(element),
            (_, "bytea") => Spelling::Hex,
            (_, "character varying" | "character" | "bit varying" | "bit") => {
                base.size().map_or(Spelling::Same, |size| Spelling::Short(size as usize))
            }
            _ if field.column.kind.has_date() && kind_of(&field.held.base).has_date() => Spelling::Dated,
            _ => Spelling::Same,
        };
        Self { field, spelling }
    }

    /// Refuses a value that the server would alter.
    #[inline(always)]
    pub fn check(&self, value: &[u8]) -> Verdict {
        match self.spelling {
            Spelling::Short(most) if value.len() > most => self.check_length(value, most),
            _ => self.field.check_precision(value),
        }
    }

    fn check_length(&self, value: &[u8], most: usize) -> Verdict {
        let fits = String::from_utf8_lossy(value).chars().count() <= most;
        if fits { Ok(()) } else { Err(Refusal::of(self.field, "is too long")) }
    }

    /// Appends the server's text for a value.
    #[inline]
    pub fn write(&self, value: &[u8], out: &mut Vec<u8>) -> Verdict {
        self.check(value)?;
        make_room(if matches!(self.spelling, Spelling::Hex) { 2 * value.len() } else { value.len() }, out);
        let refuse = |fault| Refusal::of(self.field, fault);
        match &self.spelling {
            Spelling::Same | Spelling::Short(_) => out.extend_from_slice(value),
            Spelling::Dated => write_date(value, out).ok_or_else(|| refuse("is a zero date, or has a zero in it"))?,
            Spelling::Hex => write_hex(value, out),
            Spelling::Array(element) => element.write(value, out).ok_or_else(|| refuse("is no such array"))?,
        }
        Ok(())
    }

    pub fn refuse_nul(&self) -> Refusal {
        Refusal::of(self.field, "has a NUL character, which PostgreSQL can't hold")
    }
}

/// Eight bytes at a time, since `contains` goes byte by byte through a short value.
#[inline(always)]
pub fn has_nul(text: &[u8]) -> bool {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, rest) = text.as_chunks();
    let has_zero = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7) != 0;
    words.iter().any(|word| has_zero(u64::from_ne_bytes(*word))) || rest.contains(&0)
}

/// For a large value, doubling the buffer would halve the size of the largest row that fits the plugin's memory.
#[inline]
pub fn make_room(bytes: usize, out: &mut Vec<u8>) {
    if bytes > LARGE_BYTES {
        out.reserve_exact(bytes + LARGE_BYTES);
    }
}

/// Of a built-in type, as far as it decides the spelling of a value.
pub fn kind_of(sql: &str) -> Kind {
    match SqlType::new(sql).words.as_str() {
        "boolean" => Kind::Boolean,
        "smallint" | "integer" | "bigint" | "oid" => Kind::Integer,
        "real" | "double precision" => Kind::Float64,
        "bytea" => Kind::Bytes,
        "date" => Kind::Date,
        "timestamp without time zone" => Kind::Datetime,
        "timestamp with time zone" => Kind::Timestamp,
        "interval" => Kind::Interval,
        "json" | "jsonb" => Kind::Json,
        _ => Kind::Text,
    }
}

pub fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]));
}

/// Whether the server reads a date's native form.
#[inline]
fn is_ordinary(date: &[u8]) -> bool {
    match date {
        [b'0', b'0', b'0', b'0', ..]
        | [_, _, _, _, b'-', b'0', b'0', ..]
        | [_, _, _, _, b'-', _, _, b'-', b'0', b'0', ..] => false,
        [b'+' | b'-', second, ..] => !second.is_ascii_digit(),
        _ => true,
    }
}

/// From `-000043-03-15T05:06:07Z` to `0044-03-15T05:06:07Z BC`. `None` if its month or its day is zero.
pub fn write_date(date: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if is_ordinary(date) {
        return out.write_all(date).ok();
    }
    let date = str::from_utf8(date).ok()?;
    let (year, rest) =
        date.split_at_checked(1 + date.get(1..)?.find('-')?).filter(|(_, rest)| !rest.contains("-00"))?;
    match year.parse::<i64>().ok()? {
        year @ 1.. => write!(out, "{year:04}{rest}").ok(),
        year => write!(out, "{:04}{rest} BC", 1_i64.checked_sub(year)?).ok(),
    }
}

/// The way back. `None` for an infinity.
pub fn read_date(text: &str) -> Option<String> {
    let (text, is_before_christ) = text.strip_suffix(" BC").map_or((text, false), |text| (text, true));
    let (year, rest) = text.split_once('-')?;
    let (year, rest) = (year.parse::<i64>().ok()?, rest.replace(' ', "T").replace("+00", "Z"));
    Some(match if is_before_christ { 1 - year } else { year } {
        year @ 0..=9999 => format!("{year:04}-{rest}"),
        year => format!("{year:+07}-{rest}"),
    })
}

pub fn read_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let pairs = text.strip_prefix("\\x")?.as_bytes().as_chunks().0;
    pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
}

/// From the interval `PT-838H-59M-1.5S` to MySQL's time `-838:59:01.5`.
pub fn read_time(interval: &str) -> Option<String> {
    let unsigned = interval.strip_prefix("PT")?.replace('-', "");
    let (hours, rest) = unsigned.split_once('H').unwrap_or(("0", &unsigned));
    let (minutes, rest) = rest.split_once('M').unwrap_or(("0", rest));
    let seconds = rest.trim_end_matches('S');
    let (seconds, fraction) = seconds.split_at(seconds.find('.').unwrap_or(seconds.len()));
    Some(format!("{}{hours:0>2}:{minutes:0>2}:{seconds:0>2}{fraction}", if interval.contains('-') { "-" } else { "" }))
}
