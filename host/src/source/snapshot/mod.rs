//! Snapshots beside the stream, as far as every source takes them alike: when to take a turn, and when a job is over.
//!
//! A source adds how to read one part of a table, and how to know that all which the stream has passed is visible.

mod pace;
mod queue;
mod read;
mod reader;
mod replay;
mod turn;

use std::collections::{BTreeMap, BTreeSet};

use std::time::Duration;

pub use read::{Outcome, Part, Rows, Scan, Task};
pub use reader::{Scanner, TableReader, is_alike, table_changed};
use serde::Serialize;
use serde::de::DeserializeOwned;

use tokio::time::Instant;

use self::pace::Pace;
use self::queue::Queue;
use self::replay::Replaying;
use super::roster::{Roster, Table};
use super::{Links, Outlet};
use crate::change::TableId;
use crate::checkpoint::{Job, Mode};
use crate::config::SnapshotConfig;

/// The pause after a turn in which nothing could be read.
const PAUSE: Duration = Duration::from_millis(50);
/// How often to look at what gives no signal: a commit, a queued request, or rows on their way to the sinks.
const GLANCE: Duration = Duration::from_millis(5);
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
    links: Links,
    queue: Queue,
    replaying: Replaying,
    pace: Pace,
    idle: Vec<S::Connection>,
    /// The mark that stores each new job. Its reads wait for that, so that a restart knows that rows may have gone out.
    stored_by: BTreeMap<TableId, u64>,
    /// Tables that could not be read, when to try them again, and whether it is the stream that they wait for.
    put_off: BTreeMap<TableId, (Instant, bool)>,
    /// Tables in which searching by the filter is slow.
    swept: BTreeSet<TableId>,
    announced: BTreeSet<TableId>,
    /// The stream runs until this time, or until it reaches this point.
    stream_until: (Instant, u64),
    /// When `max-rate` allows the next batch.
    paced_until: Instant,
    in_order_until: Instant,
    /// Since when nothing could be read, until that has been logged.
    held_since: Option<Instant>,
}

impl<S: Scan> Turns<S> {
    pub fn new(config: SnapshotConfig, links: Links, stream: &impl Stream) -> Self {
        Self {
            config,
            links,
            queue: Queue::new(stream.roster()),
            replaying: Replaying::default(),
            pace: Pace::default(),
            swept: BTreeSet::new(),
            idle: Vec::new(),
            stored_by: BTreeMap::new(),
            put_off: BTreeMap::new(),
            announced: BTreeSet::new(),
            stream_until: (Instant::now(), 0),
            paced_until: Instant::now(),
            in_order_until: Instant::now(),
            held_since: Some(Instant::now()),
        }
    }

    pub fn job_added(&mut self, table: TableId, mark: u64) {
        self.held_since = Some(Instant::now());
        self.announced.remove(&table);
        self.swept.remove(&table);
        self.stored_by.insert(table, mark);
    }

    /// When to attend to snapshots again, for a stream that has come to `now`. A turn is due once that time has come.
    pub fn next(&self, stream: &impl Stream, now: u64) -> Option<Instant> {
        let ((time, point), roster) = (self.stream_until, stream.roster());
        match roster.has_reads_left() {
            true if self.pace.is_in_transit() => Some(Instant::now() + GLANCE),
            true => Some(if now >= point { Instant::now() } else { time }),
            false => roster.requests().first_key_value().map(|_| Instant::now() + 4 * GLANCE),
        }
    }

    pub fn is_due(&self, stream: &impl Stream, now: u64) -> bool {
        self.blocks(stream) || self.next(stream, now).is_some_and(|time| time <= Instant::now())
    }

    /// Whether the next turn follows at once. Even a blocking job lets the stream take up a table's new shape.
    pub fn blocks(&self, stream: &impl Stream) -> bool {
        let is_readable = |id: &TableId| {
            self.put_off.get(id).is_none_or(|&(until, needs_stream)| !needs_stream || until <= Instant::now())
                && stream.roster().captured(*id).is_some_and(|table| stream.scan(table).is_some())
        };
        stream.roster().jobs().iter().any(|(id, job)| is_blocking(job) && is_readable(id))
    }

    /// After a turn that read something, the stream gets as long, or until it is at the log's `head`.
    pub fn give_way(&mut self, began: Instant, head: u64) {
        (self.stream_until, self.held_since) = ((Instant::now() + began.elapsed(), head), Some(Instant::now()));
    }

    /// After a turn in which nothing could be read.
    pub async fn pause(&mut self, began: Instant, stream: &mut impl Stream) {
        if self.blocks(stream) {
            tokio::time::sleep(4 * GLANCE).await;
        }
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
            self.links.gauges.end_snapshot();
        }
        let (roster, _) = stream.parts();
        let is_over = |job: &Job| !job.has_reads_left() && job.high() <= passed;
        let over: Vec<TableId> = roster.jobs().iter().filter(|(_, job)| is_over(job)).map(|(&id, _)| id).collect();
        let is_awaited = over.iter().any(|id| roster.jobs()[id].is_requested)
            && roster.jobs().values().all(|job| !job.is_requested || is_over(job));
        for &id in &over {
            let job = &roster.jobs()[&id];
            if !job.is_cancelled && !job.is_correcting() {
                tracing::info!(rows = job.rows_read, "read the snapshot of {}", job.table);
            }
            roster.set_job(id, None);
            if let Some(table) = roster.table_mut(id) {
                T::set_cut(&mut table.detail, None);
            }
        }
        if !over.is_empty() {
            stream.send(is_awaited || stream.roster().jobs().is_empty()).await;
        }
    }

    /// The mode of the jobs whose turn it is.
    fn mode(stream: &impl Stream) -> Option<Mode> {
        stream.roster().jobs().values().filter(|job| job.has_reads_left()).map(|job| job.mode).min()
    }
}

fn is_blocking(job: &Job) -> bool {
    job.mode == Mode::Blocking && job.has_reads_left()
}
