//! Fresh instances of the transforms, which show what the sinks should have been given. What they write to their state
//! is forgotten.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::Halt;
use crate::change::{Batch, Cell, Column, Image, Position, Shape, Transaction};
use crate::config::OnError;
use crate::error::{Error, Result};
use crate::pipeline::Mapping;
use crate::plugin::{Fault, KeyValues, Letterbox, Output, Plugin, Transform, TransformStart};

type StoredState = Vec<(String, Arc<[u8]>)>;

/// All that it takes to open a chain.
pub struct Recipe {
    pub transforms: Vec<Arc<Plugin>>,
    pub states: Vec<StoredState>,
    /// For each transform, the shapes to check its config against, if they are known.
    pub inputs: Vec<Arc<[Arc<Shape>]>>,
    /// The source's.
    pub tables: Vec<Arc<Shape>>,
    /// What the rows give as their position.
    pub position: Position,
}

/// Where a column's values come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Descent {
    /// Unchanged from the source's column at this index.
    Source(usize),
    /// The table is merged, and this shard has no such column.
    Lacking,
    Transformed,
}

/// The way from one of the source's tables to one of the sinks'.
#[derive(Clone)]
pub struct Lane {
    pub input: Arc<Shape>,
    pub output: Arc<Shape>,
    pub is_shared: bool,
    /// One for each of the output's columns.
    pub columns: Vec<Descent>,
}

impl Lane {
    fn new(input: &Arc<Shape>) -> Self {
        let columns = (0..input.columns.len()).map(Descent::Source).collect();
        Self { input: input.clone(), output: input.clone(), is_shared: false, columns }
    }

    fn leading_to(&self, Output { shape, is_shared }: Output) -> Self {
        let descent = |column: &Column| match forebear(&self.output, &shape, column) {
            Some((at, true)) => self.columns[at],
            None if is_shared => Descent::Lacking,
            _ => Descent::Transformed,
        };
        let columns = shape.columns.iter().map(descent).collect();
        Self { input: self.input.clone(), output: shape, is_shared: self.is_shared || is_shared, columns }
    }
}

/// The index of the input's column that the host fills this one from, and whether the transform leaves it as it is.
fn forebear(input: &Shape, output: &Shape, column: &Column) -> Option<(usize, bool)> {
    let is_same = |old: &Column| if output.id == input.id { old.id == column.id } else { old.name == column.name };
    let at = input.columns.iter().position(is_same)?;
    let old = &input.columns[at];
    let is_retyped = output.retyped.contains(&column.id) && !input.retyped.contains(&old.id);
    Some((at, old.kind == column.kind && !is_retyped))
}

/// A row that would be a dead letter is not expected in the copy.
struct Bin;

#[async_trait]
impl Letterbox for Bin {
    async fn keep(&self, _: &Batch, _: BTreeMap<usize, String>) -> Result<()> {
        Ok(())
    }
}

pub struct Chain {
    stages: Vec<Stage>,
    position: Position,
    is_broken: bool,
    pub lanes: Vec<Lane>,
}

impl Chain {
    pub async fn open(recipe: &Recipe) -> Result<Self> {
        let mut lanes: Vec<Lane> = recipe.tables.iter().map(Lane::new).collect();
        let mut stages: Vec<Stage> = Vec::new();
        for (plugin, stored) in recipe.transforms.iter().zip(&recipe.states) {
            let tables: Arc<[Arc<Shape>]> = match recipe.inputs.get(stages.len()) {
                Some(tables) => tables.clone(),
                None => lanes.iter().map(|lane| lane.output.clone()).collect(),
            };
            // Behind a transform that is bypassed, a row may be rejected only for the values that it lacks here.
            let sets_aside = plugin.config.on_error == OnError::DeadLetter
                && stages.iter().all(|stage| !stage.plugin.code.reaches_out());
            let (state, letterbox) =
                (KeyValues::new(stored.clone()), sets_aside.then(|| Arc::new(Bin) as Arc<dyn Letterbox>));
            let start = TransformStart { tables, state: state.clone(), letterbox };
            let instance = plugin.code.open_transform(start).await.map_err(Fault::into_error)?;
            let mut stage = Stage { plugin: plugin.clone(), instance, state, mapping: Mapping::default() };
            // A merged table has its final shape only once every shard is mapped.
            for lane in &lanes {
                stage.map(&lane.output).await?;
            }
            let mut onward = Vec::new();
            for lane in &lanes {
                onward.extend(stage.mapping.outputs(&lane.output).into_iter().map(|output| lane.leading_to(output)));
            }
            lanes = onward;
            stages.push(stage);
        }
        Ok(Self { stages, position: recipe.position.clone(), is_broken: false, lanes })
    }

