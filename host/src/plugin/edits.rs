//! A transform's edits to one batch. They are held apart from it until the call has succeeded.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wasmtime::{Result, ensure, format_err};

use super::bindings::data::{self, Row, Value};
use super::indexed::IndexedBatch;
use super::projection::{edit_in_place, project};
use super::replacement::{Given, Replacement};
use super::{Output, value};
use crate::change::{Batch, Cell, ColumnId, Event, Op, TableId};

pub const OVER_LIMIT: &str = "its output for one batch is over its `memory` limit";
pub const OVER_3_GIB: &str = "its output for one batch is over 3 GiB";

#[derive(Default)]
pub struct Edits {
    /// For each of the batch's shapes.
    pub outputs: Vec<Vec<Output>>,
    /// New values. Their cells are already shifted to where these bytes will follow the batch's own.
    pub data: Vec<u8>,
    columns: Vec<ColumnEdit>,
    /// For each of the batch's shapes, an index into `columns`. Empty until there is one.
    newest: Vec<Option<usize>>,
    /// For each event, an index into its table's outputs.
    pub routes: Option<Vec<Option<usize>>>,
    pub ops: Option<Vec<Op>>,
    /// The reasons, by the indexes of the events.
    pub rejected: BTreeMap<usize, String>,
    replacement: Option<Replacement>,
    /// How many more bytes the edits may take.
    pub room: usize,
}

pub struct ColumnEdit {
    /// The same table's edit before this one.
    earlier: Option<usize>,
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

    /// A table's edits, newest first.
    pub fn columns_of(&self, shape: usize) -> impl Iterator<Item = &ColumnEdit> {
        let edit = |index: Option<usize>| index.map(|index| &self.columns[index]);
        std::iter::successors(edit(self.newest.get(shape).copied().flatten()), move |later| edit(later.earlier))
    }

    pub fn add_output(&mut self, input: &IndexedBatch, table: TableId, output: Output) -> Result<()> {
        let shape = input.shape_index(table)?;
        ensure!(self.columns_of(shape).next().is_none(), "it added an output after it had set a column");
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
        input: &IndexedBatch,
        table: TableId,
        column: ColumnId,
        image: data::Image,
        values: Vec<Value>,
    ) -> Result<()> {
        let shape = input.shape_index(table)?;
        let wanted = input.events_of(shape).len();
        ensure!(values.len() == wanted, "it set a column with {} values for {wanted} changes", values.len());
        let mut cells = Vec::with_capacity(wanted);
        let values = values.into_iter().zip(input.events_of(shape).map(Some));
        self.store(&input.batch, shape, column, values, |cell| cells.push(cell))?;
        self.note(shape, column, NewValues::Each(image, cells));
        Ok(())
    }

    pub fn fill_column(&mut self, input: &IndexedBatch, table: TableId, column: ColumnId, value: Value) -> Result<()> {
        let shape = input.shape_index(table)?;
        let (before, mut fill) = (self.data.len(), Cell::NULL);
        self.store(&input.batch, shape, column, [(value, None)], |cell| fill = cell)?;
        // It is stored once, but whatever copies or encodes the batch has it in each image.
        let images: usize = input.events_of(shape).map(|event| event.before.iter().chain(&event.after).count()).sum();
        self.spend(images.saturating_mul(self.data.len() - before))?;
        self.note(shape, column, NewValues::Fill(fill));
        Ok(())
    }

    fn note(&mut self, shape: usize, column: ColumnId, values: NewValues) {
        self.newest.resize(self.outputs.len(), None);
        let earlier = self.newest[shape].replace(self.columns.len());
        self.columns.push(ColumnEdit { earlier, column, values });
    }

    /// Each value comes with the change that it is for, if it is for only one.
    fn store<'a>(
        &mut self,
        batch: &Batch,
        shape: usize,
        id: ColumnId,
        values: impl IntoIterator<Item = (Value, Option<&'a Event>)>,
        mut keep: impl FnMut(Cell),
    ) -> Result<()> {
        let mut columns = self.outputs[shape].iter().filter_map(|output| output.shape.column(id));
        let table = &batch.shapes[shape];
        let column = columns.next().ok_or_else(|| format_err!("no output of {table} has a column {id}"))?;
        ensure!(
            columns.all(|other| other.kind == column.kind),
            "the outputs of {table} differ in the kind of column {id}"
        );
        let (before, mut count) = (self.data.len(), 0);
        let index = table.index_of(id);
        for (value, event) in values {
            let cell = match event.zip(index) {
                Some((event, index)) => Given { batch, event }.store(index, column, value, &mut self.data)?,
                None => value::store(column, value, &mut self.data)?,
            };
            keep(cell.shifted(batch.data.len()));
            count += 1;
        }
        self.spend(self.data.len() - before + count * size_of::<Cell>() + size_of::<ColumnEdit>())?;
        ensure!(batch.data.len() + self.data.len() <= Batch::MAX_DATA, OVER_3_GIB);
        Ok(())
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
        self.replacement = Some(Replacement::from_rows(batch, &self.outputs, self.room, rows)?);
        Ok(())
    }

    pub fn replace_packed(&mut self, batch: &Batch, rows: Vec<u8>) -> Result<()> {
        self.replacement = Some(Replacement::from_packed(batch, &self.outputs, self.room, rows)?);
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
        if is_kept && self.routes.is_none() && self.ops.is_none() && edit_in_place(&self, batch)? {
            return Ok(());
        }
        let mut shapes = FxHashMap::with_capacity_and_hasher(self.outputs.len(), Default::default());
        for Output { shape, .. } in self.outputs.iter().flatten() {
            ensure!(*shapes.entry(shape.id).or_insert(shape) == shape, "it gave {shape} two shapes in one batch");
        }
        let output = match self.replacement.take() {
            Some(_) if !is_unedited => wasmtime::bail!("it both replaced a batch and edited it"),
            Some(Replacement { batch: output, .. }) if self.rejected.is_empty() => output,
            Some(Replacement { batch: output, made_from }) => {
                output.picked((0..made_from.len()).filter(|&index| !self.rejected.contains_key(&made_from[index])))
            }
            None => project(&self, Arc::make_mut(batch))?,
        };
        *batch = Arc::new(output);
        Ok(())
    }
}
