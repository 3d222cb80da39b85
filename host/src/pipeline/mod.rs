//! Joins a source, its transforms and its sinks, and commits what the sinks acknowledge.
//!
//! A run is a series of sessions. Whatever ends one, be it a lost connection or a sink that lost its buffer, takes the
//! same path: stop reading, flush the sinks that still can, commit, drop every plugin instance, and start again from
//! the checkpoint. A crash is that path without the flush.

mod commit;
mod flush;
mod ledger;
mod live;
mod retry;
mod session;
mod sink;
mod transform;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

pub use live::{Live, StageLive};
use tokio_util::sync::CancellationToken;

use self::commit::commit;
use self::retry::Backoff;
use crate::change::Shape;
use crate::checkpoint::{Edit, PipelineRecord, Saved};
use crate::config::{Config, PluginConfig, Start};
use crate::error::{Error, ErrorKind, Result};
use crate::plugin::{Compiler, Plugin};
use crate::source::{self, Source, Survey};
use crate::store::{Extent, Store};

/// A session that lasts this long has recovered, and the next failure starts a new back-off.
const RECOVERED: Duration = Duration::from_secs(10);

pub struct Pipeline {
    config: Config,
    source: Box<dyn Source>,
    transforms: Vec<Arc<Plugin>>,
    sinks: Vec<Arc<Plugin>>,
    /// For each transform, the shapes to check its config against.
    transform_inputs: Vec<Vec<Arc<Shape>>>,
    load_faults: Vec<Error>,
    pub live: Arc<Live>,
}

fn shared_files(sinks: &[Arc<Plugin>]) -> Vec<Error> {
    let mut writers = HashMap::new();
    let files = sinks.iter().flat_map(|sink| sink.files.iter().map(move |file| (file, &sink.config)));
    let fault = |(file, entry): (_, &PluginConfig)| {
        let first: String = writers.insert(file, entry.to_string())?;
        Some(entry.settings.locate("").fault(format!("the {entry} writes to the same file as the {first}")))
    };
    files.filter_map(fault).collect()
}

impl Pipeline {
    /// Loads the plugins. Their faults are kept for [`Self::inspect`], so that all can be reported together.
    pub async fn load(config: Config) -> Result<Self> {
        let (source, compiler) = (source::for_config(&config)?, Compiler::new()?);
        let (mut transforms, mut sinks, mut load_faults) = (Vec::new(), Vec::new(), Vec::new());
        for (entries, loaded) in [(&config.transforms, &mut transforms), (&config.sinks, &mut sinks)] {
            for entry in entries {
                match Plugin::load(&compiler, entry, &config).await {
                    Ok(plugin) => loaded.push(Arc::new(plugin)),
                    Err(fault) => load_faults.push(fault),
                }
            }
        }
        load_faults.extend(shared_files(&sinks));
        let live = Arc::new(Live::new(&transforms, &sinks));
        Ok(Self { config, source, transforms, sinks, transform_inputs: Vec::new(), load_faults, live })
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.transforms.iter().chain(&self.sinks).map(|plugin| &**plugin)
    }

    /// Tests the config against the state, the server and the plugins, and changes nothing.
    pub async fn inspect(&mut self, saved: &Saved) -> Survey {
        let mut faults = self.load_faults.clone();
        let start = &self.config.source.start;
        if let Some(began) = saved.pipeline.as_ref().filter(|began| began.start != start.value.name()) {
            faults.push(start.at.fault(format!(
                "`start` applies to an empty state only, and this one began with \"{}\". Put that back; to apply a \
                 new `start`, raise `reset-version`",
                began.start
            )));
        }
        if saved.is_finished() {
            return Survey { faults, ..Survey::default() };
        }
        let mut survey =
            self.source.survey(saved).await.unwrap_or_else(|fault| Survey { faults: vec![fault], ..Survey::default() });
        if survey.shapes.len() + saved.tables.len() > 0 || survey.faults.is_empty() {
            // A transform that did not load leaves the later ones without their input.
            let chain = self.transforms.iter().zip(&self.config.transforms);
            let loaded = chain.take_while(|(plugin, entry)| plugin.config.plugin.at.0 == entry.plugin.at.0).count();
            match transform::rehearse(&self.transforms[..loaded], saved, &survey.shapes).await {
                Ok(inputs) => self.transform_inputs = inputs,
                Err(fault) => survey.faults.push(fault),
            }
        }
        survey.faults.splice(0..0, faults);
        survey
    }

    /// Runs until `stop` is cancelled, or the work is done, or something fails that trying again won't mend.
    pub async fn run(mut self, store: Arc<Store>, until_caught_up: bool, stop: &CancellationToken) -> Result<()> {
        let saved = store.load(Extent::Whole)?;
        let Some(survey) = stop.run_until_cancelled(self.inspect(&saved)).await else { return Ok(()) };
        Error::all(survey.faults)?;
        if saved.is_finished() {
            tracing::info!("the snapshot was finished earlier; to take another, run `tailrace teardown` first");
            return self.leave_server(&store).await;
        }
        tracing::info!("reading from {}", survey.server);
        survey.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        drop(saved);

        let snapshot_only = self.config.source.start.value == Start::Snapshot;
        let outcome = self.sessions(&store, until_caught_up || snapshot_only, stop).await;
        let saved = store.load(Extent::WithoutTables).unwrap_or_default();
        match (&outcome, saved.pipeline) {
            (Ok(true), Some(record)) if snapshot_only => {
                commit(&store, vec![Edit::Pipeline(PipelineRecord { finished: true, ..record })]).await?;
                self.leave_server(&store).await?;
            }
            _ if self.config.source.ephemeral => self.leave_server(&store).await?,
            (_, Some(_)) if snapshot_only => {
                tracing::warn!(
                    "the snapshot is unfinished, and any slot stays; run again to finish it, or run `tailrace teardown`"
                );
            }
            _ => {}
        }
        outcome.map(drop)
    }

    /// Returns whether the source came to the end of its work.
    async fn sessions(&mut self, store: &Arc<Store>, until_caught_up: bool, stop: &CancellationToken) -> Result<bool> {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let outcome = self.session(store, until_caught_up, stop).await;
            self.live.source.connected.store(false, Ordering::Relaxed);
            self.source.close().await;
            let error = match outcome {
                Err(error) if error.kind == ErrorKind::Transient => error,
                outcome => return outcome,
            };
            if began.elapsed() > RECOVERED {
                backoff = Backoff::default();
            }
            let delay = backoff.next_delay();
            tracing::warn!("{error}; starting again from the checkpoint in {:.1} s", delay.as_secs_f32());
            if stop.run_until_cancelled(tokio::time::sleep(delay)).await.is_none() {
                return Ok(false);
            }
        }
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
