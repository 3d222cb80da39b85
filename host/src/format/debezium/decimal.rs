//! Kafka Connect's decimals: the unscaled integer in two's complement, big-endian, in as few bytes as hold it.

use mysql_common::num_bigint::BigInt;

use crate::change::Kind;
use crate::change::json::write_value;

/// `None` for NaN, the infinities, and a number that this scale would round.
pub fn write(out: &mut Vec<u8>, text: &str, scale: i32) -> Option<()> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut digits = [whole, fraction].concat();
    let shift = i64::from(scale) - fraction.len() as i64;
    if shift >= 0 {
        digits.extend(std::iter::repeat_n('0', shift as usize));
    } else if digits.bytes().any(|digit| digit != b'0') {
        let kept = digits.len().checked_sub(shift.unsigned_abs() as usize)?;
        digits.as_bytes()[kept..].iter().all(|&digit| digit == b'0').then_some(())?;
        digits.truncate(kept);
    }
    match digits.parse::<i128>() {
        Ok(small) => {
            let repeated_signs = (small ^ (small >> 127)).leading_zeros() as usize - 1;
            write_value(out, Kind::Bytes, &small.to_be_bytes()[repeated_signs / 8..]);
        }
        Err(_) => write_value(out, Kind::Bytes, &digits.parse::<BigInt>().ok()?.to_signed_bytes_be()),
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_numbers_have_the_bytes_that_large_ones_would() {
        let edges = (0..127).flat_map(|bit| [1i128 << bit, (1 << bit) - 1]).flat_map(|edge| [edge, -edge, -edge - 1]);
        for number in edges {
            let (mut written, mut expected) = (Vec::new(), Vec::new());
            write(&mut written, &number.to_string(), 0).unwrap();
            write_value(&mut expected, Kind::Bytes, &BigInt::from(number).to_signed_bytes_be());
            assert_eq!(written, expected, "{number}");
        }
    }
}
