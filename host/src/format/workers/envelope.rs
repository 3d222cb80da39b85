//! One event as a message's value.
//!
//! It is a run of fields, and then their CRC-32. A number is in LEB128. Bytes have their length plus two before them,
//! or are 0 for null and 1 for absent. The fields are the version, the op, the errand, the shape's digest, the id's
//! three numbers and its suffix, the transaction's id, time and position, the previous shape's digest, the statement,
//! and for `before` and `after` whether it is there, and its values.

use std::sync::Arc;

use super::Digest;
use crate::change::{Batch, Cell, Errand, Event, EventId, Image, Kind, Op, Position, Relay, Shape, Transaction};

const VERSION: u64 = 1;
const OPS: [Op; 7] = [Op::Read, Op::Insert, Op::Update, Op::Delete, Op::Truncate, Op::Schema, Op::Drop];
const ERRANDS: [Errand; 3] = [Errand::Ordinary, Errand::Replayed, Errand::Correcting];
const NULL: u64 = 0;
const ABSENT: u64 = 1;
const DAMAGED: &str = "its value is damaged";

/// Says why a message can't be read, and shows nothing of it.
type Result<T> = std::result::Result<T, &'static str>;

fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_number(out, bytes.map_or(NULL, |bytes| bytes.len() as u64 + 2));
    out.extend_from_slice(bytes.unwrap_or_default());
}

fn put_optional(out: &mut Vec<u8>, number: Option<u64>) {
    out.push(number.is_some().into());
    number.into_iter().for_each(|number| put_number(out, number));
}

pub fn write(batch: &Batch, event: &Event, (shape, previous): (Digest, Option<Digest>), position: &[u8]) -> Vec<u8> {
    let (mut out, transaction) = (Vec::with_capacity(256), batch.transaction(event));
    let errand = ERRANDS.iter().position(|errand| *errand == batch.errand).unwrap_or_default();
    for number in [VERSION, event.op as u64, errand as u64, shape, transaction.order, event.id.count, event.id.serial] {
        put_number(&mut out, number);
    }
    put_bytes(&mut out, event.id.suffix.bytes(&batch.data));
    put_bytes(&mut out, transaction.id.bytes(&batch.data));
    put_optional(&mut out, transaction.time.map(i64::cast_unsigned));
    put_bytes(&mut out, Some(position));
    put_optional(&mut out, previous);
    put_bytes(&mut out, batch.ddl.as_deref().map(str::as_bytes));
    for image in [event.before, event.after] {
        out.push(image.is_some().into());
        for &cell in batch.image(event, image).unwrap_or_default() {
            match cell {
                Cell::ABSENT => put_number(&mut out, ABSENT),
                _ => put_bytes(&mut out, cell.bytes(&batch.data)),
            }
        }
    }
    let checksum = crc32fast::hash(&out);
    out.extend_from_slice(&checksum.to_le_bytes());
    out
}

#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(DAMAGED)?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(DAMAGED)
    }

    fn one_of<T: Clone>(&mut self, choices: &[T]) -> Result<T> {
        choices.get(self.number()? as usize).cloned().ok_or(DAMAGED)
    }

    fn optional(&mut self) -> Result<Option<u64>> {
        (self.number()? != 0).then(|| self.number()).transpose()
    }

    /// The inner error is a cell without a value.
    fn bytes(&mut self) -> Result<std::result::Result<&'a [u8], Cell>> {
        match self.number()? {
            NULL => Ok(Err(Cell::NULL)),
            ABSENT => Ok(Err(Cell::ABSENT)),
            length => self.0.split_off(..length as usize - 2).map(Ok).ok_or(DAMAGED),
        }
    }

    fn text(&mut self) -> Result<Option<&'a str>> {
        self.bytes()?.ok().map(|bytes| str::from_utf8(bytes).map_err(|_| DAMAGED)).transpose()
    }

    fn image(&mut self, shape: &Shape, batch: &mut Batch) -> Result<Option<Image>> {
        let image = (self.number()? != 0).then(|| batch.next_image());
        for column in shape.columns.iter().filter(|_| image.is_some()) {
            let cell = match self.bytes()? {
                Ok(bytes) if column.kind != Kind::Bytes && str::from_utf8(bytes).is_err() => return Err(DAMAGED),
                Ok(bytes) => Cell::append(&mut batch.data, bytes),
                Err(cell) => cell,
            };
            batch.cells.push(cell);
        }
        Ok(image)
    }
}

/// An event whose rows are still to be read, since that takes its shape.
pub struct Envelope<'a> {
    pub op: Op,
    pub errand: Errand,
    pub shape: Digest,
    pub previous: Option<Digest>,
    pub ddl: Option<&'a str>,
    /// Its transaction's.
    pub order: u64,
    /// These three are its id's.
    pub count: u64,
    serial: u64,
    pub suffix: &'a str,
    transaction: Option<&'a str>,
    pub time: Option<i64>,
    /// In JSON.
    pub position: &'a str,
    images: Fields<'a>,
}

impl<'a> Envelope<'a> {
    pub fn open(value: &'a [u8]) -> Result<Self> {
        let (fields, checksum) = value.split_last_chunk().ok_or(DAMAGED)?;
        if crc32fast::hash(fields) != u32::from_le_bytes(*checksum) {
            return Err(DAMAGED);
        }
        let mut fields = Fields(fields);
        if fields.number()? != VERSION {
            return Err("a later version of tailrace has written it; upgrade the workers before the reader");
        }
        // The fields are read in the order in which they stand here.
        Ok(Self {
            op: fields.one_of(&OPS)?,
            errand: fields.one_of(&ERRANDS)?,
            shape: fields.number()?,
            order: fields.number()?,
            count: fields.number()?,
            serial: fields.number()?,
            suffix: fields.text()?.unwrap_or_default(),
            transaction: fields.text()?,
            time: fields.optional()?.map(u64::cast_signed),
            position: fields.text()?.unwrap_or_default(),
            previous: fields.optional()?,
            ddl: fields.text()?,
            images: fields,
        })
    }

    pub fn only_announces(&self) -> bool {
        self.op == Op::Schema && (self.count, self.serial, self.previous) == (0, 0, None)
    }

    /// The event is a transaction by itself, since the rest of its own is in other partitions.
    pub fn append_to(&self, batch: &mut Batch, shape: &Arc<Shape>, position: Position, relay: Relay) -> Result<()> {
        let mut images = self.images;
        let (before, after) = (images.image(shape, batch)?, images.image(shape, batch)?);
        if !images.0.is_empty() || before.or(after).is_some() != self.op.has_row() {
            return Err("it does not fit its table's shape");
        }
        let mut cell = |text: &str| Cell::spanning(0..text.len()).copied(text.as_bytes(), &mut batch.data);
        let id = EventId { count: self.count, serial: self.serial, suffix: cell(self.suffix) };
        let transaction = Transaction {
            id: self.transaction.map_or(Cell::NULL, cell),
            time: self.time,
            ends: true,
            relay: Some(relay),
            ..Transaction::between(self.order, position)
        };
        let (op, shape) = (self.op, Shape::intern(&mut batch.shapes, shape));
        batch.events.push(Event { op, id, shape, transaction: batch.transactions.len() as u32, before, after });
        batch.transactions.push(transaction);
        Ok(())
    }
}
