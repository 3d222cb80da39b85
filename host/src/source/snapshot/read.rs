//! One read: a range or a list of keys, in a short transaction of its own.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::change::{Audience, Batch, Cell, Errand, Event, EventId, Image, Op, Shape, TableId};
use crate::checkpoint::{Key, Range};
use crate::error::{Error, Result};

/// The order of ranges only gains speed. A waiting read holds its locks, and the one before it may need them.
const LONGEST_FOLLOWING: Duration = Duration::from_secs(2);

/// A source's way to read one table.
pub trait Scan: Send + Sync + 'static {
    type Connection: Send + 'static;
    /// Tells which logged changes a read saw.
    type Cut: Send + 'static;

    fn connect(&self) -> impl Future<Output = Result<Self::Connection>> + Send;

    /// Calls [`Task::begin`] before its first row.
    fn read(
        &self,
        task: &mut Task,
        connection: &mut Self::Connection,
    ) -> impl Future<Output = Result<Outcome<Self::Cut>>> + Send;

    /// The literals for a key, from a row that has only those values. `None` if they might not find that row.
    fn key_of(&self, shape: &Shape, cells: &[Cell], data: &[u8]) -> Option<Key>;

    fn hang_up(connection: Self::Connection) -> impl Future<Output = ()> + Send;
}

#[derive(Clone, PartialEq)]
pub enum Part {
    Range(Range),
    Keys(Vec<Key>),
}

pub enum Outcome<Cut> {
    /// `head` is the end of the log after the read.
    Read {
        head: u64,
        cut: Cut,
    },
    /// The table is not as the stream knows it.
    Changed,
    Locked,
    /// A stored key is no longer a value of its type, as after an enum label is renamed.
    KeyInvalid,
    /// Searching by the filter took too long.
    Slow,
    /// The filter made the read fail, with this code. The server's message may quote a row.
    Refused(String),
}

pub(super) enum Report {
    /// Rows will follow. With a key, they are only the range's rows up to it.
    Begun(TableId, Part, Option<Key>),
    Rows(Batch),
}

/// The turn that made this holds the receiver until the read has ended, so reporting can't fail.
pub struct Task {
    pub shape: Arc<Shape>,
    pub part: Part,
    /// The most rows for a range, and for a batch.
    pub most_rows: u64,
    /// What the rows must satisfy, as SQL.
    pub filter: Option<Arc<str>>,
    /// The range ends after so many rows that pass the filter, if the server finds them within [`Self::SEARCH_MS`].
    /// Otherwise all rows count, so that a filter without an index never holds the stream for long.
    pub is_searching: bool,
    /// Whether it matters which logged changes the read saw. Knowing that can take locks.
    pub needs_cut: bool,
    pub rows: Rows,
    /// The values of the keys that give a `delete` if no row has them.
    pub(super) sought: Vec<Vec<String>>,
    pub(super) audience: Audience,
    pub(super) reports: mpsc::Sender<Report>,
    /// Cancelled at the end of the read whose rows should go first.
    pub(super) follows: Option<CancellationToken>,
}

/// The rows that a read has gathered.
#[derive(Default)]
pub struct Rows {
    /// A source appends a row's cells and data, and then calls [`Task::end_row`].
    pub batch: Batch,
    pub count: u64,
    /// Some text had bytes that are invalid in its character set.
    pub lossy: bool,
}

impl Task {
    pub const SEARCH_MS: u32 = 250;

    /// The line breaks end any comment.
    pub fn filtered(&self, condition: String) -> String {
        self.filter.as_ref().map_or(condition.clone(), |filter| format!("{condition} AND (\n{filter}\n)"))
    }

    /// The range that is to be read, if it can be cut short.
    pub fn divisible(&self) -> Option<&Range> {
        match &self.part {
            Part::Range(range) if !self.shape.key.is_empty() => Some(range),
            _ => None,
        }
    }

    /// Cuts the range short after `last`, if that is given, and says that rows will follow.
    pub async fn begin(&mut self, mut last: Option<Key>) {
        let whole = self.part.clone();
        if let Part::Range(range) = &mut self.part {
            last = last.filter(|key| Some(key) != range.through.as_ref());
            range.through = last.clone().or(range.through.take());
        }
        self.reports.send(Report::Begun(self.shape.id, whole, last)).await.ok();
    }

    /// Returns whether it is time for [`Self::send_rows`].
    #[inline]
    pub fn end_row(&mut self) -> Result<bool> {
        let Rows { batch, count, .. } = &mut self.rows;
        if batch.overflows() {
            return Err(Error::failure("a row takes more than the limit of 3 GiB"));
        }
        let after = Some(Image((batch.cells.len() - self.shape.columns.len()) as u32));
        batch.events.push(Event { op: Op::Read, id: EventId::NONE, shape: 0, transaction: 0, before: None, after });
        *count += 1;
        Ok(self.sought.is_empty()
            && (batch.size() >= Batch::TARGET_SIZE || batch.events.len() as u64 >= self.most_rows))
    }

    pub async fn send_rows(&mut self) {
        let next = self.rows.batch.successor();
        let batch = std::mem::replace(&mut self.rows.batch, next);
        self.send(batch).await;
    }

    /// The deletes go first: where a collation ignores case, a key that is gone can equal one that was found.
    pub(super) async fn send_last_rows(&mut self) {
        let (shape, found, mut gone) = (&self.shape, &self.rows.batch, Batch::default());
        let indexes = shape.key_indexes();
        for values in &self.sought {
            let before = Some(gone.next_image());
            let cells = key_cells(shape, values, &mut gone.data);
            let has_key = |event: &Event| {
                indexes.iter().all(|&at| found.key_cell(event, at).bytes(&found.data) == cells[at].bytes(&gone.data))
            };
            if !found.events.iter().any(has_key) {
                gone.cells.extend(cells);
                let (op, id) = (Op::Delete, EventId::NONE);
                gone.events.push(Event { op, id, shape: 0, transaction: 0, before, after: None });
            }
        }
        self.send(gone).await;
        self.send_rows().await;
    }

    async fn send(&mut self, batch: Batch) {
        if let Some(earlier) = self.follows.take() {
            tokio::time::timeout(LONGEST_FOLLOWING, earlier.cancelled()).await.ok();
        }
        if !batch.events.is_empty() {
            let errand = if self.sought.is_empty() { Errand::Ordinary } else { Errand::Correcting };
            let batch = Batch { shapes: vec![self.shape.clone()], audience: self.audience.clone(), errand, ..batch };
            self.reports.send(Report::Rows(batch)).await.ok();
        }
    }
}

/// The literals for a key's values. `None` if they might not find its row.
pub(super) fn literals(values: &[String], shape: &Shape, scan: &impl Scan) -> Option<Key> {
    // Text that was invalid in its character set would find no row, and so delete one that is there.
    let is_exact = values.iter().all(|text| !text.contains(char::REPLACEMENT_CHARACTER));
    let mut data = Vec::new();
    let cells = key_cells(shape, values, &mut data);
    scan.key_of(shape, &cells, &data).filter(|_| is_exact)
}

/// A row that has only its key.
fn key_cells(shape: &Shape, values: &[String], data: &mut Vec<u8>) -> Vec<Cell> {
    let mut cells = vec![Cell::ABSENT; shape.columns.len()];
    for (at, text) in shape.key_indexes().into_iter().zip(values) {
        cells[at] = Cell::append(data, &shape.columns[at].kind.to_bytes(text));
    }
    cells
}
