//! Takes every table through the chain before any row moves, so that a fault in a config shows at once.

use std::sync::Arc;

use crate::change::Shape;
use crate::checkpoint::Saved;
use crate::error::Result;
use crate::plugin::{Fault, Plugin, TransformStart};
use crate::source::Survey;

#[derive(Default)]
pub struct Rehearsal {
    /// What each transform was given.
    pub inputs: Vec<Arc<[Arc<Shape>]>>,
    /// What the sinks would be.
    pub outputs: Vec<Arc<Shape>>,
    /// A transform makes tables from its rows.
    pub may_lack_tables: bool,
}

/// Each table goes first as it was committed, then as a move has left it, and last as it is now.
pub async fn rehearse(chain: &[Arc<Plugin>], saved: &Saved, survey: &Survey) -> Result<Rehearsal> {
    let committed =
        |id| saved.tables.get(id).filter(|table| table.captured && !survey.gone.contains(id)).map(|table| &table.shape);
    let is_moved = |id| survey.moved.iter().any(|shape| shape.id == id);
    let current = survey.shapes.iter().filter(|shape| committed(&shape.id) != Some(shape) || is_moved(shape.id));
    let changed = survey.moved.iter().chain(current);
    let outputs = saved.tables.keys().filter_map(committed).chain(changed).cloned().collect();
    let mut rehearsal = Rehearsal { outputs, ..Rehearsal::default() };
    for plugin in chain {
        let tables: Arc<[Arc<Shape>]> = std::mem::take(&mut rehearsal.outputs).into();
        let start = TransformStart { tables: tables.clone(), ..TransformStart::default() };
        let mut instance = plugin.code.open_transform(start).await.map_err(Fault::into_error)?;
        for shape in tables.iter() {
            let outputs = instance.map_shape(shape).await.map_err(Fault::into_error)?;
            rehearsal.outputs.extend(outputs.into_iter().map(|output| output.shape));
        }
        rehearsal.may_lack_tables |= plugin.profile.makes_tables;
        rehearsal.inputs.push(tables);
    }
    Ok(rehearsal)
}
