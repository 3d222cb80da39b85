//! Tells the host what a transform has made of a batch, in the cheapest way that says it all.

use std::collections::BTreeSet;
use std::mem;

use super::mapping::Mapping;
use super::{Change, Row};
use crate::{Batch, Image, Op, TableId, Value};

/// What became of one change.
pub(super) struct Outcome<'a> {
    pub op: Op,
    pub table: TableId,
    pub mapping: &'a Mapping,
    /// Those of the images that it was shown with.
    pub serials: [Option<u64>; 2],
    pub made: Vec<Change>,
}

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

pub(super) fn report(batch: &Batch, outcomes: Vec<Outcome<'_>>) {
    if outcomes.iter().all(Outcome::is_edit) { edit(batch, outcomes) } else { replace(batch, outcomes) }
}

/// Only the columns in which some value was set cross to the host.
fn edit(batch: &Batch, mut outcomes: Vec<Outcome<'_>>) {
    let route = |each: &Outcome| (!each.made.is_empty() || !each.has_row()).then_some(each.table);
    let routes: Vec<Option<TableId>> = outcomes.iter().map(route).collect();
    if routes.contains(&None) {
        batch.route(&routes);
    }
    outcomes.sort_by_key(|outcome| outcome.table);
    for own in outcomes.chunk_by_mut(|one, next| one.table == next.table) {
        let (id, table) = (own[0].table, &own[0].mapping.table);
        for side in [Image::Before, Image::After] {
            let mut edited = BTreeSet::<usize>::new();
            own.iter_mut().filter_map(|each| each.image(side)).for_each(|row| edited.extend(&row.edited));
            for &index in edited.range(..table.width) {
                let take = |row: &mut Row| mem::replace(&mut row.values[index], Value::Absent);
                let values: Vec<Value> =
                    own.iter_mut().map(|each| each.image(side).map_or(Value::Absent, take)).collect();
                batch.set_column(id, table.columns[index].id, side, &values);
            }
        }
    }
}

fn replace(batch: &Batch, outcomes: Vec<Outcome<'_>>) {
    let mut rows = Vec::with_capacity(outcomes.len());
    for (outcome, origin) in outcomes.into_iter().zip(0..) {
        let Outcome { op, table, mapping, .. } = outcome;
        if !outcome.has_row() {
            rows.push(crate::Row { op, table, before: None, after: None, origin });
        }
        rows.extend(outcome.made.into_iter().map(|change| mapping.hand_back(change, table, origin)));
    }
    batch.replace(&rows);
}
