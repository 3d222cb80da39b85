//! Both databases round a number or a time to its column without an error. This finds the values that they would.

use crate::{Field, Kind, Refusal, SqlType, Verdict};

#[derive(Clone, Copy)]
pub enum Precision {
    Exact,
    /// So many digits after the point.
    Fraction(usize),
    Days,
    Single,
    Double,
}

impl Precision {
    /// Of values of a kind, in a column of a built-in type.
    pub fn of(kind: Kind, column: &str) -> Self {
        let column = SqlType::new(column);
        let has_time = matches!(kind, Kind::Time | Kind::Datetime | Kind::Timestamp);
        let fraction = |digits: i64| Self::Fraction(digits.max(0) as usize);
        match column.first_word() {
            "date" if has_time => Self::Days,
            // PostgreSQL's types, which spell out their zone, have six digits unless they say otherwise.
            "time" | "timestamp" | "datetime" if has_time => {
                let digits = column.size().unwrap_or(if column.words.ends_with("zone") { 6 } else { 0 });
                if digits < 6 { fraction(digits) } else { Self::Exact }
            }
            _ if !kind.is_number() || matches!(kind, Kind::Integer | Kind::Unsigned) && !is_float(&column) => {
                Self::Exact
            }
            "numeric" | "decimal" | "float" | "double" if column.size().is_some() => fraction(column.scale()),
            "real" | "float" if kind != Kind::Float32 => Self::Single,
            "double" if !matches!(kind, Kind::Float32 | Kind::Float64) => Self::Double,
            _ if column.integer_width().is_some() => fraction(0),
            _ => Self::Exact,
        }
    }

    fn keeps(self, value: &str) -> bool {
        let reads_back = |shortest: Option<String>| {
            let is_equal = |shortest: String| significant(&shortest) == significant(value);
            !value.ends_with(|last: char| last.is_ascii_digit()) || shortest.is_some_and(is_equal)
        };
        match self {
            Self::Exact => true,
            Self::Fraction(most) => {
                let (number, exponent) = value.trim_end_matches('Z').split_once('e').unwrap_or((value, "0"));
                let fraction =
                    number.rsplit_once('.').map_or("", |(_, fraction)| fraction.trim_end_matches(['Z', '0']));
                fraction.len() as i64 - exponent.parse().unwrap_or(0) <= most as i64
            }
            Self::Days => value.trim_end_matches('Z').ends_with("T00:00:00") || value.ends_with("infinity"),
            Self::Single => reads_back(value.parse::<f32>().ok().map(|number| format!("{number:e}"))),
            Self::Double => reads_back(value.parse::<f64>().ok().map(|number| format!("{number:e}"))),
        }
    }

    /// Whether a double holds this number.
    pub fn is_double(number: &str) -> bool {
        Self::Double.keeps(number)
    }
}

fn is_float(column: &SqlType) -> bool {
    matches!(column.first_word(), "real" | "float" | "double")
}

/// A number's digits, without the zeros at their ends.
fn significant(number: &str) -> String {
    let digits = number.split(['e', 'E']).next().unwrap_or_default().replace(['-', '.'], "");
    digits.trim_matches('0').into()
}

impl Field {
    #[inline(always)]
    pub fn check_precision(&self, value: &[u8]) -> Verdict {
        if matches!(self.precision, Precision::Exact) { Ok(()) } else { self.check_digits(value) }
    }

    fn check_digits(&self, value: &[u8]) -> Verdict {
        let is_kept = match self.precision {
            // Most decimals have just the column's scale.
            Precision::Fraction(most) if self.column.kind == Kind::Decimal && is_short(value, most) => true,
            precision => precision.keeps(&String::from_utf8_lossy(value)),
        };
        if is_kept { Ok(()) } else { Err(Refusal::of(self, "would be rounded")) }
    }
}

fn is_short(decimal: &[u8], most: usize) -> bool {
    decimal.iter().rev().position(|&byte| byte == b'.').is_none_or(|digits| digits <= most)
}
