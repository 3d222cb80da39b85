//! The work tables of gh-ost and pt-online-schema-change.
//!
//! Such a tool fills a copy of a table, and then swaps the two. The copy takes its original's ids, so that the sinks
//! see one table that has changed its shape.

use super::table::Legacy;
use super::{Definition, Name, Schema};
use crate::change::{ColumnId, TableId};

/// More than a table can have, so that a copy's new columns never share an id with those that its original gains.
const COLUMN_GAP: ColumnId = 5000;

impl Schema {
    /// Those that outlive their table are still not to be captured.
    pub(super) fn mark_work_tables(&mut self, table: &Name) {
        for name in self.work_tables(table).cloned().collect::<Vec<_>>() {
            if let Some(definition) = self.edit(&name) {
                definition.was_work = true;
            }
        }
    }

    fn work_tables(&self, table: &Name) -> impl Iterator<Item = &Name> {
        let bound = |first: &str| Name { database: table.database.clone(), table: first.into() };
        self.tables.range(bound("_")..bound("`")).map(|(name, _)| name).filter(|name| name.is_work_of(table))
    }

    /// The table has made way for its copies.
    pub(super) fn bequeath(&mut self, name: &Name, table: &Definition) {
        for copy in self.work_tables(name).filter(|work| work.is_copy_of(name)).cloned().collect::<Vec<_>>() {
            if let Some(definition) = self.edit(&copy) {
                definition.inherit(table);
            }
        }
    }

    /// No copy is to become this table any more. Returns whether one was.
    pub fn disinherit(&mut self, table: TableId) -> bool {
        let is_heir = |name: &&Name| {
            self.definition(name).and_then(|copy| copy.legacy.as_ref()).is_some_and(|legacy| legacy.id == table)
        };
        let heirs: Vec<Name> = self.names().filter(is_heir).cloned().collect();
        for name in &heirs {
            self.edit(name).into_iter().for_each(|copy| copy.legacy = None);
        }
        !heirs.is_empty()
    }

    /// The table that this is a work table of.
    pub(super) fn original(&self, work: &Name) -> Option<&Name> {
        let from = |stem| self.tables.range(stem..).next().map(|(name, _)| name);
        work.stems().filter_map(from).find(|table| work.is_work_of(table))
    }

    /// Whether the name is free, with a copy at hand to take it.
    pub fn awaits_copy(&self, table: &Name) -> bool {
        !self.tables.contains_key(table) && self.work_tables(table).any(|name| name.is_copy_of(table))
    }
}

impl Definition {
    pub(super) fn copy(&mut self, original: &Self) {
        self.succeed(&Self {
            id: self.id,
            last_column: original.last_column + COLUMN_GAP,
            legacy: None,
            ..original.clone()
        });
        (self.is_copy, self.was_work) = (true, false);
    }

    /// For a copy that takes the place of a table: a column that it did not get from that table is still that table's,
    /// if it has the name of one which it lacks.
    fn inherit(&mut self, original: &Self) {
        if !std::mem::replace(&mut self.is_copy, true) {
            // It was read from the catalog, so its ids mean nothing.
            let unused = original.last_column;
            self.columns.iter_mut().for_each(|column| column.id += unused);
            self.last_column += unused;
        }
        for old in &original.columns {
            if let (None, Some(at)) = (self.column(old.id), self.position(&old.name))
                && original.column(self.columns[at].id).is_none()
            {
                self.columns[at].id = old.id;
            }
        }
        self.legacy = Some(Legacy { id: original.id, rewrites: self.copy_rewrites(original) });
    }
}
