//! Plugins that are slow and flaky, and that refuse some rows. Each acts by its name.

use std::sync::Arc;

use async_trait::async_trait;

use super::world::{Row, World, row};
use crate::change::{Batch, Cell, Event, Shape};
use crate::checkpoint::Watermark;
use crate::config::PluginConfig;
use crate::error::Error;
use crate::plugin::{
    Code, Fault, Flushed, Letterbox, Output, Sink, SinkOpening, SinkStart, Transform, TransformStart, Trap,
};

#[derive(Clone)]
pub struct Actor {
    pub world: World,
    pub config: Arc<PluginConfig>,
}

/// The transform `split` makes two rows of these.
pub fn is_split(number: u64) -> bool {
    number.is_multiple_of(7)
}

/// Whether a plugin rejects this row, or traps on it.
pub fn refuses(name: &str, number: u64) -> bool {
    name != "count" && (number + 13 * name.len() as u64).is_multiple_of(89)
}

/// A panic in a stage's task would go unseen.
fn expect(holds: bool, rule: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Error::failure(format!("broken: {rule}")).into()) }
}

impl Actor {
    fn trap_on(&self, mut numbers: impl Iterator<Item = u64>) -> Result<(), Fault> {
        if !numbers.any(|number| refuses(&self.config.name, number) && number % 2 == 0) {
            return Ok(());
        }
        self.world.facts().met.insert(self.config.role.name());
        Err(Fault::Trap(Trap { plugin: self.config.to_string(), report: "a bad row".into() }))
    }

    fn sync(&self, length: usize) {
        self.world.facts().destinations.get_mut(&self.config.name).unwrap().synced = length;
    }

    async fn sync_slowly(self, length: usize) -> Result<(), Fault> {
        self.world.dawdle().await;
        if self.world.one_in(30) {
            self.world.facts().met.insert("lost sync");
            return Err(Fault::Lost("the sync took too long".into()));
        }
        self.sync(length);
        Ok(())
    }

    /// Returns the other rows' indexes.
    async fn reject(&self, batch: &Batch, letterbox: &Option<Arc<dyn Letterbox>>) -> Result<Vec<usize>, Fault> {
        let is_rejected = |&index: &usize| {
            row(batch, &batch.events[index])
                .is_some_and(|(number, _)| refuses(&self.config.name, number) && number % 2 == 1)
        };
        let (rejected, kept): (Vec<_>, Vec<_>) = (0..batch.events.len()).partition(is_rejected);
        if !rejected.is_empty() {
            let reasons = rejected.into_iter().map(|index| (index, "rejected".into())).collect();
            letterbox.as_ref().unwrap().keep(batch, reasons).await?;
        }
        Ok(kept)
    }
}

#[async_trait]
impl Code for Actor {
    async fn open_transform(&self, start: TransformStart) -> Result<Box<dyn Transform>, Fault> {
        Ok(Box::new(Worker { actor: self.clone(), start, shape: None }))
    }

    async fn open_sink(&self, start: SinkStart) -> Result<(Box<dyn Sink>, SinkOpening), Fault> {
        let (mut facts, mut opening) = (self.world.facts(), SinkOpening::default());
        let destination = facts.destinations.entry(self.config.name.clone()).or_default();
        match self.config.name.as_str() {
            "file" => {
                let length = start.state.map_or(0, |state| usize::from_le_bytes(state.try_into().unwrap()));
                destination.rows.truncate(length);
                destination.synced = destination.synced.min(length);
            }
            "database" => (opening.watermark, opening.whole_transactions) = (destination.watermark.clone(), true),
            _ => {}
        }
        let sink = Buffer { actor: self.clone(), letterbox: start.letterbox, shape: None, rows: Vec::new(), events: 0 };
        Ok((Box::new(sink), opening))
    }
}

struct Worker {
    actor: Actor,
    start: TransformStart,
    shape: Option<Arc<Shape>>,
}

/// Counts a call that is under way.
struct Busy<'a>(&'a World);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.facts().busy_workers -= 1;
    }
}

