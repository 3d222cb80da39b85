//! Dates and times. They are only ever digits: a zero or impossible date keeps them.

use super::number::write_digits;
use crate::source::mysql::cursor::{big_endian, little_endian};

const MICROS: u64 = 1_000_000;

#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub is_negative: bool,
    pub year: u32,
    pub month: u32,
    pub day: u32,
    pub hour: u32,
    pub minute: u32,
    pub second: u32,
    pub micros: u32,
}

impl Moment {
    #[inline]
    pub fn date(bytes: &[u8]) -> Self {
        let bits = little_endian(bytes) as u32;
        Self { year: bits >> 9, month: bits >> 5 & 15, day: bits & 31, ..Self::default() }
    }

    /// From the number that the server computes with: fields of bits, above 24 for the microseconds.
    #[inline]
    pub fn packed(number: i64, has_date: bool) -> Self {
        let (bits, micros) = (number.unsigned_abs() >> 24, (number.unsigned_abs() & 0xff_ffff) as u32);
        let (minute, second) = ((bits >> 6 & 63) as u32, (bits & 63) as u32);
        let time = Self {
            is_negative: number < 0,
            hour: (bits >> 12 & 1023) as u32,
            minute,
            second,
            micros,
            ..Self::default()
        };
        let (months, day) = ((bits >> 22) as u32, (bits >> 17 & 31) as u32);
        if has_date { Self { year: months / 13, month: months % 13, day, hour: time.hour & 31, ..time } } else { time }
    }

    /// A `TIME` has 3 bytes before its fraction and a `DATETIME` 5. With it they are one number, offset to sort.
    #[inline]
    pub fn stored(bytes: &[u8], whole_bytes: usize) -> Self {
        let fraction_bits = 8 * (bytes.len() - whole_bytes) as u32;
        let number = big_endian(bytes).wrapping_sub(1 << (8 * bytes.len() - 1)) as i64;
        let (whole, fraction) =
            (number.unsigned_abs() >> fraction_bits, number.unsigned_abs() & ((1 << fraction_bits) - 1));
        let micros = (fraction * 100_u64.pow(3 - fraction_bits / 8)) as u32;
        Self { is_negative: number < 0, micros, ..Self::packed((whole << 24) as i64, whole_bytes == 5) }
    }

    /// Seconds since 1970, and a fraction of this many digits. Zero is the zero date.
    pub fn timestamp(seconds: u64, fraction: &[u8], digits: u32) -> Self {
        let micros = big_endian(fraction) * 10_u64.pow(6 - digits);
        if seconds == 0 && micros == 0 {
            return Self::default();
        }
        // Years are counted from March, in eras of four hundred.
        let days = (seconds / 86_400) as u32 + 719_468;
        let (era, day_of_era) = (days / 146_097, days % 146_097);
        let year = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year + year / 4 - year / 100);
        let month = (5 * day_of_year + 2) / 153;
        Self {
            year: 400 * era + year + u32::from(month >= 10),
            month: (month + 2) % 12 + 1,
            day: day_of_year - (153 * month + 2) / 5 + 1,
            micros: micros as u32,
            ..Self::span(seconds % 86_400 * MICROS)
        }
    }

    /// Decimal digits as one number; or with a fraction, MariaDB's count of its smallest unit.
    pub fn old_time(bytes: &[u8], digits: u32) -> Self {
        if digits > 0 {
            let micros = (big_endian(bytes) as i64).saturating_mul(10_i64.pow(6 - digits)) - 839 * 3600 * MICROS as i64;
            return Self { is_negative: micros < 0, ..Self::span(micros.unsigned_abs()) };
        }
        let number = (little_endian(bytes) << 40) as i64 >> 40;
        Self { is_negative: number < 0, ..Self::clock(number.unsigned_abs()) }
    }

    pub fn old_datetime(bytes: &[u8], digits: u32) -> Self {
        if digits > 0 {
            let micros = big_endian(bytes).saturating_mul(10_u64.pow(6 - digits));
            let days = (micros / (86_400 * MICROS)) as u32;
            return Self {
                year: days / 32 / 13,
                month: days / 32 % 13,
                day: days % 32,
                ..Self::span(micros % (86_400 * MICROS))
            };
        }
        let (date, time) =
            (Self::clock(little_endian(bytes) / 1_000_000), Self::clock(little_endian(bytes) % 1_000_000));
        Self { year: date.hour, month: date.minute, day: date.second, ..time }
    }

    fn span(micros: u64) -> Self {
        let seconds = micros / MICROS;
        let (hour, minute, second) = ((seconds / 3600) as u32, (seconds / 60 % 60) as u32, (seconds % 60) as u32);
        Self { hour, minute, second, micros: (micros % MICROS) as u32, ..Self::default() }
    }

    fn clock(digits: u64) -> Self {
        Self {
            hour: (digits / 10_000) as u32,
            minute: (digits / 100 % 100) as u32,
            second: (digits % 100) as u32,
            ..Self::default()
        }
    }

    #[inline]
    pub fn write_date(self, out: &mut Vec<u8>) {
        let ([a, b], [c, d]) = (pair(self.year / 100), pair(self.year));
        let ([e, f], [g, h]) = (pair(self.month), pair(self.day));
        out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    }

    /// Without the fraction's trailing zeros.
    #[inline]
    pub fn write_time(self, out: &mut Vec<u8>) {
        self.write_seconds(out);
        if !self.micros.is_multiple_of(MICROS as u32) {
            self.write_fraction(out);
            while out.pop_if(|digit| *digit == b'0').is_some() {}
        }
    }

    #[inline]
    pub fn write_datetime(self, out: &mut Vec<u8>) {
        self.write_date(out);
        out.push(b'T');
        self.write_time(out);
    }

    pub fn write_timestamp(self, out: &mut Vec<u8>) {
        self.write_datetime(out);
        out.push(b'Z');
    }

    #[inline]
    pub fn write_seconds(self, out: &mut Vec<u8>) {
        out.extend(self.is_negative.then_some(b'-'));
        out.extend((self.hour >= 100).then(|| pair(self.hour / 100)[1]));
        let ([a, b], [c, d], [e, f]) = (pair(self.hour), pair(self.minute), pair(self.second));
        out.extend_from_slice(&[a, b, b':', c, d, b':', e, f]);
    }

    #[inline]
    pub fn write_fraction(self, out: &mut Vec<u8>) {
        out.push(b'.');
        write_digits(out, self.micros, 6);
    }
}

#[inline]
fn pair(number: u32) -> [u8; 2] {
    [b'0' + (number / 10 % 10) as u8, b'0' + (number % 10) as u8]
}
