//! Joins a source, its transforms and its sinks, and commits what the sinks acknowledge.
//!
//! A run is a series of sessions. Whatever ends one, be it a lost connection, a sink that lost its buffer or a move,
//! takes the same path: stop reading, flush the sinks that still can, commit, drop every plugin instance, and start
//! again from the checkpoint. A crash is that path without the flush.

mod commit;
mod gate;
mod ledger;
mod letters;
mod live;
mod opening;
mod orders;
mod reload;
mod retry;
mod review;
mod session;
#[cfg(test)]
mod simulation;
mod sink;
mod start;
mod transform;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use live::{Live, Mishap, StageLive, Stages};
pub use orders::{Answer, Move, Operator, Order, Repair};
pub use reload::reload;
pub use sink::{Intake, Seen, Watcher};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
pub use transform::{Mapping, schema_events};

use self::commit::commit;
use self::gate::Halt;
use self::retry::Backoff;
use crate::change::Shape;
use crate::checkpoint::{Edit, PipelineRecord, Saved};
use crate::config::Config;
use crate::error::{Error, ErrorKind, Result};
use crate::plugin::{Compiler, Plugin};
use crate::source::{self, Source, Survey};
use crate::store::{Extent, Store};

/// A session that lasts this long has recovered, and the next failure starts a new back-off.
const RECOVERED: Duration = Duration::from_secs(10);

pub struct Pipeline {
    config: Config,
    source: Box<dyn Source>,
    cast: Cast,
    load_faults: Vec<Error>,
    /// What the start has warned of, for the first session's source.
    left_out: Vec<String>,
    live: Arc<Live>,
}

/// What a reload replaces.
struct Cast {
    transforms: Vec<Arc<Plugin>>,
    sinks: Vec<Arc<Plugin>>,
    stages: Arc<Stages>,
    /// For each transform, the shapes to check its config against.
    transform_inputs: Vec<Arc<[Arc<Shape>]>>,
    /// The epoch that those were found in. After a move they are found again.
    inspected: Option<u64>,
}

/// What a command needs to take rows through the plugins by itself.
pub struct Parts {
    pub source: Box<dyn Source>,
    pub transforms: Vec<Arc<Plugin>>,
    pub sinks: Vec<Arc<Plugin>>,
    /// Empty if no table was inspected.
    pub transform_inputs: Vec<Arc<[Arc<Shape>]>>,
}

impl Pipeline {
    /// Loads the plugins. Their faults are kept for [`Self::inspect`], so that all can be reported together.
    pub async fn load(config: Config) -> Result<Self> {
        Self::load_for(Arc::new(Live::new(config))).await
    }

    /// The same, for the config that `live` shows.
    pub async fn load_for(live: Arc<Live>) -> Result<Self> {
        let stages = live.stages();
        let config = &stages.config;
        let (mut source, compiler) = (source::for_config(config)?, Compiler::new()?);
        let context = Arc::new(source.context(config).await?);
        let (mut transforms, mut sinks, mut load_faults) = (Vec::new(), Vec::new(), Vec::new());
        let roles =
            [(&config.transforms, &stages.transforms, &mut transforms), (&config.sinks, &stages.sinks, &mut sinks)];
        for (entries, stages, loaded) in roles {
            for (entry, stage) in entries.iter().zip(stages) {
                match Plugin::load(&compiler, entry, config, &context, stage.counters.clone()).await {
                    Ok(plugin) => loaded.push(Arc::new(plugin)),
                    Err(fault) => load_faults.push(fault),
                }
            }
        }
        load_faults.extend(review::shared_files(&sinks).into_iter().chain(review::shared_names(&transforms)));
        load_faults.extend(review::scattered_state(config, &transforms));
        Ok(Self { load_faults, ..Self::new(live, source, (transforms, sinks)) })
    }

