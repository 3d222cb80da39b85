//! Reads what [`Batch::pack`](crate::Batch::pack) gives, in place.

use crate::{Image, Op, TableId};

const OPS: [Op; 7] = [Op::Read, Op::Insert, Op::Update, Op::Delete, Op::Truncate, Op::Schema, Op::Drop];
pub(crate) const NULL: u32 = u32::MAX;
pub(crate) const ABSENT: u32 = u32::MAX - 1;

/// One value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell<'a> {
    /// The log did not carry it.
    Absent,
    Null,
    /// A `bytes` column's bytes, or else the text that the native format gives, without quotes or escapes.
    Value(&'a [u8]),
}

/// A row's values, one for each column of its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cells<'a>(pub(crate) &'a [u8]);

#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    pub op: Op,
    pub table: TableId,
    pub before: Option<Cells<'a>>,
    pub after: Option<Cells<'a>>,
}

impl<'a> Change<'a> {
    /// `before` and `after`, as far as it has them.
    #[inline]
    pub fn images(&self) -> impl Iterator<Item = (Image, Cells<'a>)> + use<'a> {
        let before = self.before.map(|cells| (Image::Before, cells));
        before.into_iter().chain(self.after.map(|cells| (Image::After, cells)))
    }
}

/// A batch's changes, in order.
#[derive(Clone)]
pub struct Changes<'a>(&'a [u8]);

impl<'a> Changes<'a> {
    pub fn new(packed: &'a [u8]) -> Self {
        Self(packed)
    }
}

#[inline]
fn take<'a>(rest: &mut &'a [u8]) -> Option<Cell<'a>> {
    let (length, after) = rest.split_first_chunk()?;
    *rest = after;
    match u32::from_le_bytes(*length) {
        NULL => Some(Cell::Null),
        ABSENT => Some(Cell::Absent),
        length => rest.split_off(..length as usize).map(Cell::Value),
    }
}

impl<'a> Cell<'a> {
    /// `None` if it is null or absent.
    #[inline]
    pub fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Value(bytes) = self { Some(bytes) } else { None }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        take(&mut self.0)
    }
}

impl<'a> Iterator for Changes<'a> {
    type Item = Change<'a>;

    #[inline]
    fn next(&mut self) -> Option<Change<'a>> {
        let op = *OPS.get(usize::from(*self.0.split_off_first()?))?;
        let table = TableId::from_le_bytes(self.0.split_off(..8)?.try_into().ok()?);
        let mut image = || Some(take(&mut self.0)?.bytes().map(Cells));
        Some(Change { op, table, before: image()?, after: image()? })
    }
}
