//! How an input table's rows are shown to a transform, and how what it returns goes back to the host.

use std::rc::Rc;

use super::change::Stamp;
use super::table::Table;
use super::values::Packed;
use super::{Change, Row};
use crate::{Cell, Column, Failure, Op, Result, Shape, Value};

pub(super) struct Mapping {
    pub table: Rc<Table>,
    /// Whether other inputs feed the output too.
    pub is_shared: bool,
    /// The shown columns that come from none of the input's.
    added: Vec<usize>,
}

impl Mapping {
    pub fn new(input: &[Column], output: &Shape) -> Self {
        let table = Table::new(output, input);
        let added = (0..table.columns.len()).filter(|&index| !table.places.contains(&Some(index))).collect();
        Self { table: Rc::new(table), is_shared: output.shared(), added }
    }

    /// `buffer` is the packed batch that the change was read from.
    #[inline]
    pub fn show(&self, change: crate::Change<'_>, stamp: Stamp, buffer: &Rc<Vec<u8>>) -> Change {
        // An added column may follow from an omitted value, and a null would then overwrite what the sinks have.
        let omits = change.op == Op::Update
            && !self.added.is_empty()
            && change.after.into_iter().flatten().any(|cell| cell == Cell::Absent);
        let row = |cells, is_partial| Row::new(&self.table, Packed::new(cells, buffer), is_partial);
        // Without a key, `before` is the whole row.
        let before = change.before.map(|cells| row(cells, !self.table.key.is_empty()));
        let mut after = change.after.map(|cells| row(cells, omits));
        if let Some(after) = after.as_mut().filter(|_| omits) {
            // Left to itself, the host would give them null.
            self.added.iter().for_each(|&index| after.put(index, Value::Absent));
        }
        Change::new(change.op, &self.table, before, after, stamp)
    }

    /// Gives a change the images that its `op` takes.
    pub fn fit(&self, change: &mut Change) -> Result<()> {
        let refuse = |fault: &str| Err(Failure::Reject(format!("`row` returned {fault}")));
        let tables = change.before.iter().chain(&change.after).map(|row| &row.table);
        if !tables.chain([&change.table]).all(|table| Rc::ptr_eq(table, &self.table)) {
            return refuse("a row of another table, or from before a change of shape");
        }
        let is_keyed = !self.table.key.is_empty();
        match change.op {
            Op::Read | Op::Insert => change.before = None,
            Op::Update if change.before.is_none() && !is_keyed => {
                return refuse("an update without `before`, which a table without a key needs");
            }
            Op::Update => {}
            Op::Delete => {
                // A row that is turned into a delete may have its key only in `after`.
                match (change.after.is_some().then(|| change.key()).flatten(), &mut change.before) {
                    (Some(key), Some(before)) => {
                        self.table.key.iter().for_each(|&at| before.put(at, key.at(at).clone()));
                    }
                    (key, before @ None) => *before = key.or(change.after.take()),
                    (None, Some(_)) => {}
                }
                change.after = None;
                return if change.before.is_some() { Ok(()) } else { refuse("a delete without a row") };
            }
            _ => return refuse("a change whose `op` is not a read, an insert, an update or a delete"),
        }
        if change.after.is_some() { Ok(()) } else { refuse("a change that lacks `after`") }
    }
}
