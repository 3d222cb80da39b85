use std::fmt;
use std::rc::{Rc, Weak};
use std::time::{Duration, SystemTime};

use super::Row;
use super::loan::Loan;
use super::table::{Table, unexpected};
use super::values::Packed;
use crate::{Cells, Column, Format, Op, Result, Value};

/// One event of the stream. In a transform, its table and columns are as `shape` has left them.
#[derive(Clone)]
pub struct Change {
    /// A transform may change it, and the images are then fitted to the new one.
    pub op: Op,
    /// As full as the log makes it, which may be only the key, or nothing.
    pub before: Option<Row>,
    pub after: Option<Row>,
    pub(super) table: Rc<Table>,
    stamp: Stamp,
    /// Its batch, in a sink.
    loan: Weak<Loan>,
}

/// What a batch says of a change beside its values.
#[derive(Clone)]
pub(super) struct Stamp {
    pub index: u32,
    id: Id,
    microseconds: Option<i64>,
}

/// An id is kept inline where it fits, which spares each change an allocation.
#[derive(Clone)]
enum Id {
    Short(u8, [u8; Id::INLINE]),
    Long(Box<[u8]>),
}

impl Id {
    const INLINE: usize = 62;

    #[inline]
    fn new(id: &[u8]) -> Self {
        let mut inline = [0; Self::INLINE];
        let Some(start) = inline.get_mut(..id.len()) else { return Self::Long(id.into()) };
        start.copy_from_slice(id);
        Self::Short(id.len() as u8, inline)
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(length, inline) => &inline[..usize::from(*length)],
            Self::Long(id) => id,
        }
    }
}

impl Stamp {
    /// Reads what [`pack_stamps`](crate::Batch::pack_stamps) gives. A change may outlive its batch, so it can't wait
    /// until it is asked.
    pub fn all(packed: &[u8]) -> impl Iterator<Item = Self> {
        let mut cells = Cells(packed);
        (0..).map_while(move |index| {
            let (id, time) = (cells.next()?.bytes()?, cells.next()?.bytes());
            let microseconds = time.and_then(|time| time.try_into().ok()).map(i64::from_le_bytes);
            Some(Self { index, id: Id::new(id), microseconds })
        })
    }
}

impl Change {
    #[inline]
    pub(super) fn new(op: Op, table: &Rc<Table>, before: Option<Row>, after: Option<Row>, stamp: Stamp) -> Self {
        Self { op, before, after, table: table.clone(), stamp, loan: Weak::new() }
    }

    pub(super) fn lent_by(self, loan: &Rc<Loan>) -> Self {
        Self { loan: Rc::downgrade(loan), ..self }
    }

    pub fn schema(&self) -> &str {
        &self.table.schema
    }

    pub fn table(&self) -> &str {
        &self.table.name
    }

    pub fn columns(&self) -> &[Column] {
        &self.table.columns[..self.table.width]
    }

    /// Rises, as text, in the order of delivery. It is empty for a `schema` event that only announces a table.
    pub fn id(&self) -> &str {
        str::from_utf8(self.stamp.id.bytes()).unwrap_or_default()
    }

    /// The commit time. A snapshot's rows have none.
    pub fn time(&self) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH + Duration::from_micros(self.stamp.microseconds?.try_into().ok()?))
    }

    /// The key's columns, from before the change. `None` without a row or a key.
    pub fn key(&self) -> Option<Row> {
        if self.table.key.is_empty() || self.before.is_none() && self.after.is_none() {
            return None;
        }
        let mut key = Row::new(&self.table, Packed::empty(), true);
        for &index in &self.table.key {
            let rows = self.before.iter().chain(&self.after).filter(|row| index < row.table.columns.len());
            let given = rows.map(|row| row.at(index)).find(|value| !matches!(value, Value::Absent));
            key.put(index, given.cloned().unwrap_or(Value::Absent));
        }
        Some(key)
    }

    /// `before` and `after`, as far as it has them.
    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.before.iter_mut().chain(&mut self.after)
    }

    /// For a sink, until its next flush ends: the change as it came, in lines that each end in a line feed. The native
    /// format has one for each change, and others may have none, or two.
    #[track_caller]
    pub fn encode(&self, format: Format) -> Result<String> {
        Ok(self.loan("encode")?.lines(format, self.stamp.index))
    }

    /// For a sink, until its next flush ends: refuses this row, as when the destination has refused a part of a buffer.
    /// The row stops the run, or becomes a dead letter. Give no values in the reason.
    #[track_caller]
    pub fn reject(&self, reason: &str) -> Result<()> {
        self.loan("reject")?.batch.reject(self.stamp.index, reason);
        Ok(())
    }

    #[track_caller]
    fn loan(&self, call: &str) -> Result<Rc<Loan>> {
        match self.loan.upgrade() {
            Some(loan) => Ok(loan),
            None => Err(unexpected(format!("only a sink can call `{call}`, and only until the change is flushed"))),
        }
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all = f.debug_struct("Change");
        all.field("op", &self.op).field("schema", &self.schema()).field("table", &self.table());
        all.field("id", &self.id()).field("before", &self.before).field("after", &self.after).finish()
    }
}
