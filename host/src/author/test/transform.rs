//! Takes events through a transform.

use std::sync::Arc;

use super::feed::Feed;
use super::trial::{Mishap, Trial, admit};
use super::world::Act;
use crate::change::{Batch, Op, Reshape, Shape};
use crate::checkpoint::Watermark;
use crate::pipeline::{Intake, Mapping, schema_events};
use crate::plugin::{KeyValues, Output, Transform, TransformStart};

pub struct TransformDriver<'a> {
    trial: &'a Trial,
    instance: Box<dyn Transform>,
    state: KeyValues,
    mapping: Mapping,
    intake: Intake,
    /// How many events it has been given.
    given: usize,
}

impl<'a> TransformDriver<'a> {
    pub async fn open(trial: &'a Trial, feed: &Feed) -> Result<Self, Mishap> {
        let (tables, state) = (feed.first_shapes.as_slice().into(), KeyValues::default());
        let start = TransformStart { tables, state: state.clone(), letterbox: Some(trial.world.clone()) };
        let instance = trial.call(async || settled(&state, trial.code.open_transform(start.clone()).await)).await?;
        Ok(Self { trial, instance, state, mapping: Mapping::default(), intake: Intake::new(&trial.config), given: 0 })
    }

    pub async fn deliver(&mut self, feed: &Feed, end: usize) -> Result<(), Mishap> {
        for batch in feed.range(std::mem::replace(&mut self.given, end)..end) {
            let made = if batch.is_schema() { self.reshape(&batch).await? } else { vec![self.apply(batch).await?] };
            for batch in admit(&mut self.intake, made, &Watermark::default()) {
                self.trial.world.journal().record(Act::Emitted(batch));
            }
        }
        Ok(())
    }

    async fn reshape(&mut self, batch: &Batch) -> Result<Vec<Arc<Batch>>, Mishap> {
        let before = match &batch.reshape {
            Some(Reshape { previous }) => self.map(previous).await?,
            None => Vec::new(),
        };
        Ok(schema_events(batch, &before, &self.map(&batch.shapes[0]).await?))
    }

    async fn map(&mut self, input: &Arc<Shape>) -> Result<Vec<Output>, Mishap> {
        if !self.mapping.knows(input) {
            let (instance, state) = (&mut self.instance, &self.state);
            let outputs = self.trial.call(async || settled(state, instance.map_shape(input).await)).await?;
            self.mapping.insert(input, outputs);
        }
        Ok(self.mapping.outputs(input))
    }

    async fn apply(&mut self, mut batch: Arc<Batch>) -> Result<Arc<Batch>, Mishap> {
        for shape in &batch.shapes {
            self.map(shape).await?;
        }
        let outputs: Vec<_> = batch.shapes.iter().map(|shape| self.mapping.outputs(shape)).collect();
        for dropped in batch.events.iter().filter(|event| event.op == Op::Drop) {
            self.mapping.forget(batch.shape(dropped).id);
        }
        let (instance, state) = (&mut self.instance, &self.state);
        self.trial.call(async || settled(state, instance.apply(&mut batch, outputs.clone()).await)).await?;
        Ok(batch)
    }
}

/// A call that fails leaves the state as it was.
fn settled<T, E>(state: &KeyValues, outcome: Result<T, E>) -> Result<T, E> {
    state.settle(outcome.is_ok());
    outcome
}
