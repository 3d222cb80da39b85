use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::change::Position;
use crate::error::{Error, Result};
use crate::source::mysql::gtid::GtidSet;

/// The bits of an order that hold the offset, which allow files of 256 GiB. The rest hold the file's number.
const OFFSET_BITS: u32 = 38;

/// An offset in one of a server's binlogs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub file: Arc<str>,
    number: u64,
    pub offset: u64,
}

impl Point {
    /// Where a file's first event begins.
    pub const FIRST: u64 = 4;

    pub fn new(file: &str, offset: u64) -> Result<Self> {
        let number = file.rsplit_once('.').and_then(|(_, digits)| digits.parse::<u64>().ok());
        match number.filter(|number| number >> (64 - OFFSET_BITS) == 0 && offset >> OFFSET_BITS == 0) {
            Some(number) => Ok(Self { file: file.into(), number, offset }),
            None => Err(Error::failure(format!(
                "{file}:{offset} is not in a binlog with a number below 67,108,864 and a size below 256 GiB"
            ))),
        }
    }

    pub fn of(position: &Position) -> Result<(Self, Option<GtidSet>)> {
        let Position::Mysql { file, pos, gtid } = position else {
            return Err(Error::setup(format!("{position} is not a position of MySQL's")));
        };
        Ok((Self::new(file, *pos)?, gtid.as_deref().map(str::parse).transpose()?))
    }

    pub fn at(&self, offset: u64) -> Self {
        Self { offset, ..self.clone() }
    }

    /// Rises through one server's log.
    pub fn order(&self) -> u64 {
        (self.number << OFFSET_BITS).saturating_add(self.offset)
    }

    /// The point with that order, in this file's series.
    pub fn with_order(&self, order: u64) -> Self {
        let (stem, number) = (self.file.rsplit_once('.').unwrap_or_default().0, order >> OFFSET_BITS);
        Self { file: format!("{stem}.{number:06}").into(), number, offset: order - (number << OFFSET_BITS) }
    }

    pub fn is_in_first_file(&self) -> bool {
        self.number <= 1
    }

    /// Whether the two files are of one series.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.file.rsplit_once('.').map(|(stem, _)| stem) == other.file.rsplit_once('.').map(|(stem, _)| stem)
    }

    pub fn position(&self, gtid: Option<Arc<str>>) -> Position {
        Position::Mysql { file: self.file.clone(), pos: self.offset, gtid }
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.offset)
    }
}
