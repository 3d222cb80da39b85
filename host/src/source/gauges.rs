//! What a source shows of itself while it runs.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Gauges {
    pub connected: AtomicBool,
    /// Where each stretch of the server's log begins and ends, in the units of
    /// [`Place::transaction`](crate::change::Place).
    log: Mutex<Vec<(u64, u64)>>,
    snapshot: Mutex<Option<Reading>>,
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
        if let Ok(mut log) = self.log.lock() {
            *log = stretches.into();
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
