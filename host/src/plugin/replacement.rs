//! The rules of `replace` and `replace-packed`, which differ only in the form of their values.

use wasmtime::{Result, ensure, format_err};

use super::batch::host_op;
use super::bindings::data::{Row, Value};
use super::edits::{OVER_3_GIB, OVER_LIMIT};
use super::packed::{PackedImage, PackedRows};
use super::{Output, value};
use crate::change::{Batch, Cell, Column, Event, Image, Kind, Op, Shape, ShapeIndex, TableId};

/// A transform's whole output for one batch.
pub struct Replacement {
    pub batch: Batch,
    /// For each of its events, the index of the one that it was made from.
    pub made_from: Vec<usize>,
}

pub struct NewRow<V> {
    pub op: Op,
    pub table: TableId,
    pub before: Option<V>,
    pub after: Option<V>,
    pub origin: u32,
}

impl Replacement {
    pub fn from_rows(input: &Batch, outputs: &[Vec<Output>], room: usize, rows: Vec<Row>) -> Result<Self> {
        let new =
            |Row { op, table, before, after, origin }| Ok(NewRow { op: host_op(op), table, before, after, origin });
        Draft::new(input, 0).filled(input, outputs, room, rows.into_iter().map(new))
    }

    /// The plugin's buffer becomes the batch's, so that a value which is already in its stored form is not copied.
    pub fn from_packed(input: &Batch, outputs: &[Vec<Output>], room: usize, mut packed: Vec<u8>) -> Result<Self> {
        let mut made = Draft::new(input, packed.len()).filled(input, outputs, room, PackedRows::new(&packed))?;
        packed.reserve_exact(made.batch.data.len());
        packed.extend_from_slice(&made.batch.data);
        made.batch.data = packed;
        Ok(made)
    }
}

/// A batch whose `data` is yet to be appended to the plugin's buffer. Its cells already point where they will then.
struct Draft {
    batch: Batch,
    /// The length of the plugin's buffer.
    base: usize,
    /// How many bytes of that buffer are the batch's values.
    adopted: usize,
}

impl Draft {
    fn new(input: &Batch, base: usize) -> Self {
        let (cells, events) = (Vec::with_capacity(input.cells.len()), Vec::with_capacity(input.events.len()));
        let batch = Batch { cells, events, transactions: input.transactions.clone(), ..input.blank() };
        Self { batch, base, adopted: 0 }
    }

    fn filled<V: Values>(
        mut self,
        input: &Batch,
        outputs: &[Vec<Output>],
        room: usize,
        mut rows: impl Iterator<Item = Result<NewRow<V>>>,
    ) -> Result<Replacement> {
        for transaction in &mut self.batch.transactions {
            transaction.id = placed(transaction.id.copied(&input.data, &mut self.batch.data), self.base);
        }
        let (mut shapes, mut made_from) = (ShapeIndex::default(), Vec::with_capacity(input.events.len()));
        let (mut next, mut nth) = (rows.next().transpose()?, 0);
        while let Some(row) = next {
            next = rows.next().transpose()?;
            let next_origin = next.as_ref().map(|next| next.origin);
            ensure!(next_origin.is_none_or(|next| next >= row.origin), "the origins of its rows go down");
            let index = row.origin as usize;
            let origin = input.events.get(index).ok_or_else(|| format_err!("there is no row {index}"))?;
            let shape =
                outputs[origin.shape as usize].iter().map(|each| &each.shape).find(|shape| shape.id == row.table);
            let shape =
                shape.ok_or_else(|| format_err!("table {} is no output of {}", row.table, input.shape(origin)))?;
            ensure!(row.has_right_images(shape), "it made a `{}` of {shape} with the wrong images", row.op.name());

            let mut id = origin.id;
            id.suffix = id.suffix.copied(&input.data, &mut self.batch.data);
            nth = if made_from.last() == Some(&index) { nth + 1 } else { 0 };
            if nth > 0 || next_origin == Some(row.origin) {
                id = id.split(&mut self.batch.data, nth);
            }
            id.suffix = placed(id.suffix, self.base);
            let given = Given { batch: input, event: origin };
            let (before, after) = (self.image(shape, given, row.before)?, self.image(shape, given, row.after)?);
            let shape = shapes.intern(&mut self.batch.shapes, shape);
            self.batch.events.push(Event { op: row.op, id, shape, transaction: origin.transaction, before, after });
            if let Some(noted) = input.origins.get(index) {
                self.batch.origins.push(placed(noted.copied(&input.data, &mut self.batch.data), self.base));
            }
            made_from.push(index);
            ensure!(self.adopted + self.batch.size() <= room, OVER_LIMIT);
        }
        ensure!(self.base + self.batch.data.len() <= Batch::MAX_DATA, OVER_3_GIB);
        Ok(Replacement { batch: self.batch, made_from })
    }

