//! How near the server is to invalidating the slot.

use bytesize::ByteSize;
use serde::Deserialize;

use super::Catalog;
use crate::error::Result;
use crate::source::postgres::sql;
use crate::source::{Retention, WAYS_OUT};

#[derive(Deserialize)]
struct Hold {
    /// On a standby it can be below zero for a moment.
    bytes: i64,
    wal_status: Option<String>,
    safe_wal_size: Option<i64>,
    /// In seconds, from version 18 on.
    idle_timeout: Option<f64>,
    idle_for: Option<f64>,
}

impl Catalog {
    /// `None` if there is no such slot.
    pub async fn retention(&self, slot: &str) -> Result<Option<Retention>> {
        let query = format!(
            "SELECT coalesce({} - restart_lsn, 0)::int8 AS bytes, wal_status, safe_wal_size,
                extract(epoch FROM current_setting('idle_replication_slot_timeout', true)::interval) AS idle_timeout,
                extract(epoch FROM now() - (to_json(s) ->> 'inactive_since')::timestamptz) AS idle_for
            FROM pg_replication_slots s WHERE slot_name = {}",
            super::head::FLUSHED,
            sql::literal(slot)
        );
        Ok(self.rows::<Hold>(&query).await?.pop().map(|hold| hold.judge(slot)))
    }
}

impl Hold {
    fn judge(self, slot: &str) -> Retention {
        let bytes = self.bytes.max(0) as u64;
        if self.wal_status.as_deref() == Some("lost") {
            let warning = format!("the server has invalidated the slot {slot}, and removed its log. {WAYS_OUT}");
            return Retention { bytes, bytes_left: Some(0), seconds_left: None, warning: Some(warning) };
        }
        let bytes_left = self.safe_wal_size.map(|left| left.max(0) as u64);
        let warning = bytes_left.filter(|&left| left < bytes).map(|left| {
            let when =
                if left == 0 { "at its next checkpoint".into() } else { format!("after {} more", ByteSize(left)) };
            format!(
                "retention is running out: the slot {slot} holds {} of log, and the server will invalidate it {when}. \
                 Get the pipeline moving, end any long transaction, or raise `max_slot_wal_keep_size`",
                ByteSize(bytes)
            )
        });
        let mut retention = Retention { bytes, bytes_left, seconds_left: None, warning };
        if let Some(timeout) = self.idle_timeout.filter(|&seconds| seconds > 0.0) {
            retention.limit_time(timeout, self.idle_for.unwrap_or_default(), |when| {
                format!(
                    "retention is running out: the slot {slot} is not being read, and the server may invalidate it \
                     {when}. Get the pipeline moving, or raise `idle_replication_slot_timeout`"
                )
            });
        }
        retention
    }
}
