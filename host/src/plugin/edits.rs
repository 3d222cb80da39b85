//! A transform's edits to one batch. They are held apart from it until the call has succeeded.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wasmtime::{Result, ensure, format_err};

use super::batch::{host_op, shape_index};
use super::bindings::data::{self, Row, Value};
use super::projection::project;
use super::{Output, value};
use crate::change::{Batch, Cell, ColumnId, Event, Image, Op, Shape, TableId};

pub const OVER_LIMIT: &str = "its output for one batch is over its `memory` limit";

#[derive(Default)]
pub struct Edits {
    /// For each of the batch's shapes.
    pub outputs: Vec<Vec<Output>>,
    /// New values. Their cells are already shifted to where these bytes will follow the batch's own.
    pub data: Vec<u8>,
    pub columns: Vec<ColumnEdit>,
    /// For each event, an index into its table's outputs.
    pub routes: Option<Vec<Option<usize>>>,
    pub ops: Option<Vec<Op>>,
    /// The reasons, by the indexes of the events.
    pub rejected: BTreeMap<usize, String>,
    /// With the index of the event that each of its own was made from.
    replacement: Option<(Batch, Vec<usize>)>,
    /// How many more bytes the edits may take.
    pub room: usize,
}

pub struct ColumnEdit {
    pub shape: usize,
    pub column: ColumnId,
    pub values: NewValues,
}

pub enum NewValues {
    Fill(Cell),
    /// One for each of the table's events.
    Each(data::Image, Vec<Cell>),
}

impl Edits {
    pub fn new(outputs: Vec<Vec<Output>>, room: usize) -> Self {
        Self { outputs, room, ..Self::default() }
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(|| format_err!(OVER_LIMIT))?;
        Ok(())
    }

    pub fn add_output(&mut self, batch: &Batch, table: TableId, output: Output) -> Result<()> {
        let shape = shape_index(batch, table)?;
        ensure!(self.columns.iter().all(|edit| edit.shape != shape), "it added an output after it had set a column");
        if !self.outputs[shape].contains(&output) {
            self.spend(super::shape::weight(&output.shape))?;
            self.outputs[shape].push(output);
        }
        Ok(())
    }

    pub fn set_ops(&mut self, batch: &Batch, ops: Vec<Op>) -> Result<()> {
        ensure!(ops.len() == batch.events.len(), "it gave {} ops for {} changes", ops.len(), batch.events.len());
        for (event, &op) in batch.events.iter().zip(&ops) {
            let is_turned = matches!((event.op, op), (Op::Update | Op::Read, Op::Insert | Op::Delete));
            ensure!(op == event.op || is_turned, "it turned a `{}` into a `{}`", event.op.name(), op.name());
        }
        self.ops = Some(ops);
        Ok(())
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
        let before = self.data.len();
        let cell = self.store(batch, shape, column, vec![value])?[0];
        // It is stored once, but whatever copies or encodes the batch has it in each image.
        let own = batch.events.iter().filter(|event| event.shape as usize == shape);
        let images: usize = own.map(|event| event.before.iter().chain(&event.after).count()).sum();
        self.spend(images.saturating_mul(self.data.len() - before))?;
        self.columns.push(ColumnEdit { shape, column, values: NewValues::Fill(cell) });
        Ok(())
    }

    fn store(&mut self, batch: &Batch, shape: usize, id: ColumnId, values: Vec<Value>) -> Result<Vec<Cell>> {
        let mut columns = self.outputs[shape].iter().filter_map(|output| output.shape.column(id));
        let table = &batch.shapes[shape];
        let column = columns.next().ok_or_else(|| format_err!("no output of {table} has a column {id}"))?;
        ensure!(
            columns.all(|other| other.kind == column.kind),
            "the outputs of {table} differ in the kind of column {id}"
        );
        let (before, count) = (self.data.len(), values.len());
        let store = |value| Ok(value::store(column, value, &mut self.data)?.shifted(batch.data.len()));
        let cells = values.into_iter().map(store).collect();
        self.spend(self.data.len() - before + count * size_of::<Cell>() + size_of::<ColumnEdit>())?;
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
            let index = self.outputs[event.shape as usize].iter().position(|output| output.shape.id == table);
            index.map(Some).ok_or_else(|| format_err!("table {table} is no output of {}", batch.shape(event)))
        };
        self.routes = Some(batch.events.iter().zip(tables).map(route).collect::<Result<_>>()?);
        Ok(())
    }

    pub fn replace(&mut self, batch: &Batch, rows: Vec<Row>) -> Result<()> {
        ensure!(rows.is_sorted_by_key(|row| row.origin), "the origins of its rows go down");
        let mut output = Batch { transactions: batch.transactions.clone(), ..batch.blank() };
        let made_from: Vec<usize> = rows.iter().map(|row| row.origin as usize).collect();
        for transaction in &mut output.transactions {
            transaction.id = transaction.id.copied(&batch.data, &mut output.data);
        }
        let (mut rows, mut previous, mut nth) = (rows.into_iter().peekable(), None, 0);
        while let Some(row) = rows.next() {
            let origin =
                batch.events.get(row.origin as usize).ok_or_else(|| format_err!("there is no row {}", row.origin))?;
            let shape =
                self.outputs[origin.shape as usize].iter().map(|each| &each.shape).find(|shape| shape.id == row.table);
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
            let noted = batch.origins.get(row.origin as usize);
            output.origins.extend(noted.map(|noted| noted.copied(&batch.data, &mut output.data)));
            ensure!(output.size() <= self.room, OVER_LIMIT);
        }
        ensure!(!output.overflows(), "its output for one batch is over 3 GiB");
        self.replacement = Some((output, made_from));
        Ok(())
    }

    /// Puts the output in the batch's place.
    pub fn finish(mut self, batch: &mut Arc<Batch>) -> Result<()> {
        let is_unedited = self.columns.is_empty() && self.routes.is_none() && self.ops.is_none();
        let is_same = |(input, outputs): (_, &Vec<Output>)| match &outputs[..] {
            [only] => Arc::ptr_eq(input, &only.shape) && !only.is_shared,
            _ => false,
        };
        let is_kept = self.replacement.is_none() && self.rejected.is_empty();
        if is_unedited && is_kept && batch.shapes.iter().zip(&self.outputs).all(is_same) {
            return Ok(());
        }
        let mut shapes = FxHashMap::default();
        for Output { shape, .. } in self.outputs.iter().flatten() {
            ensure!(*shapes.entry(shape.id).or_insert(shape) == shape, "it gave {shape} two shapes in one batch");
        }
        let output = match self.replacement.take() {
            Some(_) if !is_unedited => wasmtime::bail!("it both replaced a batch and edited it"),
            Some((output, _)) if self.rejected.is_empty() => output,
            Some((output, made_from)) => {
                output.picked((0..made_from.len()).filter(|&index| !self.rejected.contains_key(&made_from[index])))
            }
            None => project(&self, Arc::make_mut(batch))?,
        };
        *batch = Arc::new(output);
        Ok(())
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
