//! What becomes of each logged change.

use super::Reader;
use super::decoder::OldRows;
use crate::change::{Audience, Batch, Cell, Image, Lsn, Op, Position, TableId};
use crate::error::{Error, Result};
use crate::source::postgres::catalog::Oid;
use crate::source::postgres::cursor::Cursor;

impl Reader {
    /// Counts a change, takes up its table's shape, and says whether to send it.
    #[inline]
    pub(super) async fn admit(&mut self, oid: Oid) -> Result<bool> {
        // Cutting before a change, not after, keeps a transaction's last one with its commit.
        if self.log.outlet.is_full() {
            self.log.send(false).await;
        }
        if !self.log.outlet.next_change() {
            return Ok(false);
        }
        if !self.decoders.contains_key(&oid) {
            Box::pin(self.take_up_relation(oid)).await?;
        }
        let audience = self.audience(oid.into());
        Ok(self.log.outlet.address(audience))
    }

    /// The sinks that get the current change. Replayed over a keyless table's snapshot, it would count twice.
    #[inline]
    fn audience(&mut self, id: TableId) -> Option<Audience> {
        let (roster, commit) = (&mut self.log.roster, Lsn(self.log.outlet.place().transaction));
        let table = roster.captured(id)?;
        let Some(job) = roster.jobs().get(&id).filter(|_| table.shape.key.is_empty()) else {
            return Some(Audience::All);
        };
        let saw = table.detail.cut.as_ref().map_or(Some(false), |cut| cut.saw(self.xid, commit));
        match if job.withholds_changes() { Some(true) } else { saw } {
            Some(false) => Some(Audience::All),
            Some(true) => job.bystanders(),
            None => roster.job_mut(id).and_then(|job| {
                job.start_over();
                job.bystanders()
            }),
        }
    }

    #[inline]
    pub(super) async fn row(&mut self, op: Op, oid: Oid, tuples: Cursor<'_>) -> Result<()> {
        let (log, decoder) = (&mut self.log, self.decoders.get_mut(&oid).expect("an admitted change has its decoder"));
        if op != Op::Insert && decoder.old_rows == OldRows::Partial && decoder.shape.key.is_empty() {
            // Without a key or a whole old row, this can't be replayed. The census says why, and snapshots the table
            // again once that is mended.
            log.roster.retire(oid.into());
            self.reconciler.request(log);
            self.decoders.remove(&oid);
            return Ok(());
        }
        let commit = log.outlet.place().transaction;
        let batch = &mut log.outlet.batch;
        let decoded = decoder.decode(op, tuples, batch).and_then(|images| match images {
            _ if batch.overflows() => Err(Error::failure("the row takes more than the limit of 3 GiB")),
            (None, _) if op != Op::Insert && decoder.shape.key.is_empty() => {
                Err(Error::failure("the log holds neither its key nor its old row"))
            }
            images => Ok(images),
        });
        let (before, after) = decoded.map_err(|fault| {
            Error::failure(format!(
                "can't read a change to {} after {}: {fault}. To go on without its transaction, run \
                 `tailrace offsets skip-to '{}'`",
                decoder.shape,
                log.position,
                Position::from(Lsn(commit + 1))
            ))
        })?;

        // An insert omits values where it is an update that entered a publication's row filter. No consumer has those.
        let reselects = self.reselects_updates || op == Op::Insert;
        if let Some(after) = after.filter(|&after| omits(batch, after))
            && (reselects || log.roster.jobs().contains_key(&oid.into()))
            && let Some((old_key, new_key)) = decoder.keys(tuples)?
        {
            if reselects && Box::pin(log.lookahead.wait_for(self.xid, &log.catalog)).await? {
                Box::pin(self.reselector.fill(&log.catalog, &decoder.shape, &new_key, batch, after)).await?;
            }
            if op == Op::Insert && omits(batch, after) {
                let table = &decoder.shape;
                tracing::warn!(
                    "a row entered the filter of {table} and has moved on, so its large values are omitted. To bring \
                     the sinks up to date, run `tailrace snapshot start {table}`"
                );
            }
            if old_key != new_key
                && let Some(job) = log.roster.job_mut(oid.into())
            {
                job.key_moved(&old_key, new_key, commit);
            }
        }
        log.outlet.row(op, &decoder.shape, before, after);
        Ok(())
    }

    pub(super) fn truncate(&mut self, oid: Oid) {
        let Some(table) = self.log.roster.captured(oid.into()) else { return };
        self.log.outlet.row(Op::Truncate, &table.shape, None, None);
        // Its partitions get new files, which is no cause for a warning this time.
        if table.detail.leaves.is_some()
            && let Some(table) = self.log.roster.table_mut(oid.into())
        {
            table.detail.leaves.iter_mut().flatten().for_each(|leaf| leaf.file = 0);
        }
    }
}

/// Whether the batch's last image lacks a value.
fn omits(batch: &Batch, Image(start): Image) -> bool {
    batch.cells[start as usize..].contains(&Cell::ABSENT)
}
