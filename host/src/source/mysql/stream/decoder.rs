//! From a row's images in the log to cells in a batch.

use std::ops::Range;
use std::sync::Arc;

use crate::change::{Batch, Cell, Image, Op, Shape};
use crate::error::{Error, Result};
use crate::source::mysql::binlog::{Layout, Raw, Rows};
use crate::source::mysql::cursor::little_endian;
use crate::source::mysql::schema::{Definition, Role};
use crate::source::mysql::value::{Codec, Values, constant};
use crate::source::warn;

/// One change, with images that are in the batch.
pub struct Change {
    pub op: Op,
    pub before: Option<Image>,
    pub after: Option<Image>,
}

pub struct Decoder {
    pub shape: Arc<Shape>,
    pub definition: Arc<Definition>,
    /// One for each column in the log, where hidden ones follow those of the definition.
    layouts: Vec<Layout>,
    codecs: Vec<Codec>,
    /// What a column gets if an insert leaves it out, where that is known.
    defaults: Vec<Option<Option<Vec<u8>>>>,
    /// Where a versioned table has the time at which a row stopped being current.
    row_end: Option<usize>,
    /// A column and a label in it that the last row has and that is doubtful.
    pub doubted: Option<(usize, usize)>,
    has_doubts: bool,
    /// For each column of an update: where its old bytes lie in the row, and the cell that they gave.
    olds: Vec<Option<(Range<usize>, Cell)>>,
    warned_of_loss: bool,
}

/// The log's layouts, with the fractions that it does not tell of.
pub fn layouts(mut layouts: Vec<Layout>, definition: &Definition) -> Vec<Layout> {
    layouts
        .iter_mut()
        .zip(&definition.columns)
        .for_each(|(layout, column)| *layout = layout.with_fraction(column.form.size()));
    layouts
}

impl Decoder {
    pub fn new(shape: Arc<Shape>, definition: Arc<Definition>, logged: Vec<Layout>, codecs: Vec<Codec>) -> Self {
        let declared = definition.columns.iter().position(|column| column.role == Role::RowEnd);
        Self {
            shape,
            layouts: layouts(logged, &definition),
            defaults: definition.columns.iter().zip(&codecs).map(|(column, codec)| constant(column, codec)).collect(),
            codecs,
            row_end: definition.versioned.then(|| declared.unwrap_or(definition.columns.len() + 1)),
            doubted: None,
            olds: Vec::new(),
            has_doubts: definition.columns.iter().any(|column| !column.doubtful.is_empty()),
            definition,
            warned_of_loss: false,
        }
    }

    /// `None` for a change to a versioned table's history alone.
    #[inline]
    pub fn decode(&mut self, rows: &mut Rows, batch: &mut Batch) -> Result<Option<Change>> {
        let (op, row, mut documents) = (rows.kind.op, rows.data(), Vec::new());
        self.olds.clear();
        self.olds.resize(if op == Op::Update { self.codecs.len() } else { 0 }, None);
        let before = if op == Op::Insert { None } else { self.image(rows, row, false, &mut documents, batch)? };
        let after = if op == Op::Delete { None } else { self.image(rows, row, true, &mut documents, batch)? };
        if batch.overflows() {
            return Err(Error::failure("the row takes more than the limit of 3 GiB"));
        }
        if let (Some(Image(old)), Some(Image(new))) = (before, after) {
            for at in 0..self.codecs.len() {
                let was_edited = documents.iter().any(|&(column, document)| column == at && document.is_none());
                if batch.cells[new as usize + at] == Cell::ABSENT && !was_edited {
                    batch.cells[new as usize + at] = batch.cells[old as usize + at];
                }
            }
        }
        let op = match (before, after) {
            (None, None) => return Ok(None),
            (None, _) => Op::Insert,
            (_, None) => Op::Delete,
            _ => Op::Update,
        };
        Ok(Some(Change { op, before, after }))
    }

    /// `None` for a row that is not current. `documents` keeps the JSON values before a partial update.
    #[inline]
    fn image<'a>(
        &mut self,
        rows: &mut Rows<'a>,
        row: &[u8],
        is_after: bool,
        documents: &mut Vec<(usize, Option<&'a [u8]>)>,
        batch: &mut Batch,
    ) -> Result<Option<Image>> {
        let (image, kind, mut is_current) = (batch.next_image(), rows.kind, true);
        let mut values = Values::new(&mut batch.data);
        rows.image(&self.layouts, is_after, |at, raw| {
            if let (true, Raw::Value(time)) = (self.row_end == Some(at), &raw) {
                // A current row ends at the last moment that the column can hold.
                is_current = matches!(time, [0x7f | 0xff, 0xff, 0xff, 0xff, ..]);
            }
            let Some(codec) = self.codecs.get(at) else { return Ok(()) };
            let (start, layout) = (values.data.len(), self.layouts[at]);
            let column = &self.shape.columns[at];
            let misread = || Error::failure(format!("a value of `{}` is no {}", column.name, column.source_type));
            let cell = match raw {
                Raw::Value(bytes) => {
                    if kind.is_partial && !is_after && matches!(layout, Layout::Json(_)) {
                        documents.push((at, Some(bytes)));
                    }
                    if self.has_doubts {
                        self.doubted = self.doubted.or(doubted_label(&self.definition, at, layout, bytes));
                    }
                    // Most of an update's values are as they were, and are decoded and held once.
                    match self.olds.get_mut(at) {
                        Some(Some((old, cell))) if row[old.clone()] == *bytes => *cell,
                        old => {
                            codec.write_logged(layout, bytes, &mut values).ok_or_else(misread)?;
                            let cell = Cell::spanning(start..values.data.len());
                            if let Some(old) = old {
                                let offset = bytes.as_ptr().addr() - row.as_ptr().addr();
                                *old = Some((offset..offset + bytes.len(), cell));
                            }
                            cell
                        }
                    }
                }
                Raw::Null => Cell::NULL,
                Raw::Absent => match self.defaults[at].as_ref().filter(|_| kind.op == Op::Insert) {
                    Some(default) => default.as_ref().map_or(Cell::NULL, |default| Cell::append(values.data, default)),
                    None => Cell::ABSENT,
                },
                Raw::Edits(edits) => match documents.iter().find(|(column, _)| *column == at) {
                    Some((_, Some(document))) => {
                        codec.write_edited(document, edits, &mut values).ok_or_else(misread)?;
                        Cell::spanning(start..values.data.len())
                    }
                    _ => {
                        documents.push((at, None));
                        Cell::ABSENT
                    }
                },
            };
            batch.cells.push(cell);
            Ok(())
        })?;
        if values.lossy && !std::mem::replace(&mut self.warned_of_loss, true) {
            warn::invalid_text(&self.shape);
        }
        Ok(is_current.then_some(image))
    }
}

fn doubted_label(definition: &Definition, at: usize, layout: Layout, bytes: &[u8]) -> Option<(usize, usize)> {
    let is_used = |label: &&usize| match layout {
        Layout::Enum(_) => little_endian(bytes) == **label as u64 + 1,
        _ => little_endian(bytes) >> (**label & 63) & 1 == 1,
    };
    definition.columns[at].doubtful.iter().find(is_used).map(|&label| (at, label))
}
