//! The replication slot: how much log the server keeps.

use std::time::{Duration, Instant};

use serde::Deserialize;

use super::Catalog;
use crate::change::Lsn;
use crate::error::{Error, Result};
use crate::source::postgres::sql;

#[derive(Deserialize)]
pub struct Slot {
    /// It decodes this database with `pgoutput`.
    pub suits: bool,
    /// The server process that has it.
    pub reader: Option<i32>,
    /// `None` while it is being created.
    pub confirmed: Option<Lsn>,
    pub invalidated: bool,
    /// Standbys may copy it.
    pub failover: bool,
    /// It is, or began as, such a copy.
    pub synced: bool,
}

impl Catalog {
    pub async fn slot(&self, name: &str) -> Result<Option<Slot>> {
        let query = format!(
            "SELECT coalesce(database = current_database() AND plugin = 'pgoutput', false) AS suits,
                active_pid AS reader, confirmed_flush_lsn AS confirmed,
                coalesce(wal_status = 'lost' OR to_json(s) ->> 'conflicting' = 'true'
                    OR to_json(s) ->> 'invalidation_reason' IS NOT NULL, false) AS invalidated,
                coalesce(to_json(s) ->> 'failover' = 'true', false) AS failover,
                coalesce(to_json(s) ->> 'synced' = 'true', false) AS synced
            FROM pg_replication_slots s WHERE slot_name = {}",
            sql::literal(name)
        );
        Ok(self.rows(&query).await?.pop())
    }

    /// Waits up to five seconds for a reader that has hung up to let go, and returns the slot as it then is.
    pub async fn released_slot(&self, name: &str) -> Result<Option<Slot>> {
        let began = Instant::now();
        loop {
            match self.slot(name).await? {
                Some(Slot { reader: Some(_), .. }) if began.elapsed() < Duration::from_secs(5) => {
                    tokio::time::sleep(began.elapsed() / 4).await;
                }
                found => return Ok(found),
            }
        }
    }

    /// Returns whether there was one. `unfinished` says that this pipeline began to create it and never read from it;
    /// the server may still be at that, waiting for old transactions.
    pub async fn drop_slot(&self, name: &str, unfinished: bool) -> Result<bool> {
        let Some(slot) = self.slot(name).await?.filter(|slot| slot.suits) else { return Ok(false) };
        if let (Some(creator), None, true) = (slot.reader, slot.confirmed, unfinished) {
            self.execute(&format!("SELECT pg_terminate_backend({creator})")).await?;
        }
        match self.released_slot(name).await? {
            Some(Slot { reader: Some(reader), .. }) => {
                return Err(Error::setup(format!(
                    "the slot {name} is in use by server process {reader}; stop its reader first"
                )));
            }
            Some(_) => self.execute(&format!("SELECT pg_drop_replication_slot({})", sql::literal(name))).await?,
            None => {}
        }
        Ok(true)
    }
}
