//! The events of a test, as the batches that a source would have made of them.
//!
//! Watermarks work only on ids that rise within one epoch. So an event keeps its id if that holds, and is given the
//! next one otherwise, as where it has none or where two recordings were joined.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::records::Records;
use crate::change::{Batch, Event, EventId, Op, Place, Position, Reshape, Shape, Transaction};
use crate::error::Result;
use crate::format::parse::{Guess, Id, Line};

/// 2026-01-01T00:00:00Z
const USUAL_TIME: i64 = 1_767_225_600_000_000;

#[derive(Clone, Default)]
pub struct Feed {
    /// Each with the index of its first event.
    batches: Vec<(usize, Arc<Batch>)>,
    /// The indexes of the events before which no transaction is open.
    pub breaks: Vec<usize>,
    /// Each table as it first was.
    pub first_shapes: Vec<Arc<Shape>>,
    pub epoch: u64,
    /// The last position, if the events are MySQL's.
    pub binlog: Option<Position>,
    tables: FxHashMap<(String, String), Arc<Shape>>,
    /// That of the last logged event, and its `tx`.
    last: (Id, Option<String>),
    serial: u64,
}

impl Feed {
    pub fn append(&mut self, records: &Records) -> Result<()> {
        let objects = records.objects()?;
        let texts: Vec<_> = objects.iter().flat_map(|&at| events_in(at).map(move |text| (at, text))).collect();
        let mut lines = Vec::new();
        for (at, text) in &texts {
            let fault = |fault| records.fault(at, format!("this is no event in the native format: {fault}"));
            lines.push(Line::parse(text).map_err(fault)?);
        }
        if self.batches.is_empty() {
            self.epoch = lines.iter().find_map(|line| line.id.as_ref()).map_or(1, |id| id.epoch);
        }
        let guesses = guess(&lines);
        for (index, (line, (at, _))) in lines.into_iter().zip(&texts).enumerate() {
            self.push(line, guesses.get(&index)).map_err(|fault| records.fault(at, fault))?;
        }
        Ok(())
    }

    fn push(&mut self, mut line: Line<'_>, guess: Option<&Guess>) -> Result<(), String> {
        let (schema, table) = line.earlier_name();
        let known = self.tables.remove(&(schema.into(), table.into()));
        let (id, is_new) =
            (known.as_ref().map_or(self.first_shapes.len() as u64 + 1, |known| known.id), known.is_none());
        let (shape, previous) = match (line.op, known) {
            (Op::Schema, known) => {
                let shape = line.shape(id, known.as_deref())?;
                let previous = known.unwrap_or_else(|| line.unrenamed(shape.clone()).into());
                (Arc::new(shape), Some(previous))
            }
            (_, Some(known)) => (known, None),
            (_, None) => (guess.unwrap_or(&Guess::default()).shape(id, schema, table).into(), None),
        };
        self.first_shapes.extend(is_new.then(|| previous.clone().unwrap_or_else(|| shape.clone())));
        if line.op != Op::Drop {
            self.tables.insert((line.schema.clone(), line.table.clone()), shape.clone());
        }
        let reshape = previous.filter(|previous| *previous != shape).map(|previous| Reshape { previous });
        let open = self.last.0.place.transaction;
        match (line.op, &reshape, &line.id) {
            (Op::Schema, None, None) => line.id = Some(Id { epoch: self.epoch, ..Id::default() }),
            _ => self.number(&mut line),
        }
        let place = line.id.as_ref().map(|id| id.place).unwrap_or_default();
        if place.transaction != open && place.count > 0 || line.op == Op::Read {
            self.breaks.push(self.count());
        }

        let is_read = line.op == Op::Read;
        let takes = |batch: &Batch| {
            let is_alike = batch.events.first().is_some_and(|first| (first.op == Op::Read) == is_read);
            is_alike && batch.size() < Batch::TARGET_SIZE && line.joins(batch, &shape)
        };
        if !self.batches.last().is_some_and(|(_, batch)| takes(batch)) {
            self.batches.push((self.count(), Arc::new(Batch { reshape, ..Batch::default() })));
        }
        self.batches.last_mut().map_or(Ok(()), |(_, batch)| line.append_to(Arc::make_mut(batch), &shape))?;
        if place.count % 2 == 1 {
            self.end_transaction(place.transaction);
        }
        Ok(())
    }

