//! The messages that a reader sends to its workers. They carry a batch's values as they are, so nothing is converted.
//!
//! Each event is one message, which names its shape by a digest. The shapes go to a topic of their own. A header tells
//! the `kafka` sink which messages are shapes, and which must wait for all earlier ones in every partition.

mod envelope;
mod table;

pub use envelope::Envelope;
pub use table::{Digest, Table};

use super::templates::Templates;
use super::{Context, Encoder, Message};
use crate::change::{Batch, Cell, Event, EventId, Op, Shape};

const PART: &str = "tailrace.part";

pub(super) type Digests = Templates<Digest>;

impl Encoder {
    /// A key change is a delete and an insert, unless the insert would lack values. Only the sinks have those, under
    /// the old key, so such an update stays whole, and is a barrier.
    pub(super) fn for_workers(&mut self, whole: &Batch) -> Vec<Message> {
        let mut messages = self.each_event(whole);
        let Some((split, origins)) = whole.split_key_changes() else { return messages };
        let mut halves: Vec<Vec<Message>> = whole.events.iter().map(|_| Vec::new()).collect();
        for message in self.each_event(&split).into_iter().filter(|message| message.op.has_row()) {
            let origin = origins[message.origin as usize];
            halves[origin as usize].push(Message { origin, ..message });
        }
        for mut message in std::mem::take(&mut messages) {
            let (event, halves) = (&whole.events[message.origin as usize], &mut halves[message.origin as usize]);
            if halves.len() < 2 {
                messages.push(message);
            } else if omits_values(whole, event) {
                message.headers = part("barrier");
                messages.push(message);
            } else {
                messages.append(halves);
            }
        }
        messages
    }

    fn each_event(&mut self, batch: &Batch) -> Vec<Message> {
        let context = &*self.context;
        let digests = self.digests.of(batch, |shape| Table::new(shape, context).digest());
        let previous = batch.reshape.as_ref().map(|reshape| &*reshape.previous);
        let previous_digest = previous.map(|shape| Table::new(shape, context).digest());
        let (mut messages, mut position, mut positioned) = (Vec::new(), Vec::new(), None);
        for ((origin, event), key) in (0..).zip(&batch.events).zip(self.native.keys(batch)) {
            let shape = batch.shape(event);
            if matches!(event.op, Op::Schema | Op::Drop) {
                let shapes = previous.into_iter().chain([&**shape]);
                messages.extend(shapes.map(|shape| describe(shape, context, origin, event.op)));
            }
            if positioned.replace(event.transaction) != Some(event.transaction) {
                position.clear();
                batch.transaction(event).position.write_json(&mut position);
            }
            let only_announces = event.op == Op::Schema && event.id == EventId::NONE && previous.is_none();
            messages.push(Message {
                origin,
                op: event.op,
                table: shape.id,
                id: String::new(),
                key,
                value: envelope::write(batch, event, (*digests[event.shape as usize], previous_digest), &position),
                headers: if event.op.has_row() || only_announces { Vec::new() } else { part("barrier") },
            });
            if event.op == Op::Drop {
                self.digests.forget(shape);
            }
        }
        messages
    }
}

fn part(name: &str) -> Vec<(String, String)> {
    vec![(PART.into(), name.into())]
}

/// Those of the key come from the old row.
fn omits_values(batch: &Batch, event: &Event) -> bool {
    let (key, after) = (batch.shape(event).key_indexes(), batch.image(event, event.after).unwrap_or_default());
    after.iter().enumerate().any(|(at, cell)| *cell == Cell::ABSENT && !key.contains(&at))
}

fn describe(shape: &Shape, context: &Context, origin: u32, op: Op) -> Message {
    let mut table = Table::new(shape, context);
    table.is_dropped = op == Op::Drop;
    let (key, value) = (format!("{:016x}", table.digest()), serde_json::to_vec(&table).expect("a shape is plain data"));
    Message { origin, op, table: shape.id, id: String::new(), key: Some(key.into()), value, headers: part("shape") }
}
