//! Gives the catalog's tables the ids that they will have in the stream.
//!
//! Transforms are told both the stored shapes and today's. `mask` needs to know which are the same column: when its
//! config has a column's new name, the log may still hold rows under the old one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Access;
use super::binlog::Point;
use super::jump::unless_unreadable;
use super::record::Record;
use super::schema::{Definition, Name, Schema};
use crate::change::{ColumnId, Shape};
use crate::checkpoint::Saved;
use crate::config::Selection;
use crate::error::Result;
use crate::source::{Survey, stored_record};

/// The stream never gives out ids as high as this.
const UNKNOWN_COLUMNS: ColumnId = 1 << 30;

impl Access {
    /// Given the stream's `start`, it follows the statements from there if the catalog has other names than the
    /// state.
    pub(super) async fn identify(
        &self,
        tables: &[(Name, Arc<Definition>)],
        saved: &Saved,
        start: Option<Point>,
    ) -> Result<Vec<Arc<Shape>>> {
        let mut schema = Schema::load(&saved.definitions, self.catalog.server.folds_case())?;
        let keeps_names = |(name, now): &(Name, Arc<Definition>)| {
            let names = |table: &Definition| table.columns.iter().map(|column| column.name.clone()).collect::<Vec<_>>();
            schema.definition(name).is_some_and(|stored| names(stored) == names(now))
        };
        if let Some(from) = start.filter(|_| !tables.iter().all(keeps_names)) {
            let head = self.catalog.head().await?;
            tracing::info!(
                "tables have changed, so the transforms need the statements from {from} to {head}; reading them"
            );
            self.follow(&mut schema, (&from, &head), &mut BTreeSet::new(), &mut Vec::new()).await?;
        }
        let shape = |(name, now): &(Name, Arc<Definition>)| {
            let mut now = Definition { id: name.new_id(0), ..Definition::clone(now) };
            schema.definition(name).into_iter().for_each(|known| {
                now.succeed(&Definition { last_column: UNKNOWN_COLUMNS, ..Definition::clone(known) })
            });
            now.shape(name)
        };
        Ok(tables.iter().map(shape).collect())
    }

    /// The catalog has no ids, so only the statements show that two tables have swapped names.
    pub(super) async fn reused_names(&self, saved: &Saved, selection: &Selection) -> Result<BTreeSet<String>> {
        let load = || Schema::load(&saved.definitions, self.catalog.server.folds_case());
        let (stored, mut later, head) = (load()?, load()?, self.catalog.head().await?);
        if let Some(from) = self.origin(saved).await?.point() {
            let followed = self.follow(&mut later, (from, &head), &mut BTreeSet::new(), &mut Vec::new()).await;
            // The run will stop at the same place, and say why.
            followed.map(Some).or_else(unless_unreadable)?;
        }
        let reused = |(name, table): (&Name, &Arc<Definition>)| {
            later.definition(name).filter(|now| now.id != table.id).map(|_| name.to_string())
        };
        Ok(stored.selected(selection).filter_map(reused).collect())
    }

    /// Adds what a move has made of the sinks' tables, which the next session will tell them.
    pub(super) fn survey_move(&self, saved: &Saved, selection: &Selection, survey: &mut Survey) -> Result<()> {
        let record = stored_record::<Record>(saved)?.filter(|_| saved.checkpoint.is_some());
        let Some(record) = record.filter(|record| record.arrivals.is_some()) else { return Ok(()) };
        let schema = Schema::load(&saved.definitions, self.catalog.server.folds_case())?;
        let mut moved: Vec<_> = schema.selected(selection).map(|(name, table)| table.shape(name)).collect();
        let ids: BTreeSet<_> = moved.iter().map(|shape| shape.id).collect();
        survey.gone = saved.tables.keys().copied().filter(|id| !ids.contains(id)).collect();
        moved.retain(|shape| saved.tables.get(&shape.id).is_some_and(|known| known.shape != *shape));
        let changed: BTreeSet<_> = moved.iter().map(|shape| shape.id).filter(|_| record.is_guessed).collect();
        for shape in moved.iter_mut().chain(&mut survey.shapes).filter(|shape| changed.contains(&shape.id)) {
            Arc::make_mut(shape).guessed = true;
        }
        survey.moved = moved;
        Ok(())
    }
}
