//! A run of changes in one buffer.
//!
//! Every value is a span of [`Batch::data`], held as the text that the native format gives it, unquoted and unescaped;
//! binary values are held raw. A source copies what the server sent once and points at it, so that no value is ever
//! allocated, and most are never converted.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Audience, Errand, EventId, Position, Relay, Run, Shape};

/// One value: a span of the batch's buffer, or null, or absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    start: u32,
    length: u32,
}

impl Cell {
    pub const NULL: Self = Self { start: 0, length: u32::MAX };
    /// The log did not carry the value.
    pub const ABSENT: Self = Self { start: 0, length: u32::MAX - 1 };
    pub const EMPTY: Self = Self { start: 0, length: 0 };

    /// Offsets past [`Batch::MAX_DATA`] wrap, so whoever fills a buffer checks [`Batch::overflows`] before using it.
    #[inline]
    pub fn spanning(span: Range<usize>) -> Self {
        Self { start: span.start as u32, length: span.len() as u32 }
    }

    pub fn append(data: &mut Vec<u8>, bytes: &[u8]) -> Self {
        let start = data.len();
        data.extend_from_slice(bytes);
        Self::spanning(start..data.len())
    }

    #[inline]
    pub fn has_value(self) -> bool {
        self.length < Self::ABSENT.length
    }

    /// The same value, once its buffer has been appended to one of this length.
    pub fn shifted(self, by: usize) -> Self {
        if self.has_value() { Self { start: self.start.wrapping_add(by as u32), ..self } } else { self }
    }

    /// The same value in another buffer. An empty one is [`Self::EMPTY`], which lies in any buffer.
    pub fn copied(self, from: &[u8], to: &mut Vec<u8>) -> Self {
        self.bytes(from).map_or(self, |bytes| if bytes.is_empty() { Self::EMPTY } else { Self::append(to, bytes) })
    }

    #[inline]
    pub fn span(self) -> Option<Range<usize>> {
        self.has_value().then(|| self.start as usize..self.start as usize + self.length as usize)
    }

    /// The same as [`Self::bytes`], to be copied in blocks.
    #[inline]
    pub fn run(self, data: &[u8]) -> Option<Run<'_>> {
        self.has_value().then(|| Run::first(&data[self.start as usize..], self.length as usize))
    }

    /// `None` if null or absent.
    #[inline]
    pub fn bytes(self, data: &[u8]) -> Option<&[u8]> {
        self.has_value().then(|| &data[self.start as usize..][..self.length as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Read,
    Insert,
    Update,
    Delete,
    Truncate,
    Schema,
    Drop,
}

impl Op {
    #[inline]
    pub fn has_row(self) -> bool {
        matches!(self, Self::Read | Self::Insert | Self::Update | Self::Delete)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
            Self::Truncate => "truncate",
            Self::Schema => "schema",
            Self::Drop => "drop",
        }
    }
}

/// A point in the order of logged changes, which may lie inside a transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    /// Rises with the commit order: on PostgreSQL, the LSN of the commit record; on MySQL, the
    /// number of the binlog and the offset at which the transaction begins.
    pub transaction: u64,
    /// 0 before the transaction, `2n + 1` at its nth change, and `2n` at the schema events that precede that change.
    pub count: u64,
}

impl Place {
    pub const LAST: Self = Self { transaction: u64::MAX, count: u64::MAX };

    /// Before the transaction of this order.
    pub fn before(transaction: u64) -> Self {
        Self { transaction, count: 0 }
    }
}

/// The source transaction of some events, or for events that were never logged, their point between two.
#[derive(Clone, Debug)]
pub struct Transaction {
    /// See [`Place::transaction`].
    pub order: u64,
    /// The source's own id, as text.
    pub id: Cell,
    /// The commit time, in microseconds since 1970.
    pub time: Option<i64>,
    pub position: Position,
    /// No later batch has changes of this transaction.
    pub ends: bool,
    /// The GTIDs before it, and its rows of other tables. With its id, they find a place within it on another server.
    pub earlier_gtids: Option<Arc<str>>,
    pub uncaptured_rows: u64,
    /// On a worker, where each event is a transaction by itself.
    pub relay: Option<Relay>,
}

impl Transaction {
    pub fn between(order: u64, position: Position) -> Self {
        let (id, time, earlier_gtids, relay) = (Cell::NULL, None, None, None);
        Self { order, id, time, position, ends: false, earlier_gtids, uncaptured_rows: 0, relay }
    }
}

/// Where a row's cells begin in [`Batch::cells`]. It has one for each column of its shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image(pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub op: Op,
    pub id: EventId,
    /// An index into [`Batch::shapes`].
    pub shape: u32,
    /// An index into [`Batch::transactions`].
    pub transaction: u32,
    pub before: Option<Image>,
    pub after: Option<Image>,
}

/// What a `schema` event changes.
#[derive(Clone, Debug)]
pub struct Reshape {
    pub previous: Arc<Shape>,
}

