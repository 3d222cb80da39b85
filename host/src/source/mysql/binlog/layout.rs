//! How a column's values are laid out in a row event.

use crate::error::{Error, Result};
use crate::source::mysql::cursor::Cursor;
use crate::source::mysql::value::decimal_size;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Integer(u8),
    Float,
    Double,
    Decimal {
        digits: u8,
        scale: u8,
    },
    Bits(u16),
    Year,
    Date,
    /// With the digits of their fraction.
    Time(u8),
    Datetime(u8),
    Timestamp(u8),
    /// From before MySQL 5.6. MariaDB gave these fractions, which the log does not tell of.
    OldTime(u8),
    OldDatetime(u8),
    OldTimestamp(u8),
    /// With the most bytes that they hold.
    Char(u16),
    Varchar {
        most: u16,
        compressed: bool,
    },
    /// With the bytes that their length takes.
    Blob {
        width: u8,
        compressed: bool,
    },
    Json(u8),
    Geometry(u8),
    Vector(u8),
    /// With their size.
    Enum(u8),
    Set(u8),
}

impl Layout {
    /// From a column's type in a table map, and the metadata that some types have.
    pub fn parse(code: u8, metadata: &mut Cursor) -> Result<Self> {
        let mut within = |range: std::ops::RangeInclusive<u8>| match metadata.u8()? {
            value if range.contains(&value) => Ok(value),
            _ => Err(Error::failure(format!("a column of type {code} has an impossible size"))),
        };
        Ok(match code {
            1 => Self::Integer(1),
            2 => Self::Integer(2),
            9 => Self::Integer(3),
            3 => Self::Integer(4),
            8 => Self::Integer(8),
            4 => within(4..=4).map(|_| Self::Float)?,
            5 => within(8..=8).map(|_| Self::Double)?,
            246 => {
                let digits = within(1..=65)?;
                Self::Decimal { digits, scale: within(0..=digits)? }
            }
            16 => Self::Bits(u16::from(within(0..=7)?) + 8 * u16::from(within(0..=8)?)),
            13 => Self::Year,
            10 | 14 => Self::Date,
            19 => Self::Time(within(0..=6)?),
            18 => Self::Datetime(within(0..=6)?),
            17 => Self::Timestamp(within(0..=6)?),
            11 => Self::OldTime(0),
            12 => Self::OldDatetime(0),
            7 => Self::OldTimestamp(0),
            15 => Self::Varchar { most: metadata.u16()?, compressed: false },
            141 => Self::Varchar { most: metadata.u16()?, compressed: true },
            252 | 140 => Self::Blob { width: within(1..=4)?, compressed: code == 140 },
            245 => Self::Json(within(1..=4)?),
            255 => Self::Geometry(within(1..=4)?),
            242 => Self::Vector(within(1..=4)?),
            254 => match within(0..=255)? {
                247 => Self::Enum(within(1..=2)?),
                248 => Self::Set(within(1..=8)?),
                // Two bits of the type hold the high bits of the length, inverted.
                real => Self::Char(u16::from(!real & 0x30) << 4 | u16::from(within(0..=255)?)),
            },
            _ => return Err(Error::failure(format!("a column has the unknown type {code}"))),
        })
    }

    /// The next value's bytes, without its length.
    #[inline(always)]
    pub fn take<'a>(self, row: &mut Cursor<'a>) -> Result<&'a [u8]> {
        let size = match self {
            Self::Integer(size) | Self::Enum(size) | Self::Set(size) => size,
            Self::Year => 1,
            Self::Date => 3,
            Self::Float => 4,
            Self::Double => 8,
            Self::Decimal { digits, scale } => decimal_size(digits, scale),
            Self::Bits(bits) => bits.div_ceil(8) as u8,
            Self::Time(digits) => 3 + digits.div_ceil(2),
            Self::Timestamp(digits) | Self::OldTimestamp(digits) => 4 + digits.div_ceil(2),
            Self::Datetime(digits) => 5 + digits.div_ceil(2),
            Self::OldTime(digits) => [3, 4, 4, 5, 5, 5, 6][usize::from(digits)],
            Self::OldDatetime(digits) => [8, 6, 6, 7, 7, 7, 8][usize::from(digits)],
            Self::Char(most) | Self::Varchar { most, .. } => return row.prefixed(if most > 255 { 2 } else { 1 }),
            Self::Blob { width, .. } | Self::Json(width) | Self::Geometry(width) | Self::Vector(width) => {
                return row.prefixed(width.into());
            }
        };
        row.bytes(size.into())
    }

    pub fn with_fraction(self, digits: u32) -> Self {
        match self {
            Self::OldTime(_) => Self::OldTime(digits.min(6) as u8),
            Self::OldDatetime(_) => Self::OldDatetime(digits.min(6) as u8),
            Self::OldTimestamp(_) => Self::OldTimestamp(digits.min(6) as u8),
            other => other,
        }
    }
}
