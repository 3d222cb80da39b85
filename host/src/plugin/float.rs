//! The text of a float that a plugin stores.

use std::borrow::Cow;

use crate::change::Kind;

/// The shortest text that reads back equal in the column's own width.
pub fn float_text(number: f64, kind: Kind, buffer: &mut zmij::Buffer) -> Cow<'_, str> {
    quick_text(number, kind, buffer).map_or_else(|| standard_text(number, kind).into(), Cow::Borrowed)
}

fn standard_text(number: f64, kind: Kind) -> String {
    let text = match kind {
        Kind::Float32 => format!("{:?}", number as f32),
        Kind::Decimal => number.to_string(),
        _ => format!("{number:?}"),
    };
    text.strip_suffix(".0").unwrap_or(&text).replace("inf", "Infinity")
}

/// `None` wherever zmij may differ from the standard formatter: in when and how it writes an exponent, and in how it
/// rounds a number that lies halfway between two shortest texts.
fn quick_text(number: f64, kind: Kind, buffer: &mut zmij::Buffer) -> Option<&str> {
    if number != 0.0 && !(1e-3..1e12).contains(&number.abs()) {
        return None;
    }
    let (text, exact) = match kind {
        Kind::Float32 => (buffer.format_finite(number as f32), f64::from(number as f32)),
        _ => (buffer.format_finite(number), number),
    };
    let decimals = text.bytes().rev().position(|byte| !byte.is_ascii_digit())?;
    // A number that is halfway has exactly one more decimal place, and so as many binary ones.
    let scaled = exact.abs() * f64::from(2u32 << decimals);
    let is_halfway = scaled < 1e18 && scaled as i64 as f64 == scaled && scaled as i64 % 2 == 1;
    (text[..text.len() - decimals].ends_with('.') && !is_halfway).then(|| text.strip_suffix(".0").unwrap_or(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_floats_text_is_the_standard_formatters() {
        let mut dice = fastrand::Rng::with_seed(5);
        for _ in 0..100_000 {
            let whole = (dice.i64(..) >> dice.u32(..64)) as f64;
            let number = match dice.u8(..3) {
                0 => f64::from_bits(dice.u64(..)),
                1 => whole / 2f64.powi(dice.i32(0..60)),
                _ => whole / 10f64.powi(dice.i32(0..20)),
            };
            for kind in [Kind::Float32, Kind::Float64, Kind::Decimal] {
                assert_eq!(float_text(number, kind, &mut zmij::Buffer::new()), standard_text(number, kind), "{kind:?}");
            }
        }
    }
}
