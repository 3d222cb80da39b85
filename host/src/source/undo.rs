//! Takes back the renames that one sink has had and the checkpoint has not.
//!
//! Such a sink normally skips them by its watermark. After a move it has none, and a rename that is not in the log has
//! no place to be skipped by. Unlike other changes of shape, a rename does harm if it comes twice, or not at all.

use std::sync::Arc;

use serde_json::value::RawValue;

use rustc_hash::FxHashMap;

use super::Outlet;
use super::roster::{Roster, Table};
use crate::change::{Column, Shape};
use crate::checkpoint::{Checkpoint, Saved, TableRecord};
use crate::error::Result;

/// `ahead` has the shapes that the sink knows, where they are not the checkpoint's.
pub fn undo_renames(
    sink: &str,
    ahead: &[Arc<Shape>],
    (saved, at): (&Saved, &Checkpoint),
    outlet: &mut Outlet,
) -> Result<()> {
    let undone = |known: &Arc<Shape>| {
        Some(with_names_of(known, &saved.tables.get(&known.id)?.shape)).filter(|undone| undone != known)
    };
    let shapes: Vec<Arc<Shape>> = ahead.iter().filter_map(undone).collect();
    if shapes.is_empty() {
        return Ok(());
    }
    let record = |shape: &Arc<Shape>| {
        (shape.id, TableRecord { shape: shape.clone(), captured: true, detail: RawValue::NULL.to_owned().into() })
    };
    let mut roster = Roster::<()>::new(Saved { tables: ahead.iter().map(record).collect(), ..Saved::default() })?;
    let names: FxHashMap<_, _> =
        shapes.iter().map(|shape| (shape.id, (shape.schema.clone(), shape.name.clone()))).collect();
    outlet.reach(at.position.clone(), at.place.transaction);
    outlet.for_one_sink(sink, |outlet| {
        for shape in shapes {
            if roster.is_taken(&shape) {
                roster.free_name(&shape, &names, outlet);
            }
            roster.put(Table { shape, captured: true, detail: () }, outlet);
        }
    });
    Ok(())
}

/// A column that has come since stays, unless it has taken an older one's name.
fn with_names_of(known: &Shape, older: &Shape) -> Arc<Shape> {
    let is_displaced = |column: &&Column| {
        let wants_name = |old: &Column| old.name == column.name && known.column(old.id).is_some();
        older.column(column.id).is_none() && older.columns.iter().any(wants_name)
    };
    let renamed =
        |column: &Column| Column { name: older.column(column.id).unwrap_or(column).name.clone(), ..column.clone() };
    let columns: Vec<Column> = known.columns.iter().filter(|column| !is_displaced(column)).map(renamed).collect();
    let key =
        if known.key.iter().all(|id| columns.iter().any(|column| column.id == *id)) { &known.key } else { &older.key };
    Arc::new(Shape {
        schema: older.schema.clone(),
        name: older.name.clone(),
        key: key.clone(),
        columns,
        ..known.clone()
    })
}
