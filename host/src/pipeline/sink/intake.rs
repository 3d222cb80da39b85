//! Which events a sink is given: those for it that it lacks, each table's after a `schema` event. No I/O.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, Errand, Event, EventId, Op, Shape, Stage, TableId};
use crate::checkpoint::{Mark, Watermark};
use crate::config::{PluginConfig, Selection};
use crate::pipeline::letters;

/// The events of a parcel that are still to be written.
pub type Pending = VecDeque<(Arc<Batch>, Range<usize>)>;

pub struct Intake {
    stage: Stage,
    /// `None` for all.
    tables: Option<Selection>,
    /// The shapes that the sink has been told of in this session.
    announced: FxHashMap<TableId, Arc<Shape>>,
    /// Dead letters that have come back, and no longer fit their tables.
    pub misfits: Vec<Arc<Batch>>,
}

impl Intake {
    pub fn new(config: &PluginConfig) -> Self {
        let tables = (!config.tables.is_empty()).then(|| Selection::new(&config.tables, &[]));
        Self { stage: config.stage(), tables, announced: FxHashMap::default(), misfits: Vec::new() }
    }

    /// `passed` is the sink's watermark.
    pub fn admit(&mut self, batches: Vec<Arc<Batch>>, mark: &Mark, passed: &Watermark) -> Pending {
        let mut admitted = Vec::new();
        for batch in batches {
            match self.choose(batch, passed) {
                Some(batch) if batch.is_schema() => self.admit_schema(batch, &mut admitted),
                Some(batch) => self.admit_rows(batch, &mut admitted),
                None => {}
            }
        }
        end_transactions(&mut admitted, mark);
        admitted.into_iter().map(|batch| (batch.clone(), 0..batch.events.len())).collect()
    }

    fn choose(&mut self, mut batch: Arc<Batch>, passed: &Watermark) -> Option<Arc<Batch>> {
        if let Errand::Returning(stage) = &batch.errand {
            let letter = Some(&batch).filter(|_| *stage == self.stage)?;
            let arrived = letters::arrive(letter, self.announced.get(&letter.shapes[0].id));
            self.misfits.extend(arrived.is_none().then(|| letter.clone()));
            batch = arrived?;
        }
        let first = batch.events.first().filter(|_| batch.audience.includes(self.stage.name()))?;
        let is_new = |event: &Event| !passed.covers(&batch, event);
        let is_listed: Vec<bool> = batch.shapes.iter().map(|shape| batch.is_schema() || self.lists(shape)).collect();
        // But for a worker's, events are in order, so only a batch that begins with a repeat has any.
        let are_new = if passed.partitions.is_empty() { is_new(first) } else { batch.events.iter().all(is_new) };
        if are_new && !is_listed.contains(&false) {
            return Some(batch);
        }
        let rest = batch.filtered(|event| is_listed[event.shape as usize] && is_new(event));
        (!rest.events.is_empty()).then(|| Arc::new(rest))
    }

    fn lists(&self, shape: &Shape) -> bool {
        self.tables.as_ref().is_none_or(|tables| match shape.interim {
            true => self.announced.contains_key(&shape.id),
            false => tables.matches(&shape.to_string()),
        })
    }

    /// Returns whether the shape is news.
    fn announce(&mut self, shape: &Arc<Shape>) -> bool {
        self.announced.insert(shape.id, shape.clone()).is_none_or(|known| known != *shape)
    }

    fn admit_schema(&mut self, batch: Arc<Batch>, admitted: &mut Vec<Arc<Batch>>) {
        let (event, shape) = (&batch.events[0], &batch.shapes[0]);
        let previous = batch.reshape.as_ref().map(|reshape| &reshape.previous);
        let was_listed = previous.filter(|previous| self.lists(previous));
        let is_listed = if shape.interim && previous.is_some() { was_listed.is_some() } else { self.lists(shape) };
        match (was_listed, is_listed) {
            (Some(_), true) => {
                self.announce(shape);
                admitted.push(batch);
            }
            (Some(previous), false) => {
                self.announced.remove(&shape.id);
                admitted.push(Arc::new(batch.beside(event, Op::Drop, event.id, previous.clone())));
            }
            (None, true) if previous.is_some() => {
                tracing::warn!(
                    "{shape} has come into the `tables` of the {} without its earlier rows; to fill it, run `tailrace \
                     snapshot start --sink {} TABLE`",
                    self.stage,
                    self.stage.name()
                );
                self.announce(shape);
                admitted.push(Arc::new(batch.beside(event, Op::Schema, event.id, shape.clone())));
            }
            (None, true) => admitted.extend(self.announce(shape).then(|| batch.clone())),
            (None, false) => {}
        }
    }

    fn admit_rows(&mut self, batch: Arc<Batch>, admitted: &mut Vec<Arc<Batch>>) {
        for (index, shape) in batch.shapes.iter().enumerate() {
            let has_rows = |event: &Event| event.shape as usize == index && event.op != Op::Drop;
            if self.announce(shape) && batch.events.iter().any(has_rows) {
                admitted.push(Arc::new(batch.beside(&batch.events[0], Op::Schema, EventId::NONE, shape.clone())));
            }
        }
        for dropped in batch.events.iter().filter(|event| event.op == Op::Drop) {
            self.announced.remove(&batch.shape(dropped).id);
        }
        admitted.push(batch);
    }
}

/// A transform, or the sink's `tables`, may have left out the whole batch that ended a transaction.
fn end_transactions(batches: &mut [Arc<Batch>], mark: &Mark) {
    // The transaction that a later batch or parcel goes on with.
    let mut open = (!mark.between_transactions).then_some(mark.checkpoint.place.transaction);
    for batch in batches.iter_mut().rev() {
        let mut changes = batch.events.iter().filter(|event| event.id.count % 2 == 1);
        let Some(&last) = changes.next_back() else { continue };
        let (first, own) = (batch.transaction(changes.next().unwrap_or(&last)).order, batch.transaction(&last));
        if open.replace(first) != Some(own.order) && !own.ends {
            Arc::make_mut(batch).transactions[last.transaction as usize].ends = true;
        }
    }
}
