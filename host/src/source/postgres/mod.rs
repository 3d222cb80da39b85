//! The PostgreSQL source: logical decoding with `pgoutput`, and snapshots with `COPY`.
//!
//! It relies on this of the server: a slot keeps every transaction that commits at or after its confirmed position, and
//! sends them whole, in commit order, the same way each time. The slot is only ever told positions that are on disk
//! here, so a restart finds all that the sinks lack. A slot that is gone, or ahead, stops the run.

mod catalog;
mod census;
mod charset;
mod codec;
mod connection;
mod cursor;
mod establish;
mod failover;
mod fitness;
mod jump;
mod preflight;
mod review;
mod snapshot;
mod sql;
mod stream;
mod tracked;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
#[cfg(any(test, feature = "fuzz"))]
pub use stream::fuzz;

use self::catalog::{Catalog, Slot};
use self::census::Watcher;
pub use self::connection::locate;
use self::connection::{Connector, POOLER, Refusal, Wire};
use self::failover::Lineage;
use self::stream::{Feedback, Reader};
use super::{Jump, Landing, Reading, Relocation, Retention, Source, Survey, TableReader, WAYS_OUT, stored_record};
use crate::change::{Lsn, Shape};
use crate::checkpoint::{Checkpoint, Edit, Requested, Saved, Watermark};
use crate::config::{Config, SourceConfig, Start};
use crate::error::{Error, ErrorKind, Result};

/// What the pipeline has on which server.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Record {
    /// The cluster's system identifier, and the database's name.
    server: String,
    slot: String,
    adopts_slot: bool,
    publication: String,
    manages_publication: bool,
    /// The one that the checkpoint lies in. `None` on a standby.
    #[serde(default)]
    timeline: Option<u32>,
}

pub struct Postgres {
    config: SourceConfig,
    connector: Connector,
    record: Record,
    lineage: Lineage,
    catalog: Option<Arc<Catalog>>,
    /// A replication connection that has not begun to stream. A temporary slot lives as long as it does.
    spare: Option<Wire>,
    feedback: Option<Feedback>,
}

impl Postgres {
    pub fn new(config: &Config) -> Result<Self> {
        let own_name = format!("tailrace_{}", config.name.to_lowercase().replace('-', "_"));
        let source = &config.source;
        let record = Record {
            server: String::new(),
            slot: source.slot.clone().unwrap_or_else(|| own_name.clone()),
            adopts_slot: source.slot.is_some(),
            publication: source.publication.clone().unwrap_or(own_name),
            manages_publication: source.publication.is_none(),
            timeline: None,
        };
        Ok(Self {
            config: source.clone(),
            connector: Connector::new(source)?,
            record,
            lineage: Lineage::default(),
            catalog: None,
            spare: None,
            feedback: None,
        })
    }

    async fn catalog(&mut self) -> Result<Arc<Catalog>> {
        if let Some(catalog) = &self.catalog {
            return Ok(catalog.clone());
        }
        let Record { publication, manages_publication, .. } = &self.record;
        let catalog = Catalog::connect(&self.connector, publication, *manages_publication, &self.config.tables).await?;
        Ok(self.catalog.insert(Arc::new(catalog)).clone())
    }

    /// Also learns which server it is.
    async fn replication(&mut self) -> Result<Wire> {
        if let Some(wire) = self.spare.take() {
            return Ok(wire);
        }
        let mut wire = self.connector.wire(true).await?;
        match wire.query_text("IDENTIFY_SYSTEM").await {
            Ok(fields) if fields.len() == 4 => {
                self.lineage = Lineage::read(&mut wire).await?;
                self.record.server = format!("{}/{}", fields[0], fields[3]);
                self.record.timeline = self.lineage.to_note();
            }
            Err(refusal) if refusal.code != Refusal::SYNTAX_ERROR => return Err(refusal.into()),
            _ => return Err(Error::setup(format!("the server was not reached as a replication client; {POOLER}"))),
        }
        Ok(wire)
    }

