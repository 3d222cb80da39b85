//! Numbers and bits as text.

use crate::source::mysql::cursor::{big_endian, little_endian};

/// The bytes that hold this many decimal digits, up to nine.
const DIGIT_BYTES: [u8; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];
const POWERS_OF_TEN: [u64; 10] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000, 1_000_000_000];

#[inline]
pub fn write_integer(out: &mut Vec<u8>, bytes: &[u8], unsigned: bool) {
    let (number, spare) = (little_endian(bytes), 64 - 8 * bytes.len() as u32);
    match unsigned {
        true => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        false => out.extend_from_slice(itoa::Buffer::new().format((number << spare) as i64 >> spare).as_bytes()),
    }
}

/// The shortest text that reads back equal in the value's own width.
#[inline]
pub fn write_float(out: &mut Vec<u8>, bytes: &[u8]) -> Option<()> {
    let mut buffer = zmij::Buffer::new();
    let text = match bytes.try_into() {
        Ok(bytes) => buffer.format_finite(Some(f32::from_le_bytes(bytes)).filter(|number| number.is_finite())?),
        _ => {
            buffer.format_finite(Some(f64::from_le_bytes(bytes.try_into().ok()?)).filter(|number| number.is_finite())?)
        }
    };
    out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    Some(())
}

pub fn write_bits(out: &mut Vec<u8>, number: u64, width: u32) {
    out.extend((0..width.min(64)).rev().map(|at| b'0' + (number >> at & 1) as u8));
}

/// Exactly `width` digits.
#[inline]
pub fn write_digits(out: &mut Vec<u8>, mut number: u32, width: usize) {
    let mut digits = [b'0'; 9];
    for digit in digits[..width].iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    let end = out.len() + width;
    out.extend_from_slice(&digits);
    out.truncate(end);
}

#[inline]
pub fn decimal_size(digits: u8, scale: u8) -> u8 {
    [digits - scale, scale].into_iter().map(|count| count / 9 * 4 + DIGIT_BYTES[usize::from(count % 9)]).sum()
}

/// The digits are in groups of nine, counted from the point. The first bit is the sign, and a negative number has every
/// bit inverted.
pub fn write_decimal(out: &mut Vec<u8>, mut bytes: &[u8], digits: u8, scale: u8) -> Option<()> {
    let (whole, scale) = (usize::from(digits.checked_sub(scale)?), usize::from(scale));
    let (is_negative, mut sign_bit) = (bytes.first()? & 0x80 == 0, true);
    let mut group = |width: usize| {
        let size = u32::from(DIGIT_BYTES[width]);
        let mut number = big_endian(bytes.split_off(..size as usize)?);
        number ^= if is_negative { (1 << (8 * size)) - 1 } else { 0 };
        number ^= if size > 0 && std::mem::take(&mut sign_bit) { 1 << (8 * size - 1) } else { 0 };
        (number < POWERS_OF_TEN[width]).then_some(number as u32)
    };
    out.extend(is_negative.then_some(b'-'));
    let start = out.len();
    for width in std::iter::once(whole % 9).chain(std::iter::repeat_n(9, whole / 9)) {
        match group(width)? {
            number if out.len() > start => write_digits(out, number, width),
            0 => {}
            number => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
        }
    }
    out.extend((out.len() == start).then_some(b'0'));
    out.extend((scale > 0).then_some(b'.'));
    for width in std::iter::repeat_n(9, scale / 9).chain([scale % 9]) {
        write_digits(out, group(width)?, width);
    }
    Some(())
}
