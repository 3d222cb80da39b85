//! Snapshots beside the stream, as far as every source takes them alike: when to take a turn, and when a job is over.
//!
//! A source adds how to read one part of a table, and how to know that all which the stream has passed is visible.

mod read;
mod turn;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use read::{Outcome, Part, Rows, Scan, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::Instant;

use super::roster::{Roster, Table};
use super::{Committed, Gauges, Outlet};
use crate::change::TableId;
use crate::checkpoint::{Job, Mode};
use crate::config::SnapshotConfig;

const INITIAL_TURN: Duration = Duration::from_secs(2);
const INCREMENTAL_TURN: Duration = Duration::from_millis(250);
/// The pause after a turn in which nothing could be read.
const PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(10);

/// A source's stream, held between two transactions.
pub trait Stream: Send {
    type Detail: Serialize + DeserializeOwned;
    type Scan: Scan;

    fn roster(&self) -> &Roster<Self::Detail>;
    fn parts(&mut self) -> (&mut Roster<Self::Detail>, &mut Outlet);
    fn send(&mut self, urgent: bool) -> impl Future<Output = ()> + Send;
    /// `None` if the table can't be read yet.
    fn scan(&self, table: &Table<Self::Detail>) -> Option<Self::Scan>;
    /// The table is not as the stream knows it.
    fn found_changed(&mut self, table: TableId);
    /// Keeps what tells which logged changes the read of a keyless table saw, until its job is over.
    fn set_cut(detail: &mut Self::Detail, cut: Option<<Self::Scan as Scan>::Cut>);
}

pub struct Turns<S: Scan> {
    config: SnapshotConfig,
    committed: watch::Receiver<Committed>,
    gauges: Arc<Gauges>,
    idle: Vec<S::Connection>,
    /// The mark that stores each new job. Its reads wait for that, so that a restart knows that rows may have gone out.
    stored_by: BTreeMap<TableId, u64>,
    /// Tables that were locked or had changed, and when to try them again.
    put_off: BTreeMap<TableId, Instant>,
    announced: BTreeSet<TableId>,
    /// The stream runs until this time, or until it reaches this point.
    stream_until: (Instant, u64),
    /// When `max-rate` allows the next batch.
    paced_until: Instant,
    /// Since when nothing could be read, until that has been logged.
    held_since: Option<Instant>,
}

impl<S: Scan> Turns<S> {
    pub fn new(config: SnapshotConfig, committed: watch::Receiver<Committed>, gauges: Arc<Gauges>) -> Self {
        Self {
            config,
            committed,
            gauges,
            idle: Vec::new(),
            stored_by: BTreeMap::new(),
            put_off: BTreeMap::new(),
            announced: BTreeSet::new(),
            stream_until: (Instant::now(), 0),
            paced_until: Instant::now(),
            held_since: Some(Instant::now()),
        }
    }

    pub fn job_added(&mut self, table: TableId, mark: u64) {
        self.held_since = Some(Instant::now());
        self.announced.remove(&table);
        self.stored_by.insert(table, mark);
    }

    /// When the next turn is due, for a stream that has come to `now`.
    pub fn next(&self, stream: &impl Stream, now: u64) -> Option<Instant> {
        let (time, point) = self.stream_until;
        stream.roster().has_reads_left().then(|| if now >= point { Instant::now() } else { time })
    }

    /// After a turn that read something, the stream gets as long, or until it is at the log's `head`.
    pub fn give_way(&mut self, began: Instant, head: u64) {
        (self.stream_until, self.held_since) = ((Instant::now() + began.elapsed(), head), Some(Instant::now()));
    }

    /// After a turn in which nothing could be read.
    pub fn pause(&mut self, began: Instant, stream: &impl Stream) {
        self.stream_until = (Instant::now() + PAUSE.max(began.elapsed()), u64::MAX);
        if self.held_since.take_if(|since| since.elapsed() > PATIENCE).is_some()
            && let Some(job) = stream.roster().jobs().values().find(|job| job.has_reads_left())
        {
            tracing::info!(
                "the snapshot of {} is waiting for a sink, a lock, or a transaction that wrote to it",
                job.table
            );
        }
    }

    /// A job ends once the stream has `passed` all that its reads saw, because only then are its rows right.
    pub async fn end_jobs<T: Stream>(&mut self, stream: &mut T, passed: u64) {
        if !stream.roster().has_reads_left() {
            for connection in std::mem::take(&mut self.idle) {
                S::hang_up(connection).await;
            }
            self.gauges.snapshot_total.store(0, Ordering::Relaxed);
        }
        let (roster, _) = stream.parts();
        let is_over = |job: &Job| !job.has_reads_left() && job.high() <= passed;
        let over: Vec<TableId> = roster.jobs().iter().filter(|(_, job)| is_over(job)).map(|(&id, _)| id).collect();
        for &id in &over {
            let job = &roster.jobs()[&id];
            tracing::info!(rows = job.rows_read, "read the snapshot of {}", job.table);
            roster.set_job(id, None);
            if let Some(table) = roster.table_mut(id) {
                T::set_cut(&mut table.detail, None);
            }
        }
        if !over.is_empty() {
            let was_last = roster.jobs().is_empty();
            stream.send(was_last).await;
        }
    }

    fn turn_length(stream: &impl Stream) -> Duration {
        let initial = stream.roster().jobs().values().any(|job| job.mode == Mode::Initial);
        if initial { INITIAL_TURN } else { INCREMENTAL_TURN }
    }
}
