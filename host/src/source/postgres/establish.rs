//! Making a pipeline's publication and slot, and removing them.

use std::collections::HashSet;
use std::time::Duration;

use super::catalog::{Catalog, Entry, Publication};
use super::tracked::Table;
use super::{Postgres, Record, census, fitness, sql};
use crate::change::Lsn;
use crate::checkpoint::{Checkpoint, Edit, Job, Mode, Saved};
use crate::config::Start;
use crate::error::{Error, Result};
use crate::source::{Landing, Source, jobs_after_reset, stored_record};

impl Postgres {
    pub(super) async fn begin(&mut self, saved: &Saved, start: &Start, replace: bool) -> Result<Landing> {
        let (catalog, is_reset) = (self.catalog().await?, saved.pipeline.is_some());
        let given = self.find_start(&catalog, start).await?;
        // The publication comes first: the server reads it as it was at each point of the log.
        let adopts = self.record.adopts_slot && !is_reset;
        // The log up to now lacks a table that is still to be published, so the census must give that one a snapshot.
        let leaves_to_census = (given.is_some() || adopts) && !start.takes_snapshot();
        let entries = match leaves_to_census {
            true => captured(catalog.selected().await?, &catalog, &catalog.publication().await?.unwrap_or_default()),
            false => self.first_tables(&catalog, start.takes_snapshot()).await?,
        };
        let lsn = match given {
            Some(lsn) => lsn,
            None if adopts => self.adopt_slot(&catalog).await?,
            None => self.make_slot(&catalog).await?,
        };
        let mut edits = jobs_after_reset(saved, start);
        let mut next = Saved { tables: saved.tables.clone(), jobs: saved.jobs.clone(), ..Saved::default() };
        edits.iter().cloned().for_each(|edit| next.apply(edit));
        if stored_record::<Record>(saved)?.is_some_and(|stored| stored.server != self.record.server) {
            // Another server's oids mean other tables.
            edits = saved.tables.keys().flat_map(|&id| [Edit::Table(id, None), Edit::Job(id, None)]).collect();
            edits.extend(jobs_by_name(&next, &entries));
            next.tables.clear();
        }
        let names: HashSet<String> = next.tables.values().map(|table| table.shape.to_string()).collect();
        for entry in &entries {
            let (now, id) = (Table::from(entry).record(), entry.listed.oid.into());
            let table = match next.tables.remove(&id) {
                // The sinks know this shape. The census tells them how the table has changed since.
                Some(mut known) if known.captured => {
                    if !leaves_to_census {
                        known.set_detail("membership", entry.membership.into());
                    }
                    known
                }
                None if !names.contains(&entry.listed.full_name()) => now,
                // The census takes it up, once it has dealt with what the sinks hold under its name.
                _ => continue,
            };
            let job = Job::new(entry.listed.full_name(), Mode::Initial, entry.estimated_rows, replace);
            edits.push(Edit::Table(id, Some(table)));
            edits.extend(start.takes_snapshot().then_some(Edit::Job(id, Some(job))));
        }
        edits.push(self.intent());
        Ok(Landing { checkpoint: Checkpoint::between(lsn.into(), lsn.0), edits, warnings: Vec::new() })
    }

    /// Publishes the tables, and returns those that can be captured.
    async fn first_tables(&self, catalog: &Catalog, with_snapshot: bool) -> Result<Vec<Entry>> {
        if catalog.manages_publication && self.config.ephemeral {
            catalog.sweep_tails().await?;
        }
        if catalog.manages_publication && catalog.publication().await?.is_none() {
            catalog.create_publication().await?;
        }
        loop {
            let (publication, entries, complete) = census::take(catalog, with_snapshot).await?;
            if complete {
                return Ok(captured(entries, catalog, &publication));
            }
        }
    }

    async fn adopt_slot(&self, catalog: &Catalog) -> Result<Lsn> {
        let name = &self.record.slot;
        match catalog.released_slot(name).await?.map(|slot| (slot.reader, slot.confirmed)) {
            Some((None, Some(confirmed))) => Ok(confirmed),
            _ => Err(Error::setup(format!("the slot {name} is in use; stop its reader, and run again"))),
        }
    }

    /// A reset replaces even a sound slot. That frees its log at once, and gets past log that the server can't decode.
    async fn make_slot(&mut self, catalog: &Catalog) -> Result<Lsn> {
        let name = self.record.slot.clone();
        catalog.drop_slot(&name, true).await?;
        let (view, mut wire) = (catalog.view().await?, self.replication().await?);
        let hint = if view.is_standbys() { ", and for `SELECT pg_log_standby_snapshot();` on the primary" } else { "" };
        let lifetime = if self.config.ephemeral { "TEMPORARY" } else { "" };
        let command =
            format!("CREATE_REPLICATION_SLOT {} {lifetime} LOGICAL pgoutput NOEXPORT_SNAPSHOT", sql::identifier(&name));
        let reminder = async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            tracing::info!(
                "creating the slot {name}, which waits for the transactions that are open on the server{hint}"
            );
            std::future::pending().await
        };
        let fields = tokio::select! { fields = wire.query_text(&command) => fields?, never = reminder => never };
        let lsn: Lsn = fields.get(1).map_or("", String::as_str).parse().map_err(Error::failure)?;
        catalog.note_settled(view, lsn).await;
        self.spare = Some(wire);
        Ok(lsn)
    }

    /// Goes by the stored record where there is one, since the config may have changed.
    pub(super) async fn remove(&mut self, saved: &Saved) -> Result<Vec<String>> {
        let stored = stored_record::<Record>(saved)?;
        self.replication().await?.outbox.hang_up().await;
        let record = stored.clone().unwrap_or_else(|| self.record.clone());
        let (Record { slot, publication, .. }, never_ran, mut dropped) =
            (&record, saved.checkpoint.is_none(), Vec::new());
        if record.server != self.record.server {
            tracing::warn!(
                "this is not the server that the state was made with; the slot {slot} may still be on that one"
            );
            return Ok(dropped);
        }
        // A slot that was never taken over is still someone else's, and needs its publication.
        if record.adopts_slot && never_ran {
            return Ok(dropped);
        }
        let managed = record.manages_publication && self.record.manages_publication;
        let catalog = Catalog::connect(&self.connector, publication, managed, &self.config.tables).await?;
        if catalog.drop_slot(slot, never_ran && stored.is_some()).await? {
            dropped.push(format!("the slot {slot}"));
        }
        if managed && catalog.drop_publication().await? {
            dropped.push(format!("the publication {publication}"));
        }
        Ok(dropped)
    }
}

fn captured(mut entries: Vec<Entry>, catalog: &Catalog, publication: &Publication) -> Vec<Entry> {
    entries.retain(|entry| entry.membership.is_some() && fitness::obstacle(entry, catalog, publication).is_none());
    entries
}

/// Unfinished snapshots begin again on another server's tables of the same names.
fn jobs_by_name(saved: &Saved, entries: &[Entry]) -> Vec<Edit> {
    let moved = |job: &Job| {
        let (entry, mut job) = (entries.iter().find(|entry| entry.listed.full_name() == job.table)?, job.clone());
        job.start_over();
        Some(Edit::Job(entry.listed.oid.into(), Some(job)))
    };
    saved.jobs.values().filter(|job| !job.is_cancelled).filter_map(moved).collect()
}
