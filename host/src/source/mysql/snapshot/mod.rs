//! MySQL's side of snapshots. A commit is logged before queries can see it, so each turn first waits until they see
//! all that the stream has passed.

mod plan;
mod row;
mod scan;
mod view;

use std::time::Duration;

pub use plan::Plan;
pub use scan::TableScan;
use tokio::time::Instant;

use super::record::{Cut, Tracked};
use super::schema::Name;
use super::sql;
use super::stream::Log;
use crate::change::TableId;
use crate::error::Result;
use crate::source::Outlet;
use crate::source::roster::{Roster, Table};
use crate::source::snapshot::{Stream, Turns};

const LOOKS: usize = 25;

impl Log {
    /// Called between two transactions.
    pub async fn attend_snapshots(&mut self, turns: &mut Turns<TableScan>, has_caught_up: bool) -> Result<()> {
        if !self.new_jobs.is_empty() {
            std::mem::take(&mut self.new_jobs)
                .into_iter()
                .for_each(|table| turns.job_added(table, self.outlet.next_sequence()));
            // Their reads wait for this mark to be committed.
            self.send(true).await;
        }
        turns.start_request(self, has_caught_up).await?;
        let mut is_due = turns.is_due(self, self.point.order());
        while is_due {
            let began = Instant::now();
            match self.await_visibility().await? && turns.take(self, |_| true).await? {
                true => turns.give_way(began, self.access.catalog.head().await?.order()),
                false => turns.pause(began, self).await,
            }
            is_due = turns.blocks(self);
            // Nothing has become surer while the stream is held.
            self.must_lock &= is_due;
        }
        turns.end_jobs(self, self.point.order()).await;
        Ok(())
    }

    async fn await_visibility(&mut self) -> Result<bool> {
        let (mut catalog, server) = (&*self.access.catalog, &self.access.catalog.server);
        for _ in 0..LOOKS {
            let is_visible = match &self.gtid_text {
                _ if server.dialect.mariadb => server.view_point(&mut catalog).await?.order() >= self.point.order(),
                Some(set) => {
                    catalog.value(&format!("SELECT GTID_SUBSET({}, @@GLOBAL.gtid_executed)", sql::text(set))).await?
                        == "1"
                }
                None => server.is_quiet(&mut catalog).await?,
            };
            if is_visible {
                return Ok(true);
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        // Without GTIDs a busy server may never be quiet.
        self.must_lock = true;
        Ok(self.gtid_text.is_none())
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

    fn scan(&self, table: &Table<Tracked>) -> Option<TableScan> {
        let name = Name::of(&table.shape);
        let definition = self.schema.definition(&name)?.clone();
        Some(TableScan { access: self.access.clone(), plan: Plan::new(name, definition), locking: self.must_lock })
    }

    fn found_changed(&mut self, table: TableId) {
        if let Some(table) = self.roster.captured(table) {
            self.audit.dispute(Name::of(&table.shape));
        }
    }

    fn set_cut(detail: &mut Tracked, cut: Option<Cut>) {
        detail.cut = cut;
    }
}