    fn number(&mut self, line: &mut Line<'_>) {
        let (last, last_tx) = &self.last;
        let rises = |id: &Id| match id.place.count {
            0 => id.serial != 0,
            _ => (id.place, &id.suffix) > (last.place, &last.suffix),
        };
        let (tx, is_short) = (line.tx.clone(), line.id.is_none());
        let id = line.id.take().filter(|id| id.epoch == self.epoch && rises(id)).unwrap_or_else(|| {
            let next = last.place.transaction.saturating_add(1);
            let from = if tx.is_some() && tx == *last_tx { last.place } else { Place { transaction: next, count: 1 } };
            let (place, serial) = match line.op {
                Op::Read => (Place::before(next), self.serial.saturating_add(1)),
                Op::Schema => (Place { count: (from.count | 1) + 1, ..from }, 0),
                _ => (Place { count: (from.count + 1) | 1, ..from }, 0),
            };
            Id { epoch: self.epoch, place, serial, suffix: String::new() }
        });
        if is_short && id.place.count > 0 {
            line.tx.get_or_insert_with(|| id.place.transaction.to_string());
            line.time.get_or_insert(USUAL_TIME);
        }
        match &line.position {
            Some(position @ Position::Mysql { .. }) => self.binlog = Some(position.clone()),
            Some(_) => {}
            None => line.position.clone_from(&self.binlog),
        }
        self.serial = self.serial.max(id.serial);
        if id.place.count > 0 {
            self.last = (id.clone(), tx);
        }
        line.id = Some(id);
    }

    /// The change that was just added ends its transaction, in place of the one before it.
    fn end_transaction(&mut self, order: u64) {
        let batches = self.batches.iter_mut().rev();
        let mut transactions = batches.flat_map(|(_, batch)| Arc::make_mut(batch).transactions.iter_mut().rev());
        let Some(own) = transactions.next().filter(|own| !own.ends) else { return };
        own.ends = true;
        if let Some(earlier) = transactions.find(|earlier| earlier.ends).filter(|earlier| earlier.order == order) {
            earlier.ends = false;
        }
    }

    /// Adds one transaction of so many rows, which repeat those of the sample under new ids. Returns its size.
    pub fn repeat(&mut self, sample: &Batch, rows: usize) -> usize {
        let mut batch = sample.picked((0..sample.events.len()).cycle().take(rows));
        let order = self.last.0.place.transaction.saturating_add(1);
        self.last.0.place.transaction = order;
        batch.transactions = vec![Transaction { order, ends: true, ..batch.transactions[0].clone() }];
        for (nth, event) in (1..).zip(&mut batch.events) {
            (event.id, event.transaction) = (EventId::logged(2 * nth + 1), 0);
        }
        let size = batch.size();
        self.batches.push((self.count(), batch.into()));
        size
    }

    /// The same tables, with no events.
    pub fn emptied(&self) -> Self {
        Self { batches: Vec::new(), breaks: Vec::new(), ..self.clone() }
    }

    pub fn count(&self) -> usize {
        self.batches.last().map_or(0, |(start, batch)| start + batch.events.len())
    }

    pub fn batches(&self) -> impl DoubleEndedIterator<Item = &Batch> {
        self.batches.iter().map(|(_, batch)| &**batch)
    }

    pub fn rows(&self) -> impl DoubleEndedIterator<Item = (&Batch, &Event)> {
        let events = self.batches().flat_map(|batch| batch.events.iter().map(move |event| (batch, event)));
        events.filter(|(_, event)| event.op.has_row())
    }

    pub fn range(&self, Range { start, end }: Range<usize>) -> Vec<Arc<Batch>> {
        let passed = self.batches.partition_point(|(first, batch)| first + batch.events.len() <= start);
        let touched = self.batches[passed..].iter().take_while(|(first, _)| start < end && *first < end);
        let part = |(first, batch): &(usize, Arc<Batch>)| {
            batch.slice(start.saturating_sub(*first)..batch.events.len().min(end - first))
        };
        touched.map(part).collect()
    }

    /// Whether the table has this shape after the last event.
    pub fn ends_with(&self, shape: &Arc<Shape>) -> bool {
        self.tables.get(&(shape.schema.clone(), shape.name.clone())) == Some(shape)
    }
}

/// The object itself, or for a dead letter its table's `schema` event and its own.
fn events_in(object: &str) -> impl Iterator<Item = Cow<'_, str>> {
    #[derive(Deserialize)]
    struct Letter<'a> {
        #[serde(borrow)]
        event: &'a RawValue,
        columns: Option<Value>,
        primary_key: Option<Value>,
    }
    let letter = object.contains(r#""event""#).then(|| serde_json::from_str::<Letter<'_>>(object).ok()).flatten();
    let event = letter.as_ref().map_or(object, |letter| letter.event.get());
    let schema = letter.and_then(|Letter { columns, primary_key, .. }| {
        let (Line { schema, table, .. }, columns) = (Line::parse(event).ok()?, columns?);
        Some(json!({"op": "schema", "schema": schema, "table": table, "columns": columns, "primary_key": primary_key}))
    });
    schema.map(|schema| schema.to_string().into()).into_iter().chain([event.into()])
}

/// For each run of a table's events between its changes of shape, by the index of the first.
fn guess(lines: &[Line<'_>]) -> FxHashMap<usize, Guess> {
    let (mut guesses, mut runs) = (FxHashMap::<usize, Guess>::default(), FxHashMap::default());
    for (index, line) in lines.iter().enumerate() {
        if line.op != Op::Schema {
            guesses.entry(*runs.entry(line.earlier_name()).or_insert(index)).or_default().observe(line);
        }
        if matches!(line.op, Op::Schema | Op::Drop) {
            runs.remove(&line.earlier_name());
        }
    }
    guesses
}
