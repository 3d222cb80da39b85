//! Where a source puts its events. This gives them their ids and cuts them into parcels with marks.

use std::sync::Arc;

use super::Gauges;
use crate::change::{
    Audience, Batch, Cell, Event, EventId, Image, Op, Place, Position, Reshape, Shape, ShapeIndex, Transaction,
};
use crate::checkpoint::{Checkpoint, Edit, Mark, Parcel, PipelineRecord, Receipt, Within};
use crate::queue;

struct Current {
    /// Its `id` is set when it enters a batch.
    transaction: Transaction,
    /// Its index in the open batch, once it has an event there.
    index: Option<u32>,
    changes: u64,
    /// The events so far that precede the current change.
    preludes: usize,
    /// The place's count before its latest row.
    before_row: u64,
}

pub struct Outlet {
    queue: queue::Sender,
    gauges: Arc<Gauges>,
    epoch: u64,
    serial: u64,
    sequence: u64,
    /// The checkpoint that the session began at. The changes up to it were delivered by an earlier one.
    resumed: Checkpoint,
    position: Position,
    place: Place,
    sent: Position,
    current: Option<Current>,
    current_id: Vec<u8>,
    sealed: Vec<Arc<Batch>>,
    /// The sum of their sizes.
    sealed_size: usize,
    /// Of the open batch.
    shapes: ShapeIndex,
    /// Whom the open batch is for.
    audience: Audience,
    /// Goes with the next parcel.
    pub receipt: Option<Receipt>,
    /// See [`Within::uncaptured_rows`].
    pub uncaptured_rows: u64,
    /// The statement that is being followed, for its `schema` events.
    pub statement: Option<Arc<str>>,
    /// The open batch. A source appends cells and data, and then calls [`Self::row`].
    pub batch: Batch,
}

impl Outlet {
    pub fn new(queue: queue::Sender, pipeline: &PipelineRecord, checkpoint: Checkpoint) -> Self {
        Self {
            queue,
            gauges: Arc::default(),
            epoch: pipeline.epoch,
            serial: pipeline.session << 40,
            sequence: 0,
            resumed: checkpoint.clone(),
            position: checkpoint.position.clone(),
            place: Place::default(),
            sent: checkpoint.position,
            current: None,
            current_id: Vec::new(),
            sealed: Vec::new(),
            sealed_size: 0,
            shapes: ShapeIndex::default(),
            audience: Audience::All,
            receipt: None,
            statement: None,
            uncaptured_rows: 0,
            batch: Batch::default(),
        }
    }

