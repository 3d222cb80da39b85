//! Opens the one view that a keyless table is read in, at a known point of the log.

use std::time::Duration;

use super::scan::TableScan;
use crate::error::Result;
use crate::source::mysql::connection::{Refusal, Wire};

const TRIES: usize = 20;
const REPEATABLE: &str = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ";
const VIEW: &str = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY";

impl TableScan {
    /// Returns an order such that the view holds exactly the table's changes before it.
    pub(super) async fn open_view(&self, wire: &mut Wire) -> Result<u64, Refusal> {
        let server = &self.access.catalog.server;
        for _ in 0..TRIES {
            let order = if server.dialect.mariadb {
                self.try_mariadb_view(wire).await?
            } else {
                self.try_mysql_view(wire).await?
            };
            if let Some(order) = order {
                return Ok(order);
            }
            wire.query("ROLLBACK").await?;
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        // Shared locks on every row and gap outwait the table's writers, and hold new ones off while the view opens.
        let mut locker = self.access.watched_wire().await?;
        begin(&mut locker, "START TRANSACTION READ ONLY").await?;
        let table = self.plan.name.quoted();
        locker.query(&format!("SELECT 1 FROM {table} USE INDEX () WHERE RAND() < 0 LOCK IN SHARE MODE")).await?;
        begin(wire, VIEW).await?;
        let head = self.head(wire).await?;
        locker.query("ROLLBACK").await?;
        locker.hang_up().await;
        Ok(head)
    }

    /// MySQL does not say where a view is, but there is no doubt if nothing was committing while it opened.
    async fn try_mysql_view(&self, wire: &mut Wire) -> Result<Option<u64>, Refusal> {
        let head = self.head(wire).await?;
        if !self.access.catalog.server.is_quiet(wire).await? {
            return Ok(None);
        }
        begin(wire, VIEW).await?;
        Ok((self.head(wire).await? == head).then_some(head))
    }

    /// MariaDB says, and is right unless an XA transaction was committing.
    async fn try_mariadb_view(&self, wire: &mut Wire) -> Result<Option<u64>, Refusal> {
        let server = &self.access.catalog.server;
        let Some(commits) = server.settled_xa_commits(wire).await? else { return Ok(None) };
        begin(wire, VIEW).await?;
        let order = server.view_point(wire).await?.order();
        Ok((server.xa_commits(wire).await? == commits).then_some(order))
    }

    /// A table without transactions has no views. Returns whether the account may hold its writers off instead.
    pub(super) async fn lock_table(&self, wire: &mut Wire) -> Result<bool, Refusal> {
        match wire.query(&format!("LOCK TABLES {} READ", self.plan.name.quoted())).await {
            Err(refusal) if refusal.is_denied() => wire.query("START TRANSACTION READ ONLY").await.map(|_| false),
            outcome => outcome.map(|_| true),
        }
    }
}

async fn begin(wire: &mut Wire, statement: &str) -> Result<(), Refusal> {
    wire.query(REPEATABLE).await?;
    wire.query(statement).await.map(drop)
}
