//! Row events, as far as they can be read without a table's definition.

use super::Layout;
use crate::change::Op;
use crate::error::{Error, Result};
use crate::source::mysql::cursor::{Cursor, bit};

const PARTIAL_UPDATE: u8 = 39;

/// What a row event's type says.
#[derive(Clone, Copy)]
pub struct RowsKind {
    pub op: Op,
    /// Its header has a part of variable length.
    pub is_extended: bool,
    pub is_compressed: bool,
    /// JSON values after the change may be lists of edits.
    pub is_partial: bool,
}

impl RowsKind {
    pub fn of(kind: u8) -> Option<Self> {
        let first = [23, 30, 166, 169].into_iter().find(|first| (*first..first + 3).contains(&kind));
        let op = match first {
            Some(first) => [Op::Insert, Op::Update, Op::Delete][usize::from(kind - first)],
            None => (kind == PARTIAL_UPDATE).then_some(Op::Update)?,
        };
        let is_extended = !matches!(first, Some(23 | 166));
        Some(Self { op, is_extended, is_compressed: kind >= 166, is_partial: kind == PARTIAL_UPDATE })
    }
}

/// Which columns an event's images hold.
#[derive(Clone, Copy)]
pub struct Presence<'a> {
    map: &'a [u8],
    count: usize,
}

impl<'a> Presence<'a> {
    fn read(fields: &mut Cursor<'a>, width: usize) -> Result<Self> {
        let map = fields.bytes(width.div_ceil(8))?;
        Ok(Self { map, count: (0..width).filter(|&at| bit(map, at)).count() })
    }
}

/// A column in one image.
pub enum Raw<'a> {
    Absent,
    Null,
    Value(&'a [u8]),
    /// Edits to the JSON value before the change.
    Edits(&'a [u8]),
}

/// The rows of one event.
#[derive(Clone)]
pub struct Rows<'a> {
    pub kind: RowsKind,
    pub width: usize,
    first: Presence<'a>,
    second: Presence<'a>,
    rest: Cursor<'a>,
    /// A minimal image may be of no column, and so of no byte. The event then holds one row.
    is_blank: bool,
}

impl<'a> Rows<'a> {
    /// From the body after its header.
    pub fn parse(kind: RowsKind, body: &'a [u8]) -> Result<Self> {
        let mut rest = Cursor::new(body);
        let width = rest.packed()? as usize;
        let first = Presence::read(&mut rest, width)?;
        let second = if kind.op == Op::Update { Presence::read(&mut rest, width)? } else { first };
        let is_blank = first.count + second.count == 0;
        if is_blank && !rest.is_empty() {
            return Err(Error::failure("it has rows without columns"));
        }
        Ok(Self { kind, width, first, second, rest, is_blank: is_blank && kind.op == Op::Insert })
    }

    pub fn data(&self) -> &'a [u8] {
        self.rest.rest()
    }

    pub fn has_more(&self) -> bool {
        !self.rest.is_empty() || self.is_blank
    }

    /// Reads the next image. For an update, the one before the change comes first.
    #[inline]
    pub fn image(
        &mut self,
        layouts: &[Layout],
        is_after: bool,
        mut take: impl FnMut(usize, Raw<'a>) -> Result<()>,
    ) -> Result<()> {
        if layouts.len() != self.width {
            return Err(Error::failure("its rows do not have the columns of its table map"));
        }
        let (presence, mut edited) = (if is_after { self.second } else { self.first }, &[][..]);
        if is_after && self.kind.is_partial && self.rest.packed()? & 1 == 1 {
            let documents = layouts.iter().filter(|layout| matches!(layout, Layout::Json(_))).count();
            edited = self.rest.bytes(documents.div_ceil(8))?;
        }
        let (nulls, mut present, mut documents) = (self.rest.bytes(presence.count.div_ceil(8))?, 0, 0);
        self.is_blank = false;
        for (at, layout) in layouts.iter().enumerate() {
            let is_document = matches!(layout, Layout::Json(_));
            let is_edited = is_document && bit(edited, documents);
            documents += usize::from(is_document);
            if presence.count < self.width && !bit(presence.map, at) {
                take(at, Raw::Absent)?;
                continue;
            }
            present += 1;
            let raw = match (bit(nulls, present - 1), is_edited) {
                (true, _) => Raw::Null,
                (false, true) => Raw::Edits(layout.take(&mut self.rest)?),
                (false, false) => Raw::Value(layout.take(&mut self.rest)?),
            };
            take(at, raw)?;
        }
        Ok(())
    }

    pub fn skip_row(&mut self, layouts: &[Layout]) -> Result<()> {
        if self.kind.op == Op::Update {
            self.image(layouts, false, |_, _| Ok(()))?;
        }
        self.image(layouts, true, |_, _| Ok(()))
    }

    /// The rows of a table that is not captured still count, so that ids do not depend on the config. What can't be
    /// read of them counts as one.
    pub fn count(mut self, layouts: &[Layout]) -> u64 {
        let mut count = 0;
        while self.has_more() {
            count += 1;
            if self.skip_row(layouts).is_err() {
                break;
            }
        }
        count
    }
}
