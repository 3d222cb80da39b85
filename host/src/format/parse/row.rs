//! From a line to an event of a batch.

use std::sync::Arc;

use super::{Fields, Id, Line, fields};
use crate::change::{Batch, Cell, Errand, Event, EventId, Lsn, Op, Shape, Transaction};

/// One cell for each column.
type Row = Vec<Cell>;

impl Line<'_> {
    /// Whether it may be appended to this batch. It always may to an empty one.
    pub fn joins(&self, batch: &Batch, shape: &Arc<Shape>) -> bool {
        let is_alike = self.id.as_ref().is_none_or(|id| id.epoch == batch.epoch)
            && self.replayed == (batch.errand == Errand::Replayed)
            && batch.shapes.iter().all(|known| known.id != shape.id || known == shape);
        batch.events.is_empty() || is_alike && self.op != Op::Schema && !batch.is_schema()
    }

    /// Appends any event to a batch that it [joins](Self::joins). A column that an image leaves out is absent. The
    /// caller says which transactions end, and gives a `schema` event its `reshape`. After an error, which shows no
    /// value, the batch is as it was.
    pub fn append_to(&self, batch: &mut Batch, shape: &Arc<Shape>) -> Result<(), String> {
        let length = batch.data.len();
        let rows = self.rows(shape, &mut batch.data).inspect_err(|_| batch.data.truncate(length))?;
        let [before, after] = rows.map(|row| {
            let start = batch.next_image();
            batch.cells.extend(row?);
            Some(start)
        });
        let unnumbered = Id { epoch: batch.epoch, ..Id::default() };
        let Id { epoch, place, serial, suffix } = self.id.as_ref().unwrap_or(&unnumbered);
        let suffix = if suffix.is_empty() { Cell::EMPTY } else { Cell::append(&mut batch.data, suffix.as_bytes()) };
        let event = Event {
            op: self.op,
            id: EventId { count: place.count, serial: *serial, suffix },
            shape: Shape::intern(&mut batch.shapes, shape),
            transaction: self.transaction(batch, place.transaction),
            before,
            after,
        };
        batch.events.push(event);
        batch.epoch = *epoch;
        batch.ddl = self.ddl.as_deref().map(Arc::from);
        if self.replayed {
            batch.errand = Errand::Replayed;
        }
        Ok(())
    }

    /// Its index, after it has been added if need be.
    fn transaction(&self, batch: &mut Batch, order: u64) -> u32 {
        let (id, position) = (self.tx.as_deref().map(str::as_bytes), self.position.clone());
        let position = position.unwrap_or(Lsn(order).into());
        let is_own = |last: &Transaction| {
            (last.order, last.id.bytes(&batch.data), last.time, &last.position) == (order, id, self.time, &position)
        };
        if !batch.transactions.last().is_some_and(is_own) {
            let id = id.map_or(Cell::NULL, |id| Cell::append(&mut batch.data, id));
            batch.transactions.push(Transaction { id, time: self.time, ..Transaction::between(order, position) });
        }
        batch.transactions.len() as u32 - 1
    }

    fn rows(&self, shape: &Shape, data: &mut Vec<u8>) -> Result<[Option<Row>; 2], String> {
        let mut read = |image: &Option<Fields<'_>>| image.as_ref().map(|fields| row(fields, shape, data)).transpose();
        let (mut before, after) = (read(&self.before)?, read(&self.after)?);
        // A short line may have the old key only in `key`.
        if before.is_none() && matches!(self.op, Op::Update | Op::Delete) {
            let key = read(&self.key)?;
            let differs = |(old, new): (&Cell, &Cell)| *old != Cell::ABSENT && old.bytes(data) != new.bytes(data);
            before = key.filter(|key| after.as_ref().is_none_or(|after| key.iter().zip(after).any(differs)));
        }
        Ok([before, after])
    }
}

fn row(Fields(given): &Fields<'_>, shape: &Shape, data: &mut Vec<u8>) -> Result<Row, String> {
    let (mut row, mut next) = (vec![Cell::ABSENT; shape.columns.len()], 0);
    for (name, value) in given {
        // They usually come in the table's order.
        let found = (next..row.len()).chain(0..next).find(|&at| shape.columns[at].name == *name);
        let at = found.ok_or_else(|| format!("{shape} has no column `{name}`"))?;
        if row[at] != Cell::ABSENT {
            return Err(format!("the column `{name}` is there twice"));
        }
        let column = &shape.columns[at];
        let unfit = || format!("the value does not fit the {} column `{name}` of {shape}", column.kind.name());
        (row[at], next) = (fields::cell(column, value, data).ok_or_else(unfit)?, at + 1);
    }
    Ok(row)
}
