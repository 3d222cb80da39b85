//! Gives the catalog's tables the ids that they will have in the stream.
//!
//! Transforms are told both the stored shapes and today's. `mask` needs to know which are the same column: when its
//! config has a column's new name, the log may still hold rows under the old one.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Access;
use super::binlog::Point;
use super::record::Record;
use super::schema::{Definition, Name, Schema};
use crate::change::{ColumnId, Shape};
use crate::checkpoint::Saved;
use crate::config::Selection;
use crate::error::Result;
use crate::source::stored_record;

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

    /// The captured tables that a move has changed, as the next session will tell the sinks of them.
    pub(super) fn moved_shapes(&self, saved: &Saved, selection: &Selection) -> Result<Vec<Arc<Shape>>> {
        if stored_record::<Record>(saved)?.is_none_or(|record| record.arrivals.is_none()) || saved.checkpoint.is_none()
        {
            return Ok(Vec::new());
        }
        let schema = Schema::load(&saved.definitions, self.catalog.server.folds_case())?;
        let is_moved = |shape: &Arc<Shape>| saved.tables.get(&shape.id).is_some_and(|known| known.shape != *shape);
        Ok(schema.selected(selection).map(|(name, table)| table.shape(name)).filter(is_moved).collect())
    }
}
