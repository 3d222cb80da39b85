//! What the pipeline is doing meanwhile.

use std::time::{Duration, Instant};

use super::Halt;
use super::target::Target;
use crate::change::Shape;
use crate::checkpoint::Saved;
use crate::config::Config;
use crate::control::{self, Delivery};
use crate::error::{Error, Result};
use crate::source::{Source, is_alike};

const GLANCE: Duration = Duration::from_millis(50);
const REMINDER: Duration = Duration::from_secs(5);
/// How long a sink may go without progress, and how long if it is failing.
const PATIENCE: Duration = Duration::from_secs(60);
const FAILING_PATIENCE: Duration = Duration::from_secs(10);
/// How long snapshots, repairs and new shapes are waited for, over all tables.
const SETTLING: Duration = Duration::from_secs(30);

pub struct Watch<'a> {
    pub config: &'a Config,
    pub source: Box<dyn Source>,
    pub found_stopped: bool,
    /// As it was last read.
    saved: Saved,
    /// What has been spent of [`SETTLING`].
    waited: Duration,
}

impl<'a> Watch<'a> {
    pub fn new(config: &'a Config, source: Box<dyn Source>, saved: Saved) -> Self {
        Self { config, source, found_stopped: false, saved, waited: Duration::ZERO }
    }

    /// Returns once the sink has flushed all that the source has committed by now, or at once if the pipeline is
    /// stopped.
    pub async fn await_delivery(&mut self, sink: &str) -> Result<()> {
        let head = self.source.head().await?;
        let (mut reached, mut moved_at, mut began) = (0, Instant::now(), Some(Instant::now()));
        loop {
            let Some(Delivery { order, trouble }) = control::flush(self.config, sink).await? else {
                self.found_stopped = true;
                return Ok(());
            };
            if order >= head {
                return Ok(());
            }
            if order != reached {
                (reached, moved_at) = (order, Instant::now());
            }
            let cause = match trouble {
                Some((message, lasted)) if lasted > FAILING_PATIENCE => Some(format!("it is failing ({message})")),
                _ => (moved_at.elapsed() > PATIENCE).then(|| "it has delivered no change for a minute".into()),
            };
            if let Some(cause) = cause {
                return Err(Error::failure(format!(
                    "the sink `{sink}` is behind and {cause}, so differences can't be told from changes in flight; see \
                     `tailrace status`"
                )));
            }
            if began.take_if(|began| began.elapsed() > REMINDER).is_some() {
                tracing::info!("waiting for the sink `{sink}` to catch up");
            }
            tokio::time::sleep(GLANCE).await;
        }
    }

    /// The name of an input that is being read for this sink or is queued for that, as far as was last known.
    fn snapshot_of(&self, target: &Target, sink: &str) -> Option<String> {
        let Saved { jobs, requests, .. } = &self.saved;
        let is_for_sink = |only: Option<&str>| only.is_none_or(|name| name == sink);
        let jobs = jobs.values().filter(|job| !job.is_cancelled && is_for_sink(job.sink()));
        let requests = requests.values().filter(|request| is_for_sink(request.manner.sink.as_deref()));
        let queued = requests.flat_map(|request| &request.tables).map(ToString::to_string);
        let mut names = jobs.map(|job| job.table.clone()).chain(queued);
        names.find(|name| target.lanes.iter().any(|lane| lane.input.to_string() == *name))
    }

    /// Why a table's copy can't be expected to be right yet, as far as was last known.
    fn unrest(&self, target: &Target, sink: &str) -> Option<String> {
        if let Some(table) = self.snapshot_of(target, sink) {
            return Some(format!("a snapshot or a repair of {table} is under way"));
        }
        let is_known =
            |shape: &Shape| self.saved.tables.values().any(|known| known.captured && is_alike(&known.shape, shape));
        let lane = target.lanes.iter().find(|lane| !is_known(&lane.input))?;
        Some(format!("the pipeline has not yet taken up {} as it is now", lane.input))
    }

    /// Skips a table whose copy can't be expected to be right yet.
    pub async fn check_settled(&mut self, target: &Target, sink: &str) -> Result<(), Halt> {
        self.saved = control::saved(self.config).await?;
        self.unrest(target, sink).map_or(Ok(()), |reason| Err(Halt::Skip(reason)))
    }

    /// Gives a running pipeline some time for a table, and skips one that it is still reading then.
    pub async fn await_settled(&mut self, target: &Target, sink: &str) -> Result<(), Halt> {
        while self.unrest(target, sink).is_some()
            && self.waited < SETTLING
            && control::flush(self.config, sink).await?.is_some()
        {
            let began = Instant::now();
            tokio::time::sleep(4 * GLANCE).await;
            self.saved = control::saved(self.config).await?;
            self.waited += began.elapsed();
        }
        if self.snapshot_of(target, sink).is_some() {
            self.check_settled(target, sink).await?;
        }
        Ok(())
    }
}
