//! One transform's stage.
//!
//! One side cuts batches into calls and hands them to idle workers. The other collects the results in that same
//! order, so output order is input order, and a failure is reported only after all that came before it.
//! A shape is mapped only while no call is under way, and by every worker.

mod collect;
mod mapping;
mod portion;
mod rehearsal;
mod worker;

use std::sync::Arc;

use futures_util::future::try_join_all;
pub use mapping::{Mapping, schema_events};
pub use rehearsal::{Rehearsal, rehearse};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::JoinSet;

use self::collect::{Made, Step, collect};
use self::portion::Portion;
use self::worker::{Kit, Worker};
use super::letters;
use super::live::StageLive;
use crate::change::{Batch, Errand, Event, Op, Reshape, Shape, Stage};
use crate::error::{Error, Result};
use crate::plugin::{Plugin, TransformStart};
use crate::queue;

type Steps = mpsc::Sender<Step>;

pub struct TransformStage {
    kit: Arc<Kit>,
    idle: Vec<Worker>,
    /// Each gives its worker back, unless the call has failed.
    busy: JoinSet<Option<Worker>>,
    capacity: Arc<Semaphore>,
    mapping: Mapping,
    portion: Portion,
    onward: Onward,
}

/// What the later stages need of this one.
pub struct Onward {
    /// It is the first transform, and a later stage keeps dead letters.
    pub needs_origins: bool,
    /// A later transform that hides values, and so must see every rename.
    pub hider: Option<Stage>,
}

/// Why no more is handed out.
enum Halted {
    /// The collecting side has ended, or will once it comes to a call that has failed.
    Quietly,
    By(Error),
}

impl From<Error> for Halted {
    fn from(error: Error) -> Self {
        Self::By(error)
    }
}

impl TransformStage {
    pub async fn open(
        plugin: &Arc<Plugin>,
        start: TransformStart,
        live: Arc<StageLive>,
        onward: Onward,
    ) -> Result<Self> {
        let (config, kit) = (&plugin.config, Arc::new(Kit { plugin: plugin.clone(), start, live }));
        let idle = try_join_all((0..config.workers.value).map(|number| Worker::open(kit.clone(), number))).await?;
        kit.live.opened();
        Ok(Self {
            kit,
            idle,
            busy: JoinSet::new(),
            capacity: Arc::new(Semaphore::new(config.capacity)),
            mapping: Mapping::default(),
            portion: Portion::new(config.timeout, config.memory, config.workers.value),
            onward,
        })
    }

    pub async fn run(mut self, mut input: queue::Receiver, output: queue::Sender) -> Result<()> {
        let (kit, (steps, results)) = (self.kit.clone(), mpsc::channel(6 * self.kit.plugin.config.capacity));
        let hand_out = async {
            if let Err(Halted::By(error)) = self.take_all(&mut input, &steps).await {
                steps.send(Step::Done(Err(error))).await.ok();
            }
            drop(steps);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = collect(&kit, results, output) => outcome,
            never = hand_out => never,
        }
    }

    async fn take_all(&mut self, input: &mut queue::Receiver, steps: &Steps) -> Result<(), Halted> {
        while let Some(mut parcel) = input.next().await {
            send(steps, Step::Begin(parcel.size())).await?;
            for batch in std::mem::take(&mut parcel.batches).into_iter().filter(|batch| !batch.events.is_empty()) {
                self.take(batch, steps).await?;
            }
            send(steps, Step::End(parcel)).await?;
        }
        Ok(())
    }

