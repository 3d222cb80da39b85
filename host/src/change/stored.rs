//! One row outside a batch, in the form in which it is stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Batch, Cell, Errand, Event, EventId, Op, Origin, Place, Position, Shape, Transaction};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredRow {
    pub epoch: u64,
    pub place: Place,
    serial: u64,
    suffix: String,
    pub op: Op,
    pub shape: Arc<Shape>,
    /// A value is text, `null`, or `false` where it is absent.
    before: Option<Vec<Value>>,
    after: Option<Vec<Value>>,
    transaction: Option<String>,
    time: Option<i64>,
    position: Position,
    pub errand: Errand,
    pub origin: Origin,
}

impl StoredRow {
    pub fn new(batch: &Batch, index: usize) -> Self {
        let event = &batch.events[index];
        let (shape, transaction) = (batch.shape(event), batch.transaction(event));
        let text = |cell: Cell| cell.bytes(&batch.data).map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let values = |image| {
            let cells = shape.columns.iter().zip(batch.image(event, image)?);
            let values = cells.map(|(column, &cell)| match cell.bytes(&batch.data) {
                Some(bytes) => column.kind.to_text(bytes).into(),
                None if cell == Cell::NULL => Value::Null,
                None => false.into(),
            });
            Some(values.collect())
        };
        Self {
            epoch: batch.epoch,
            place: Place { transaction: transaction.order, count: event.id.count },
            serial: event.id.serial,
            suffix: text(event.id.suffix).unwrap_or_default(),
            op: event.op,
            shape: shape.clone(),
            before: values(event.before),
            after: values(event.after),
            transaction: text(transaction.id),
            time: transaction.time,
            position: transaction.position.clone(),
            errand: batch.errand.clone(),
            origin: batch.origin(index),
        }
    }

    pub fn to_batch(&self) -> Batch {
        let mut batch = Batch { epoch: self.epoch, errand: self.errand.clone(), ..Batch::default() };
        let mut image = |values: &Option<Vec<Value>>| {
            let (values, start) = (values.as_ref()?, batch.next_image());
            for (at, column) in self.shape.columns.iter().enumerate() {
                batch.cells.push(match values.get(at) {
                    Some(Value::String(text)) => Cell::append(&mut batch.data, &column.kind.to_bytes(text)),
                    Some(Value::Null) => Cell::NULL,
                    _ => Cell::ABSENT,
                });
            }
            Some(start)
        };
        let (before, after) = (image(&self.before), image(&self.after));
        let suffix = Cell::append(&mut batch.data, self.suffix.as_bytes());
        let id = EventId { count: self.place.count, serial: self.serial, suffix };
        batch.events.push(Event { op: self.op, id, shape: 0, transaction: 0, before, after });
        batch.shapes.push(self.shape.clone());
        batch.transactions.push(Transaction {
            id: self.transaction.as_ref().map_or(Cell::NULL, |id| Cell::append(&mut batch.data, id.as_bytes())),
            time: self.time,
            ..Transaction::between(self.place.transaction, self.position.clone())
        });
        batch.origins.push(self.origin.append_to(&mut batch.data));
        batch
    }
}
