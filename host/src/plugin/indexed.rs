//! Finds a table's changes in a batch without a pass over it. With thousands of tables, a plugin asks about as many
//! times as the batch has rows.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use wasmtime::{Result, format_err};

use crate::change::{Batch, Event, TableId};

pub struct IndexedBatch {
    pub batch: Arc<Batch>,
    /// Made when it is first needed, which for most plugins is never.
    index: OnceLock<Index>,
}

struct Index {
    shapes: FxHashMap<TableId, usize>,
    /// The indexes of the events, grouped by shape.
    events: Vec<u32>,
    /// Where each shape's group begins, and last where they all end.
    bounds: Vec<u32>,
}

impl IndexedBatch {
    pub fn new(batch: &Arc<Batch>) -> Self {
        Self { batch: batch.clone(), index: OnceLock::new() }
    }

    /// A table's index in [`Batch::shapes`].
    pub fn shape_index(&self, table: TableId) -> Result<usize> {
        let index = self.index().shapes.get(&table).copied();
        index.ok_or_else(|| format_err!("the batch has no changes of table {table}"))
    }

    /// In the batch's order.
    pub fn events_of(&self, shape: usize) -> impl ExactSizeIterator<Item = &Event> {
        let Index { events, bounds, .. } = self.index();
        let own = &events[bounds[shape] as usize..bounds[shape + 1] as usize];
        own.iter().map(|&index| &self.batch.events[index as usize])
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(&self.batch))
    }
}

impl Index {
    /// A counting sort: each group is filled from its end, which leaves its bound at its start.
    fn new(batch: &Batch) -> Self {
        let mut bounds = vec![0u32; batch.shapes.len() + 1];
        for event in &batch.events {
            bounds[event.shape as usize] += 1;
        }
        let mut total = 0;
        for bound in &mut bounds {
            total += *bound;
            *bound = total;
        }
        let mut events = vec![0; batch.events.len()];
        for (index, event) in batch.events.iter().enumerate().rev() {
            let bound = &mut bounds[event.shape as usize];
            *bound -= 1;
            events[*bound as usize] = index as u32;
        }
        let shapes = batch.shapes.iter().enumerate().map(|(index, shape)| (shape.id, index)).collect();
        Self { shapes, events, bounds }
    }
}
