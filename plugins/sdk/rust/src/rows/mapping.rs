//! How an input table's rows are shown to a transform, and how what it returns goes back to the host.

use std::mem::replace;
use std::rc::Rc;

use super::Change;
use super::change::Stamp;
use super::table::Table;
use crate::{Column, Failure, Op, Result, Row, Shape, TableId, Value};

pub(super) struct Mapping {
    pub table: Rc<Table>,
    /// For each shown column, the input's column that it comes from.
    sources: Vec<Option<usize>>,
}

impl Mapping {
    pub fn new(input: &[Column], output: &Shape) -> Self {
        let table = Table::new(output, input);
        let sources = table.columns.iter().map(|column| input.iter().position(|old| old.id == column.id)).collect();
        Self { table: Rc::new(table), sources }
    }

    pub fn show(&self, row: Row, stamp: Stamp) -> Change {
        let arrange = |image: Option<Vec<Value>>, is_partial: bool| {
            let (mut values, added) = (image?, if is_partial { Value::Absent } else { Value::Null });
            let take = |at: &Option<usize>| at.map_or(added.clone(), |at| replace(&mut values[at], Value::Absent));
            Some(self.sources.iter().map(take).collect())
        };
        // An added column may follow from an omitted value, and a null would then overwrite what the sinks have.
        let omits = row.op == Op::Update && row.after.iter().flatten().any(|value| matches!(value, Value::Absent));
        // Without a key, `before` is the whole row.
        let images = [arrange(row.before, !self.table.key.is_empty()), arrange(row.after, omits)];
        let mut change = Change::new(row.op, &self.table, images, stamp);
        if let Some(after) = change.after.as_mut().filter(|_| omits) {
            // Left to itself, the host would give them null.
            after.edited.extend((0..self.sources.len()).filter(|&index| self.sources[index].is_none()));
        }
        change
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
                        self.table.key.iter().for_each(|&at| before.values[at] = key.values[at].clone());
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

    pub fn hand_back(&self, change: Change, table: TableId, origin: u32) -> Row {
        let [before, after] = [change.before, change.after].map(|image| {
            let mut values = image?.values;
            values.truncate(self.table.width);
            Some(values)
        });
        Row { op: change.op, table, before, after, origin }
    }
}
