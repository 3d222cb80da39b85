//! A transform's edits to one batch. They are held apart from it until the call has succeeded, and then applied in one
//! pass that moves cells and copies no value.

use std::sync::Arc;

use wasmtime::{Result, ensure, format_err};

use super::batch::{host_op, shape_index};
use super::bindings::data::{self, Row, Value};
use super::value;
use crate::change::{Batch, Cell, Column, ColumnId, Event, Image, Kind, Op, Shape, TableId};

pub struct Edits {
    /// For each of the batch's shapes, its output shapes.
    outputs: Vec<Vec<Arc<Shape>>>,
    /// New values. Their cells are already shifted to where these bytes will follow the batch's own.
    data: Vec<u8>,
    columns: Vec<ColumnEdit>,
    /// For each event, an index into its table's output shapes.
    routes: Option<Vec<Option<usize>>>,
    replacement: Option<Batch>,
    /// How many more bytes the column edits may take.
    room: usize,
}

struct ColumnEdit {
    shape: usize,
    column: ColumnId,
    values: NewValues,
}

enum NewValues {
    Fill(Cell),
    /// One for each of the table's events.
    Each(data::Image, Vec<Cell>),
}

/// Where an output column's values come from, in one image.
#[derive(Clone, Copy)]
enum Origin<'a> {
    Input(usize),
    Converted(usize, Kind, &'a Column),
    Filled(usize, Cell),
    Constant(Cell),
    Listed(&'a [Cell]),
}

struct Plan<'a> {
    shape: u32,
    before: Vec<Origin<'a>>,
    after: Vec<Origin<'a>>,
}

impl Edits {
    pub fn new(outputs: Vec<Vec<Arc<Shape>>>, room: usize) -> Self {
        Self { outputs, data: Vec::new(), columns: Vec::new(), routes: None, replacement: None, room }
    }

    pub fn set_column(
        &mut self,
        batch: &Batch,
        table: TableId,
        column: ColumnId,
        image: data::Image,
        values: Vec<Value>,
    ) -> Result<()> {
        let shape = shape_index(batch, table)?;
        let wanted = batch.events.iter().filter(|event| event.shape as usize == shape).count();
        ensure!(values.len() == wanted, "it set a column with {} values for {wanted} changes", values.len());
        let cells = self.store(batch, shape, column, values)?;
        self.columns.push(ColumnEdit { shape, column, values: NewValues::Each(image, cells) });
        Ok(())
    }

    pub fn fill_column(&mut self, batch: &Batch, table: TableId, column: ColumnId, value: Value) -> Result<()> {
        let shape = shape_index(batch, table)?;
        let cell = self.store(batch, shape, column, vec![value])?[0];
        self.columns.push(ColumnEdit { shape, column, values: NewValues::Fill(cell) });
        Ok(())
    }

    fn store(&mut self, batch: &Batch, shape: usize, id: ColumnId, values: Vec<Value>) -> Result<Vec<Cell>> {
        let mut columns = self.outputs[shape].iter().filter_map(|output| output.column(id));
        let table = &batch.shapes[shape];
        let column = columns.next().ok_or_else(|| format_err!("no output of {table} has a column {id}"))?;
        ensure!(
            columns.all(|other| other.kind == column.kind),
            "the outputs of {table} differ in the kind of column {id}"
        );
        let (before, count) = (self.data.len(), values.len());
        let store = |value| Ok(value::store(column, value, &mut self.data)?.shifted(batch.data.len()));
        let cells = values.into_iter().map(store).collect();
        let size = self.data.len() - before + count * size_of::<Cell>() + size_of::<ColumnEdit>();
        self.room = self
            .room
            .checked_sub(size)
            .ok_or_else(|| format_err!("its edits to one batch are over its `memory` limit"))?;
        ensure!(batch.data.len() + self.data.len() <= Batch::MAX_DATA, "its output for one batch is over 3 GiB");
        cells
    }

