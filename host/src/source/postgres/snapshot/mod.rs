//! PostgreSQL's side of snapshots: what a turn waits for, and how far the stream must come for a job to end.

mod copy;
mod cut;
mod plan;
mod visibility;
mod worker;

pub use cut::Cut;
pub use plan::Plan;
use tokio::time::Instant;
pub use worker::TableScan;

use self::visibility::Visibility;

use super::stream::Log;
use super::tracked::{Table, Tracked};
use crate::change::{Lsn, TableId};
use crate::config::SnapshotConfig;
use crate::error::Result;
use crate::source::roster::Roster;
use crate::source::snapshot::{Stream, Turns};
use crate::source::{Links, Outlet};

pub struct Snapshots {
    turns: Turns<TableScan>,
    visibility: Visibility,
    /// Every commit that any read so far has seen lies before this.
    settled: Option<Lsn>,
}

impl Snapshots {
    pub fn new(config: SnapshotConfig, links: Links, log: &Log) -> Self {
        Self { turns: Turns::new(config, links, log), visibility: Visibility::default(), settled: None }
    }

    /// The stream has passed a transaction.
    pub fn passed(&mut self, xid: u32, log: &Log) {
        if !log.roster.jobs().is_empty() {
            self.visibility.note_passed(xid);
        }
    }

    pub fn job_added(&mut self, table: TableId, mark: u64) {
        self.visibility.forget(table);
        self.turns.job_added(table, mark);
    }

    pub fn next_turn(&self, log: &Log) -> Option<Instant> {
        self.turns.next(log, log.position.0)
    }

    pub async fn requested(&self) {
        self.turns.requested().await;
    }

    /// Called between two transactions.
    pub async fn attend(&mut self, log: &mut Log, has_caught_up: bool) -> Result<()> {
        for table in self.turns.start_request(log, has_caught_up).await? {
            self.visibility.forget(table);
        }
        let mut is_due = self.turns.is_due(log, log.position.0);
        while is_due {
            let began = Instant::now();
            if self.visibility.refresh(log).await?
                && self.turns.take(log, |id| !self.visibility.has_writers(id)).await?
            {
                self.settled = None;
                self.turns.give_way(began, log.catalog.flushed().await?.0);
            } else {
                self.turns.pause(began, log).await;
            }
            is_due = self.turns.blocks(log);
        }
        if self.visibility.is_overdue() {
            self.visibility.refresh(log).await?;
        }

        let is_behind = || log.roster.jobs().values().any(|job| job.high() > log.position.0);
        if self.settled.is_none() && !log.roster.has_reads_left() && is_behind() {
            self.settled = Some(log.catalog.settled_head().await?);
        }
        let passed_all = self.settled.is_some_and(|settled| settled <= log.position);
        self.turns.end_jobs(log, if passed_all { u64::MAX } else { log.position.0 }).await;
        if log.roster.jobs().is_empty() {
            // Transaction ids wrap around, so none is kept for a later job.
            self.visibility = Visibility::default();
        }
        Ok(())
    }
}

impl Stream for Log {
    type Detail = Tracked;
    type Scan = TableScan;

    fn roster(&self) -> &Roster<Tracked> {
        &self.roster
    }

    fn parts(&mut self) -> (&mut Roster<Tracked>, &mut Outlet) {
        (&mut self.roster, &mut self.outlet)
    }

    async fn send(&mut self, urgent: bool) {
        Log::send(self, urgent).await;
    }

    fn scan(&self, table: &Table) -> Option<TableScan> {
        Some(TableScan {
            connector: self.connector.clone(),
            codecs: table.detail.types.iter().map(|each| each.codec.clone()).collect(),
            charset: self.catalog.charset.clone(),
            plan: table.detail.plan.clone()?,
        })
    }

    fn found_changed(&mut self, _: TableId) {
        self.watcher.request();
    }

    fn set_cut(detail: &mut Tracked, cut: Option<Cut>) {
        detail.cut = cut;
    }
}
