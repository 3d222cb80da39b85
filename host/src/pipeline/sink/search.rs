//! The search for the row that a sink has trapped on.
//!
//! The host keeps no old batches, and the trap took the sink's buffer with it. So the next session sends it all again,
//! and flushes after each write. What is unflushed is then always in hand, and is halved at each further trap.

use std::time::Duration;

use tokio::time::Instant;

use crate::change::{Batch, EventId};
use crate::config::SnapshotConfig;
use crate::error::Error;

/// A search outlasts the last trap by this much, so that a run of bad rows does not take a session each.
const LINGER: Duration = Duration::from_secs(30);

/// A count of the changes that a sink has been given.
#[derive(Clone, Copy, Default)]
pub struct Given {
    changes: usize,
    has_unlogged: bool,
    /// A snapshot of such a table starts again from its first row.
    has_keyless: bool,
}

impl Given {
    pub fn has_changes(self) -> bool {
        self.changes > 0
    }

    pub fn add(&mut self, batch: &Batch) {
        if let Some(first) = batch.events.first().filter(|first| first.id != EventId::NONE) {
            self.changes += batch.events.len();
            self.has_unlogged |= first.id.serial != 0;
            self.has_keyless |= first.id.serial != 0 && batch.shape(first).key.is_empty();
        }
    }
}

#[derive(Clone)]
pub struct Search {
    pub epoch: u64,
    /// What to report if no one row is found.
    pub trap: Error,
    changes_left: usize,
    /// A snapshot's rows come again in another order, and from further back, so up to this many prolong the search.
    reach: usize,
    reach_left: usize,
    until: Instant,
}

impl Search {
    pub fn new(epoch: u64, trap: Error, unflushed: Given, expects_more: bool, snapshots: &SnapshotConfig) -> Self {
        let linger = if unflushed.has_unlogged || expects_more { LINGER } else { Duration::ZERO };
        let ranges = (snapshots.chunk_rows as usize).saturating_mul(4 * snapshots.workers);
        let reach = if unflushed.has_keyless { usize::MAX } else { ranges.saturating_add(unflushed.changes) };
        Self { epoch, trap, changes_left: unflushed.changes, reach, reach_left: reach, until: Instant::now() + linger }
    }

    pub fn flushed(&mut self, given: Given) {
        self.changes_left = self.changes_left.saturating_sub(given.changes);
        if given.has_unlogged {
            self.reach_left = self.reach_left.saturating_sub(given.changes);
            self.until = Instant::now() + if self.reach_left > 0 { LINGER } else { Duration::ZERO };
        }
    }

    /// It has trapped again.
    pub fn renew(&mut self) {
        (self.reach_left, self.until) = (self.reach, Instant::now() + LINGER);
    }

    pub fn has_seen_all(&self) -> bool {
        self.changes_left == 0
    }

    pub fn is_over(&self) -> bool {
        self.has_seen_all() && self.until <= Instant::now()
    }
}
