//! The end of the log, and which transactions queries can see.

use std::str::FromStr;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Catalog, Oid, oid_array};
use crate::change::Lsn;
use crate::error::{Error, Result};

/// SQL for a point that every visible commit lies before. On an idle server, the stream may never reach it.
pub const HEAD: &str = "CASE WHEN pg_catalog.pg_is_in_recovery()
    THEN greatest(pg_catalog.pg_last_wal_receive_lsn(), pg_catalog.pg_last_wal_replay_lsn())
    ELSE pg_catalog.pg_current_wal_insert_lsn() END";
/// SQL for the point that a standby has replayed. It is null on a primary.
pub const REPLAYED: &str = "CASE WHEN pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_last_wal_replay_lsn() END";
/// SQL for the point that the server can stream up to.
pub const FLUSHED: &str =
    "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END";
/// On a slow disk, a flush can take longer than the WAL writer's rounds.
const IS_FLUSHING: &str =
    "CASE WHEN pg_is_in_recovery() THEN false ELSE pg_current_wal_lsn() > pg_current_wal_flush_lsn() END";

/// A `pg_snapshot`: the transactions that had ended at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    next: u64,
    running: Vec<u64>,
    /// A standby lists no running transactions. This tells two of its views apart.
    #[serde(skip)]
    replayed: Option<Lsn>,
}

impl View {
    pub fn is_standbys(&self) -> bool {
        self.replayed.is_some()
    }

    /// The log's ids are the low 32 bits, and wrap around.
    pub fn sees(&self, xid: u32) -> bool {
        (xid.wrapping_sub(self.next as u32) as i32) < 0 && !self.running.iter().any(|&running| running as u32 == xid)
    }
}

impl FromStr for View {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split([':', ',']).filter(|part| !part.is_empty()).map(str::parse);
        match numbers.collect::<Result<Vec<u64>, _>>().as_deref() {
            Ok([_, next, running @ ..]) => Ok(Self { next: *next, running: running.into(), replayed: None }),
            _ => Err(Error::failure(format!("PostgreSQL gave `{text}` for a snapshot"))),
        }
    }
}

/// Every commit that this view sees lies before this point.
pub struct Settled(View, Lsn);

impl Catalog {
    pub async fn view(&self) -> Result<View> {
        let (view, replayed): (String, _) =
            self.value(&format!("json_build_array(pg_current_snapshot()::text, {REPLAYED})")).await?;
        Ok(View { replayed, ..view.parse()? })
    }

    /// The oldest transaction that is running, and the next that will begin. A standby tells no more of them.
    pub async fn horizon(&self) -> Result<(u64, u64)> {
        let query = "SELECT json_build_array(oldest::text::int8, oldest::text::int8 + age(oldest::xid))
            FROM pg_snapshot_xmin(pg_current_snapshot()) oldest";
        self.value(query).await
    }

    pub async fn flushed(&self) -> Result<Lsn> {
        self.value(FLUSHED).await
    }

    /// Saves `settled_head` its wait, for as long as no transaction ends.
    pub async fn note_settled(&self, view: View, head: Lsn) {
        *self.settled.lock().await = Some(Settled(view, head));
    }

    /// A point that the stream will reach, and that every commit so far lies before.
    ///
    /// The log's unflushed end can hold asynchronous commits, which the server flushes within three rounds of its WAL
    /// writer, or only housekeeping, which it may never flush. Waiting tells them apart without writing anything.
    pub async fn settled_head(&self) -> Result<Lsn> {
        let mut settled = self.settled.lock().await;
        let view = self.view().await?;
        if let Some(Settled(_, head)) = settled.as_ref().filter(|Settled(known, _)| *known == view) {
            return Ok(*head);
        }
        let head: Lsn = self.value(HEAD).await?;
        let round: u64 = self.value("SELECT setting::int8 FROM pg_settings WHERE name = 'wal_writer_delay'").await?;
        let deadline = Instant::now() + Duration::from_millis(3 * round + 100);
        while self.flushed().await? < head && (Instant::now() < deadline || self.value(IS_FLUSHING).await?) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let head = head.min(self.flushed().await?);
        *settled = Some(Settled(view, head));
        Ok(head)
    }

    /// The transactions that are writing to these tables or partitions, as pairs of an oid and a transaction id.
    pub async fn writers(&self, oids: &[Oid]) -> Result<Vec<(Oid, u32)>> {
        self.value(&format!(
            "WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
            SELECT coalesce(json_agg(json_build_array(held.relation::int8, own.transactionid::text::int8)), '[]')
            FROM locks held JOIN locks own USING (virtualtransaction)
            WHERE held.relation = ANY ({}) AND held.mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
                AND held.database = (SELECT oid FROM pg_database WHERE datname = current_database())
                AND own.locktype = 'transactionid' AND own.mode = 'ExclusiveLock'",
            oid_array(oids)
        ))
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::View;

    #[test]
    fn a_view_sees_across_the_wrap_of_transaction_ids() {
        let view: View = "4294967290:4294967300:4294967295,4294967298".parse().unwrap();
        let seen = [4_294_967_294, 4_294_967_295, 2, 3, 4].map(|xid| view.sees(xid));
        assert_eq!(seen, [true, false, false, true, false]);
    }
}
