//! Moves the checkpoint, and works out the schema at its new place.
//!
//! Forward, the statements between are followed. Backward, the stored earlier definitions are put back, and beyond
//! those the log is searched. Where the log between can't be read, the catalog takes the place of what is stored. The
//! captured tables stay as the sinks know them, and the next session tells them the difference.

use std::collections::BTreeSet;

use super::binlog::{Point, Until};
use super::locate::Spot;
use super::record::Record;
use super::schema::{Basis, Name, Schema};
use super::{Access, resume};
use crate::change::{Place, TableId};
use crate::checkpoint::{Checkpoint, Edit, Saved};
use crate::config::{Selection, SourceConfig};
use crate::error::{ErrorKind, Result};
use crate::source::{Jump, Landing, behind, jobs_in_another_log};

/// Where the checkpoint is in this server's log.
pub enum Origin {
    Same(Point),
    /// It was found by its GTIDs.
    Relocated(Point),
    Lost,
}

impl Access {
    pub(super) async fn find_jump(&self, saved: &Saved, jump: Jump<'_>) -> Result<(Origin, Spot)> {
        let (_, checkpoint) = resume::stored(saved)?;
        let spot = match jump.target {
            Some(target) => self.locate(target, saved).await?,
            None => self.exact_head().await?,
        };
        let origin = async {
            Ok(match self.attach(saved, Until::End).await? {
                Some(_) => Origin::Same(Point::of(&checkpoint.position)?.0),
                None => Origin::Relocated(Point::of(&self.relocate(saved, &[]).await?.0.checkpoint.position)?.0),
            })
        };
        match origin.await.map_or_else(unless_unreadable, |origin| Ok(Some(origin)))?.unwrap_or(Origin::Lost) {
            Origin::Same(from) | Origin::Relocated(from) if spot.point.order() < from.order() && !jump.may_go_back => {
                Err(behind(&checkpoint.position))
            }
            origin => Ok((origin, spot)),
        }
    }

    pub(super) async fn jump(&self, config: &SourceConfig, saved: &Saved, jump: Jump<'_>) -> Result<Landing> {
        let ((origin, spot), (mut record, checkpoint)) = (self.find_jump(saved, jump).await?, resume::stored(saved)?);
        let (to, mut edits, mut warnings) = (&spot.point, Vec::new(), Vec::new());
        let stored = Schema::load(&saved.definitions, self.catalog.server.folds_case())?;
        // The statements of a transaction that the checkpoint lies within are followed again.
        let mut schema = stored.as_of(&saved.earlier, Point::of(&checkpoint.position)?.0.order())?;
        let (history_from, mut has_history) = (record.history_from.clone(), matches!(origin, Origin::Same(_)));

        let followed = match &origin {
            Origin::Same(from) | Origin::Relocated(from) if from.order() <= to.order() => {
                edits.push(Edit::Forget(after(from)));
                let follow = self.follow(&mut schema, (from, to), &mut record.temporary, &mut edits);
                follow.await.map_or_else(unless_unreadable, |()| Ok(Some(schema)))?
            }
            Origin::Same(_) if history_from.order() <= to.order() => {
                edits.push(Edit::Forget(after(to)));
                Some(stored.as_of(&saved.earlier, to.order())?)
            }
            Origin::Same(_) => {
                has_history = false;
                let oldest = stored.as_of(&saved.earlier, history_from.order())?;
                Some(self.unwind(&oldest, (to, &history_from), &config.tables).await?)
            }
            Origin::Relocated(from) => Some(self.unwind(&schema, (to, from), &config.tables).await?),
            Origin::Lost => None,
        };
        if let Origin::Same(from) | Origin::Relocated(from) = &origin
            && to.order() < from.order()
        {
            record.temporary.clear();
            warnings.extend(keyless_warnings(saved));
        }
        let schema = match followed {
            Some(mut schema) => {
                let unsure = unsure_names(&schema, &config.tables, saved);
                if !unsure.is_empty() && has_history {
                    let afresh = self.schema_at(config, saved, Some(&spot)).await?.0;
                    unsure.iter().for_each(|name| schema.settle(name, &afresh, to.order()));
                    edits.extend(schema.take_edits(Some(Place::before(to.order()))));
                }
                schema
            }
            None => {
                warnings.push("the log up to there can't be read, so the tables' definitions are read afresh".into());
                has_history = false;
                record.temporary.clear();
                self.schema_at(config, saved, Some(&spot)).await?.0
            }
        };

        if !matches!(origin, Origin::Same(_)) {
            edits.extend(jobs_in_another_log(saved, checkpoint.place.transaction));
            record.repeats_until = self.catalog.head().await?.order();
        }
        if !has_history {
            edits.push(Edit::Forget(Place::default()..Place::LAST));
            record.history_from = to.clone();
        }
        let known: BTreeSet<TableId> = stored.selected(&Selection::default()).map(|(_, table)| table.id).collect();
        let arrivals = schema.selected(&config.tables).map(|(_, table)| table.id).filter(|id| !known.contains(id));
        record.arrivals.get_or_insert_default().extend(arrivals);
        Ok(Landing { warnings, ..self.land(saved, &spot, &schema, record, edits).await? })
    }

    /// Completes the edits of any start or move.
    pub(super) async fn land(
        &self,
        saved: &Saved,
        spot: &Spot,
        schema: &Schema,
        mut record: Record,
        mut edits: Vec<Edit>,
    ) -> Result<Landing> {
        record.identity = self.catalog.server.identity().into();
        record.stamp = self.stamp(&spot.point.at(Point::FIRST)).await?;
        record.repeats_until = record.repeats_until.max(spot.repeats_until);
        edits.retain(|edit| !matches!(edit, Edit::Definition(..)));
        edits.extend(schema.replacing(&saved.definitions).chain([record.edit()]));
        Ok(Landing {
            checkpoint: Checkpoint::between(spot.position(), spot.point.order()),
            edits,
            warnings: Vec::new(),
        })
    }
}

fn after(point: &Point) -> std::ops::Range<Place> {
    Place { transaction: point.order(), count: 1 }..Place::LAST
}

/// A log that is purged, reset or damaged is what a move is for.
fn unless_unreadable<T>(error: crate::error::Error) -> Result<Option<T>> {
    if error.kind == ErrorKind::Failure { Ok(None) } else { Err(error) }
}

/// The captured tables that the statements have left without a definition of their own time.
fn unsure_names(schema: &Schema, selection: &Selection, saved: &Saved) -> Vec<Name> {
    let captured: BTreeSet<Name> = saved.tables.values().map(|table| Name::of(&table.shape)).collect();
    let is_unsure = |name: &&Name| match schema.definition(name) {
        Some(table) => table.basis == Basis::Later && schema.selects(selection, name),
        None => captured.contains(name),
    };
    schema.names().filter(is_unsure).cloned().collect()
}

fn keyless_warnings(saved: &Saved) -> impl Iterator<Item = String> {
    saved.tables.values().filter(|table| table.captured && table.shape.key.is_empty()).map(|table| {
        let (table, repair) = (&table.shape, crate::source::warn::repair(&table.shape));
        format!("{table} has no key, so a copy counts its changes twice when they come again. {repair}")
    })
}
