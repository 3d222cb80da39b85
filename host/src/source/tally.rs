//! Counts the rows that a source has read, by table and operation.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, Errand, Event, Op, Place, Stamp};

/// The rest are counted together, since an application that makes tables without end would fill the memory.
const MOST_TABLES: usize = 10_000;
const THE_REST: &str = "(other)";

/// One for each of [`Tally::OPS`].
type Counts = [u64; 4];

#[derive(Clone, Default)]
pub struct Tally {
    pub tables: FxHashMap<Arc<str>, Counts>,
    pub total: u64,
    /// The epoch and the place of the furthest change so far.
    reached: (u64, Place),
    /// The same when this session began. One change can have two rows, so they are not compared with each other.
    known: (u64, Place),
    /// A worker's furthest message in each partition.
    relayed: FxHashMap<Arc<str>, Stamp>,
}

impl Tally {
    pub const OPS: [Op; 4] = [Op::Read, Op::Insert, Op::Update, Op::Delete];

    /// A row costs a comparison and an addition; names are looked up once for each batch.
    pub(super) fn count(&mut self, batch: &Batch) {
        if matches!(batch.errand, Errand::Returning(_)) {
            return;
        }
        let (mut by_shape, mut name) = (vec![Counts::default(); batch.shapes.len()], String::new());
        for event in batch.events.iter().filter(|event| event.op.has_row() && self.is_new(batch, event)) {
            if let Some(op) = Self::OPS.iter().position(|&op| op == event.op) {
                by_shape[event.shape as usize][op] += 1;
            }
        }
        for (shape, counts) in
            batch.shapes.iter().zip(by_shape).filter(|(shape, counts)| !shape.interim || *counts != [0; 4])
        {
            name.clear();
            write!(name, "{shape}").ok();
            self.add(&name, counts);
        }
    }

    /// A session may read again what the last one had read.
    pub(super) fn resume(&mut self) {
        self.known = self.reached;
    }

    fn is_new(&mut self, batch: &Batch, event: &Event) -> bool {
        if let Some(relay) = &batch.transaction(event).relay {
            let furthest = self.relayed.entry(relay.partition.clone()).or_default();
            return std::mem::replace(furthest, relay.stamp.max(*furthest)) < relay.stamp;
        }
        let Some(own) = batch.place(event).map(|place| (batch.epoch, place)) else { return true };
        self.reached = self.reached.max(own);
        own > self.known
    }

    fn add(&mut self, table: &str, counts: Counts) {
        let is_full = self.tables.len() >= MOST_TABLES;
        let sums = match self.tables.get_mut(table) {
            Some(sums) => sums,
            None => self.tables.entry(if is_full { THE_REST } else { table }.into()).or_default(),
        };
        sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        self.total += counts.iter().sum::<u64>();
    }
}

#[cfg(test)]
mod tests {
    use super::{MOST_TABLES, THE_REST, Tally};

    #[test]
    fn tables_past_the_limit_are_counted_together() {
        let mut tally = Tally::default();
        (0..MOST_TABLES + 3).chain([0]).for_each(|number| tally.add(&format!("t{number}"), [0, 1, 0, 0]));
        assert_eq!((tally.tables.len(), tally.total), (MOST_TABLES + 1, MOST_TABLES as u64 + 4));
        assert_eq!([tally.tables["t0"], tally.tables[THE_REST]], [[0, 2, 0, 0], [0, 3, 0, 0]]);
    }
}
