//! Gathers the events of messages into the batches of one parcel. No I/O.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, EventId, Op, Position, Relay, Reshape, Shape, TableId};
use crate::format::workers::Envelope;

#[derive(Default)]
pub struct Gather {
    /// These go before all the rows, so that a sink that commits at one has whole parcels to commit.
    announcements: Vec<Arc<Batch>>,
    batch: Batch,
    announced: FxHashMap<TableId, Arc<Shape>>,
    /// The last one that was read, and its text.
    position: Option<(String, Position)>,
}

impl Gather {
    pub fn is_full(&self) -> bool {
        self.batch.size() >= Batch::TARGET_SIZE
    }

    /// Whether the event can join those that are gathered. One without a row is a parcel by itself.
    pub fn has_room_for(&self, event: &Envelope<'_>, shape: &Arc<Shape>) -> bool {
        let Some(first) = self.batch.events.first() else { return true };
        let keeps_shape = self.announced.get(&shape.id).is_none_or(|known| Arc::ptr_eq(known, shape) || known == shape);
        first.op.has_row() && event.op.has_row() && event.errand == self.batch.errand && keeps_shape
    }

    pub fn add(
        &mut self,
        event: &Envelope<'_>,
        (shape, previous): (&Arc<Shape>, Option<Arc<Shape>>),
        relay: Relay,
    ) -> Result<(), &'static str> {
        let (position, epoch) = (self.position(event.position)?, relay.stamp.epoch);
        let batch = &mut self.batch;
        event.append_to(batch, shape, position, relay)?;
        (batch.epoch, batch.errand, batch.ddl) = (epoch, event.errand.clone(), event.ddl.map(Into::into));
        batch.reshape = previous.map(|previous| Reshape { previous });
        if event.op == Op::Drop {
            self.announced.remove(&shape.id);
        } else if self.announced.get(&shape.id).is_none_or(|known| !Arc::ptr_eq(known, shape) && known != shape) {
            self.announced.insert(shape.id, shape.clone());
            // It has the row's stamp, so a sink that skips the row is not told of a shape that may be past.
            if let Some(row) = batch.events.last().filter(|_| event.op != Op::Schema) {
                self.announcements.push(Arc::new(batch.beside(row, Op::Schema, EventId::NONE, shape.clone())));
            }
        }
        Ok(())
    }

    pub fn take(&mut self) -> Vec<Arc<Batch>> {
        let next = self.batch.successor();
        let batch = Some(std::mem::replace(&mut self.batch, next)).filter(|batch| !batch.events.is_empty());
        self.announcements.drain(..).chain(batch.map(Arc::new)).collect()
    }

    fn position(&mut self, text: &str) -> Result<Position, &'static str> {
        if let Some((_, position)) = self.position.as_ref().filter(|(known, _)| known == text) {
            return Ok(position.clone());
        }
        let position = serde_json::from_str(text).ok().filter(|position| !matches!(position, Position::Kafka { .. }));
        let position: Position = position.ok_or("its position is malformed")?;
        self.position = Some((text.into(), position.clone()));
        Ok(position)
    }
}
