//! Going on from a promoted standby, which from version 17 can have a copy of the slot.
//!
//! Such a server writes a new timeline from the point that it had replayed. If the stream was past that point, the same
//! LSNs now mean other transactions: the sinks hold changes that the server has lost, and reading on would skip new
//! ones. So the state notes its timeline, and a new one must fork from it after all that was delivered.

use serde::Deserialize;

use super::catalog::{Catalog, Slot};
use super::connection::Wire;
use super::{Postgres, Record, sql};
use crate::change::Lsn;
use crate::checkpoint::{Saved, Watermark};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{Relocation, jobs_in_another_log, stored_record};

const FIRST_VERSION: u32 = 170_000;

#[derive(Default)]
pub struct Lineage {
    timeline: u32,
    is_standby: bool,
    /// The earlier timelines, each with the point at which the next one left it.
    forks: Vec<(u32, Lsn)>,
}

impl Lineage {
    pub async fn read(wire: &mut Wire) -> Result<Self> {
        // In this order, or a promotion between the two would pass for a primary on the old timeline.
        let is_standby = wire.query_text("SELECT pg_catalog.pg_is_in_recovery()").await? == ["t"];
        let timeline = wire.query_text("IDENTIFY_SYSTEM").await?.get(1).and_then(|text| text.parse().ok()).unwrap_or(1);
        let mut history = String::new();
        if timeline > 1 {
            match wire.query_text(&format!("TIMELINE_HISTORY {timeline}")).await.map_err(Error::from) {
                Err(error) if error.kind == ErrorKind::Transient => return Err(error),
                // A server can run without the file, which matters only if the timeline has changed.
                fields => history = fields.unwrap_or_default().pop().unwrap_or_default(),
            }
        }
        let fork = |line: &str| {
            let mut fields = line.split_whitespace();
            Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
        };
        Ok(Self { timeline, is_standby, forks: history.lines().filter_map(fork).collect() })
    }

    /// A standby's stream follows a new timeline by itself, and is never ahead of it.
    pub fn to_note(&self) -> Option<u32> {
        (!self.is_standby).then_some(self.timeline)
    }

    fn fork_from(&self, timeline: u32) -> Option<Lsn> {
        self.forks.iter().find(|(earlier, _)| *earlier == timeline).map(|&(_, fork)| fork)
    }

    /// Whether the server's log has all that the stream has passed on the `noted` timeline.
    pub fn holds(&self, noted: Option<u32>, passed: Lsn) -> bool {
        let earlier = noted.filter(|&noted| noted != self.timeline);
        earlier.is_none_or(|noted| self.fork_from(noted).is_some_and(|fork| passed <= fork))
    }

    /// Fails unless it does, and the slot can be read.
    pub fn check(&self, noted: Option<u32>, slot: &Slot, passed: Lsn) -> Result<()> {
        if self.is_standby && slot.synced {
            return Err(Error::transient(
                "the server is a standby with a copy of the slot, which can be read once it is promoted",
            ));
        }
        let Some(noted) = noted.filter(|_| !self.holds(noted, passed)) else { return Ok(()) };
        let fork = self.fork_from(noted);
        let fault = match fork {
            Some(fork) => format!("the server took over at {fork}, but the stream had come to {passed}"),
            None => format!("the server's timeline {} does not follow from the stream's, {noted}", self.timeline),
        };
        // A slot that was made anew on this server can be past the fork.
        let point = fork.max(slot.confirmed).unwrap_or_default();
        Err(Error::failure(format!(
            "{fault}, so the sinks may hold changes that it lacks. Nothing was skipped. To deliver what it has logged \
             since, run `tailrace offsets set {point}`, and to set the sinks right, `tailrace snapshot start '*.*' \
             --replace`"
        )))
    }
}

/// The end of what the checkpoint or any sink has come to.
pub fn passed<'a>(saved: &Saved, watermarks: impl Iterator<Item = &'a Watermark>) -> Lsn {
    let places = watermarks.map(|watermark| watermark.place).chain(saved.checkpoint.iter().map(|own| own.place));
    Lsn(places.map(|place| place.transaction + u64::from(place.count > 0)).max().unwrap_or_default())
}

impl Postgres {
    /// Notes a new timeline. Its LSNs go on from the old one's, so every place stays.
    pub(super) async fn follow_timeline(&mut self, saved: &Saved, marks: &[Watermark]) -> Result<Option<Relocation>> {
        let (Some(stored), Some(checkpoint)) = (stored_record::<Record>(saved)?, saved.checkpoint.clone()) else {
            return Ok(None);
        };
        self.spare = Some(self.replication().await?);
        if stored.timeline == self.record.timeline {
            return Ok(None);
        }
        let catalog = self.catalog().await?;
        let slot = catalog.slot(&stored.slot).await?;
        self.verify_slot(&catalog, (&stored, slot), checkpoint.position.lsn(), passed(saved, marks.iter())).await?;
        let mut edits = vec![self.on_this_timeline(&stored)];
        if stored.timeline.is_some_and(|noted| noted != self.lineage.timeline) {
            tracing::warn!(
                "a standby has taken over with the slot, so the stream goes on from {}",
                checkpoint.position
            );
            // A snapshot may have read rows that never reached the standby.
            edits.extend(jobs_in_another_log(saved, checkpoint.place.transaction));
        }
        Ok(Some(Relocation { checkpoint, places: marks.iter().map(|mark| mark.place).collect(), edits }))
    }

    /// Lets standbys copy the slot, whether it was made here, adopted, or made while this server was a standby.
    pub(super) async fn share_slot(&self, catalog: &Catalog, wire: &mut Wire) -> Result<()> {
        let name = &self.record.slot;
        let can_share = catalog.version >= FIRST_VERSION && !self.lineage.is_standby && !self.config.ephemeral;
        if !can_share || catalog.slot(name).await?.is_none_or(|slot| slot.failover) {
            return Ok(());
        }
        catalog.released_slot(name).await?;
        let command = format!("ALTER_REPLICATION_SLOT {} (FAILOVER true)", sql::identifier(name));
        match wire.query_text(&command).await.map_err(Error::from) {
            Err(error) if error.kind == ErrorKind::Transient => return Err(error),
            Err(error) => tracing::warn!("the slot {name} will not outlive a failover: {error}"),
            Ok(_) => {}
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct Standbys {
    /// The physical slots that a standby is using.
    present: Vec<String>,
    awaited: String,
}

/// What is amiss with `synchronized_standby_slots`, which holds a failover slot's stream behind those standbys.
pub async fn warning(catalog: &Catalog) -> Result<Option<String>> {
    if catalog.version < FIRST_VERSION {
        return Ok(None);
    }
    let query = "SELECT current_setting('synchronized_standby_slots') AS awaited,
        ARRAY(SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'physical' AND active AND NOT temporary
            ORDER BY 1) AS present";
    let Standbys { present, awaited } = catalog.row(query).await?;
    let mut names = awaited.split(',').map(|name| name.trim().trim_matches('"').to_lowercase());
    Ok(match awaited.trim().is_empty() {
        true => (!present.is_empty()).then(|| {
            format!(
                "a standby that takes over may lack changes that were delivered. To keep the stream behind those that \
                 may, run `ALTER SYSTEM SET synchronized_standby_slots = '{}'; SELECT pg_reload_conf();`",
                present.join(", ")
            )
        }),
        false => names.find(|name| !present.contains(name)).map(|name| {
            format!(
                "the stream waits for a standby on the slot {name}, and there is none; start it, or take it out of \
                 synchronized_standby_slots"
            )
        }),
    })
}
