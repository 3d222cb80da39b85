//! One file in the making: the row groups that are encoded, and the rows for the next.

use std::io::{self, Write};
use std::rc::Rc;

use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, FixedLenByteArray};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;

use crate::layout::Layout;
use crate::row::{self, Row};

/// Of waiting rows.
const GROUP_BYTES: usize = 16 << 20;
/// What a row costs beside its bytes, in the list and the allocator.
const ROW_COST: usize = 32;
/// What a column costs in each row group, until the footer is written.
const CHUNK_COST: usize = 1024;
const DRAFT_COST: usize = 256;
/// The most rows and about the most bytes that go to a column's writer at once, which bounds its pages too.
const SLICE_ROWS: usize = 1024;
const SLICE_BYTES: usize = 1 << 20;
const PIECE: usize = 256 << 10;

/// A file's bytes. One buffer would need three times their size to grow.
#[derive(Default)]
pub struct Pieces(pub Vec<Vec<u8>>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(PIECE)];
        match self.0.last_mut().filter(|last| last.len() + bytes.len() <= PIECE) {
            Some(last) => {
                last.reserve_exact(bytes.len());
                last.extend_from_slice(bytes);
            }
            None => self.0.push(bytes.into()),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Writer = SerializedFileWriter<Pieces>;

pub struct Draft {
    layout: Rc<Layout>,
    properties: WriterPropertiesPtr,
    /// Made with the first row group, since there can be thousands of small drafts.
    writer: Option<Box<Writer>>,
    encoded_weight: usize,
    rows: Vec<Row>,
    rows_weight: usize,
}

impl Draft {
    pub fn new(layout: Rc<Layout>, properties: WriterPropertiesPtr) -> Self {
        Self { layout, properties, writer: None, encoded_weight: 0, rows: Vec::new(), rows_weight: 0 }
    }

    /// About the memory that it holds.
    pub fn weight(&self) -> usize {
        if self.encoded_weight + self.rows_weight == 0 {
            0
        } else {
            DRAFT_COST + self.encoded_weight + self.rows_weight
        }
    }

    pub fn add(&mut self, row: Row) -> Result<()> {
        self.rows_weight += row.len() + ROW_COST;
        self.rows.push(row);
        if self.rows_weight >= GROUP_BYTES {
            self.writer = Some(self.encode()?);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Pieces> {
        self.encode()?.into_inner()
    }

    /// Takes the writer, with the waiting rows added as a row group.
    fn encode(&mut self) -> Result<Box<Writer>> {
        let mut writer = match self.writer.take() {
            Some(writer) => writer,
            None => Box::new(Writer::new(Pieces::default(), self.layout.schema()?.into(), self.properties.clone())?),
        };
        let (rows, columns) = (std::mem::take(&mut self.rows), writer.schema_descr().num_columns());
        if !rows.is_empty() {
            write_group(&mut writer, &rows, columns)?;
        }
        self.encoded_weight = writer.bytes_written() + writer.flushed_row_groups().len() * columns * CHUNK_COST;
        self.rows_weight = 0;
        Ok(writer)
    }
}

fn write_group(writer: &mut Writer, rows: &[Row], mut columns_left: usize) -> Result<()> {
    // Each column takes its cell off the front of every row.
    let mut rests: Vec<&[u8]> = rows.iter().map(|row| &**row).collect();
    let mut group = writer.next_row_group()?;
    while let Some(mut column) = group.next_column()? {
        columns_left -= 1;
        let cells = rests.iter_mut().map(row::take);
        let integer = |cell: &[u8]| i64::from_le_bytes(sized(cell));
        match column.untyped() {
            ColumnWriter::ByteArrayColumnWriter(to) if columns_left == 0 => write_lists(to, cells),
            ColumnWriter::ByteArrayColumnWriter(to) => write(to, cells, |cell| ByteArray::from(cell.to_vec())),
            ColumnWriter::FixedLenByteArrayColumnWriter(to) => {
                write(to, cells, |cell| FixedLenByteArray::from(cell.to_vec()))
            }
            ColumnWriter::BoolColumnWriter(to) => write(to, cells, |cell| cell == [1]),
            ColumnWriter::Int32ColumnWriter(to) => write(to, cells, |cell| integer(cell) as i32),
            ColumnWriter::Int64ColumnWriter(to) => write(to, cells, integer),
            ColumnWriter::FloatColumnWriter(to) => write(to, cells, |cell| f32::from_le_bytes(sized(cell))),
            ColumnWriter::DoubleColumnWriter(to) => write(to, cells, |cell| f64::from_le_bytes(sized(cell))),
            ColumnWriter::Int96ColumnWriter(_) => Err(ParquetError::General("no column is an INT96".into())),
        }?;
        column.close()?;
    }
    group.close().map(drop)
}

fn sized<const N: usize>(cell: &[u8]) -> [u8; N] {
    cell.try_into().expect("a cell has the width of its column's type")
}

fn write<'a, T: DataType>(
    to: &mut ColumnWriterImpl<'_, T>,
    cells: impl Iterator<Item = Option<&'a [u8]>>,
    read: impl Fn(&[u8]) -> T::T,
) -> Result<()> {
    let (mut values, mut levels, mut bytes) = (Vec::<T::T>::new(), Vec::new(), 0);
    let mut cells = cells.peekable();
    while let Some(cell) = cells.next() {
        levels.push(i16::from(cell.is_some()));
        values.extend(cell.map(&read));
        bytes += cell.map_or(0, <[u8]>::len);
        if levels.len() == SLICE_ROWS || bytes >= SLICE_BYTES || cells.peek().is_none() {
            to.write_batch(values.as_slice(), Some(levels.as_slice()), None)?;
            values.clear();
            levels.clear();
            bytes = 0;
        }
    }
    Ok(())
}

fn write_lists<'a>(
    to: &mut ColumnWriterImpl<'_, ByteArrayType>,
    cells: impl Iterator<Item = Option<&'a [u8]>>,
) -> Result<()> {
    let (mut names, mut levels, mut repeats) = (Vec::new(), Vec::<i16>::new(), Vec::<i16>::new());
    let mut cells = cells.peekable();
    while let Some(cell) = cells.next() {
        let (mut list, earlier) = (cell.unwrap_or_default(), names.len());
        names.extend(std::iter::from_fn(|| row::take(&mut list)).map(ByteArray::from));
        let length = names.len() - earlier;
        // An empty list takes one place too, with no value.
        for place in 0..length.max(1) {
            levels.push((length > 0).into());
            repeats.push((place > 0).into());
        }
        if levels.len() >= SLICE_ROWS || cells.peek().is_none() {
            to.write_batch(names.as_slice(), Some(levels.as_slice()), Some(repeats.as_slice()))?;
            names.clear();
            levels.clear();
            repeats.clear();
        }
    }
    Ok(())
}
