//! Counts the rows that a source has read, by table and operation.

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, Errand, Event, Op, Place};

/// The rest are counted together, since an application that makes tables without end would fill the memory.
const MOST_TABLES: usize = 10_000;
const THE_REST: &str = "(other)";

/// One for each of [`Tally::OPS`].
type Counts = [u64; 4];

#[derive(Clone, Default)]
pub struct Tally {
    pub tables: FxHashMap<Arc<str>, Counts>,
    pub total: u64,
    /// The epoch and the place of the furthest change so far. A session may read again what the last one had read.
    reached: (u64, Place),
}

impl Tally {
    pub const OPS: [Op; 4] = [Op::Read, Op::Insert, Op::Update, Op::Delete];

    /// A row costs one addition; names are looked up once for each batch.
    pub(super) fn count(&mut self, batch: &Batch) {
        if matches!(batch.errand, Errand::Returning(_)) {
            return;
        }
        let place = |event: &Event| batch.place(event).map(|place| (batch.epoch, place));
        let known = batch.events.partition_point(|event| place(event).is_some_and(|place| place <= self.reached));
        self.reached = self.reached.max(batch.events.last().and_then(place).unwrap_or_default());

        let (mut by_shape, mut name) = (vec![Counts::default(); batch.shapes.len()], String::new());
        for event in &batch.events[known..] {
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
