//! Moves a batch's rows into their output shapes, in one pass that moves cells and copies no value.

use std::ops::Range;
use std::sync::Arc;

use wasmtime::{Result, ensure};

use super::bindings::data;
use super::edits::{Edits, NewValues, OVER_3_GIB, OVER_LIMIT};
use super::value;
use crate::change::{Batch, Cell, Column, Event, Image, Kind, Op, Shape, ShapeIndex};

/// Where an output column's values come from, in one image.
#[derive(Clone, Copy)]
enum Source<'a> {
    Input(usize),
    Converted(usize, Kind, &'a Column),
    Filled(usize, Cell),
    Constant(Cell),
    Listed(&'a [Cell]),
}

/// How a table's rows move into one of its outputs. The ranges are of one list for all tables.
#[derive(Clone)]
struct Plan {
    shape: u32,
    before: Range<usize>,
    after: Range<usize>,
}

/// Edits the batch's own cells, where each table keeps its columns in their order and only values change. `false`,
/// with nothing done, for any other edit.
pub fn edit_in_place(edits: &Edits, batch: &mut Arc<Batch>) -> Result<bool> {
    // The columns that change, and where those of each table's `before` and `after` begin among them.
    let (mut patches, mut bounds) = (Vec::new(), Vec::with_capacity(2 * batch.shapes.len() + 1));
    for (table, (input, outputs)) in batch.shapes.iter().zip(&edits.outputs).enumerate() {
        let [only] = &outputs[..] else { return Ok(false) };
        if only.is_shared || only.shape.id != input.id || only.shape.columns.len() != input.columns.len() {
            return Ok(false);
        }
        for image in [data::Image::Before, data::Image::After] {
            bounds.push(patches.len());
            for (index, source) in sources(edits, table, input, &only.shape, image).enumerate() {
                match source {
                    Source::Input(at) if at == index => {}
                    Source::Filled(at, _) if at == index => patches.push((index, source)),
                    Source::Listed(_) => patches.push((index, source)),
                    _ => return Ok(false),
                }
            }
        }
    }
    bounds.push(patches.len());
    if batch.is_schema() || !has_separate_images(batch) {
        return Ok(false);
    }
    ensure!(size_of_val(&*batch.cells) <= edits.room, OVER_LIMIT);

    let batch = Arc::make_mut(batch);
    append(&mut batch.data, &edits.data);
    let mut rows_seen = vec![0; batch.shapes.len()];
    for event in &batch.events {
        let table = event.shape as usize;
        for (side, image) in [(2 * table, event.before), (2 * table + 1, event.after)] {
            let Some(Image(start)) = image else { continue };
            for &(index, source) in &patches[bounds[side]..bounds[side + 1]] {
                let cell = &mut batch.cells[start as usize + index];
                match source {
                    Source::Filled(_, fill) if cell.has_value() => *cell = fill,
                    Source::Listed(list) => *cell = list[rows_seen[table]],
                    _ => {}
                }
            }
        }
        rows_seen[table] += 1;
    }
    for (shape, outputs) in batch.shapes.iter_mut().zip(&edits.outputs) {
        *shape = outputs[0].shape.clone();
    }
    Ok(true)
}

/// True only if no two images share their cells.
fn has_separate_images(batch: &Batch) -> bool {
    let starts = batch.events.iter().flat_map(|event| [event.before, event.after]).flatten();
    starts.map(|Image(start)| start).is_sorted_by(|one, next| one < next)
}

/// A few new bytes must not double a full buffer.
fn append(data: &mut Vec<u8>, new: &[u8]) {
    data.reserve_exact(new.len());
    data.extend_from_slice(new);
}

/// The output takes the input's buffer. After a failure the input still has its changes.
pub fn project(edits: &Edits, input: &mut Batch) -> Result<Batch> {
    append(&mut input.data, &edits.data);
    let mut output = Batch {
        cells: Vec::with_capacity(input.cells.len()),
        events: Vec::with_capacity(input.events.len()),
        ..input.blank()
    };
    // Each table's plans, one for each of its outputs, follow those of the table before.
    let (mut plans, mut first_plans) = (Vec::<Option<Plan>>::new(), Vec::with_capacity(edits.outputs.len()));
    for outputs in &edits.outputs {
        first_plans.push(plans.len());
        plans.resize(plans.len() + outputs.len(), None);
    }
    let (mut shapes, mut planned) = (ShapeIndex::default(), Vec::<Source>::new());
    let (mut rows_seen, data) = (vec![0; input.shapes.len()], &mut input.data);
    for (index, &event) in input.events.iter().enumerate() {
        let (table, origin) = (event.shape as usize, input.origins.get(index));
        let row = rows_seen[table];
        rows_seen[table] += 1;
        let route = edits.routes.as_ref().map_or(Some(0), |routes| routes[index]);
        let Some(route) =
            route.filter(|&route| route < edits.outputs[table].len() && !edits.rejected.contains_key(&index))
        else {
            continue;
        };
        if !event.op.has_row() {
            let own: Vec<_> = edits.outputs[table].iter().filter(|each| !each.is_shared).collect();
            for (nth, each) in own.iter().enumerate() {
                let id = if own.len() > 1 { event.id.split(data, nth) } else { event.id };
                output.events.push(Event { id, shape: shapes.intern(&mut output.shapes, &each.shape), ..event });
                output.origins.extend(origin);
            }
            continue;
        }
        let shape = &edits.outputs[table][route].shape;
        let plan = plans[first_plans[table] + route].get_or_insert_with(|| {
            let [before, after] = [data::Image::Before, data::Image::After].map(|image| {
                let start = planned.len();
                planned.extend(sources(edits, table, &input.shapes[table], shape, image));
                start..planned.len()
            });
            Plan { shape: shapes.intern(&mut output.shapes, shape), before, after }
        });
        let mut project = |image: Option<Image>, sources: &[Source]| -> Result<Option<Image>> {
            let Some(Image(start)) = image else { return Ok(None) };
            let (old, image) = (&input.cells[start as usize..], output.next_image());
            for source in sources {
                output.cells.push(match *source {
                    Source::Filled(at, cell) if old[at].has_value() => cell,
                    Source::Input(at) | Source::Filled(at, _) => old[at],
                    Source::Constant(cell) => cell,
                    Source::Listed(list) => list[row],
                    Source::Converted(at, from, to) => value::store(to, value::load(from, old[at], data), data)?,
                });
            }
            Ok(Some(image))
        };
        let before = project(event.before, &planned[plan.before.clone()])?;
        let after = project(event.after, &planned[plan.after.clone()])?;
        let event = Event { shape: plan.shape, before, after, ..event };
        let op = edits.ops.as_ref().map_or(event.op, |ops| ops[index]);
        let event = if op == event.op { event } else { turned(event, op, &mut output) };
        ensure!(size_of_val(&*output.cells) <= edits.room, OVER_LIMIT);
        output.events.push(event);
        output.origins.extend(origin);
    }
    ensure!(!input.overflows(), OVER_3_GIB);
    Ok(Batch { data: std::mem::take(&mut input.data), transactions: std::mem::take(&mut input.transactions), ..output })
}

/// An `update` or a `read` as an `insert` or a `delete`.
fn turned(event: Event, op: Op, batch: &mut Batch) -> Event {
    if op == Op::Insert {
        return Event { op, before: None, ..event };
    }
    let (shape, image) = (batch.shape(&event).clone(), batch.next_image());
    let known = event.before.or(event.after.filter(|_| shape.key.is_empty()));
    let mut cells = batch.image(&event, known).map_or_else(|| vec![Cell::ABSENT; shape.columns.len()], Vec::from);
    shape.key_indexes().into_iter().for_each(|at| cells[at] = batch.key_cell(&event, at));
    batch.cells.extend(cells);
    Event { op, before: Some(image), after: None, ..event }
}

fn sources<'a>(
    edits: &'a Edits,
    table: usize,
    input: &Shape,
    output: &'a Arc<Shape>,
    image: data::Image,
) -> impl Iterator<Item = Source<'a>> {
    let source = move |(index, column): (usize, &'a Column)| {
        let is_same = |old: &Column| if output.id == input.id { old.id == column.id } else { old.name == column.name };
        let unmoved = input.columns.get(index).is_some_and(is_same);
        let at = if unmoved { Some(index) } else { input.columns.iter().position(is_same) };
        let own = edits.columns_of(table).filter(|edit| edit.column == column.id);
        let edited = own.map(|edit| &edit.values).find_map(|values| match (values, at) {
            (NewValues::Each(of, cells), _) => (*of == image).then_some(Source::Listed(cells)),
            (NewValues::Fill(cell), Some(at)) => Some(Source::Filled(at, *cell)),
            (NewValues::Fill(cell), None) => Some(Source::Constant(*cell)),
        });
        edited.unwrap_or(match at {
            Some(at) if input.columns[at].kind == column.kind => Source::Input(at),
            Some(at) => Source::Converted(at, input.columns[at].kind, column),
            // Without a key, `before` is the whole row.
            None if image == data::Image::Before && !output.key.is_empty() => Source::Constant(Cell::ABSENT),
            None => Source::Constant(Cell::NULL),
        })
    };
    output.columns.iter().enumerate().map(source)
}
