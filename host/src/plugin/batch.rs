//! The `batch` resource.

use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure, format_err};

use super::bindings::data::{self, Host, HostBatch, Row, Value};
use super::budget::Charge;
use super::edits::Edits;
use super::encoded::EncodedHandle;
use super::indexed::IndexedBatch;
use super::instance::State;
use super::shape::ShapeHandle;
use super::{Output, packed, refusal, value};
use crate::change::{Batch, Cell, ColumnId, Errand, Event, Image, Op, TableId};
use crate::checkpoint::Watermark;
use crate::clock::micros_now;
use crate::error::Error;
use crate::format::Message;

const MOST_MADE_TABLES: usize = 10_000;

pub struct BatchHandle {
    input: IndexedBatch,
    /// `None` in a sink.
    edits: Option<Edits>,
    /// For the changes before it. `None` in a transform.
    before: Option<Watermark>,
    /// When the plugin was given it, so that each encoding of it is the same.
    given: i64,
    _charge: Option<Charge>,
}

impl BatchHandle {
    pub fn editable(batch: &Arc<Batch>, edits: Edits) -> Self {
        Self { input: IndexedBatch::new(batch), edits: Some(edits), before: None, given: micros_now(), _charge: None }
    }

    pub fn keepable(batch: &Arc<Batch>, before: &Watermark, charge: Charge) -> Self {
        Self {
            input: IndexedBatch::new(batch),
            edits: None,
            before: Some(before.clone()),
            given: micros_now(),
            _charge: Some(charge),
        }
    }

    pub fn into_edits(self) -> Option<Edits> {
        self.edits
    }
}

type Handle = Resource<BatchHandle>;

const OPS: [(Op, data::Op); 7] = [
    (Op::Read, data::Op::Read),
    (Op::Insert, data::Op::Insert),
    (Op::Update, data::Op::Update),
    (Op::Delete, data::Op::Delete),
    (Op::Truncate, data::Op::Truncate),
    (Op::Schema, data::Op::Schema),
    (Op::Drop, data::Op::Drop),
];

/// Both enums have their cases in the same order.
pub fn host_op(op: data::Op) -> Op {
    OPS[op as usize].0
}

/// The op with this index in the interface's enum.
pub fn op_at(index: u8) -> Option<Op> {
    OPS.get(usize::from(index)).map(|&(op, _)| op)
}

impl State {
    fn batch(&self, this: &Handle) -> Result<&Arc<Batch>> {
        Ok(&self.table.get(this)?.input.batch)
    }

    fn edits(&mut self, this: &Handle) -> Result<(&IndexedBatch, &mut Edits)> {
        let BatchHandle { input, edits, .. } = self.table.get_mut(this)?;
        Ok((input, edits.as_mut().ok_or_else(|| format_err!("a sink can't edit a batch"))?))
    }

    fn each_event<T>(&self, this: &Handle, read: impl Fn(&Batch, &Event) -> T) -> Result<Vec<T>> {
        let batch = self.batch(this)?;
        Ok(batch.events.iter().map(|event| read(batch, event)).collect())
    }
}

impl Host for State {}

impl HostBatch for State {
    fn len(&mut self, this: Handle) -> Result<u32> {
        Ok(self.batch(&this)?.events.len() as u32)
    }

    fn tables(&mut self, this: Handle) -> Result<Vec<TableId>> {
        Ok(self.batch(&this)?.shapes.iter().map(|shape| shape.id).collect())
    }

    fn row_tables(&mut self, this: Handle) -> Result<Vec<TableId>> {
        self.each_event(&this, |batch, event| batch.shape(event).id)
    }

    fn ops(&mut self, this: Handle) -> Result<Vec<data::Op>> {
        self.each_event(&this, |_, event| OPS[event.op as usize].1)
    }

    fn omissions(&mut self, this: Handle) -> Result<Vec<bool>> {
        self.each_event(&this, |batch, event| {
            batch.image(event, event.after).is_some_and(|cells| cells.contains(&Cell::ABSENT))
        })
    }

    fn corrects(&mut self, this: Handle) -> Result<bool> {
        Ok(self.batch(&this)?.errand == Errand::Correcting)
    }

    fn ids(&mut self, this: Handle) -> Result<Vec<String>> {
        self.each_event(&this, Batch::id)
    }

    fn times(&mut self, this: Handle) -> Result<Vec<Option<i64>>> {
        self.each_event(&this, |batch, event| batch.transaction(event).time)
    }

    fn transaction_ends(&mut self, this: Handle) -> Result<Vec<u32>> {
        let batch = self.batch(&this)?;
        Ok((0..batch.events.len()).filter(|&index| batch.ends_transaction(index)).map(|index| index as u32).collect())
    }

    fn rows(&mut self, this: Handle) -> Result<Vec<Row>> {
        let batch = self.batch(&this)?;
        let row = |(event, origin): (&Event, u32)| {
            let shape = batch.shape(event);
            let values = |image: Option<Image>| {
                let cells = shape.columns.iter().zip(batch.image(event, image)?);
                Some(cells.map(|(column, &cell)| value::load(column.kind, cell, &batch.data)).collect())
            };
            let op = OPS[event.op as usize].1;
            Row { op, table: shape.id, before: values(event.before), after: values(event.after), origin }
        };
        Ok(batch.events.iter().zip(0..).map(row).collect())
    }