    async fn take(&mut self, mut batch: Arc<Batch>, steps: &Steps) -> Result<(), Halted> {
        if let Errand::Returning(stage) = &batch.errand {
            if *stage != self.kit.plugin.config.stage() {
                return send(steps, Step::Done(Ok(Made { batches: vec![batch], ..Made::default() }))).await;
            }
            let Some(letter) = letters::arrive(&batch, self.mapping.input(batch.shapes[0].id)) else {
                let Kit { plugin, start, .. } = &*self.kit;
                return Ok(letters::send_back(&batch, start.letterbox.as_ref(), &plugin.config).await?);
            };
            batch = letter;
        }
        if batch.is_schema() {
            let mut before = Vec::new();
            if let Some(Reshape { previous }) = &batch.reshape {
                self.map(previous, steps).await?;
                before = self.mapping.outputs(previous);
            }
            self.map(&batch.shapes[0], steps).await?;
            let after = self.mapping.outputs(&batch.shapes[0]);
            let Plugin { config, profile, .. } = &*self.kit.plugin;
            if let Some(hider) = &self.onward.hider
                && mapping::conceals_rename(&batch, &before, &after, profile.makes_tables)
            {
                return Err(Halted::By(Error::failure(format!(
                    "{} was renamed, or one of its columns, which the {hider} can't see behind the {config}; put it \
                     before that one, and give it the source's names",
                    batch.shapes[0]
                ))));
            }
            let batches = schema_events(&batch, &before, &after);
            return send(steps, Step::Done(Ok(Made { batches, ..Made::default() }))).await;
        }
        for shape in &batch.shapes {
            self.map(shape, steps).await?;
        }
        if self.onward.needs_origins && batch.origins.is_empty() {
            Arc::make_mut(&mut batch).note_origins();
        }
        self.hand_out(batch, steps).await
    }

    /// The barrier, unless the shape is known.
    async fn map(&mut self, input: &Arc<Shape>, steps: &Steps) -> Result<(), Halted> {
        if self.mapping.knows(input) {
            return Ok(());
        }
        while !self.busy.is_empty() {
            self.reclaim().await?;
        }
        let earlier = self.mapping.input(input.id);
        let mut answers = try_join_all(self.idle.iter_mut().map(|worker| worker.map_shape(input, earlier))).await?;
        answers.dedup();
        let (Some(outputs), None) = (answers.pop(), answers.pop()) else {
            let fault = format!("its workers disagree on the shape of {input}; run it with `workers = 1`");
            return Err(Error::failure(fault).within(&self.kit.plugin.config).into());
        };
        self.mapping.insert(input, outputs);
        send(steps, Step::Done(Ok(Made { batches: Vec::new(), state: self.kit.start.state.take_edits() }))).await
    }

    async fn hand_out(&mut self, batch: Arc<Batch>, steps: &Steps) -> Result<(), Halted> {
        let is_drop = |event: &&Event| event.op == Op::Drop;
        let dropped: Vec<_> = batch.events.iter().filter(is_drop).map(|event| batch.shape(event).id).collect();
        let (count, mut start, mut whole) = (batch.events.len(), 0, Some(batch));
        while let Some(batch) = &whole {
            let slot = self.capacity.clone().acquire_owned().await.map_err(|_| Halted::Quietly)?;
            let mut worker = loop {
                match self.idle.pop() {
                    Some(worker) => break worker,
                    None => self.reclaim().await?,
                }
            };
            let end = start + self.portion.rows(batch, start).min(self.kit.live.most_rows());
            let part = batch.slice(std::mem::replace(&mut start, end)..end);
            // A batch that is held only by its call is edited without a copy.
            whole.take_if(|_| end == count);
            let outputs = part.shapes.iter().map(|shape| (shape.id, self.mapping.outputs(shape))).collect();
            let (answer, made) = oneshot::channel();
            self.busy.spawn(async move {
                let outcome = worker.apply(part, outputs).await;
                let worker = outcome.is_ok().then_some(worker);
                answer.send(outcome).ok();
                worker
            });
            send(steps, Step::Call(made, slot)).await?;
        }
        for id in dropped {
            self.mapping.forget(id);
            self.portion.forget(id);
        }
        Ok(())
    }

    /// Waits for a busy worker.
    async fn reclaim(&mut self) -> Result<(), Halted> {
        let Some(Ok(Some(mut worker))) = self.busy.join_next().await else { return Err(Halted::Quietly) };
        if let Some(call) = worker.last_call.take() {
            self.portion.note(call);
        }
        self.idle.push(worker);
        Ok(())
    }
}

async fn send(steps: &Steps, step: Step) -> Result<(), Halted> {
    steps.send(step).await.map_err(|_| Halted::Quietly)
}
