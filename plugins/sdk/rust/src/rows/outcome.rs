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

/// `size` is that of the packed batch.
pub(super) fn report(batch: &Batch, outcomes: Vec<Outcome<'_>>, size: usize) {
    let (mut sets, mut cells) = (0, 0);
    for (_, row) in outcomes.iter().flat_map(|outcome| &outcome.made).flat_map(images) {
        sets += row.values.sets;
        cells += row.table.width;
    }
    // A typed value costs about as much to hand over as five packed ones, or as 400 packed bytes. A `truncate` or a
    // `drop` is left to the host where it can be, since the host knows whether the table is shared.
    let is_packing_cheaper = sets > cells / 5 + size / 400 && outcomes.iter().all(Outcome::has_row);
    if is_packing_cheaper || !outcomes.iter().all(Outcome::is_edit) {
        replace(batch, outcomes, size);
    } else {
        route(batch, &outcomes);
        if sets > 0 {
            set_columns(batch, outcomes);
        }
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

fn replace(batch: &Batch, outcomes: Vec<Outcome<'_>>, size: usize) {
    let mut rows = RowWriter::with_capacity(size);
    for (outcome, origin) in outcomes.into_iter().zip(0..) {
        if !outcome.has_row() {
            rows.start(outcome.op, outcome.table, origin);
        }
        for change in &outcome.made {
            rows.start(change.op, outcome.table, origin);
            if images(change).any(|(side, row)| row.values.write(&row.table, &mut rows.image(side)).is_err()) {
                // Given the typed values, the host stops the call, and says which of them does not fit.
                return batch.replace(&[typed(change, outcome.table, origin)]);
            }
        }
    }
    batch.replace_packed(rows.bytes());
}

fn typed(change: &Change, table: TableId, origin: u32) -> crate::Row {
    let values = |row: &Row| (0..row.table.width).map(|index| row.at(index).clone()).collect();
    let (before, after) = (change.before.as_ref().map(values), change.after.as_ref().map(values));
    crate::Row { op: change.op, table, before, after, origin }
}
