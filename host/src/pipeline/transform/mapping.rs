//! What a transform makes of each table, and the `schema` events that follow when that changes.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, Op, Reshape, Shape, TableId};
use crate::plugin::Output;

#[derive(Default)]
pub struct Mapping {
    /// Each input's latest shape, and what the plugin made of it.
    inputs: FxHashMap<TableId, (Arc<Shape>, Vec<Output>)>,
    /// The shape that each shared table was last given, by any input.
    shared: FxHashMap<TableId, Arc<Shape>>,
}

impl Mapping {
    pub fn input(&self, id: TableId) -> Option<&Arc<Shape>> {
        self.inputs.get(&id).map(|(shape, _)| shape)
    }

    pub fn knows(&self, input: &Arc<Shape>) -> bool {
        self.input(input.id) == Some(input)
    }

    pub fn insert(&mut self, input: &Arc<Shape>, outputs: Vec<Output>) {
        let shared = outputs.iter().filter(|output| output.is_shared);
        self.shared.extend(shared.map(|output| (output.shape.id, output.shape.clone())));
        self.inputs.insert(input.id, (input.clone(), outputs));
    }

    pub fn forget(&mut self, id: TableId) {
        self.inputs.remove(&id);
    }

    pub fn outputs(&self, input: &Shape) -> Vec<Output> {
        let latest = |own: &Output| match self.shared.get(&own.shape.id).filter(|_| own.is_shared) {
            Some(shape) => Output { shape: shape.clone(), is_shared: true },
            None => own.clone(),
        };
        self.inputs.get(&input.id).into_iter().flat_map(|(_, outputs)| outputs).map(latest).collect()
    }
}

/// Whether an input's `schema` event has a rename that its outputs don't show as one, since they are other tables.
pub fn conceals_rename(batch: &Batch, before: &[Output], after: &[Output], makes_tables: bool) -> bool {
    let (Some(Reshape { previous }), shape) = (&batch.reshape, &batch.shapes[0]) else { return false };
    let is_pooled =
        |outputs: &[Output]| outputs.iter().any(|output| output.is_shared) || outputs.is_empty() && makes_tables;
    let stays = is_pooled(after) && before.iter().all(|old| after.iter().any(|new| new.shape.id == old.shape.id));
    let has_own = |one: &Shape, other: &Shape| one.columns.iter().any(|column| other.column(column.id).is_none());
    // Where the source can't tell, a rename comes as a drop and an add.
    let renames = !shape.renamed_columns(previous).is_empty() || has_own(shape, previous) && has_own(previous, shape);
    (is_pooled(before) || is_pooled(after)) && (renames || !stays)
}

/// What an input's `schema` event means for its outputs.
pub fn schema_events(batch: &Batch, before: &[Output], after: &[Output]) -> Vec<Arc<Batch>> {
    let find = |outputs: &[Output], like: &Output| {
        outputs.iter().find(|output| output.shape.id == like.shape.id).map(|output| output.shape.clone())
    };
    let gone = before.iter().filter(|output| !output.is_shared && find(after, output).is_none());
    let changed = after.iter().filter(|output| !before.contains(output));
    let gone = gone.map(|output| (Op::Drop, output, None));
    let events: Vec<_> = gone.chain(changed.map(|output| (Op::Schema, output, find(before, output)))).collect();

    let (event, is_split) = (&batch.events[0], events.len() > 1);
    let make = |(nth, (op, output, previous)): (usize, (Op, &Output, Option<Arc<Shape>>))| {
        let mut made = batch.beside(event, op, event.id, output.shape.clone());
        made.reshape = previous.map(|previous| Reshape { previous });
        made.ddl = batch.ddl.clone();
        if is_split {
            made.events[0].id = made.events[0].id.split(&mut made.data, nth);
        }
        Arc::new(made)
    };
    events.into_iter().enumerate().map(make).collect()
}
