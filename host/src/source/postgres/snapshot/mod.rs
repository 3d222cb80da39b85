//! Snapshots beside the stream: when to take a turn, and when a job is over.

mod copy;
mod plan;
mod turn;
mod visibility;
mod worker;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use plan::Plan;
use tokio::sync::watch;
use tokio::time::Instant;

use self::visibility::Visibility;
use super::connection::{Connector, Wire};
use super::stream::Log;
use crate::change::{Lsn, TableId};
use crate::checkpoint::{Job, Mode};
use crate::config::SnapshotConfig;
use crate::error::Result;
use crate::source::{Committed, Gauges};

const INITIAL_TURN: Duration = Duration::from_secs(2);
const INCREMENTAL_TURN: Duration = Duration::from_millis(250);
/// The pause after a turn in which nothing could be read.
const PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Snapshots {
    config: SnapshotConfig,
    connector: Connector,
    committed: watch::Receiver<Committed>,
    gauges: Arc<Gauges>,
    idle_wires: Vec<Wire>,
    visibility: Visibility,
    /// The mark that stores each new job. Its reads wait for that, so that a restart knows that rows may have gone out.
    stored_by: BTreeMap<TableId, u64>,
    /// Tables that were locked or had changed, and when to try them again.
    put_off: BTreeMap<TableId, Instant>,
    announced: BTreeSet<TableId>,
    /// The stream runs until this time, or until it reaches this point.
    stream_until: (Instant, Lsn),
    /// When `max-rate` allows the next batch.
    paced_until: Instant,
    /// Since when nothing could be read, until that has been logged.
    held_since: Option<Instant>,
    /// Every commit that any read so far has seen lies before this.
    settled: Option<Lsn>,
}

impl Snapshots {
    pub fn new(
        config: SnapshotConfig,
        connector: Connector,
        committed: watch::Receiver<Committed>,
        gauges: Arc<Gauges>,
    ) -> Self {
        Self {
            config,
            connector,
            committed,
            gauges,
            idle_wires: Vec::new(),
            visibility: Visibility::default(),
            stored_by: BTreeMap::new(),
            put_off: BTreeMap::new(),
            announced: BTreeSet::new(),
            stream_until: (Instant::now(), Lsn(0)),
            paced_until: Instant::now(),
            held_since: Some(Instant::now()),
            settled: None,
        }
    }

    /// The stream has passed a transaction.
    pub fn passed(&mut self, xid: u32, log: &Log) {
        if !log.roster.jobs().is_empty() {
            self.visibility.note_passed(xid);
        }
    }

    pub fn job_added(&mut self, table: TableId, mark: u64) {
        self.held_since = Some(Instant::now());
        self.visibility.forget(table);
        self.announced.remove(&table);
        self.stored_by.insert(table, mark);
    }

    pub fn next_turn(&self, log: &Log) -> Option<Instant> {
        let (time, point) = self.stream_until;
        log.roster
            .jobs()
            .values()
            .any(Job::has_reads_left)
            .then(|| if log.position >= point { Instant::now() } else { time })
    }

    /// Called between two transactions.
    pub async fn attend(&mut self, log: &mut Log) -> Result<()> {
        if self.next_turn(log).is_some_and(|time| time <= Instant::now()) {
            let began = Instant::now();
            let initial = log.roster.jobs().values().any(|job| job.mode == Mode::Initial);
            let length = if initial { INITIAL_TURN } else { INCREMENTAL_TURN };
            self.stream_until =
                if self.visibility.refresh(log).await? && self.take_turn(log, Instant::now() + length).await? {
                    (self.settled, self.held_since) = (None, Some(Instant::now()));
                    (Instant::now() + began.elapsed(), log.catalog.flushed().await?)
                } else {
                    self.explain_wait(log);
                    (Instant::now() + PAUSE.max(began.elapsed()), Lsn(u64::MAX))
                };
        } else if self.visibility.is_overdue() {
            self.visibility.refresh(log).await?;
        }
        self.end_jobs(log).await
    }

    /// A job ends once the stream has passed all that its reads saw, because only then are its rows right.
    async fn end_jobs(&mut self, log: &mut Log) -> Result<()> {
        if !log.roster.jobs().values().any(Job::has_reads_left) {
            for mut wire in std::mem::take(&mut self.idle_wires) {
                wire.outbox.hang_up().await;
            }
            self.gauges.snapshot_total.store(0, Ordering::Relaxed);
            if self.settled.is_none() && log.roster.jobs().values().any(|job| job.high() > log.position.0) {
                self.settled = Some(log.catalog.settled_head().await?);
            }
        }
        let passed_all = self.settled.is_some_and(|settled| settled <= log.position);
        let is_over = |job: &Job| !job.has_reads_left() && (passed_all || job.high() <= log.position.0);
        let over: Vec<TableId> = log.roster.jobs().iter().filter(|(_, job)| is_over(job)).map(|(&id, _)| id).collect();
        for &id in &over {
            let job = &log.roster.jobs()[&id];
            tracing::info!(rows = job.rows_read, "read the snapshot of {}", job.table);
            log.roster.set_job(id, None);
            if let Some(table) = log.roster.table_mut(id) {
                table.detail.cut = None;
            }
        }
        if !over.is_empty() {
            log.send(log.roster.jobs().is_empty()).await;
        }
        if log.roster.jobs().is_empty() {
            // Transaction ids wrap around, so none is kept for a later job.
            self.visibility = Visibility::default();
        }
        Ok(())
    }

    fn explain_wait(&mut self, log: &Log) {
        if self.held_since.take_if(|since| since.elapsed() > PATIENCE).is_some()
            && let Some(job) = log.roster.jobs().values().find(|job| job.has_reads_left())
        {
            tracing::info!(
                "the snapshot of {} is waiting for a sink, a lock, or a transaction that wrote to it",
                job.table
            );
        }
    }
}
