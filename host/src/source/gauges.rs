//! What a source shows of itself while it runs.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::unread::Unread;
use super::{Retention, Tally};
use crate::change::Position;
use crate::checkpoint::Parcel;
use crate::clock::micros_now;

#[derive(Default)]
pub struct Gauges {
    pub connected: AtomicBool,
    /// Where each stretch of the server's log begins and ends, in the units of
    /// [`Place::transaction`](crate::change::Place).
    log: Mutex<Vec<(u64, u64)>>,
    /// A worker's, each from where its session began to its end.
    partitions: Mutex<Vec<(i32, Range<i64>)>>,
    snapshot: Mutex<Option<Reading>>,
    tally: Mutex<Tally>,
    unread: Mutex<Unread>,
    retention: Mutex<Option<Retention>>,
}

/// The snapshots that are being read, since there last was none.
#[derive(Clone, Copy)]
pub struct Reading {
    began: Instant,
    pub rows: u64,
    pub estimated_rows: u64,
}

impl Gauges {
    pub(super) fn set_log(&self, stretches: impl Into<Vec<(u64, u64)>>) {
        if let (Ok(mut log), Ok(mut unread)) = (self.log.lock(), self.unread.lock()) {
            *log = stretches.into();
            log.last().inspect(|&&(_, end)| unread.sighted(end, micros_now()));
        }
    }

    /// For a worker, a point is the sum of its partitions' offsets.
    pub(super) fn set_partitions(&self, latest: Vec<(i32, Range<i64>)>) {
        if let (Ok(mut partitions), Ok(mut unread)) = (self.partitions.lock(), self.unread.lock()) {
            unread.sighted(latest.iter().map(|(_, offsets)| offsets.end as u64).sum(), micros_now());
            *partitions = latest;
        }
    }

    /// `None` unless the position is a worker's. It may still be of partitions that the worker has given up.
    pub fn messages_after(&self, position: &Position) -> Option<u64> {
        let Position::Kafka { offsets: bookmarks, .. } = position else { return None };
        let after = |(partition, offsets): &(i32, Range<i64>)| {
            let own = bookmarks.iter().filter(|bookmark| bookmark.partition == *partition);
            (offsets.end - own.map(|bookmark| bookmark.offset).fold(offsets.start, i64::max)).max(0) as u64
        };
        Some(self.partitions.lock().ok()?.iter().map(after).sum())
    }

    /// A session begins at this point.
    pub(super) fn resume(&self, point: u64) {
        if let (Ok(mut tally), Ok(mut unread)) = (self.tally.lock(), self.unread.lock()) {
            tally.resume();
            *unread = Unread::default();
            unread.passed(point, None);
        }
    }

    pub(super) fn note_sent(&self, Parcel { batches, mark, .. }: &Parcel) {
        if let (Ok(mut tally), Ok(mut unread)) = (self.tally.lock(), self.unread.lock()) {
            batches.iter().for_each(|batch| tally.count(batch));
            let last_commit = batches.iter().rev().find_map(|batch| batch.commit_times().next_back());
            let point = match &mark.checkpoint.position {
                Position::Kafka { offsets, .. } => offsets.iter().map(|bookmark| bookmark.offset as u64).sum(),
                _ => mark.checkpoint.place.transaction,
            };
            unread.passed(point, last_commit);
        }
    }

    /// The earliest that a change which is still to be read can have been committed, if the source is behind.
    pub fn unread_since(&self) -> Option<i64> {
        self.unread.lock().ok()?.since(micros_now())
    }

    pub fn rows(&self) -> u64 {
        self.tally.lock().map_or(0, |tally| tally.total)
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().map(|tally| tally.clone()).unwrap_or_default()
    }

    pub fn retention(&self) -> Option<Retention> {
        self.retention.lock().ok()?.clone()
    }

    pub fn set_retention(&self, latest: Option<Retention>) {
        if let Ok(mut retention) = self.retention.lock() {
            *retention = latest;
        }
    }

    pub fn bytes_after(&self, point: u64) -> u64 {
        let after = |&(start, end): &(u64, u64)| end.saturating_sub(start.max(point));
        self.log.lock().map_or(0, |log| log.iter().map(after).sum())
    }

    pub fn snapshot(&self) -> Option<Reading> {
        *self.snapshot.lock().ok()?
    }

    pub(super) fn expect_rows(&self, left: u64) {
        if let Ok(mut snapshot) = self.snapshot.lock() {
            let reading = snapshot.get_or_insert(Reading { began: Instant::now(), rows: 0, estimated_rows: 0 });
            reading.estimated_rows = reading.rows + left;
        }
    }

    pub(super) fn count_rows(&self, rows: u64) {
        if let Ok(Some(reading)) = self.snapshot.lock().as_deref_mut() {
            reading.rows += rows;
        }
    }

    pub fn end_snapshot(&self) {
        if let Ok(mut snapshot) = self.snapshot.lock() {
            *snapshot = None;
        }
    }
}

impl Reading {
    /// At the rate so far.
    pub fn time_for(&self, rows: u64) -> Option<Duration> {
        Duration::try_from_secs_f64(self.began.elapsed().as_secs_f64() * rows as f64 / self.rows as f64).ok()
    }
}