    fn image(&mut self, shape: &Shape, given: Given, values: Option<impl Values>) -> Result<Option<Image>> {
        let Some(values) = values else { return Ok(None) };
        let image = self.batch.next_image();
        values.store(shape, given, self)?;
        Ok(Some(image))
    }
}

/// An empty cell stays as it is, since ids are compared with their suffixes.
fn placed(cell: Cell, base: usize) -> Cell {
    if cell == Cell::EMPTY { cell } else { cell.shifted(base) }
}

impl<V> NewRow<V> {
    fn has_right_images(&self, shape: &Shape) -> bool {
        match (self.op, self.before.is_some(), self.after.is_some()) {
            (Op::Read | Op::Insert, false, true) | (Op::Delete, true, false) => true,
            (Op::Update, before, true) => before || !shape.key.is_empty(),
            (op, before, after) => matches!(op, Op::Truncate | Op::Drop) && !before && !after,
        }
    }
}

/// The change that a row or a value was made from. Its methods' `index` is a first guess at the column's place there.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub batch: &'a Batch,
    pub event: &'a Event,
}

impl<'a> Given<'a> {
    /// As [`value::store`], but a float that this change has keeps its spelling.
    pub fn store(self, index: usize, column: &Column, value: Value, data: &mut Vec<u8>) -> Result<Cell> {
        let start = data.len();
        let cell = value::store(column, value, data)?;
        let Some(own) = cell.bytes(data).and_then(|stored| self.spelling(index, column, stored)) else {
            return Ok(cell);
        };
        data.truncate(start);
        Ok(Cell::append(data, own))
    }

    /// A value that comes back as it went needs no check, and keeps its source's spelling.
    fn has(self, index: usize, column: &Column, bytes: &[u8]) -> bool {
        self.values(index, column).any(|own| own == bytes)
    }

    /// This change's text for the same float, if that is not `stored`. Keys are compared as text, so a number must not
    /// get a second spelling by being read and set again.
    #[inline]
    fn spelling(self, index: usize, column: &Column, stored: &[u8]) -> Option<&'a [u8]> {
        if !matches!(column.kind, Kind::Float32 | Kind::Float64) || self.has(index, column, stored) {
            return None;
        }
        let bits = value::float_bits(column.kind, stored)?;
        self.values(index, column).find(|own| value::float_bits(column.kind, own) == Some(bits))
    }

    /// What its images have in the column, unless that is of another kind here.
    #[inline]
    fn values(self, index: usize, column: &Column) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let Self { batch, event } = self;
        let shape = batch.shape(event);
        let is_unmoved = shape.columns.get(index).is_some_and(|own| own.id == column.id);
        let at = if is_unmoved { Some(index) } else { shape.index_of(column.id) };
        let at = at.filter(|&at| shape.columns[at].kind == column.kind);
        let images = [event.after, event.before].into_iter();
        images.filter_map(move |image| batch.image(event, image)?[at?].bytes(&batch.data))
    }
}

/// One image, as a plugin gave it.
trait Values {
    /// Checks the values, and adds a cell for each column.
    fn store(self, shape: &Shape, given: Given, draft: &mut Draft) -> Result<()>;
}

fn check_count(count: usize, shape: &Shape) -> Result<()> {
    let wanted = shape.columns.len();
    ensure!(count == wanted, "it gave {count} values for the {wanted} columns of {shape}");
    Ok(())
}

impl Values for Vec<Value> {
    fn store(self, shape: &Shape, given: Given, Draft { batch, .. }: &mut Draft) -> Result<()> {
        check_count(self.len(), shape)?;
        for (index, (column, value)) in shape.columns.iter().zip(self).enumerate() {
            batch.cells.push(given.store(index, column, value, &mut batch.data)?);
        }
        Ok(())
    }
}