    fn check_names(&self, stored: &Record) -> Result<()> {
        let Record { slot, publication, .. } = stored;
        if (slot, publication) != (&self.record.slot, &self.record.publication) {
            return Err(Error::setup(format!(
                "this state was made with the slot {slot} and the publication {publication}, and can't go on with \
                 others; restore `name`, `source.slot` and `source.publication`, or start afresh with `tailrace \
                 teardown`"
            )));
        }
        if self.record.manages_publication && !stored.manages_publication {
            return Err(Error::setup(format!(
                "the publication {publication} is not tailrace's to alter; restore `source.publication`"
            )));
        }
        Ok(())
    }

    /// Fails unless the server can go on from the saved position, or from where a run has taken it since.
    async fn verify(&self, catalog: &Catalog, saved: &Saved) -> Result<()> {
        let (Some(stored), Some(checkpoint)) = (stored_record::<Record>(saved)?, &saved.checkpoint) else {
            return Ok(());
        };
        let passed = failover::passed(saved, saved.sinks.values().map(|sink| &sink.watermark));
        let (mut slot, lsn) = (catalog.slot(&stored.slot).await?, checkpoint.position.lsn());
        if let Some(slot) = slot.as_mut().filter(|_| saved.is_advancing) {
            slot.confirmed = slot.confirmed.min(Some(lsn));
        }
        self.verify_slot(catalog, (&stored, slot), lsn, passed).await
    }

    /// `passed` is as far as any sink has come.
    async fn verify_slot(
        &self,
        catalog: &Catalog,
        (stored, found): (&Record, Option<Slot>),
        lsn: Lsn,
        passed: Lsn,
    ) -> Result<()> {
        let Record { slot, publication, .. } = stored;
        self.check_names(stored)?;
        let fault = match found {
            _ if stored.server != self.record.server => {
                "`source.url` leads to another server or database than the one that this state was made with".into()
            }
            None => format!("the slot {slot} is gone, and with it the changes since {lsn}"),
            Some(found) if found.invalidated => {
                format!("the server has invalidated the slot {slot}, and lost the changes since {lsn}")
            }
            Some(Slot { confirmed: None, reader: Some(_), .. }) => {
                return Err(Error::failure(format!(
                    "the slot {slot} is being made anew, as by a `tailrace offsets reset` that waits for open \
                     transactions; try again once that has ended"
                )));
            }
            Some(found) if found.confirmed.is_none_or(|confirmed| confirmed > lsn) || !found.suits => {
                format!(
                    "someone else has moved or remade the slot {slot}, which is past this pipeline's position {lsn}; \
                     or the state file is an older copy, which `tailrace state restore FILE` goes on from"
                )
            }
            Some(found) if let Err(fault) = self.lineage.check(stored.timeline, &found, passed) => return Err(fault),
            Some(_) if catalog.flushed().await? < lsn => {
                format!("the server's log ends before {lsn}, as after a restore")
            }
            Some(_) if catalog.publication().await?.is_none() => format!("the publication {publication} is gone"),
            Some(_) => return Ok(()),
        };
        Err(Error::failure(format!("{fault}. {WAYS_OUT}")))
    }

    /// For a checkpoint that is known to lie in this server's log.
    fn on_this_timeline(&self, stored: &Record) -> Edit {
        Edit::Source(serde_json::json!(Record { timeline: self.record.timeline, ..stored.clone() }))
    }

