//! Moving within the slot. The log describes each table again before its rows, and the census finds the rest, so a move
//! is only a new checkpoint.

use super::catalog::{Catalog, HEAD};
use super::{Postgres, Record, failover};
use crate::change::{Lsn, Target};
use crate::checkpoint::{Checkpoint, Saved};
use crate::config::Start;
use crate::error::{Error, Result};
use crate::source::{Jump, Landing, behind, jobs_in_another_log, stored_record};

const AFRESH: &str = "To start afresh, run `tailrace offsets reset --to initial` or `--to latest`";

impl Postgres {
    pub(super) async fn find_jump(&mut self, saved: &Saved, Jump { target, may_go_back }: Jump<'_>) -> Result<Lsn> {
        let stored = stored_record::<Record>(saved)?;
        let wanted = target.map(as_lsn).transpose()?;
        let catalog = self.catalog().await?;
        self.spare = Some(self.replication().await?);
        if let Some(stored) = &stored {
            self.check_names(stored)?;
        }
        if stored.is_none_or(|stored| stored.server != self.record.server) {
            return Err(Error::setup(format!("`source.url` leads to another server than the state's. {AFRESH}")));
        }
        let lsn = self.find(&catalog, wanted).await?;
        match saved.checkpoint.as_ref().filter(|old| lsn < old.position.lsn()) {
            // The stream may have passed housekeeping that the settled end of the log leaves out.
            Some(old) if wanted.is_none() && old.position.lsn() <= catalog.flushed().await? => Ok(old.position.lsn()),
            Some(old) if wanted.is_some() && !may_go_back => Err(behind(&old.position)),
            _ => Ok(lsn),
        }
    }

    /// The slot's position, if that is later than a restored one. It was told only what every sink had acknowledged.
    /// It also counts where the restored one lies in log that a failover has lost.
    pub(super) async fn find_confirmed(&mut self, saved: &Saved) -> Result<Option<Landing>> {
        let (Some(stored), Some(checkpoint)) = (stored_record::<Record>(saved)?, &saved.checkpoint) else {
            return Ok(None);
        };
        let (catalog, own) = (self.catalog().await?, checkpoint.position.lsn());
        self.spare = Some(self.replication().await?);
        let slot = catalog.slot(&stored.slot).await?;
        let is_lost = !self.lineage.holds(stored.timeline, failover::passed(saved, std::iter::empty()));
        let confirmed = slot.as_ref().and_then(|slot| slot.confirmed).filter(|&confirmed| is_lost || confirmed > own);
        let (lsn, here) = (confirmed.unwrap_or(own), Record { timeline: self.record.timeline, ..stored.clone() });
        self.verify_slot(&catalog, (&here, slot), lsn, lsn).await?;

        let mut edits = vec![self.on_this_timeline(&stored)];
        if stored.timeline != here.timeline {
            edits.extend(jobs_in_another_log(saved, checkpoint.place.transaction));
        }
        let warnings = Vec::from_iter(is_lost.then(|| {
            "a standby has taken over without all that the backup had passed, so the sinks may hold changes that it \
             lacks. To set them right, run `tailrace snapshot start '*.*' --replace`"
                .into()
        }));
        let checkpoint = confirmed.map_or_else(|| checkpoint.clone(), |lsn| Checkpoint::between(lsn.into(), lsn.0));
        Ok(Some(Landing { checkpoint, edits, warnings }))
    }

    /// The place that a `start` in the past means, in the slot as it is.
    pub(super) async fn find_start(&self, catalog: &Catalog, start: &Start) -> Result<Option<Lsn>> {
        match start {
            Start::At(target) => self.find(catalog, Some(as_lsn(target)?)).await.map(Some),
            Start::Earliest => Err(Error::setup(
                "`earliest` is only for MySQL, since PostgreSQL keeps no log from before a slot; use `initial` or \
                 `latest`",
            )),
            _ => Ok(None),
        }
    }

    /// `None` stands for the end of the log.
    async fn find(&self, catalog: &Catalog, wanted: Option<Lsn>) -> Result<Lsn> {
        let (name, publication) = (&self.record.slot, &self.record.publication);
        let slot = catalog.slot(name).await?.filter(|slot| slot.suits && !slot.invalidated);
        let Some(confirmed) = slot.and_then(|slot| slot.confirmed) else {
            return Err(Error::setup(format!(
                "PostgreSQL keeps its log only for a slot, and {name} is missing or invalidated. {AFRESH}; or set \
                 `source.slot` to one that reaches back far enough"
            )));
        };
        if catalog.publication().await?.is_none() {
            return Err(Error::setup(format!(
                "the slot can't be read without the publication {publication}. {AFRESH}"
            )));
        }
        let head: Lsn = catalog.value(HEAD).await?;
        let fault = match wanted {
            None => return Ok(catalog.settled_head().await?.max(confirmed)),
            Some(lsn) if lsn < confirmed => format!(
                "{lsn} is below {confirmed}, which the slot {name} has confirmed, so the server would skip ahead to \
                 that in silence. To send rows again, run `tailrace snapshot start TABLE…`"
            ),
            Some(lsn) if lsn > head => format!("{lsn} is in the future: the server's log ends at {head}"),
            Some(lsn) if lsn <= catalog.flushed().await? => return Ok(lsn),
            // The stream may never reach the unflushed end, but no commit lies beyond the settled one.
            Some(lsn) => return Ok(lsn.min(catalog.settled_head().await?).max(confirmed)),
        };
        Err(Error::setup(format!("{fault}; {}", Target::POSTGRES_FORM)))
    }
}

fn as_lsn(target: &Target) -> Result<Lsn> {
    let fault = match target {
        Target::Lsn(lsn) => return Ok(*lsn),
        Target::Order(order) => return Ok(Lsn(*order)),
        Target::Time(_) => "--time is only for MySQL",
        _ => "that is a MySQL position",
    };
    Err(Error::setup(format!("{fault}; {}", Target::POSTGRES_FORM)))
}