impl Values for PackedImage<'_> {
    fn store(mut self, shape: &Shape, given: Given, draft: &mut Draft) -> Result<()> {
        let (batch, whole) = (&mut draft.batch, self.clone());
        // The values are counted only once something is amiss. A wrong count is then the likelier cause.
        let recount = || check_count(whole.clone().count()?, shape);
        for (index, column) in shape.columns.iter().enumerate() {
            if self.is_empty() {
                return recount();
            }
            let (mut cell, bytes) = self.take()?;
            if let Some(bytes) = bytes {
                let is_kept = value::is_plain(column.kind, bytes) || given.has(index, column, bytes);
                let start = batch.data.len();
                let checked = if is_kept { Ok(None) } else { value::normalise(column, bytes, &mut batch.data) };
                let mut restated = match checked {
                    Ok(restated) => restated,
                    Err(misfit) => return recount().and(Err(misfit)),
                };
                let stored = restated.and_then(|cell| cell.bytes(&batch.data)).unwrap_or(bytes);
                if let Some(own) = given.spelling(index, column, stored) {
                    batch.data.truncate(start);
                    restated = Some(Cell::append(&mut batch.data, own));
                }
                match restated {
                    Some(restated) => cell = placed(restated, draft.base),
                    None => draft.adopted += bytes.len(),
                }
            }
            batch.cells.push(cell);
        }
        if self.is_empty() { Ok(()) } else { recount() }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::change::{EventId, Lsn, Position, Transaction, json};

    const KINDS: [Kind; 6] = [Kind::Integer, Kind::Float64, Kind::Decimal, Kind::Text, Kind::Json, Kind::Bytes];
    const STORED: [&str; 6] = ["-12", "0.25", "1.50", "é\"", "{\"a\":[1]}", "\0"];

    /// Two inserts into table 7.
    fn input() -> Batch {
        let column = |(kind, id): (Kind, u32)| Column {
            id,
            name: format!("c{id}"),
            kind,
            source_type: String::new(),
            base_type: None,
            nullable: true,
        };
        let columns = KINDS.into_iter().zip(1..).map(column).collect();
        let shape = Shape { id: 7, schema: "s".into(), name: "t".into(), columns, ..Shape::default() };
        let mut batch = Batch { shapes: vec![Arc::new(shape)], ..Batch::default() };
        let id = Cell::append(&mut batch.data, b"tx");
        batch.transactions.push(Transaction { id, ..Transaction::between(1, Position::Postgres { lsn: Lsn(1) }) });
        for count in [1, 3] {
            let (id, after) = (EventId::logged(count), Some(batch.next_image()));
            batch.cells.extend(KINDS.map(|_| Cell::NULL));
            batch.events.push(Event { op: Op::Insert, id, shape: 0, transaction: 0, before: None, after });
        }
        batch
    }

    fn insert(origin: u32, values: &[&str]) -> Vec<u8> {
        let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes()[..], bytes].concat();
        let image: Vec<u8> = values.iter().flat_map(|value| sized(value.as_bytes())).collect();
        [&origin.to_le_bytes()[..], &[Op::Insert as u8], &7u64.to_le_bytes(), &[255; 4], &sized(&image)].concat()
    }

    fn replaced(packed: Vec<u8>, room: usize) -> Result<Batch> {
        let input = input();
        let outputs = [vec![Output { shape: input.shapes[0].clone(), is_shared: false }]];
        Ok(Replacement::from_packed(&input, &outputs, room, packed)?.batch)
    }

    #[test]
    fn packed_values_are_stored_in_their_one_form_and_split_rows_get_suffixes() {
        let loose = ["-012", "2.5e-1", "1.50", "é\"", "{ \"a\": [1] }", "\0"];
        let batch = replaced([insert(0, &STORED), insert(1, &loose), insert(1, &STORED)].concat(), usize::MAX).unwrap();
        let text = |cell: &Cell| str::from_utf8(cell.bytes(&batch.data).unwrap()).unwrap();
        assert_eq!(batch.cells.iter().map(text).collect::<Vec<_>>(), STORED.repeat(3));
        let suffixes: Vec<_> = batch.events.iter().map(|event| text(&event.id.suffix)).collect();
        assert_eq!(suffixes, ["", "-00000000", "-00000001"]);
        assert_eq!(text(&batch.transactions[0].id), "tx");
    }

    #[test]
    fn a_value_that_comes_back_untouched_keeps_its_spelling() {
        let (mut input, values) = (input(), ["-12", "1e+300", "1.50", "", "1", ""]);
        input.cells[1] = Cell::append(&mut input.data, b"1e+300");
        let outputs = [vec![Output { shape: input.shapes[0].clone(), is_shared: false }]];
        let packed = [insert(0, &values), insert(1, &values)].concat();
        let batch = Replacement::from_packed(&input, &outputs, usize::MAX, packed).unwrap().batch;
        assert_eq!([1, 7].map(|at| batch.cells[at].bytes(&batch.data).unwrap()), [&b"1e+300"[..], b"1e300"]);
    }

    #[test]
    fn a_float_that_is_set_again_keeps_its_spelling() {
        for (own, set, expected) in [("1e+06", "1000000", "1e+06"), ("1e-05", "0.00001", "1e-05"), ("-0", "0", "0")] {
            let mut input = input();
            input.cells[1] = Cell::append(&mut input.data, own.as_bytes());
            let outputs = [vec![Output { shape: input.shapes[0].clone(), is_shared: false }]];
            let packed = insert(0, &["-12", set, "1.50", "", "1", ""]);
            let mut values = vec![Value::Null; KINDS.len()];
            values[1] = Value::Float(set.parse().unwrap());
            let op = crate::plugin::bindings::data::Op::Insert;
            let rows = vec![Row { op, table: 7, before: None, after: Some(values), origin: 0 }];
            let typed = Replacement::from_rows(&input, &outputs, usize::MAX, rows);
            for made in [typed, Replacement::from_packed(&input, &outputs, usize::MAX, packed)] {
                let batch = made.unwrap().batch;
                assert_eq!(batch.cells[1].bytes(&batch.data), Some(expected.as_bytes()));
            }
        }
    }

    #[test]
    fn packed_rows_that_break_a_rule_are_refused_with_the_rule() {
        let good = insert(1, &STORED);
        for (packed, room, message) in [
            ([good.clone(), insert(0, &STORED)].concat(), usize::MAX, "the origins of its rows go down"),
            (insert(2, &STORED), usize::MAX, "there is no row 2"),
            (insert(0, &STORED[1..]), usize::MAX, "it gave 5 values for the 6 columns of s.t"),
            (insert(0, &["1"; 7]), usize::MAX, "it gave 7 values for the 6 columns of s.t"),
            (insert(0, &["x"; 6]), usize::MAX, "a value does not fit the integer column `c1`"),
            (good[..20].to_vec(), usize::MAX, "its packed rows are malformed: what begins at byte 17 is cut short"),
            (good.clone(), 100, OVER_LIMIT),
        ] {
            assert_eq!(replaced(packed, room).unwrap_err().to_string(), message);
        }
    }

    #[test]
    fn a_damaged_buffer_is_refused_or_gives_valid_json() {
        let mut dice = fastrand::Rng::with_seed(4);
        for _ in 0..20_000 {
            let mut packed = [insert(0, &STORED), insert(1, &STORED)].concat();
            for _ in 0..dice.usize(1..4) {
                let at = dice.usize(..packed.len());
                match dice.u8(..5) {
                    0 => packed.truncate(at + 1),
                    1 => packed.insert(at, dice.u8(..)),
                    2 => packed[at..].iter_mut().take(4).for_each(|byte| *byte = 255),
                    3 => packed[at] = dice.u8(..8),
                    _ => packed[at] = dice.u8(..),
                }
            }
            let Ok(batch) = replaced(packed, usize::MAX) else { continue };
            for (cell, kind) in batch.cells.iter().zip(KINDS.into_iter().cycle()) {
                let (Some(bytes), mut out) = (cell.bytes(&batch.data), Vec::new()) else { continue };
                json::write_value(&mut out, kind, bytes);
                serde_json::from_str::<serde::de::IgnoredAny>(str::from_utf8(&out).unwrap()).unwrap();
            }
        }
    }
}
