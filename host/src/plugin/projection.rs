//! Moves a batch's rows into their output shapes, in one pass that moves cells and copies no value.

use std::sync::Arc;

use wasmtime::{Result, ensure};

use super::bindings::data;
use super::edits::{Edits, NewValues, OVER_LIMIT};
use super::value;
use crate::change::{Batch, Cell, Column, Event, Image, Kind, Op, Shape};

/// Where an output column's values come from, in one image.
#[derive(Clone, Copy)]
enum Source<'a> {
    Input(usize),
    Converted(usize, Kind, &'a Column),
    Filled(usize, Cell),
    Constant(Cell),
    Listed(&'a [Cell]),
}

struct Plan<'a> {
    shape: u32,
    before: Vec<Source<'a>>,
    after: Vec<Source<'a>>,
}

/// The output takes the input's buffer. After a failure the input still has its changes.
pub fn project(edits: &Edits, input: &mut Batch) -> Result<Batch> {
    input.data.extend_from_slice(&edits.data);
    let mut output = Batch {
        cells: Vec::with_capacity(input.cells.len()),
        events: Vec::with_capacity(input.events.len()),
        ..input.blank()
    };
    let mut plans: Vec<Vec<Option<Plan>>> =
        edits.outputs.iter().map(|all| all.iter().map(|_| None).collect()).collect();
    let (mut rows_seen, data) = (vec![0; input.shapes.len()], &mut input.data);
    for (index, &event) in input.events.iter().enumerate() {
        let (table, origin) = (event.shape as usize, input.origins.get(index));
        let row = rows_seen[table];
        rows_seen[table] += 1;
        let route = edits.routes.as_ref().map_or(Some(0), |routes| routes[index]);
        let Some(route) = route.filter(|&route| route < plans[table].len() && !edits.rejected.contains_key(&index))
        else {
            continue;
        };
        if !event.op.has_row() {
            let own: Vec<_> = edits.outputs[table].iter().filter(|each| !each.is_shared).collect();
            for (nth, each) in own.iter().enumerate() {
                let id = if own.len() > 1 { event.id.split(data, nth) } else { event.id };
                output.events.push(Event { id, shape: Shape::intern(&mut output.shapes, &each.shape), ..event });
                output.origins.extend(origin);
            }
            continue;
        }
        let shape = &edits.outputs[table][route].shape;
        let plan = plans[table][route].get_or_insert_with(|| Plan {
            shape: Shape::intern(&mut output.shapes, shape),
            before: sources(edits, table, &input.shapes[table], shape, data::Image::Before),
            after: sources(edits, table, &input.shapes[table], shape, data::Image::After),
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
        let (before, after) = (project(event.before, &plan.before)?, project(event.after, &plan.after)?);
        let event = Event { shape: plan.shape, before, after, ..event };
        let op = edits.ops.as_ref().map_or(event.op, |ops| ops[index]);
        let event = if op == event.op { event } else { turned(event, op, &mut output) };
        ensure!(size_of_val(&*output.cells) <= edits.room, OVER_LIMIT);
        output.events.push(event);
        output.origins.extend(origin);
    }
    ensure!(!input.overflows(), "its output for one batch is over 3 GiB");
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
) -> Vec<Source<'a>> {
    let source = |(index, column): (usize, &'a Column)| {
        let is_same = |old: &Column| if output.id == input.id { old.id == column.id } else { old.name == column.name };
        let unmoved = input.columns.get(index).is_some_and(is_same);
        let at = if unmoved { Some(index) } else { input.columns.iter().position(is_same) };
        let own = edits.columns.iter().rev().filter(|edit| edit.shape == table && edit.column == column.id);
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
    output.columns.iter().enumerate().map(source).collect()
}