    fn column(&mut self, this: Handle, table: TableId, column: ColumnId, image: data::Image) -> Result<Vec<Value>> {
        let input = &self.table.get(&this)?.input;
        let (batch, index) = (&input.batch, input.shape_index(table)?);
        let shape = &batch.shapes[index];
        let at = shape.index_of(column).ok_or_else(|| format_err!("{shape} has no column {column}"))?;
        let load = |event: &Event| {
            let cells = batch.image(event, if image == data::Image::Before { event.before } else { event.after });
            cells.map_or(Value::Absent, |cells| value::load(shape.columns[at].kind, cells[at], &batch.data))
        };
        Ok(input.events_of(index).map(load).collect())
    }

    fn pack(&mut self, this: Handle) -> Result<Vec<u8>> {
        Ok(packed::pack(self.batch(&this)?))
    }

    fn pack_stamps(&mut self, this: Handle) -> Result<Vec<u8>> {
        Ok(packed::pack_stamps(self.batch(&this)?))
    }

    fn encode(&mut self, this: Handle, format: String) -> Result<Resource<EncodedHandle>> {
        let batch = self.batch(&this)?.clone();
        let encoder = self.encoder.at(self.table.get(&this)?.given);
        let lines = encoder.encode(&format, &batch).map_err(wasmtime::Error::msg)?;
        let charge = self.handles.charge(lines.bytes.capacity())?;
        Ok(self.table.push(EncodedHandle::new(lines, charge))?)
    }

    fn messages(&mut self, this: Handle, format: String, by_key: bool) -> Result<Vec<data::Message>> {
        let batch = self.batch(&this)?.clone();
        let convert = |Message { origin, op, table, id, key, value, headers }| data::Message {
            origin,
            op: OPS[op as usize].1,
            table,
            id,
            key,
            value,
            headers,
        };
        let encoder = self.encoder.at(self.table.get(&this)?.given);
        let messages = encoder.messages(&format, by_key, &batch).map_err(wasmtime::Error::msg)?;
        Ok(messages.into_iter().map(convert).collect())
    }

    fn watermark_before(&mut self, this: Handle, row: u32) -> Result<Vec<u8>> {
        let BatchHandle { input: IndexedBatch { batch, .. }, before, .. } = self.table.get(&this)?;
        let before = before.clone().ok_or_else(|| format_err!("only a sink has a watermark"))?;
        let event = batch.events.get(row as usize).ok_or_else(|| format_err!("the batch has no row {row}"))?;
        let mut earlier = batch.events[..row as usize].iter().rev();
        let last = earlier.find(|other| batch.place(other) != batch.place(event));
        Ok(last.and_then(|last| Watermark::after(batch, last)).unwrap_or_default().max(before).to_bytes())
    }

    fn set_column(
        &mut self,
        this: Handle,
        table: TableId,
        column: ColumnId,
        image: data::Image,
        values: Vec<Value>,
    ) -> Result<()> {
        let (input, edits) = self.edits(&this)?;
        edits.set_column(input, table, column, image, values)
    }

    fn fill_column(&mut self, this: Handle, table: TableId, column: ColumnId, value: Value) -> Result<()> {
        let (input, edits) = self.edits(&this)?;
        edits.fill_column(input, table, column, value)
    }

    fn route(&mut self, this: Handle, tables: Vec<Option<TableId>>) -> Result<()> {
        let (input, edits) = self.edits(&this)?;
        edits.route(&input.batch, &tables)
    }

    fn set_ops(&mut self, this: Handle, ops: Vec<data::Op>) -> Result<()> {
        let (input, edits) = self.edits(&this)?;
        edits.set_ops(&input.batch, ops.into_iter().map(host_op).collect())
    }

    fn add_output(&mut self, this: Handle, table: TableId, output: Resource<ShapeHandle>) -> Result<()> {
        let output = Output { is_shared: true, ..self.table.get(&output)?.output()? };
        self.made_tables.insert(output.shape.id);
        if self.made_tables.len() > MOST_MADE_TABLES {
            return Err(Error::failure(format!("it has made more than the limit of {MOST_MADE_TABLES} tables")).into());
        }
        let (input, edits) = self.edits(&this)?;
        edits.add_output(input, table, output)
    }

    fn replace(&mut self, this: Handle, rows: Vec<Row>) -> Result<()> {
        let (input, edits) = self.edits(&this)?;
        edits.replace(&input.batch, rows)
    }

    fn replace_packed(&mut self, this: Handle, rows: Vec<u8>) -> Result<()> {
        let (input, edits) = self.edits(&this)?;
        edits.replace_packed(&input.batch, rows)
    }

    /// A sink may commit past the row next, so its letter is stored here. A transform's are stored after its call.
    async fn reject(&mut self, this: Handle, row: u32, reason: String) -> Result<()> {
        let (index, reason) = (row as usize, self.voice.clean(&reason));
        let BatchHandle { input: IndexedBatch { batch, .. }, edits, .. } = self.table.get_mut(&this)?;
        ensure!(index < batch.events.len(), "the batch has no row {row} to reject");
        match (self.letterbox.as_ref().filter(|_| batch.events[index].op.has_row()), edits) {
            (None, _) => return Err(refusal(batch, index, &reason).into()),
            (Some(_), Some(edits)) => drop(edits.rejected.entry(index).or_insert(reason)),
            (Some(letterbox), None) => letterbox.keep(batch, [(index, reason)].into()).await?,
        }
        Ok(())
    }

    fn drop(&mut self, this: Handle) -> Result<()> {
        self.release(this)
    }
}