    fn new(
        live: Arc<Live>,
        source: Box<dyn Source>,
        (transforms, sinks): (Vec<Arc<Plugin>>, Vec<Arc<Plugin>>),
    ) -> Self {
        let cast = Cast { transforms, sinks, stages: live.stages(), transform_inputs: Vec::new(), inspected: None };
        Self { config: cast.stages.config.clone(), source, cast, load_faults: Vec::new(), left_out: Vec::new(), live }
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.cast.transforms.iter().chain(&self.cast.sinks).map(|plugin| &**plugin)
    }

    pub fn sinks(&self) -> &[Arc<Plugin>] {
        &self.cast.sinks
    }

    pub fn into_parts(self) -> Parts {
        let Self { source, cast: Cast { transforms, sinks, transform_inputs, .. }, .. } = self;
        Parts { source, transforms, sinks, transform_inputs }
    }

    /// Tests the config against the state, the server and the plugins, and changes nothing.
    pub async fn inspect(&mut self, saved: &Saved) -> Survey {
        let (mut faults, source) = (self.load_faults.clone(), &self.config.source);
        faults.extend(start::changed_start(source, saved));
        let unplaced = start::is_reset_due(source, saved).then(|| saved.unplaced());
        if saved.is_finished() && unplaced.is_none() {
            return Survey { faults, ..Survey::default() };
        }
        let survey = self.source.survey(unplaced.as_ref().unwrap_or(saved), &source.start.value).await;
        let mut survey = survey.unwrap_or_else(|fault| Survey { faults: vec![fault], ..Survey::default() });
        if survey.shapes.len() + saved.tables.len() > 0 || survey.faults.is_empty() {
            // A transform that did not load leaves the later ones without their input.
            let chain = self.cast.transforms.iter().zip(&self.config.transforms);
            let loaded = chain.take_while(|(plugin, entry)| plugin.config.plugin.at.0 == entry.plugin.at.0).count();
            match transform::rehearse(&self.cast.transforms[..loaded], saved, &survey).await {
                Ok(rehearsal) if loaded == self.config.transforms.len() => {
                    review::sink_tables(&self.config.sinks, &rehearsal, saved, &mut survey);
                    survey.warnings.extend(review::exposed_keys(&self.config, &rehearsal));
                    self.cast.transform_inputs = rehearsal.inputs;
                }
                Ok(_) => {}
                Err(fault) => survey.faults.push(fault),
            }
        }
        survey.warnings.extend(review::exposed_letters(&self.cast.transforms));
        if unplaced.is_some() {
            survey
                .warnings
                .push(format!("`reset-version` was raised, so the run starts anew from `{}`", source.start.value));
        }
        survey.faults.splice(0..0, faults);
        survey
    }

    /// The same for a state that a run may be changing. A slot that the run has made or moved since the state was read
    /// would seem to be someone else's, so after a fault the state is read again.
    pub async fn inspect_beside_run<F>(&mut self, read_state: impl Fn() -> F) -> Result<(Saved, Survey)>
    where
        F: Future<Output = Result<Saved>>,
    {
        let mut saved = read_state().await?;
        loop {
            let survey = self.inspect(&saved).await;
            if survey.faults.is_empty() {
                return Ok((saved, survey));
            }
            let now = read_state().await?;
            let has_same_footing = now.footing() == saved.footing();
            if has_same_footing && (saved.is_advancing || now.checkpoint == saved.checkpoint) {
                return Ok((saved, survey));
            }
            saved = Saved { is_advancing: has_same_footing, ..now };
        }
    }

