//! Tells which of the catalog's tables and columns are those that the sinks know, when the schema is read afresh.
//!
//! Only ids come of this, so nothing stale can decide how a row is read. They make a rename arrive as one, and keep a
//! masked column masked.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Access;
use super::binlog::Point;
use super::jump::{at_position, unless_unreadable};
use super::schema::{Entry, Name, Schema};
use crate::change::Shape;
use crate::checkpoint::Saved;

use crate::error::Result;

pub fn stored_shapes(saved: &Saved) -> Vec<Arc<Shape>> {
    saved.tables.values().map(|table| table.shape.clone()).collect()
}

/// How many of these tables the schema has, with the same columns.
pub fn likeness(schema: &Schema, shapes: &[Arc<Shape>]) -> usize {
    let is_alike = |shape: &&Arc<Shape>| {
        let names = shape.columns.iter().map(|column| &column.name);
        schema
            .definition(&Name::of(shape))
            .is_some_and(|table| table.columns.iter().map(|column| &column.name).eq(names))
    };
    shapes.iter().filter(is_alike).count()
}

impl Access {
    /// The sinks' tables as the statements up to `head` leave them. `None` if the log between can't be read.
    pub(super) async fn descendants(&self, saved: &Saved, head: &Point) -> Result<Option<Vec<Arc<Shape>>>> {
        let origin = self.origin(saved).await?;
        let Some(from) = origin.point() else { return Ok(None) };
        let mut schema = at_position(saved, &Schema::load(&saved.definitions, self.catalog.server.folds_case())?)?;
        if let Err(error) = self.follow(&mut schema, (from, head), &mut BTreeSet::new(), &mut Vec::new()).await {
            return unless_unreadable(error);
        }
        let mut shapes: Vec<_> = schema.names().filter_map(|name| Some(schema.definition(name)?.shape(name))).collect();
        shapes.retain(|shape| saved.tables.contains_key(&shape.id));
        let is_unknown = |shape: &Arc<Shape>| matches!(schema.entry(&Name::of(shape)), Some(Entry::Unknown(_)));
        let ids: BTreeSet<_> = shapes.iter().map(|shape| shape.id).collect();
        let is_left = |shape: &Arc<Shape>| !ids.contains(&shape.id) && is_unknown(shape);
        shapes.extend(stored_shapes(saved).into_iter().filter(is_left));
        Ok(Some(shapes))
    }
}