    pub fn route(&mut self, batch: &Batch, tables: &[Option<TableId>]) -> Result<()> {
        ensure!(
            tables.len() == batch.events.len(),
            "it gave {} routes for {} changes",
            tables.len(),
            batch.events.len()
        );
        let route = |(event, table): (&Event, &Option<TableId>)| {
            let Some(table) = *table else { return Ok(None) };
            let index = self.outputs[event.shape as usize].iter().position(|output| output.id == table);
            index.map(Some).ok_or_else(|| format_err!("table {table} is no output of {}", batch.shape(event)))
        };
        self.routes = Some(batch.events.iter().zip(tables).map(route).collect::<Result<_>>()?);
        Ok(())
    }

    pub fn replace(&mut self, batch: &Batch, rows: Vec<Row>) -> Result<()> {
        ensure!(rows.is_sorted_by_key(|row| row.origin), "the origins of its rows go down");
        let mut output = Batch {
            epoch: batch.epoch,
            audience: batch.audience.clone(),
            transactions: batch.transactions.clone(),
            ..Batch::default()
        };
        for transaction in &mut output.transactions {
            transaction.id = transaction.id.copied(&batch.data, &mut output.data);
        }
        let (mut rows, mut previous, mut nth) = (rows.into_iter().peekable(), None, 0);
        while let Some(row) = rows.next() {
            let origin =
                batch.events.get(row.origin as usize).ok_or_else(|| format_err!("there is no row {}", row.origin))?;
            let shape = self.outputs[origin.shape as usize].iter().find(|shape| shape.id == row.table);
            let shape =
                shape.ok_or_else(|| format_err!("table {} is no output of {}", row.table, batch.shape(origin)))?;
            let op = host_op(row.op);
            let fits = match (op, row.before.is_some(), row.after.is_some()) {
                (Op::Read | Op::Insert, false, true) | (Op::Delete, true, false) => true,
                (Op::Update, before, true) => before || !shape.key.is_empty(),
                (op, before, after) => matches!(op, Op::Truncate | Op::Drop) && !before && !after,
            };
            ensure!(fits, "it made a `{}` of {shape} with the wrong images", op.name());

            let mut id = origin.id;
            id.suffix = id.suffix.copied(&batch.data, &mut output.data);
            nth = if previous.replace(row.origin) == Some(row.origin) { nth + 1 } else { 0 };
            if nth > 0 || rows.peek().is_some_and(|next| next.origin == row.origin) {
                id = id.split(&mut output.data, nth);
            }
            let before = row.before.map(|values| store_image(&mut output, shape, values)).transpose()?;
            let after = row.after.map(|values| store_image(&mut output, shape, values)).transpose()?;
            let shape = Shape::intern(&mut output.shapes, shape);
            output.events.push(Event { op, id, shape, transaction: origin.transaction, before, after });
        }
        self.replacement = Some(output);
        Ok(())
    }

    pub fn finish(mut self, batch: Arc<Batch>) -> Result<Arc<Batch>> {
        let unedited = self.columns.is_empty() && self.routes.is_none();
        let output = match self.replacement.take() {
            Some(replacement) => {
                ensure!(unedited, "it both replaced a batch and edited it");
                replacement
            }
            None => {
                let same = |(input, outputs): (_, &Vec<_>)| matches!(&outputs[..], [only] if Arc::ptr_eq(input, only));
                if unedited && batch.shapes.iter().zip(&self.outputs).all(same) {
                    return Ok(batch);
                }
                self.project(Arc::unwrap_or_clone(batch))?
            }
        };
        ensure!(!output.overflows(), "its output for one batch is over 3 GiB");
        Ok(Arc::new(output))
    }