    /// Runs until `stop` is cancelled, or the work is done, or something fails that trying again won't mend.
    pub async fn run(mut self, store: Arc<Store>, until_caught_up: bool, stop: &CancellationToken) -> Result<()> {
        let live = self.live.clone();
        let Some(mut entry) = stop.run_until_cancelled(live.gate.enter()).await else { return Ok(()) };
        let Some(has_work) = stop.run_until_cancelled(self.prepare(&store)).await.transpose()? else { return Ok(()) };
        if !has_work {
            tracing::info!("the snapshot was finished earlier; `tailrace offsets reset --to initial` takes another");
            return self.leave_server(&store).await;
        }
        let mut backoff = Backoff::default();
        let outcome = loop {
            let began = Instant::now();
            let delay = match self.attempt(&store, until_caught_up, stop).await {
                Ok(false) if !stop.is_cancelled() => Duration::ZERO,
                Err(error) if error.kind == ErrorKind::Transient => {
                    if began.elapsed() > RECOVERED {
                        backoff = Backoff::default();
                    }
                    let delay = backoff.next_delay();
                    tracing::warn!("{error}; starting again from the checkpoint in {:.1} s", delay.as_secs_f32());
                    delay
                }
                outcome => break outcome,
            };
            let rest = async {
                tokio::time::timeout(delay, live.gate.knocked()).await.ok();
                drop(entry);
                live.gate.enter().await
            };
            let Some(again) = stop.run_until_cancelled(rest).await else { break Ok(false) };
            entry = again;
        };
        self.conclude(&store, outcome).await
    }

    /// The checks before the first session, and a reset that the config asks for. False if there is nothing to do.
    async fn prepare(&mut self, store: &Arc<Store>) -> Result<bool> {
        let saved = store.load(Extent::Whole)?;
        let survey = self.inspect(&saved).await;
        Error::all(survey.faults)?;
        let is_reset_due = start::is_reset_due(&self.config.source, &saved);
        if saved.is_finished() && !is_reset_due {
            return Ok(false);
        }
        tracing::info!("reading from {}", survey.server);
        survey.warnings.iter().chain(&survey.left_out).for_each(|warning| tracing::warn!("{warning}"));
        self.left_out = survey.left_out;
        self.cast.inspected = saved.pipeline.as_ref().map(|record| record.epoch);
        if is_reset_due {
            self.source.close().await;
            let answer = Operator::new(&self.config)?.obey(&Order::Move(Move::Version), store, None).await?;
            tracing::info!("{}", answer.done);
            answer.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        Ok(true)
    }

    /// One session, which a command may cut short. Returns whether the source came to the end of its work.
    async fn attempt(&mut self, store: &Arc<Store>, until_caught_up: bool, stop: &CancellationToken) -> Result<bool> {
        let (live, halt) = (self.live.clone(), Halt::new(stop));
        let listen = async { halt.interrupt(live.gate.knocked().await).await };
        let outcome = tokio::select! {
            outcome = self.session(store, until_caught_up, &halt) => outcome,
            never = listen => match never {},
        };
        live.session_ended(outcome.as_ref().err().filter(|error| error.kind == ErrorKind::Transient));
        live.source.connected.store(false, Ordering::Relaxed);
        live.source.end_snapshot();
        self.source.close().await;
        outcome
    }

    async fn conclude(&mut self, store: &Arc<Store>, outcome: Result<bool>) -> Result<()> {
        let saved = store.load(Extent::WithoutTables).unwrap_or_default();
        let snapshot_only = start::is_snapshot_only(&saved);
        match (&outcome, saved.pipeline) {
            (Ok(true), Some(record)) if snapshot_only => {
                commit(store, vec![Edit::Pipeline(PipelineRecord { finished: true, ..record })]).await?;
                self.leave_server(store).await?;
            }
            _ if self.config.source.ephemeral => self.leave_server(store).await?,
            _ if snapshot_only => {
                tracing::warn!(
                    "the snapshot is unfinished, and any slot stays; run again to finish it, or run `tailrace teardown`"
                );
            }
            _ => {}
        }
        outcome.map(drop)
    }

    /// Removes what the pipeline has on the server, once it will never read from there again.
    async fn leave_server(&mut self, store: &Arc<Store>) -> Result<()> {
        let saved = store.load(Extent::WithoutTables)?;
        if saved.source.is_some() {
            self.source.teardown(&saved).await?;
            commit(store, vec![Edit::Source(serde_json::Value::Null)]).await?;
        }
        Ok(())
    }
}
