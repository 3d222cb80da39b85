//! Making a pipeline's publication and slot, and removing them.

use std::time::Duration;

use super::catalog::{Catalog, Entry};
use super::tracked::Table;
use super::{Postgres, Record, census, fitness, sql};
use crate::change::Lsn;
use crate::checkpoint::{Checkpoint, Edit, Job, Mode, Saved};
use crate::config::Start;
use crate::error::{Error, Result};
use crate::source::{Source, stored_record};

impl Postgres {
    pub(super) async fn begin(&mut self) -> Result<Vec<Edit>> {
        // The publication comes first: the server reads it as it was at each point of the log.
        let (catalog, with_snapshot) = (self.catalog().await?, self.config.start.value != Start::Latest);
        let entries = self.first_tables(&catalog, with_snapshot).await?;
        let lsn = self.first_position(&catalog).await?;
        let checkpoint = Checkpoint::between(lsn.into(), lsn.0);
        let mut edits = vec![self.intent(), Edit::Checkpoint(checkpoint)];
        for entry in &entries {
            let table = Table::from(entry);
            let job = Job::new(table.shape.to_string(), Mode::Initial, entry.estimated_rows, false);
            edits.push(Edit::Table(table.shape.id, Some(table.record())));
            edits.extend(with_snapshot.then_some(Edit::Job(table.shape.id, Some(job))));
        }
        Ok(edits)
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
            let (publication, mut entries, complete) = census::take(catalog, with_snapshot).await?;
            if complete {
                entries.retain(|entry| {
                    entry.membership.is_some() && fitness::obstacle(entry, catalog, &publication).is_none()
                });
                return Ok(entries);
            }
        }
    }

    async fn first_position(&mut self, catalog: &Catalog) -> Result<Lsn> {
        let name = self.record.slot.clone();
        if self.record.adopts_slot {
            return match catalog.released_slot(&name).await?.map(|slot| (slot.reader, slot.confirmed)) {
                Some((None, Some(confirmed))) => Ok(confirmed),
                _ => Err(Error::setup(format!("the slot {name} is in use; stop its reader, and run again"))),
            };
        }
        catalog.drop_slot(&name, true).await?;
        let (view, mut wire) = (catalog.view().await?, self.replication().await?);
        let lifetime = if self.config.ephemeral { "TEMPORARY" } else { "" };
        let command =
            format!("CREATE_REPLICATION_SLOT {} {lifetime} LOGICAL pgoutput NOEXPORT_SNAPSHOT", sql::identifier(&name));
        let reminder = async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            tracing::info!("creating the slot {name}, which waits for the transactions that are open on the server");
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
