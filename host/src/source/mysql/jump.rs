//! Moves the checkpoint, and works out the schema at its new place.
//!
//! Forward, the statements between are followed. Backward, the stored earlier definitions are put back, and beyond
//! those the log is searched. Where the log between can't be read, the catalog takes the place of what is stored. The
//! captured tables stay as the sinks know them, and the next session tells them the difference.

use std::collections::BTreeSet;
use std::ops::Range;

use super::binlog::{Point, Until};
use super::kinship::{likeness, stored_shapes};
use super::locate::Spot;
use super::record::Record;
use super::schema::{Basis, Name, Schema};
use super::{Access, resume};
use crate::change::{Place, TableId};
use crate::checkpoint::{Checkpoint, Edit, Saved, TableRecord};
use crate::config::{Selection, SourceConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{Jump, Landing, behind, jobs_in_another_log, stored_record, warn};

const UNSEEN_RENAMES: &str = "tables have changed in log that can't be read, so a new table or column may be an old \
    one renamed; make sure that the transforms, such as `mask`, cover it";

/// Where the checkpoint is in this server's log.
pub enum Origin {
    Same(Point),
    /// It was found by its GTIDs.
    Relocated(Point),
    Lost,
}

impl Origin {
    pub fn point(&self) -> Option<&Point> {
        match self {
            Self::Same(point) | Self::Relocated(point) => Some(point),
            Self::Lost => None,
        }
    }
}

/// The schema at a move's target.
struct Carried {
    schema: Schema,
    /// The edits to the earlier definitions. `None` if the history begins anew there.
    history: Option<Vec<Edit>>,
}

impl Access {
    pub(super) async fn find_jump(&self, saved: &Saved, jump: Jump<'_>) -> Result<(Origin, Spot)> {
        let (_, checkpoint) = resume::stored(saved)?;
        let spot = match jump.target {
            Some(target) => self.locate(target, saved).await?,
            None => self.exact_head().await?,
        };
        match self.origin(saved).await? {
            Origin::Same(from) | Origin::Relocated(from) if spot.point.order() < from.order() && !jump.may_go_back => {
                Err(behind(&checkpoint.position))
            }
            origin => Ok((origin, spot)),
        }
    }

    pub(super) async fn origin(&self, saved: &Saved) -> Result<Origin> {
        let origin = async {
            Ok(Some(match self.attach(saved, Until::End).await? {
                Some(_) => Origin::Same(Point::of(&resume::stored(saved)?.1.position)?.0),
                None => Origin::Relocated(Point::of(&self.relocate(saved, &[]).await?.0.checkpoint.position)?.0),
            }))
        };
        Ok(origin.await.or_else(unless_unreadable)?.unwrap_or(Origin::Lost))
    }

    pub(super) async fn jump(&self, config: &SourceConfig, saved: &Saved, jump: Jump<'_>) -> Result<Landing> {
        let ((origin, spot), (mut record, checkpoint)) = (self.find_jump(saved, jump).await?, resume::stored(saved)?);
        let stored = Schema::load(&saved.definitions, self.catalog.server.folds_case())?;
        let is_rewind = origin.point().is_some_and(|from| spot.point.order() < from.order());
        let carried = match origin.point() {
            Some(from) if is_rewind => Some(self.go_back(config, saved, &stored, (&origin, from), &spot).await?),
            Some(from) => self.go_forward(config, saved, &stored, (from, &spot), &mut record).await?,
            None => None,
        };
        if is_rewind || carried.is_none() {
            record.temporary.clear();
        }

        let Carried { schema, history } = match carried {
            Some(carried) => carried,
            None => {
                record.is_guessed = true;
                Carried { schema: self.schema_at(config, saved, Some(&spot)).await?.schema, history: None }
            }
        };

        let is_same_log = matches!(origin, Origin::Same(_));
        let mut edits = history.filter(|_| is_same_log).unwrap_or_else(|| {
            record.history_from = spot.point.clone();
            vec![Edit::Forget(Place::default()..Place::LAST)]
        });
        if !is_same_log {
            edits.extend(jobs_in_another_log(saved, checkpoint.place.transaction));
            record.repeats_until = self.catalog.head().await?.order();
        }
        let known: BTreeSet<TableId> = stored.names().filter_map(|name| Some(stored.definition(name)?.id)).collect();
        let arrivals = schema.selected(&config.tables).map(|(_, table)| table.id).filter(|id| !known.contains(id));
        record.arrivals.get_or_insert_default().extend(arrivals);
        self.land(saved, &spot, &schema, record, edits).await
    }

    /// `None` if the log between can't be read.
    async fn go_forward(
        &self,
        config: &SourceConfig,
        saved: &Saved,
        stored: &Schema,
        (from, spot): (&Point, &Spot),
        record: &mut Record,
    ) -> Result<Option<Carried>> {
        let (mut schema, mut edits) = (at_position(saved, stored)?, vec![Edit::Forget(after(from))]);
        if let Err(error) = self.follow(&mut schema, (from, &spot.point), &mut record.temporary, &mut edits).await {
            return unless_unreadable(error);
        }
        let (unsure, order) = (unsure_names(&schema, &config.tables, saved), spot.point.order());
        if !unsure.is_empty() {
            let afresh = self.schema_at(config, saved, Some(spot)).await?.schema;
            record.is_guessed = true;
            unsure.iter().for_each(|name| schema.settle(name, &afresh, order));
            edits.extend(schema.take_edits(Some(Place::before(order))));
        }
        Ok(Some(Carried { schema, history: Some(edits) }))
    }

    async fn go_back(
        &self,
        config: &SourceConfig,
        saved: &Saved,
        stored: &Schema,
        (origin, from): (&Origin, &Point),
        Spot { point: to, .. }: &Spot,
    ) -> Result<Carried> {
        let history_from = resume::stored(saved)?.0.history_from;
        let (oldest, known_from) = match origin {
            Origin::Same(_) if history_from.order() <= to.order() => {
                let schema = stored.as_of(&saved.earlier, to.order())?;
                return Ok(Carried { schema, history: Some(vec![Edit::Forget(after(to))]) });
            }
            Origin::Same(_) => (stored.as_of(&saved.earlier, history_from.order())?, &history_from),
            _ => (at_position(saved, stored)?, from),
        };
        Ok(Carried { schema: self.unwind(&oldest, (to, known_from), &config.tables).await?, history: None })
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
        let (old, identity) = (stored_record::<Record>(saved)?.unwrap_or_default(), self.catalog.server.identity());
        record.has_had_others = old.has_had_others || !old.identity.is_empty() && old.identity != identity;
        record.is_guessed |= old.is_guessed;
        record.identity = identity.into();
        let mut warnings = Vec::from_iter(guess_warnings(saved, schema).filter(|_| record.is_guessed));
        if record.is_guessed && self.has_transforms {
            let stored = stored_shapes(saved);
            warnings.extend((likeness(schema, &stored) < stored.len()).then(|| UNSEEN_RENAMES.into()));
        }
        record.stamp = self.stamp(&spot.point.at(Point::FIRST)).await?;
        record.repeats_until = record.repeats_until.max(spot.repeats_until);
        edits.retain(|edit| !matches!(edit, Edit::Definition(..)));
        edits.extend(schema.replacing(&saved.definitions).chain([record.edit()]));
        Ok(Landing { checkpoint: Checkpoint::between(spot.position(), spot.point.order()), edits, warnings })
    }
}

/// Without the statements of a transaction that the checkpoint lies within, which are followed again.
pub fn at_position(saved: &Saved, stored: &Schema) -> Result<Schema> {
    stored.as_of(&saved.earlier, Point::of(&resume::stored(saved)?.1.position)?.0.order())
}

fn after(point: &Point) -> Range<Place> {
    Place { transaction: point.order(), count: 1 }..Place::LAST
}

/// A log that is purged, reset or damaged is what a move is for.
pub fn unless_unreadable<T>(error: Error) -> Result<Option<T>> {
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

/// For the tables whose names may have changed in a part of the log that can't be read.
fn guess_warnings(saved: &Saved, schema: &Schema) -> impl Iterator<Item = String> {
    saved.tables.values().filter(|table| table.captured).filter_map(|TableRecord { shape, .. }| {
        let Some(table) = schema.definition(&Name::of(shape)) else {
            return Some(format!(
                "{shape} is gone, and the log that would show a rename can't be read, so the sinks will drop it"
            ));
        };
        shape.columns.iter().any(|column| table.position(&column.name).is_none()).then(|| {
            format!("{shape} has lost a column, or it was renamed in log that can't be read. {}", warn::repair(shape))
        })
    })
}