/// Changes to any number of tables, in order. A table has one shape in a batch: a `schema` event is a batch by itself.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub epoch: u64,
    pub audience: Audience,
    pub errand: Errand,
    pub events: Vec<Event>,
    /// Empty, or each event's [`Origin`](super::Origin).
    pub origins: Vec<Cell>,
    pub shapes: Vec<Arc<Shape>>,
    pub transactions: Vec<Transaction>,
    pub cells: Vec<Cell>,
    pub data: Vec<u8>,
    /// Set if the batch is a `schema` event that does more than announce a table.
    pub reshape: Option<Reshape>,
    /// The statement behind a `schema` event, where the log holds it.
    pub ddl: Option<Arc<str>>,
}

impl Batch {
    pub const MAX_DATA: usize = 3 << 30;
    /// Sources end a batch at about this size, so that it stays in the processor's cache.
    pub const TARGET_SIZE: usize = 256 << 10;

    /// An empty batch with room for about as much as this one holds, so that it seldom has to grow.
    pub fn successor(&self) -> Self {
        fn room<T>(like: &[T]) -> Vec<T> {
            Vec::with_capacity((like.len() + like.len() / 8).min(2 * Batch::TARGET_SIZE / size_of::<T>()))
        }
        let (events, transactions) = (room(&self.events), room(&self.transactions));
        Self { events, transactions, cells: room(&self.cells), data: room(&self.data), ..Self::default() }
    }

    /// The memory that the changes take.
    #[inline]
    pub fn size(&self) -> usize {
        self.data.len() + size_of_val(&*self.cells) + size_of_val(&*self.events) + size_of_val(&*self.transactions)
    }

    /// Less the events of whole tables.
    pub fn rows(&self) -> u64 {
        self.events.iter().filter(|event| event.op.has_row()).count() as u64
    }

    /// Those of its transactions, oldest first. A dead letter's is left out, since it says nothing of the stream.
    pub fn commit_times(&self) -> impl DoubleEndedIterator<Item = i64> {
        self.transactions.iter().filter(|_| self.errand == Errand::Ordinary).filter_map(|transaction| transaction.time)
    }

    #[inline]
    pub fn overflows(&self) -> bool {
        self.data.len() > Self::MAX_DATA
    }

    pub fn is_schema(&self) -> bool {
        self.events.first().is_some_and(|event| event.op == Op::Schema)
    }

    #[inline]
    pub fn shape(&self, event: &Event) -> &Arc<Shape> {
        &self.shapes[event.shape as usize]
    }

    #[inline]
    pub fn transaction(&self, event: &Event) -> &Transaction {
        &self.transactions[event.transaction as usize]
    }

    #[inline]
    pub fn next_image(&self) -> Image {
        Image(self.cells.len() as u32)
    }

    #[inline]
    pub fn image(&self, event: &Event, image: Option<Image>) -> Option<&[Cell]> {
        image.map(|Image(start)| &self.cells[start as usize..][..self.shape(event).columns.len()])
    }

    /// A key column's value from before the change. The log carries the old key only where it may differ.
    #[inline]
    pub fn key_cell(&self, event: &Event, column: usize) -> Cell {
        let cell = |image: Option<Image>| image.map(|Image(start)| self.cells[start as usize + column]);
        cell(event.before).filter(|&cell| cell != Cell::ABSENT).or(cell(event.after)).unwrap_or(Cell::ABSENT)
    }

    /// `None` for an event that the log does not hold, which a restart can't recognise.
    #[inline]
    pub fn place(&self, event: &Event) -> Option<Place> {
        (event.id.count > 0).then(|| Place { transaction: self.transaction(event).order, count: event.id.count })
    }

    pub fn ends_transaction(&self, index: usize) -> bool {
        let event = &self.events[index];
        self.transaction(event).ends
            && self.events.get(index + 1).is_none_or(|next| next.transaction != event.transaction)
    }

    /// Says which changes these are, without their values.
    pub fn summary(&self) -> String {
        let (Some(first), Some(last)) = (self.events.first(), self.events.last()) else { return "no changes".into() };
        if self.events.len() == 1 {
            return self.name(first);
        }
        format!("{} changes, from {} to {}", self.events.len(), self.name(first), self.name(last))
    }

    pub fn name(&self, event: &Event) -> String {
        let id = if event.id == EventId::NONE { String::new() } else { format!(" with id {}", self.id(event)) };
        format!("the {} of {}{id}", event.op.name(), self.shape(event))
    }

    /// Says how to get past a change that a plugin can't take.
    pub fn way_past(&self, event: &Event) -> String {
        let position = &self.transaction(event).position;
        let aside = "To set such rows aside, give the plugin `on-error = \"dead-letter\"`. ";
        let past = match self.place(event) {
            _ if self.transaction(event).relay.is_some() => {
                "A worker skips nothing; it goes on once the cause is mended".into()
            }
            Some(_) => format!(
                "To go on without every change up to the end of that transaction, run `tailrace offsets skip-to \
                 '{position}'`"
            ),
            None if self.errand != Errand::Ordinary => "`tailrace dead-letters replay --cancel` ends the replay".into(),
            None => format!("If it is from a snapshot, `tailrace snapshot stop {}` cancels that", self.shape(event)),
        };
        format!("{}{past}", if event.op.has_row() { aside } else { "" })
    }
}
