//! Never reading behind the stream.
//!
//! A commit is logged before queries can see it, so a read could miss a change that the stream has already sent, and
//! undo it. And what a transaction wrote before its table was published is never sent at all. A table is therefore read
//! only once every transaction that the stream has passed is visible, and its earlier writers have ended.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::change::TableId;
use crate::checkpoint::Mode;
use crate::error::Result;
use crate::source::postgres::catalog::Oid;
use crate::source::postgres::stream::Log;

#[derive(Default)]
pub struct Visibility {
    /// Passed by the stream while there was a job, and not yet seen to be visible.
    passed: Vec<u32>,
    /// For each job, the transactions that were writing to its table when it was first looked at, and still may be.
    /// That covers those that the stream passed before the job: they hold their locks until they are visible.
    writers: BTreeMap<TableId, Vec<u32>>,
    /// On a standby, for each table that may be newly published, the transaction before which all must have ended.
    horizons: BTreeMap<TableId, u64>,
}

impl Visibility {
    pub fn note_passed(&mut self, xid: u32) {
        self.passed.push(xid);
    }

    pub fn forget(&mut self, table: TableId) {
        self.writers.remove(&table);
    }

    pub fn is_overdue(&self) -> bool {
        self.passed.len() > 100_000
    }

    pub fn has_writers(&self, table: TableId) -> bool {
        self.writers.get(&table).is_none_or(|writers| !writers.is_empty()) || self.horizons.contains_key(&table)
    }

    /// Returns whether all that the stream has passed is visible.
    pub async fn refresh(&mut self, log: &Log) -> Result<bool> {
        let mut roots: BTreeMap<Oid, TableId> = BTreeMap::new();
        for &id in log.roster.jobs().keys().filter(|id| !self.writers.contains_key(id)) {
            let leaves = log.roster.captured(id).into_iter().flat_map(|table| table.detail.leaves.iter().flatten());
            roots.extend(leaves.map(|leaf| leaf.oid).chain([id as Oid]).map(|oid| (oid, id)));
        }
        if !roots.is_empty() && log.catalog.view().await?.is_standbys() {
            // A new slot has outwaited all earlier transactions, and a request is only for a table that has no other
            // job.
            let is_new =
                |id: &&TableId| !log.roster.jobs()[id].is_requested && log.roster.jobs()[id].mode != Mode::Initial;
            let (_, next) = log.catalog.horizon().await?;
            self.horizons.extend(roots.values().filter(is_new).map(|&id| (id, next)));
            self.writers.extend(roots.values().map(|&id| (id, Vec::new())));
        } else if !roots.is_empty() {
            let writers = log.catalog.writers(&roots.keys().copied().collect::<Vec<_>>()).await?;
            self.writers.extend(roots.values().map(|&id| (id, Vec::new())));
            for (oid, xid) in writers {
                self.writers.entry(roots[&oid]).or_default().push(xid);
            }
        }
        if !self.horizons.is_empty() {
            let (oldest, _) = log.catalog.horizon().await?;
            self.horizons.retain(|_, next| oldest < *next);
        }
        for _ in 0..10 {
            let view = log.catalog.view().await?;
            for xids in self.writers.values_mut().chain([&mut self.passed]) {
                xids.retain(|&xid| !view.sees(xid));
            }
            if self.passed.is_empty() {
                return Ok(true);
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(false)
    }
}
