//! Batches that are made from another one. Each holds only its own values, so a small part keeps no large buffer alive.

use std::ops::Range;
use std::sync::Arc;

use super::{Batch, Cell, Column, Event, EventId, Image, Op, Shape, Transaction};

impl Batch {
    /// An empty batch for the same sinks and purpose.
    pub fn blank(&self) -> Self {
        Self { epoch: self.epoch, audience: self.audience.clone(), errand: self.errand.clone(), ..Self::default() }
    }

    /// Only these events, and only their shapes.
    pub fn filtered(&self, keep: impl Fn(&Event) -> bool) -> Self {
        self.picked((0..self.events.len()).filter(|&index| keep(&self.events[index])))
    }

    pub fn slice(self: &Arc<Self>, range: Range<usize>) -> Arc<Self> {
        if range.len() == self.events.len() {
            return self.clone();
        }
        let mut part = self.picked(range.clone());
        if let Some(last) = part.transactions.last_mut() {
            last.ends = self.ends_transaction(range.end - 1);
        }
        Arc::new(part)
    }

    /// Only the events at these rising indexes.
    pub fn picked(&self, indexes: impl Iterator<Item = usize>) -> Self {
        let mut part = Self { reshape: self.reshape.clone(), ddl: self.ddl.clone(), ..self.blank() };
        let mut current = None;
        for index in indexes {
            let event = &self.events[index];
            if current.replace(event.transaction) != Some(event.transaction) {
                let transaction = self.transaction(event);
                let id = transaction.id.copied(&self.data, &mut part.data);
                part.transactions.push(Transaction { id, ..transaction.clone() });
            }
            let mut copy = |image| {
                let (cells, start) = (self.image(event, image)?, part.next_image());
                part.cells.extend(cells.iter().map(|cell| cell.copied(&self.data, &mut part.data)));
                Some(start)
            };
            let (before, after) = (copy(event.before), copy(event.after));
            part.events.push(Event {
                op: event.op,
                id: EventId { suffix: event.id.suffix.copied(&self.data, &mut part.data), ..event.id },
                shape: Shape::intern(&mut part.shapes, self.shape(event)),
                transaction: part.transactions.len() as u32 - 1,
                before,
                after,
            });
            part.origins.extend(self.origins.get(index).map(|origin| origin.copied(&self.data, &mut part.data)));
        }
        part
    }

    /// A batch of one event without rows, in the transaction of one of this batch's events.
    pub fn beside(&self, event: &Event, op: Op, mut id: EventId, shape: Arc<Shape>) -> Self {
        let mut data = Vec::new();
        id.suffix = id.suffix.copied(&self.data, &mut data);
        let transaction = self.transaction(event);
        let transaction =
            Transaction { id: transaction.id.copied(&self.data, &mut data), ends: false, ..transaction.clone() };
        Self {
            epoch: self.epoch,
            audience: self.audience.clone(),
            events: vec![Event { op, id, shape: 0, transaction: 0, before: None, after: None }],
            shapes: vec![shape],
            transactions: vec![transaction],
            data,
            ..Self::default()
        }
    }

    /// A batch of one row, in a later shape of its table. A value is left out if its column's type has changed, and
    /// the answer is `None` if the key would then be incomplete.
    pub fn refitted(&self, shape: &Arc<Shape>) -> Option<Self> {
        let (old, mut event, mut cells) = (self.shapes.first()?, *self.events.first()?, Vec::new());
        let is_keyless = shape.key.is_empty();
        let source = |column: &Column| {
            let is_needed = is_keyless || shape.key.contains(&column.id);
            let is_alike =
                |was: &Column| was.kind == column.kind && (is_needed || was.source_type == column.source_type);
            old.index_of(column.id).filter(|&at| is_alike(&old.columns[at]))
        };
        let unknown = if is_keyless { Cell::NULL } else { Cell::ABSENT };
        let mut refit = |image| {
            let (values, start) = (self.image(&event, image)?, Image(cells.len() as u32));
            cells.extend(shape.columns.iter().map(|column| source(column).map_or(unknown, |at| values[at])));
            Some(start)
        };
        (event.before, event.after) = (refit(event.before), refit(event.after));
        let batch = Self { events: vec![event], shapes: vec![shape.clone()], cells, ..self.clone() };
        let has_key = match is_keyless {
            true => old.key.is_empty() || event.op != Op::Update && event.op != Op::Delete,
            false => shape.key_indexes().into_iter().all(|at| batch.key_cell(&event, at).has_value()),
        };
        has_key.then_some(batch)
    }
}
