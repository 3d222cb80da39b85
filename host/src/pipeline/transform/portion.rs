//! How many rows go into one call: few enough that every worker has some, and that a slow plugin stays well within its
//! `timeout` and its `memory`. A plugin may pass one table and dwell on another, so each table has its own measure.

use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::change::{Batch, TableId};

const GROWTH: usize = 8;
/// A call aims at this fraction of its limits.
const MARGIN: u32 = 8;
/// What a call may cost. A row costs this, divided by its table's most rows.
const WHOLE_CALL: usize = 1 << 30;

/// A call that has succeeded.
pub struct Call {
    rows: Vec<(TableId, usize)>,
    input_size: usize,
    pub output_size: usize,
    pub took: Duration,
}

impl Call {
    pub fn of(batch: &Batch) -> Self {
        let mut rows: Vec<_> = batch.shapes.iter().map(|shape| (shape.id, 0)).collect();
        batch.events.iter().for_each(|event| rows[event.shape as usize].1 += 1);
        Self { rows, input_size: batch.size(), output_size: 0, took: Duration::ZERO }
    }
}

pub struct Portion {
    time: Duration,
    bytes: usize,
    workers: usize,
    /// A table that is not here starts with one.
    most_rows: FxHashMap<TableId, usize>,
}

impl Portion {
    pub fn new(timeout: Duration, memory: usize, workers: usize) -> Self {
        Self { time: timeout / MARGIN, bytes: memory / MARGIN as usize, workers, most_rows: FxHashMap::default() }
    }

    /// For the call that begins with this event.
    pub fn rows(&self, batch: &Batch, start: usize) -> usize {
        let costs: Vec<usize> = batch.shapes.iter().map(|shape| WHOLE_CALL / self.most_rows(shape.id)).collect();
        let share = batch.events[start..].iter().take(batch.events.len().div_ceil(self.workers));
        let mut left = WHOLE_CALL;
        share.map_while(|event| left.checked_sub(costs[event.shape as usize]).map(|rest| left = rest)).count()
    }

    fn most_rows(&self, table: TableId) -> usize {
        self.most_rows.get(&table).copied().unwrap_or(1)
    }

    /// Any one of its tables may have taken all of its time.
    pub fn note(&mut self, call: Call) {
        let by_time = self.time.div_duration_f64(call.took.max(Duration::from_nanos(1)));
        let by_size = self.bytes as f64 / call.output_size.saturating_sub(call.input_size).max(1) as f64;
        let grown = GROWTH * call.rows.iter().map(|(_, rows)| rows).sum::<usize>();
        for (table, rows) in call.rows {
            let fitting = (rows as f64 * by_time.min(by_size)) as usize;
            self.most_rows.insert(table, fitting.clamp(1, self.most_rows(table).max(grown)));
        }
    }

    pub fn forget(&mut self, table: TableId) {
        self.most_rows.remove(&table);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::change::{Event, EventId, Op, Shape};

    fn batch(tables: impl Iterator<Item = u32>) -> Batch {
        let event = |shape| Event { op: Op::Read, id: EventId::NONE, shape, transaction: 0, before: None, after: None };
        let shapes = [0, 1].map(|id| Arc::new(Shape { id, ..Shape::default() })).into();
        Batch { events: tables.map(event).collect(), shapes, ..Batch::default() }
    }

    #[test]
    fn calls_grow_to_a_workers_share_and_shrink_to_what_fits_the_limits() {
        let (mut portion, first) = (Portion::new(Duration::from_secs(8), 80_000, 4), batch((0..4000).map(|_| 0)));
        let costs = [(1, 0), (1, 0), (1, 0), (1, 0), (10_000, 0), (1, 1000), (5_000_000, 0), (1, 0), (1, 0)];
        let sizes = costs.map(|(micros, bytes)| {
            let rows = portion.rows(&first, 0);
            let took = Duration::from_micros(micros * rows as u64);
            portion.note(Call { rows: vec![(0, rows)], input_size: 0, output_size: bytes * rows, took });
            rows
        });
        assert_eq!(sizes, [1, 8, 64, 512, 1000, 100, 10, 1, 8]);

        let mixed = batch((0..400).map(|index| u32::from(index >= 20)));
        assert_eq!([0, 20].map(|start| portion.rows(&mixed, start)), [20, 1], "another table starts with one row");
        portion.most_rows.insert(1, 64);
        assert_eq!(portion.rows(&mixed, 0), 64, "the tables share one call's limits");
    }
}