    pub fn report_to(&mut self, gauges: Arc<Gauges>) {
        gauges.resume(self.resumed.place.transaction);
        self.gauges = gauges;
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The sequence number that the next mark will have.
    pub fn next_sequence(&self) -> u64 {
        self.sequence + 1
    }

    #[inline]
    pub fn between_transactions(&self) -> bool {
        self.current.is_none()
    }

    pub fn has_events(&self) -> bool {
        !self.batch.events.is_empty() || !self.sealed.is_empty()
    }

    pub fn has_moved(&self) -> bool {
        self.position != self.sent
    }

    pub fn holds_a_whole_transaction(&self) -> bool {
        self.has_events() && self.has_moved()
    }

    /// Batches end between transactions where they can, so that sinks that ask for whole ones get their turn.
    #[inline]
    pub fn is_full(&self) -> bool {
        let size = self.batch.size() + self.sealed_size;
        size >= if self.between_transactions() { Batch::TARGET_SIZE } else { 2 * Batch::TARGET_SIZE }
    }

    /// `position` must lead to the transactions after this one.
    pub fn begin(&mut self, order: u64, id: &[u8], time: i64, position: Position) {
        id.clone_into(&mut self.current_id);
        let transaction = Transaction {
            time: Some(time),
            earlier_gtids: self.position.gtid().cloned(),
            uncaptured_rows: self.uncaptured_rows,
            ..Transaction::between(order, position)
        };
        self.place = Place::before(order);
        self.current = Some(Current { transaction, index: None, changes: 0, preludes: 0, before_row: 0 });
    }

    /// Counts a logged change, whether or not it will be sent. False if an earlier session dealt with it.
    #[inline]
    pub fn next_change(&mut self) -> bool {
        let Some(current) = &mut self.current else { return false };
        (current.changes, current.preludes) = (current.changes + 1, 0);
        Place { count: 2 * current.changes + 1, ..self.place } > self.resumed.place
    }

    /// Counts changes that are not sent.
    pub fn skip_changes(&mut self, count: u64) {
        if let Some(current) = &mut self.current {
            current.changes += count;
        }
    }

    /// Moves past the current change, which is a statement: a restart from a later mark must not follow it again.
    pub fn pass_statement(&mut self) {
        self.statement = None;
        if let Some(current) = &self.current {
            self.place.count = 2 * current.changes + 1;
        }
    }

    /// Moves to a point between transactions, and ends the current one if there is one. Every later transaction must
    /// have at least this `order`.
    pub fn reach(&mut self, position: Position, order: u64) {
        match self.current.take() {
            Some(Current { index: Some(index), .. }) => self.batch.transactions[index as usize].ends = true,
            Some(current) => self.end_sealed(current.transaction.order),
            None => {}
        }
        (self.position, self.place) = (position, Place::before(order));
    }

    /// Says whom the next change is for, before its images are written. False if it is for no sink.
    #[inline]
    pub fn address(&mut self, audience: Option<Audience>) -> bool {
        let Some(audience) = audience else { return false };
        if audience != self.audience {
            self.seal();
            self.audience = audience;
        }
        true
    }

    /// The current change, with images that are in the open batch.
    pub fn row(&mut self, op: Op, shape: &Arc<Shape>, before: Option<Image>, after: Option<Image>) {
        let Some(current) = &mut self.current else { return };
        let batch = &mut self.batch;
        let transaction = *current.index.get_or_insert_with(|| {
            let id = Cell::append(&mut batch.data, &self.current_id);
            batch.transactions.push(Transaction { id, ..current.transaction.clone() });
            batch.transactions.len() as u32 - 1
        });
        current.before_row = std::mem::replace(&mut self.place.count, 2 * current.changes + 1);
        let shape = self.shapes.intern(&mut batch.shapes, shape);
        batch.events.push(Event { op, id: EventId::logged(self.place.count), shape, transaction, before, after });
    }

    /// An event without a row that is no change of its own: inside a transaction it precedes the current change, and
    /// between two it is not in the log at all.
    pub fn table_event(&mut self, op: Op, shape: &Arc<Shape>, reshape: Option<Reshape>) {
        let mut batch =
            Batch { reshape, ddl: self.statement.clone().filter(|_| op == Op::Schema), ..Self::lone(op, shape) };
        let Some(current) = &mut self.current else { return self.unlogged(batch) };
        self.place.count = 2 * current.changes;
        batch.events[0].id = EventId::logged(self.place.count).split(&mut batch.data, current.preludes);
        let id = Cell::append(&mut batch.data, &self.current_id);
        batch.transactions.push(Transaction { id, ..current.transaction.clone() });
        current.preludes += 1;
        self.append(batch);
    }

    /// The table events that `emit` gives are for this sink alone.
    pub fn for_one_sink(&mut self, sink: &str, emit: impl FnOnce(&mut Self)) {
        self.seal();
        let first = self.sealed.len();
        emit(self);
        self.sealed[first..].iter_mut().for_each(|batch| Arc::make_mut(batch).audience = Audience::Only(sink.into()));
    }

    /// Makes a table known to the sinks even if it turns out to have no rows.
    pub fn announce(&mut self, shape: &Arc<Shape>, audience: Audience) {
        let batch = Batch { audience, transactions: vec![self.here()], ..Self::lone(Op::Schema, shape) };
        self.append(batch);
    }

    /// A `truncate` that is not in the log.
    pub fn empty(&mut self, shape: &Arc<Shape>, audience: Audience) {
        self.unlogged(Batch { audience, ..Self::lone(Op::Truncate, shape) });
    }

    /// Events that are not in the log, such as a snapshot's rows. They get their ids here, in the order of delivery.
    pub fn unlogged(&mut self, mut batch: Batch) {
        for event in &mut batch.events {
            self.serial += 1;
            event.id = EventId { serial: self.serial, ..EventId::NONE };
        }
        // A dead letter keeps the id and the time of its own transaction.
        let (id, time) = batch.transactions.first().map_or((Cell::NULL, None), |own| (own.id, own.time));
        batch.transactions = vec![Transaction { id, time, ..self.here() }];
        self.append(batch);
    }

    /// Sends all that has gathered, under one mark. Unless it is `urgent`, an open transaction's latest row may wait
    /// for the next one, since it is not known yet whether that row ends the transaction.
    pub async fn send(&mut self, edits: Vec<Edit>, urgent: bool) {
        // An edit may follow from that row, and must not be stored with a mark that lies before it.
        let held = if urgent || !edits.is_empty() { None } else { self.take_latest_row() };
        let reached = held.as_ref().map_or(self.place, |(_, before)| *before);
        self.seal();
        if let Some((row, _)) = held {
            self.reopen_with(row);
        }
        self.sequence += 1;
        self.sent = self.position.clone();
        let (position, place) = (self.position.clone(), reached.max(self.resumed.place));
        let within = match &self.current {
            _ if reached < place => self.resumed.within.clone(),
            current => current.as_ref().map(|_| Within {
                id: String::from_utf8_lossy(&self.current_id).into(),
                uncaptured_rows: self.uncaptured_rows,
            }),
        };
        let checkpoint = Checkpoint { position, place, within };
        let between_transactions = self.current.is_none() && self.place == place;
        let mark = Mark { sequence: self.sequence, checkpoint, between_transactions, urgent };
        self.sealed_size = 0;
        let batches = std::mem::take(&mut self.sealed);
        self.dispatch(batches, mark, edits).await;
    }

    /// Sends a worker's batches, whose events have the reader's ids.
    pub async fn relay(&mut self, batches: Vec<Arc<Batch>>, position: Position, urgent: bool) {
        self.sequence += 1;
        let checkpoint = Checkpoint::between(position, 0);
        let mark = Mark { sequence: self.sequence, checkpoint, between_transactions: true, urgent };
        self.dispatch(batches, mark, Vec::new()).await;
    }

    async fn dispatch(&mut self, batches: Vec<Arc<Batch>>, mark: Mark, edits: Vec<Edit>) {
        let receipt = self.receipt.take().map(Arc::new);
        let parcel = Parcel { batches, mark, edits, state_bytes: 0, receipt };
        self.gauges.note_sent(&parcel);
        if !self.queue.send(parcel).await {
            // A later stage has failed. Its error ends the session, and this call with it.
            std::future::pending().await
        }
    }

    fn lone(op: Op, shape: &Arc<Shape>) -> Batch {
        let event = Event { op, id: EventId::NONE, shape: 0, transaction: 0, before: None, after: None };
        Batch { events: vec![event], shapes: vec![shape.clone()], ..Batch::default() }
    }

    fn here(&self) -> Transaction {
        Transaction::between(self.place.transaction, self.position.clone())
    }

    /// Takes the current transaction's latest row out of the open batch, and gives the place before it. A large row
    /// stays, since its copy would fill the next batch.
    fn take_latest_row(&mut self) -> Option<(Batch, Place)> {
        let (current, batch) = (self.current.as_ref()?, &self.batch);
        let last = *batch.events.last().filter(|last| Some(last.transaction) == current.index && last.op.has_row())?;
        let cells = [last.before, last.after].into_iter().filter_map(|image| batch.image(&last, image)).flatten();
        let size: usize = cells.filter_map(|cell| cell.bytes(&batch.data)).map(<[u8]>::len).sum();
        if size > Batch::TARGET_SIZE || last.id.count != self.place.count || last.id.count == current.before_row {
            return None;
        }
        let row = batch.picked(std::iter::once(batch.events.len() - 1));
        let before = Place { count: current.before_row, ..self.place };

        // A shape or a transaction that only this row had is the batch's last.
        let Batch { events, shapes, transactions, .. } = &mut self.batch;
        events.pop();
        if events.iter().rev().all(|event| event.shape != last.shape) {
            shapes.pop();
        }
        transactions.truncate(events.last().map_or(0, |event| event.transaction as usize + 1));
        Some((row, before))
    }

    /// Begins the open batch, which is empty and keeps its room, with a row of the current transaction.
    fn reopen_with(&mut self, row: Batch) {
        let batch = &mut self.batch;
        batch.events.extend(row.events);
        batch.cells.extend(row.cells);
        batch.data.extend(row.data);
        (batch.shapes, batch.transactions) = (row.shapes, row.transactions);
        if let Some(current) = &mut self.current {
            current.index = Some(0);
        }
    }

    /// Ends a transaction whose last change is in a sealed batch, if that has not been sent.
    fn end_sealed(&mut self, order: u64) {
        let ends_in_change = |batch: &&mut Arc<Batch>| batch.events.last().is_some_and(|last| last.id.count % 2 == 1);
        if let Some(batch) = self.sealed.iter_mut().rfind(ends_in_change)
            && let Some(last) = Arc::make_mut(batch).transactions.last_mut().filter(|last| last.order == order)
        {
            last.ends = true;
        }
    }

    fn append(&mut self, batch: Batch) {
        self.seal();
        self.sealed_size += batch.size();
        self.sealed.push(Arc::new(Batch { epoch: self.epoch, ..batch }));
    }

    fn seal(&mut self) {
        if self.batch.events.is_empty() {
            // These can only be the images of changes that were not sent.
            self.batch.cells.clear();
            self.batch.data.clear();
            return;
        }
        self.sealed_size += self.batch.size();
        let (next, audience) = (self.batch.successor(), self.audience.clone());
        self.sealed.push(Arc::new(Batch { epoch: self.epoch, audience, ..std::mem::replace(&mut self.batch, next) }));
        if let Some(current) = &mut self.current {
            current.index = None;
        }
    }
}
