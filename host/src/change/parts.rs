//! Batches that are made from another one. Each holds only its own values, so a small part keeps no large buffer alive.

use std::ops::Range;
use std::sync::Arc;

use super::{Batch, Cell, Column, Event, EventId, Image, Op, Shape, ShapeIndex, Transaction};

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
        let (mut current, mut shapes) = (None, ShapeIndex::default());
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
                shape: shapes.intern(&mut part.shapes, self.shape(event)),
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

    /// A batch of one row, in a later shape of its table. A value is left out if its column is new, or has another
    /// type. The answer is `None` if the row could then not be found: by its key, or without one by all its values.
    pub fn refitted(&self, shape: &Arc<Shape>) -> Option<Self> {
        let (old, mut event, mut cells) = (self.shapes.first()?, *self.events.first()?, Vec::new());
        let is_keyless = shape.key.is_empty();
        let source = |column: &Column| {
            let (at, is_needed) = (old.index_of(column.id)?, is_keyless || shape.key.contains(&column.id));
            let is_alike =
                old.columns[at].kind == column.kind && (is_needed || old.columns[at].source_type == column.source_type);
            is_alike.then_some(at)
        };
        let mut refit = |image, unknown| {
            let (values, start) = (self.image(&event, image)?, Image(cells.len() as u32));
            cells.extend(shape.columns.iter().map(|column| source(column).map_or(unknown, |at| values[at])));
            Some(start)
        };
        let added = if is_keyless { Cell::NULL } else { Cell::ABSENT };
        (event.before, event.after) = (refit(event.before, added), refit(event.after, Cell::ABSENT));
        let batch = Self { events: vec![event], shapes: vec![shape.clone()], cells, ..self.clone() };
        let is_kept = |column: &Column| source(column).is_some() || old.column(column.id).is_none();
        let can_be_found = match is_keyless {
            true => {
                shape.columns.iter().all(is_kept) && (old.key.is_empty() || matches!(event.op, Op::Read | Op::Insert))
            }
            false => shape.key_indexes().into_iter().all(|at| batch.key_cell(&event, at).has_value()),
        };
        can_be_found.then_some(batch)
    }
}