    /// A call has failed, so an instance may be of no more use.
    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub async fn apply(&mut self, mut batch: Batch) -> Result<Arc<Batch>, Halt> {
        batch.transactions = vec![Transaction::between(0, self.position.clone())];
        if !self.stages.is_empty() {
            batch.note_origins();
        }
        let mut batch = Arc::new(batch);
        for stage in &mut self.stages {
            if let Err(error) = stage.apply(&mut batch).await {
                self.is_broken = true;
                // Further lines tell how a run gets past a row.
                return Err(Halt::Skip(error.message.lines().next().unwrap_or_default().into()));
            }
        }
        Ok(batch)
    }
}

struct Stage {
    plugin: Arc<Plugin>,
    instance: Box<dyn Transform>,
    state: KeyValues,
    mapping: Mapping,
}

impl Stage {
    async fn map(&mut self, input: &Arc<Shape>) -> Result<()> {
        if !self.mapping.knows(input) {
            let outputs = self.instance.map_shape(input).await.map_err(Fault::into_error)?;
            self.mapping.insert(input, outputs);
        }
        Ok(())
    }

    async fn apply(&mut self, batch: &mut Arc<Batch>) -> Result<()> {
        if batch.events.is_empty() {
            return Ok(());
        }
        for shape in &batch.shapes {
            self.map(shape).await?;
        }
        let outputs: Vec<Vec<Output>> = batch.shapes.iter().map(|shape| self.mapping.outputs(shape)).collect();
        if self.plugin.code.reaches_out() {
            return self.bypass(batch, outputs);
        }
        self.instance.apply(batch, outputs).await.map_err(Fault::into_error)?;
        self.state.settle(true);
        self.state.take_edits();
        Ok(())
    }

    /// The values that the transform would set are left out, so that a later one which needs them says so.
    fn bypass(&self, batch: &mut Arc<Batch>, outputs: Vec<Vec<Output>>) -> Result<()> {
        let Plugin { config, profile, .. } = &*self.plugin;
        let keeps_table = |(input, outputs): (&Arc<Shape>, &Vec<Output>)| {
            outputs.len() <= 1 && outputs.iter().all(|output| output.shape.id == input.id)
        };
        if profile.screen.is_some() || profile.makes_tables || !batch.shapes.iter().zip(&outputs).all(keeps_table) {
            return Err(Error::failure(format!("its rows depend on the {config}, which uses the network")));
        }
        let inputs = batch.shapes.clone();
        self.instance.bypass(batch, outputs)?;
        let Batch { shapes, events, cells, .. } = Arc::make_mut(batch);
        for (index, output) in shapes.iter().enumerate() {
            let Some(input) = inputs.iter().find(|input| input.id == output.id) else { continue };
            for (at, column) in output.columns.iter().enumerate() {
                if !matches!(forebear(input, output, column), Some((_, true))) {
                    let images =
                        events.iter().filter(|event| event.shape as usize == index).filter_map(|event| event.after);
                    images.for_each(|Image(start)| cells[start as usize + at] = Cell::ABSENT);
                }
            }
        }
        Ok(())
    }
}