impl Worker {
    async fn split(&self, batch: &Batch) -> Result<Batch, Fault> {
        let Actor { world, config } = &self.actor;
        let (busy, _busy) = (world.facts().busy_workers + 1, Busy(world));
        world.facts().busy_workers = busy;
        world.facts().met.extend((busy > 2).then_some("overlap"));
        expect(busy <= config.workers.value, "`workers` bounds the calls")?;
        world.call().await?;
        self.actor.trap_on(batch.events.iter().filter_map(|event| Some(row(batch, event)?.0)))?;
        let mut output = batch.picked(self.actor.reject(batch, &self.start.letterbox).await?.into_iter());
        for (event, origin) in std::mem::take(&mut output.events).into_iter().zip(std::mem::take(&mut output.origins)) {
            let copies = 1 + usize::from(is_split(row(&output, &event).unwrap().0));
            for nth in 0..copies {
                let id = if copies > 1 { event.id.split(&mut output.data, nth) } else { event.id };
                output.events.push(Event { id, ..event });
                output.origins.push(origin);
            }
        }
        Ok(output)
    }

    /// It fails only after it has written to its state.
    async fn count(&self, batch: &Batch) -> Result<Batch, Fault> {
        let (mut output, state) = (batch.picked(0..batch.events.len()), &self.start.state);
        for event in &output.events {
            let count = 1 + state.get("rows").map_or(0, |count| u64::from_le_bytes((*count).try_into().unwrap()));
            state.set("rows".into(), Some(count.to_le_bytes().into()));
            let cell = Cell::append(&mut output.data, count.to_string().as_bytes());
            output.cells[event.after.unwrap().0 as usize + 1] = cell;
        }
        self.actor.world.call().await.map(|()| output)
    }
}

#[async_trait]
impl Transform for Worker {
    async fn map_shape(&mut self, input: &Arc<Shape>) -> Result<Vec<Output>, Fault> {
        if self.actor.config.name == "split" && self.shape.is_some() {
            expect(self.actor.world.facts().busy_workers == 0, "a schema change is a barrier")?;
        }
        self.shape = Some(input.clone());
        Ok(vec![Output { shape: input.clone(), is_shared: false }])
    }

    async fn apply(&mut self, batch: &mut Arc<Batch>, _: Vec<Vec<Output>>) -> Result<(), Fault> {
        expect(self.shape.as_ref() == batch.shapes.first(), "an instance learns a shape before its rows")?;
        let output = if self.actor.config.name == "split" { self.split(batch).await } else { self.count(batch).await };
        *batch = Arc::new(output?);
        Ok(())
    }
}

struct Buffer {
    actor: Actor,
    letterbox: Option<Arc<dyn Letterbox>>,
    shape: Option<Arc<Shape>>,
    rows: Vec<(String, Row)>,
    events: usize,
}

#[async_trait]
impl Sink for Buffer {
    async fn learn(&mut self, shape: &Arc<Shape>) -> Result<(), Fault> {
        self.shape = Some(shape.clone());
        Ok(())
    }

    async fn write(&mut self, batch: &Arc<Batch>, _: &Watermark) -> Result<(), Fault> {
        expect(self.shape.as_ref() == batch.shapes.first(), "a sink learns a shape before its rows")?;
        self.actor.world.call().await?;
        let kept = self.actor.reject(batch, &self.letterbox).await?.into_iter().map(|index| &batch.events[index]);
        self.rows.extend(kept.filter_map(|event| Some((batch.id(event), row(batch, event)?))));
        self.events += batch.events.len();
        match self.actor.config.name.as_str() {
            "file" => self.actor.trap_on(self.rows.iter().map(|(_, (number, _))| *number)),
            _ => Ok(()),
        }
    }

    fn is_laden(&self) -> bool {
        false
    }

    async fn flush(&mut self, watermark: &Watermark) -> Result<Flushed, Fault> {
        let Actor { world, config } = &self.actor;
        expect(self.events > 0, "nothing unflushed means no flush")?;
        let fits = config.flush.max_rows.is_none_or(|most| self.events <= most);
        expect(fits || config.name == "database", "`max-rows` bounds a flush")?;
        world.call().await?;
        self.actor.trap_on(self.rows.iter().map(|(_, (number, _))| *number))?;
        let length = {
            let mut facts = world.facts();
            let destination = facts.destinations.get_mut(&config.name).unwrap();
            destination.rows.append(&mut self.rows);
            (destination.watermark, self.events) = (Some(watermark.clone()), 0);
            destination.rows.len()
        };
        let state = length.to_le_bytes().into();
        if config.name == "file" {
            return Ok(Flushed { state, syncing: Some(Box::pin(self.actor.clone().sync_slowly(length))) });
        }
        self.actor.sync(length);
        // A crash can come between the destination's commit and the host's.
        world.dawdle().await;
        Ok(Flushed { state, syncing: None })
    }

    async fn close(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