    async fn stream(&mut self, reading: Reading) -> Result<()> {
        let (catalog, mut wire) = (self.catalog().await?, self.replication().await?);
        self.verify(&catalog, &reading.saved).await?;
        self.share_slot(&catalog, &mut wire).await?;
        let lsn = reading.links.committed.borrow().position.lsn();
        // The replication commands have no backslash escapes.
        let publication = sql::identifier(&self.record.publication).replace('\'', "''");
        let slot = sql::identifier(&self.record.slot);
        let command = format!(
            "START_REPLICATION SLOT {slot} LOGICAL {lsn} (proto_version '1', publication_names '{publication}')"
        );
        if let Err(refusal) = wire.start_copy(&command).await {
            if refusal.code != Refusal::OBJECT_IN_USE {
                return Err(refusal.into());
            }
            catalog.released_slot(&self.record.slot).await?;
            wire.start_copy(&command).await?;
        }
        // Only now can no one else move the slot. The server would skip ahead to it in silence.
        self.verify(&catalog, &reading.saved).await?;

        let process = catalog.slot(&self.record.slot).await?.and_then(|slot| slot.reader);
        let feedback = self.feedback.insert(Feedback::start(wire, reading.links.committed.clone()));
        let watcher = Watcher::start(catalog.clone(), reading.links.gauges.clone());
        // The reader notices nothing while a sink holds it up, and a server that is shutting down waits for it.
        let failure = watcher.failure();
        let reader = Reader::new(&self.config, &self.connector, catalog, watcher, reading).await?;
        tokio::select! {
            biased;
            outcome = reader.run(feedback, (&self.record.slot, process)) => outcome,
            error = failure => Err(error),
        }
    }
}

#[async_trait]
impl Source for Postgres {
    async fn survey(&mut self, saved: &Saved, start: &Start) -> Result<Survey> {
        self.preflight(saved, start).await
    }

    fn intent(&self) -> Edit {
        Edit::Source(serde_json::to_value(&self.record).expect("a record is plain data"))
    }

    async fn establish(&mut self, saved: &Saved, start: &Start, replace: bool) -> Result<Landing> {
        self.begin(saved, start, replace).await
    }

    async fn check_jump(&mut self, saved: &Saved, jump: Jump<'_>) -> Result<()> {
        self.find_jump(saved, jump).await.map(drop)
    }

    async fn jump(&mut self, saved: &Saved, jump: Jump<'_>) -> Result<Landing> {
        let lsn = self.find_jump(saved, jump).await?;
        let edits = stored_record(saved)?.iter().map(|stored| self.on_this_timeline(stored)).collect();
        Ok(Landing { checkpoint: Checkpoint::between(lsn.into(), lsn.0), edits, warnings: Vec::new() })
    }

    async fn relocate(&mut self, saved: &Saved, watermarks: &[Watermark]) -> Result<Option<Relocation>> {
        self.follow_timeline(saved, watermarks).await
    }

    async fn rejoin(&mut self, saved: &Saved) -> Result<Option<Landing>> {
        self.find_confirmed(saved).await
    }

    async fn review(&mut self, globs: &[String], filter: Option<&str>) -> Result<Vec<Requested>> {
        self.review_request(globs, filter).await
    }

    async fn table_reader(&mut self, shape: &Arc<Shape>) -> Result<Box<dyn TableReader>> {
        self.review_reader(shape).await
    }

    async fn head(&mut self) -> Result<u64> {
        let catalog = self.catalog().await?;
        Ok(catalog.settled_head().await?.0)
    }

    async fn retention(&mut self, _: &Saved) -> Result<Option<Retention>> {
        self.catalog().await?.retention(&self.record.slot).await
    }

    async fn read(&mut self, reading: Reading) -> Result<()> {
        // A temporary slot is gone with its connection, so there is nothing to go back to.
        let ephemeral = self.config.ephemeral;
        self.stream(reading).await.map_err(|error| match error.kind {
            ErrorKind::Transient if ephemeral => Error::failure(error.message),
            _ => error,
        })
    }

    async fn close(&mut self) {
        if let Some(mut wire) = self.spare.take() {
            wire.outbox.hang_up().await;
        }
        let (Some(catalog), Some(mut feedback)) = (self.catalog.take(), self.feedback.take()) else { return };
        // Closing the socket with unread data would reset it, and the server could lose our last word.
        let farewell = async {
            feedback.finish().await;
            catalog.released_slot(&self.record.slot).await
        };
        if tokio::time::timeout(Duration::from_secs(3), farewell).await.is_err() {
            tracing::debug!("PostgreSQL did not let go of the slot in time");
        }
    }

    async fn teardown(&mut self, saved: &Saved) -> Result<Vec<String>> {
        self.close().await;
        self.remove(saved).await
    }
}