    fn project(&self, input: Batch) -> Result<Batch> {
        let Batch { mut data, events: old_events, cells: old_cells, shapes: old_shapes, .. } = input;
        data.extend_from_slice(&self.data);
        let (mut cells, mut shapes) = (Vec::with_capacity(old_cells.len()), Vec::new());
        let mut plans: Vec<Vec<Option<Plan>>> =
            self.outputs.iter().map(|all| all.iter().map(|_| None).collect()).collect();
        let (mut rows_seen, mut events) = (vec![0; old_shapes.len()], Vec::with_capacity(old_events.len()));
        for (index, &event) in old_events.iter().enumerate() {
            let table = event.shape as usize;
            let row = rows_seen[table];
            rows_seen[table] += 1;
            let route = self.routes.as_ref().map_or(Some(0), |routes| routes[index]);
            let Some(route) = route.filter(|&route| route < plans[table].len()) else { continue };
            if matches!(event.op, Op::Truncate | Op::Drop) && plans[table].len() > 1 {
                for (nth, output) in self.outputs[table].iter().enumerate() {
                    events.push(Event {
                        id: event.id.split(&mut data, nth),
                        shape: Shape::intern(&mut shapes, output),
                        ..event
                    });
                }
                continue;
            }
            let plan = plans[table][route].get_or_insert_with(|| {
                let (input, output) = (&old_shapes[table], &self.outputs[table][route]);
                Plan {
                    shape: Shape::intern(&mut shapes, output),
                    before: self.origins(table, input, output, data::Image::Before),
                    after: self.origins(table, input, output, data::Image::After),
                }
            });
            let mut project = |image: Option<Image>, origins: &[Origin]| -> Result<Option<Image>> {
                let Some(Image(start)) = image else { return Ok(None) };
                let (old, image) = (&old_cells[start as usize..], Image(cells.len() as u32));
                for origin in origins {
                    cells.push(match *origin {
                        Origin::Filled(at, cell) if old[at].has_value() => cell,
                        Origin::Input(at) | Origin::Filled(at, _) => old[at],
                        Origin::Constant(cell) => cell,
                        Origin::Listed(list) => list[row],
                        Origin::Converted(at, from, to) => {
                            value::store(to, value::load(from, old[at], &data), &mut data)?
                        }
                    });
                }
                Ok(Some(image))
            };
            let (before, after) = (project(event.before, &plan.before)?, project(event.after, &plan.after)?);
            events.push(Event { shape: plan.shape, before, after, ..event });
        }

        Ok(Batch {
            epoch: input.epoch,
            audience: input.audience,
            events,
            shapes,
            transactions: input.transactions,
            cells,
            data,
            ..Batch::default()
        })
    }

    fn origins<'a>(&'a self, table: usize, input: &Shape, output: &'a Shape, image: data::Image) -> Vec<Origin<'a>> {
        let origin = |(index, column): (usize, &'a Column)| {
            let unmoved = input.columns.get(index).is_some_and(|old| old.id == column.id);
            let at = if unmoved { Some(index) } else { input.index_of(column.id) };
            let edits = self.columns.iter().rev().filter(|edit| edit.shape == table && edit.column == column.id);
            let edited = edits.map(|edit| &edit.values).find_map(|values| match (values, at) {
                (NewValues::Each(of, cells), _) => (*of == image).then_some(Origin::Listed(cells)),
                (NewValues::Fill(cell), Some(at)) => Some(Origin::Filled(at, *cell)),
                (NewValues::Fill(cell), None) => Some(Origin::Constant(*cell)),
            });
            edited.unwrap_or(match at {
                Some(at) if input.columns[at].kind == column.kind => Origin::Input(at),
                Some(at) => Origin::Converted(at, input.columns[at].kind, column),
                // Without a key, `before` is the whole row.
                None if image == data::Image::Before && !output.key.is_empty() => Origin::Constant(Cell::ABSENT),
                None => Origin::Constant(Cell::NULL),
            })
        };
        output.columns.iter().enumerate().map(origin).collect()
    }
}

fn store_image(batch: &mut Batch, shape: &Shape, values: Vec<Value>) -> Result<Image> {
    ensure!(
        values.len() == shape.columns.len(),
        "it gave {} values for the {} columns of {shape}",
        values.len(),
        shape.columns.len()
    );
    let image = batch.next_image();
    for (column, value) in shape.columns.iter().zip(values) {
        batch.cells.push(value::store(column, value, &mut batch.data)?);
    }
    Ok(image)
}
