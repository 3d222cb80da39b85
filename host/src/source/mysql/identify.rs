//! Gives the catalog's tables the ids that they will have in the stream.
//!
//! Transforms are told both the stored shapes and today's. `mask` needs to know which are the same column: when its
//! config has a column's new name, the log may still hold rows under the old one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Access;
use super::schema::{Definition, Name};
use crate::change::{ColumnId, Shape, TableId};
use crate::checkpoint::Saved;
use crate::error::Result;

/// The stream never gives out ids as high as these.
const UNKNOWN_TABLES: TableId = 1 << 62;
const UNKNOWN_COLUMNS: ColumnId = 1 << 30;

impl Access {
    /// With `can_read_log`, it reads the statements since the checkpoint if a name has changed.
    pub(super) async fn identify(
        &self,
        tables: &[(Name, Arc<Definition>)],
        saved: &Saved,
        can_read_log: bool,
    ) -> Result<Vec<Arc<Shape>>> {
        let now: BTreeMap<&Name, &Arc<Definition>> =
            tables.iter().map(|(name, definition)| (name, definition)).collect();
        let stored = || saved.tables.values().filter(|table| table.captured).map(|table| &table.shape);
        let keeps_names = |shape: &Arc<Shape>| {
            let names = shape.columns.iter().map(|column| &column.name);
            now.get(&Name::of(shape))
                .is_some_and(|now| now.columns.iter().map(|column| &column.name).take(names.len()).eq(names))
        };
        let known: BTreeMap<Name, Arc<Shape>> = match can_read_log && !stored().all(keeps_names) {
            true => self.descendants(saved).await?,
            false => stored().map(|shape| (Name::of(shape), shape.clone())).collect(),
        };
        let shape = |((name, definition), unknown): (&(Name, Arc<Definition>), TableId)| {
            let (known, mut definition) = (known.get(name), Definition::clone(definition));
            for column in &mut definition.columns {
                let same = known.and_then(|known| known.columns.iter().find(|each| each.name == column.name));
                column.id = same.map_or(UNKNOWN_COLUMNS + column.id, |same| same.id);
            }
            definition.shape(known.map_or(unknown, |known| known.id), name)
        };
        Ok(tables.iter().zip(UNKNOWN_TABLES..).map(shape).collect())
    }
}
