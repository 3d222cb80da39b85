//! Tells the host what a transform has made of a batch, in the cheapest way that says it all.

use std::collections::BTreeSet;

use super::mapping::Mapping;
use super::{Change, Row};
use crate::{Batch, Image, Op, RowWriter, TableId, Value};

/// What became of one change.
pub(super) struct Outcome<'a> {
    pub op: Op,
    pub table: TableId,
    pub mapping: &'a Mapping,
    /// Those of the images that it was shown with.
    pub serials: [Option<u64>; 2],
    pub made: Vec<Change>,
}

#[inline]
pub(super) fn serials(change: &Change) -> [Option<u64>; 2] {
    [&change.before, &change.after].map(|image| image.as_ref().map(|row| row.serial))
}

impl Outcome<'_> {
    pub fn has_row(&self) -> bool {
        matches!(self.op, Op::Read | Op::Insert | Op::Update | Op::Delete)
    }

    /// Whether the change is left out, or is the same one with at most other values.
    fn is_edit(&self) -> bool {
        match &self.made[..] {
            [only] => only.op == self.op && serials(only) == self.serials,
            other => other.is_empty(),
        }
    }

    fn image(&mut self, side: Image) -> Option<&mut Row> {
        let change = self.made.first_mut()?;
        if side == Image::Before { change.before.as_mut() } else { change.after.as_mut() }
    }
}

fn images(change: &Change) -> impl Iterator<Item = (Image, &Row)> {
    let before = change.before.as_ref().map(|row| (Image::Before, row));
    before.into_iter().chain(change.after.as_ref().map(|row| (Image::After, row)))
}

/// A batch's outcomes, in order.
pub(super) struct Report<'a> {
    batch: &'a Batch,
    /// That of the packed batch.
    size: usize,
    /// The outcomes so far, for as long as all are edits.
    pending: Vec<Outcome<'a>>,
    /// Once one is not, the batch must be replaced, and each is written here and freed as it comes.
    rows: Option<RowWriter>,
    count: u32,
}

impl<'a> Report<'a> {
    pub fn new(batch: &'a Batch, size: usize) -> Self {
        Self { batch, size, pending: Vec::with_capacity(batch.len() as usize), rows: None, count: 0 }
    }

    #[inline]
    pub fn push(&mut self, outcome: Outcome<'a>) {
        if self.rows.is_none() && !outcome.is_edit() {
            self.rows = Some(self.write_pending());
        }
        match &mut self.rows {
            Some(rows) => write(self.batch, rows, &outcome, self.count),
            None => self.pending.push(outcome),
        }
        self.count += 1;
    }

    pub fn finish(mut self) {
        let (mut sets, mut cells) = (0, 0);
        for (_, row) in self.pending.iter().flat_map(|outcome| &outcome.made).flat_map(images) {
            sets += row.values.sets;
            cells += row.table.width;
        }
        // A typed value costs about as much to hand over as five packed ones, or as 400 packed bytes.
        if sets > cells / 5 + self.size / 400 {
            self.rows = Some(self.write_pending());
        }
        if let Some(rows) = &self.rows {
            return self.batch.replace_packed(rows.bytes());
        }
        route(self.batch, &self.pending);
        if sets > 0 {
            set_columns(self.batch, self.pending);
        }
    }

    fn write_pending(&mut self) -> RowWriter {
        let mut rows = RowWriter::with_capacity(self.size);
        for (outcome, origin) in std::mem::take(&mut self.pending).into_iter().zip(0..) {
            write(self.batch, &mut rows, &outcome, origin);
        }
        rows
    }
}

fn route(batch: &Batch, outcomes: &[Outcome<'_>]) {
    let route = |each: &Outcome| (!each.made.is_empty() || !each.has_row()).then_some(each.table);
    if outcomes.iter().any(|each| route(each).is_none()) {
        batch.route(&outcomes.iter().map(route).collect::<Vec<_>>());
    }
}

/// Only the columns in which some value was set cross to the host.
fn set_columns(batch: &Batch, mut outcomes: Vec<Outcome<'_>>) {
    outcomes.sort_by_key(|outcome| outcome.table);
    for own in outcomes.chunk_by_mut(|one, next| one.table == next.table) {
        let (id, table) = (own[0].table, &own[0].mapping.table);
        for side in [Image::Before, Image::After] {
            let mut edited = BTreeSet::<usize>::new();
            own.iter_mut().filter_map(|each| each.image(side)).for_each(|row| edited.extend(row.values.edited()));
            for &index in edited.range(..table.width) {
                let take = |row: &mut Row| row.values.take(table, index);
                let values: Vec<Value> =
                    own.iter_mut().map(|each| each.image(side).map_or(Value::Absent, take)).collect();
                batch.set_column(id, table.columns[index].id, side, &values);
            }
        }
    }
}

fn write(batch: &Batch, rows: &mut RowWriter, outcome: &Outcome<'_>, origin: u32) {
    // One input's `truncate` or `drop` would wipe the other inputs' rows from a shared table.
    if !outcome.has_row() && !outcome.mapping.is_shared {
        rows.start(outcome.op, outcome.table, origin);
    }
    for change in &outcome.made {
        rows.start(change.op, outcome.table, origin);
        if images(change).any(|(side, row)| row.values.write(&row.table, &mut rows.image(side)).is_err()) {
            // Given the typed values, the host stops the call, and says which of them does not fit.
            batch.replace(&[typed(change, outcome.table, origin)]);
            panic!("the host took a value that does not fit its column");
        }
    }
}

fn typed(change: &Change, table: TableId, origin: u32) -> crate::Row {
    let values = |row: &Row| (0..row.table.width).map(|index| row.at(index).clone()).collect();
    let (before, after) = (change.before.as_ref().map(values), change.after.as_ref().map(values));
    crate::Row { op: change.op, table, before, after, origin }
}
