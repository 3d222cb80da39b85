//! Writes what [`Batch::replace_packed`](crate::Batch::replace_packed) takes.

use crate::packed::{ABSENT, NULL};
use crate::{Cell, Cells, Image, Op, TableId};

const LENGTH: usize = size_of::<u32>();

/// A transform's output rows, in one buffer.
///
/// ```no_run
/// # use tailrace_sdk::*;
/// # fn apply(batch: &Batch) {
/// let packed = batch.pack();
/// let mut rows = RowWriter::with_capacity(packed.len());
/// for (change, origin) in Changes::new(&packed).zip(0..) {
///     rows.start(change.op, change.table, origin);
///     for (side, cells) in change.images() {
///         let mut image = rows.image(side);
///         cells.for_each(|cell| image.push(cell));
///     }
/// }
/// batch.replace_packed(rows.bytes());
/// # }
/// ```
#[derive(Default)]
pub struct RowWriter {
    /// It is longer than what is written, so that a short value is a few moves into it.
    buffer: Vec<u8>,
    end: usize,
    /// How many of the last row's images can still be given. Until then, it ends with their null lengths.
    open: usize,
}

/// One image of a row. Push a cell for each column of the output shape, in order.
pub struct ImageWriter<'a> {
    rows: &'a mut RowWriter,
    start: usize,
}

impl RowWriter {
    /// With room for rows that took this many bytes in [`pack`](crate::Batch::pack), and a little more.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { buffer: vec![0; bytes + bytes / 8], ..Self::default() }
    }

    /// Begins a row of an output table, with no images. `origin` is the index of the change that it is made from.
    #[inline]
    pub fn start(&mut self, op: Op, table: TableId, origin: u32) {
        let head = self.claim(21);
        head[..4].copy_from_slice(&origin.to_le_bytes());
        head[4] = op as u8;
        head[5..13].copy_from_slice(&table.to_le_bytes());
        head[13..].copy_from_slice(&[u8::MAX; 2 * LENGTH]);
        self.open = 2;
    }

    /// Gives the last row an image. It panics if there is no row, or if the row already has this image or a later one.
    #[inline]
    #[track_caller]
    pub fn image(&mut self, side: Image) -> ImageWriter<'_> {
        let later = usize::from(side == Image::Before);
        assert!(self.open > later, "a row takes `start`, and then `before` and `after` at most once, in that order");
        self.open = later;
        self.end -= later * LENGTH;
        ImageWriter { start: self.end, rows: self }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.end]
    }

    #[inline]
    fn claim(&mut self, length: usize) -> &mut [u8] {
        let start = self.end;
        self.end += length;
        if self.end > self.buffer.len() {
            self.grow();
        }
        &mut self.buffer[start..][..length]
    }

    #[cold]
    fn grow(&mut self) {
        let length = self.end + self.end / 4 + 1024;
        self.buffer.reserve_exact(length - self.buffer.len());
        self.buffer.resize(length, 0);
    }

    #[inline]
    fn put_length(&mut self, length: u32) {
        self.claim(LENGTH).copy_from_slice(&length.to_le_bytes());
    }
}

impl ImageWriter<'_> {
    #[inline]
    pub fn push(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Absent => self.rows.put_length(ABSENT),
            Cell::Null => self.rows.put_length(NULL),
            Cell::Value(bytes) => {
                let (length, room) = self.rows.claim(LENGTH + bytes.len()).split_at_mut(LENGTH);
                length.copy_from_slice(&(bytes.len() as u32).to_le_bytes());
                copy(bytes, room);
            }
        }
    }

    /// Pushes all of these cells in one copy.
    #[inline]
    pub fn push_all(&mut self, cells: Cells<'_>) {
        self.rows.claim(cells.0.len()).copy_from_slice(cells.0);
    }
}

impl Drop for ImageWriter<'_> {
    #[inline]
    fn drop(&mut self) {
        let length = (self.rows.end - self.start) as u32;
        self.rows.buffer[self.start - LENGTH..][..LENGTH].copy_from_slice(&length.to_le_bytes());
        if self.rows.open > 0 {
            self.rows.put_length(NULL);
        }
    }
}

/// A copy of unknown length is a call out of the sandbox's code, so a short value goes as two words that may overlap.
#[inline]
fn copy(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..][..N].copy_from_slice(&from[last..][..N]);
    }
    match from.len() {
        0 => {}
        1 => to[0] = from[0],
        2..4 => ends::<2>(from, to),
        4..8 => ends::<4>(from, to),
        8..16 => ends::<8>(from, to),
        16..=32 => ends::<16>(from, to),
        _ => to.copy_from_slice(from),
    }
}
