//! The form that `batch.pack` gives and `batch.replace-packed` takes. wit/data.wit describes it.

use wasmtime::{Error, Result, format_err};

use super::batch::op_at;
use super::replacement::NewRow;
use crate::change::{Batch, Cell, Pen};

const NULL: u32 = u32::MAX;
const ABSENT: u32 = u32::MAX - 1;

pub fn pack(batch: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(batch.size());
    for event in &batch.events {
        out.push(event.op as u8);
        out.extend_from_slice(&batch.shape(event).id.to_le_bytes());
        for image in [event.before, event.after] {
            match batch.image(event, image) {
                Some(cells) => sized(&mut out, |out| {
                    Pen::over(out, |pen| cells.iter().for_each(|&cell| push(pen, cell, &batch.data)))
                }),
                None => out.extend_from_slice(&NULL.to_le_bytes()),
            }
        }
    }
    out
}

pub fn pack_stamps(batch: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(batch.events.len() * 64);
    for event in &batch.events {
        sized(&mut out, |out| batch.write_id(event, out));
        match batch.transaction(event).time {
            Some(time) => sized(&mut out, |out| out.extend_from_slice(&time.to_le_bytes())),
            None => out.extend_from_slice(&NULL.to_le_bytes()),
        }
    }
    out
}

/// Puts its length before what `write` appends.
#[inline]
fn sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[0; size_of::<u32>()]);
    let start = out.len();
    write(out);
    let length = (out.len() - start) as u32;
    out[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
}

#[inline(always)]
fn push(pen: &mut Pen, cell: Cell, data: &[u8]) {
    let Some(value) = cell.run(data) else {
        pen.put(&(if cell == Cell::NULL { NULL } else { ABSENT }).to_le_bytes());
        return;
    };
    pen.put(&(value.len() as u32).to_le_bytes());
    pen.put_run(value);
}

/// What is left to read of a plugin's buffer, or of one image in it. Nothing in it is trusted.
#[derive(Clone)]
pub struct PackedImage<'a> {
    rest: &'a [u8],
    /// Where `rest` begins in the buffer.
    at: usize,
}

impl<'a> PackedImage<'a> {
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next value as a cell of the buffer, with its bytes unless it is null or absent.
    #[inline]
    pub fn take(&mut self) -> Result<(Cell, Option<&'a [u8]>)> {
        match u32::from_le_bytes(self.fixed()?) {
            NULL => Ok((Cell::NULL, None)),
            ABSENT => Ok((Cell::ABSENT, None)),
            length => {
                let Self { rest, at } = self.split_off(length)?;
                Ok((Cell::spanning(at..at + rest.len()), Some(rest)))
            }
        }
    }

    pub fn count(mut self) -> Result<usize> {
        let mut count = 0;
        while !self.is_empty() {
            self.take()?;
            count += 1;
        }
        Ok(count)
    }

    #[inline]
    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk::<N>().ok_or_else(|| cut_short(self.at))?;
        *self = Self { rest, at: self.at + N };
        Ok(*bytes)
    }

    #[inline]
    fn split_off(&mut self, length: u32) -> Result<Self> {
        let at = self.at;
        let (taken, rest) = self.rest.split_at_checked(length as usize).ok_or_else(|| cut_short(at))?;
        *self = Self { rest, at: at + taken.len() };
        Ok(Self { rest: taken, at })
    }
}

#[cold]
fn cut_short(at: usize) -> Error {
    format_err!("its packed rows are malformed: what begins at byte {at} is cut short")
}

/// The rows in a plugin's buffer. Whoever reads them stops at the first failure.
pub struct PackedRows<'a>(PackedImage<'a>);

impl<'a> PackedRows<'a> {
    pub fn new(packed: &'a [u8]) -> Self {
        Self(PackedImage { rest: packed, at: 0 })
    }

    #[inline]
    fn row(&mut self) -> Result<NewRow<PackedImage<'a>>> {
        let origin = u32::from_le_bytes(self.0.fixed()?);
        let (at, op) = (self.0.at, u8::from_le_bytes(self.0.fixed()?));
        let op = op_at(op).ok_or_else(|| format_err!("its packed rows are malformed: byte {at} is no op"))?;
        let table = u64::from_le_bytes(self.0.fixed()?);
        Ok(NewRow { op, table, before: self.image()?, after: self.image()?, origin })
    }

    #[inline]
    fn image(&mut self) -> Result<Option<PackedImage<'a>>> {
        match u32::from_le_bytes(self.0.fixed()?) {
            NULL => Ok(None),
            length => self.0.split_off(length).map(Some),
        }
    }
}

impl<'a> Iterator for PackedRows<'a> {
    type Item = Result<NewRow<PackedImage<'a>>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.0.is_empty()).then(|| self.row())
    }
}
