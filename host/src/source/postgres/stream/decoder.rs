//! From a row's tuples in the log to cells in a batch.

use std::sync::Arc;

use super::pgoutput::{self, Datum};
use crate::change::{Batch, Cell, Image, Op, Shape};
use crate::checkpoint::Key;
use crate::error::{Error, Result};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::{Codec, Values};
use crate::source::postgres::cursor::Cursor;
use crate::source::warn;

pub struct Decoder {
    pub shape: Arc<Shape>,
    /// One for each column in the log; `None` for a generated one, which rows leave out.
    codecs: Vec<Option<Codec>>,
    pub old_rows: OldRows,
    charset: Charset,
    warned_of_loss: bool,
}

/// Whether a null in an old row is one. Outside the replica identity, the server sends nulls for what it did not log.
#[derive(Clone, Copy, PartialEq)]
pub enum OldRows {
    AsTagged,
    /// The tag gives a partitioned table's own identity, but its partitions' identities decide.
    Whole,
    Partial,
}

impl Decoder {
    pub fn new(shape: Arc<Shape>, codecs: Vec<Option<Codec>>, old_rows: OldRows, charset: Charset) -> Self {
        Self { shape, codecs, old_rows, charset, warned_of_loss: false }
    }

    #[inline]
    pub fn decode(&mut self, op: Op, mut tuples: Cursor, batch: &mut Batch) -> Result<(Option<Image>, Option<Image>)> {
        let (mut before, mut tag) = (None, tuples.u8()?);
        if matches!(tag, b'K' | b'O') {
            let whole = self.old_rows == OldRows::Whole || self.old_rows == OldRows::AsTagged && tag == b'O';
            before = Some(self.image(&mut tuples, if whole { Cell::NULL } else { Cell::ABSENT }, batch)?);
            if op == Op::Delete {
                return Ok((before, None));
            }
            tag = tuples.u8()?;
        }
        if tag != b'N' {
            return Err(pgoutput::unknown(tag));
        }
        let after = self.image(&mut tuples, Cell::NULL, batch)?;
        if let Some(Image(start)) = before {
            let (old, new) = batch.cells[start as usize..].split_at_mut(self.shape.columns.len());
            for (old, new) in old.iter().zip(new).filter(|(old, new)| **new == Cell::ABSENT && old.has_value()) {
                *new = *old;
            }
        }
        Ok((before, Some(after)))
    }

    #[inline]
    fn image(&mut self, tuple: &mut Cursor, null: Cell, batch: &mut Batch) -> Result<Image> {
        if usize::from(tuple.u16()?) != self.codecs.len() {
            return Err(Error::failure("a row does not have the columns that the log announced"));
        }
        let image = batch.next_image();
        let mut values = Values::new(&mut batch.data, &self.charset);
        for codec in &self.codecs {
            let (datum, Some(codec)) = (pgoutput::datum(tuple)?, codec) else { continue };
            let misread = || Codec::misread(&self.shape, batch.cells.len() - image.0 as usize);
            let cell = match datum {
                Datum::Null => null,
                Datum::Unchanged => Cell::ABSENT,
                Datum::Text(text) => codec.convert(text, &mut values).ok_or_else(misread)?,
            };
            batch.cells.push(cell);
        }
        if values.lossy && !std::mem::replace(&mut self.warned_of_loss, true) {
            warn::invalid_text(&self.shape);
        }
        Ok(image)
    }

    /// A change's old and new keys, in the server's own text. `None` if the log lacks part of one.
    pub fn keys(&self, mut tuples: Cursor) -> Result<Option<(Key, Key)>> {
        let (indexes, mut keys) = (self.shape.key_indexes(), Vec::new());
        while !tuples.rest().is_empty() {
            let (_tag, _count, mut texts) = (tuples.u8()?, tuples.u16()?, Vec::new());
            for codec in &self.codecs {
                let datum = pgoutput::datum(&mut tuples)?;
                texts.extend(codec.as_ref().map(|_| if let Datum::Text(text) = datum { Some(text) } else { None }));
            }
            keys.push(indexes.iter().map(|&at| texts.get(at).copied().flatten()).collect::<Vec<_>>());
        }
        let (Some(old), Some(new)) = (keys.first(), keys.last()) else { return Ok(None) };

        let key = |first: &[Option<&[u8]>], second: &[Option<&[u8]>]| {
            first
                .iter()
                .zip(second)
                .map(|(first, second)| first.or(*second).map(|text| self.charset.literal(text)))
                .collect::<Option<Key>>()
        };
        Ok(key(old, new).zip(key(new, old)))
    }
}
