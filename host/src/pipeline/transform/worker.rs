//! One instance of a transform, which is replaced when it traps.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use super::collect::Made;
use super::portion::Call;
use crate::change::{Batch, Shape, TableId};
use crate::error::{Error, Result};
use crate::pipeline::live::StageLive;
use crate::pipeline::retry::Retry;
use crate::plugin::{Fault, Output, Plugin, Transform, TransformStart};

/// What a transform's workers have in common.
pub struct Kit {
    pub plugin: Arc<Plugin>,
    pub start: TransformStart,
    pub live: Arc<StageLive>,
}

/// By the ids of the inputs.
pub type Outputs = FxHashMap<TableId, Vec<Output>>;

pub struct Worker {
    kit: Arc<Kit>,
    instance: Box<dyn Transform>,
    retry: Retry,
    /// The tables that an instance which replaced another has been told of. The first has been told of all.
    recalled: Option<FxHashSet<TableId>>,
    pub last_call: Option<Call>,
}

async fn instantiate(kit: &Kit, retry: &Retry) -> Result<Box<dyn Transform>> {
    let opened = kit.plugin.code.open_transform(kit.start.clone()).await;
    kit.start.state.settle(opened.is_ok());
    opened.map_err(|fault| retry.give_up(fault))
}

impl Worker {
    pub async fn open(kit: Arc<Kit>, number: usize) -> Result<Self> {
        let retry = Retry::new(&kit.plugin.config, kit.live.clone(), number);
        Ok(Self { instance: instantiate(&kit, &retry).await?, kit, retry, recalled: None, last_call: None })
    }

    /// `earlier` is the table's shape so far.
    pub async fn map_shape(&mut self, input: &Arc<Shape>, earlier: Option<&Arc<Shape>>) -> Result<Vec<Output>> {
        if let Some(earlier) = earlier {
            self.recall(earlier).await?;
        }
        self.recalled.iter_mut().for_each(|recalled| _ = recalled.insert(input.id));
        self.call_map_shape(input).await
    }

    async fn recall(&mut self, input: &Arc<Shape>) -> Result<()> {
        if self.recalled.as_mut().is_some_and(|recalled| recalled.insert(input.id)) {
            self.call_map_shape(input).await?;
        }
        Ok(())
    }

    async fn call_map_shape(&mut self, input: &Arc<Shape>) -> Result<Vec<Output>> {
        loop {
            let outcome = self.instance.map_shape(input).await;
            self.kit.start.state.settle(outcome.is_ok());
            if let Some(outputs) = self.retry.settle(outcome).await.map_err(Fault::into_error)? {
                return Ok(outputs);
            }
        }
    }

    /// After a trap, new instances are given halves of the batch, until one row is left.
    pub async fn apply(&mut self, batch: Arc<Batch>, outputs: Outputs) -> Result<Made> {
        self.kit.live.rows.fetch_add(batch.rows(), Ordering::Relaxed);
        let (mut parts, mut batches, mut first_trap) = (vec![batch], Vec::new(), None::<Error>);
        let letterbox = self.kit.start.letterbox.clone();
        while let Some(mut part) = parts.pop() {
            let trap = match self.call_apply(&mut part, &outputs).await {
                Ok(()) => {
                    batches.push(part);
                    continue;
                }
                Err(Fault::Trap(trap)) => trap,
                Err(fault) => return Err(fault.into_error()),
            };
            first_trap.get_or_insert_with(|| trap.on(&part));
            match (&part.events[..], &letterbox) {
                ([only], Some(letterbox)) if only.op.has_row() => {
                    let kept = letterbox.keep(&part, [(0, trap.reason())].into()).await;
                    kept.map_err(|error| error.within(&trap.plugin))?;
                    first_trap = None;
                }
                ([_], _) => return Err(trap.on(&part)),
                (all, _) => parts.extend([all.len() / 2..all.len(), 0..all.len() / 2].map(|half| part.slice(half))),
            }
            (self.instance, self.recalled) = (instantiate(&self.kit, &self.retry).await?, Some(FxHashSet::default()));
        }
        match (first_trap, letterbox) {
            (Some(error), None) => return Err(error),
            (Some(_), Some(_)) if self.kit.live.throttle.admits(&self.kit.live.name) => {
                tracing::warn!("{} trapped on no one row, and goes on in a new instance", self.kit.plugin.config);
            }
            _ => {}
        }
        Ok(Made { batches, state: self.kit.start.state.take_edits() })
    }

    async fn call_apply(&mut self, batch: &mut Arc<Batch>, outputs: &Outputs) -> Result<(), Fault> {
        for shape in &batch.shapes {
            self.recall(shape).await?;
        }
        let own: Vec<_> = batch.shapes.iter().map(|shape| outputs[&shape.id].clone()).collect();
        loop {
            let (mut call, began) = (Call::of(batch), Instant::now());
            let outcome = self.instance.apply(batch, own.clone()).await;
            self.kit.start.state.settle(outcome.is_ok());
            if let Err(Fault::Lost(_)) = outcome {
                self.kit.live.lost_call(batch.events.len());
            }
            if self.retry.settle(outcome).await?.is_some() {
                (call.took, call.output_size) = (began.elapsed(), batch.size());
                self.last_call = Some(call);
                return Ok(());
            }
        }
    }
}
