//! The schema history: every database and table of the server, as of the stream's place in the log.
//!
//! It begins as the catalog at a known position, and then follows the log's statements alone, so a row is read with
//! the definition of its own time however far the catalog has moved on. Each change is stored under the mark that
//! passes its statement. What is stored is thus always the schema at the checkpoint, in one record for each table.

mod alter;
mod follow;
mod form;
mod name;
mod rewrites;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use follow::{Effect, Move, Setting};
pub use form::{Base, Form};
pub use name::{Name, fold};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
pub use table::{Column, Definition, Fallback, Index, IndexKind, Part, Role, looks_like, same_name};

use crate::change::TableId;
use crate::checkpoint::Edit;
use crate::config::Selection;
use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    Table(Arc<Definition>),
    /// A table whose definition is not known, and why.
    Unknown(String),
    /// A view or a sequence.
    Other,
}

#[derive(Clone, Default)]
pub struct Schema {
    /// Each database's default character set.
    databases: BTreeMap<String, String>,
    tables: BTreeMap<Name, Entry>,
    changed_databases: BTreeSet<String>,
    changed_tables: BTreeSet<Name>,
    /// The server has `lower_case_table_names` set.
    folds_case: bool,
}

impl Schema {
    pub fn new(folds_case: bool) -> Self {
        Self { folds_case, ..Self::default() }
    }

    /// A record's key is a JSON array of a database's name, and a table's if it is one.
    pub fn load(records: &BTreeMap<String, Arc<RawValue>>, folds_case: bool) -> Result<Self> {
        let mut schema = Self::new(folds_case);
        for (key, record) in records {
            let mut take = || {
                let mut path = serde_json::from_str::<Vec<String>>(key)?.into_iter();
                match (path.next().unwrap_or_default(), path.next()) {
                    (database, None) => _ = schema.databases.insert(database, serde_json::from_str(record.get())?),
                    (database, Some(table)) => {
                        schema.tables.insert(Name { database, table }, serde_json::from_str(record.get())?);
                    }
                }
                Ok::<_, serde_json::Error>(())
            };
            take()
                .map_err(|cause| Error::failure(format!("the state file's record of {key} is unreadable: {cause}")))?;
        }
        Ok(schema)
    }

    pub fn entry(&self, name: &Name) -> Option<&Entry> {
        self.tables.get(name)
    }

    pub fn definition(&self, name: &Name) -> Option<&Arc<Definition>> {
        if let Some(Entry::Table(definition)) = self.tables.get(name) { Some(definition) } else { None }
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.tables.iter().filter(|(_, entry)| **entry != Entry::Other).map(|(name, _)| name)
    }

    /// Returns what was there.
    pub fn set(&mut self, name: &Name, entry: Option<Entry>) -> Option<Entry> {
        if self.tables.get(name) != entry.as_ref() {
            self.changed_tables.insert(name.clone());
        }
        match entry {
            Some(entry) => self.tables.insert(name.clone(), entry),
            None => self.tables.remove(name).inspect(|_| self.mark_work_tables(name)),
        }
    }

    /// Those that outlive their table are still not to be captured.
    fn mark_work_tables(&mut self, table: &Name) {
        for name in self.work_tables(table).cloned().collect::<Vec<_>>() {
            if let Some(Entry::Table(definition)) = self.tables.get_mut(&name)
                && !definition.was_work
            {
                Arc::make_mut(definition).was_work = true;
                self.changed_tables.insert(name);
            }
        }
    }

    fn work_tables(&self, table: &Name) -> impl Iterator<Item = &Name> {
        let bound = |first: &str| Name { database: table.database.clone(), table: first.into() };
        self.tables.range(bound("_")..bound("`")).map(|(name, _)| name).filter(|name| name.is_work_of(table))
    }

    /// The table has made way for its copies.
    fn bequeath(&mut self, name: &Name, table: &Definition) {
        for copy in self.work_tables(name).filter(|work| work.is_copy_of(name)).cloned().collect::<Vec<_>>() {
            if let Some(Entry::Table(definition)) = self.tables.get_mut(&copy) {
                Arc::make_mut(definition).inherit(table);
                self.changed_tables.insert(copy);
            }
        }
    }

    /// No copy is to become this table any more. Returns whether one was.
    pub fn disinherit(&mut self, table: TableId) -> bool {
        let mut has_heirs = false;
        for (name, entry) in &mut self.tables {
            if let Entry::Table(copy) = entry
                && copy.legacy.as_ref().is_some_and(|legacy| legacy.id == table)
            {
                (Arc::make_mut(copy).legacy, has_heirs) = (None, true);
                self.changed_tables.insert(name.clone());
            }
        }
        has_heirs
    }

    /// The table that this is a work table of.
    fn original(&self, work: &Name) -> Option<&Name> {
        let from = |stem| self.tables.range(stem..).next().map(|(name, _)| name);
        work.stems().filter_map(from).find(|table| work.is_work_of(table))
    }

    /// Whether the name is free, with a copy at hand to take it.
    pub fn awaits_copy(&self, table: &Name) -> bool {
        !self.tables.contains_key(table) && self.work_tables(table).any(|name| name.is_copy_of(table))
    }

    /// Gives the tables of a first reading their ids, in the order of their names.
    pub fn number_tables(&mut self) {
        for (entry, id) in self.tables.values_mut().zip(1..) {
            if let Entry::Table(definition) = entry {
                Arc::make_mut(definition).id = id;
            }
        }
    }

    pub fn set_database(&mut self, name: &str, charset: Option<String>) {
        self.changed_databases.insert(name.into());
        match charset {
            Some(charset) => self.databases.insert(name.into(), charset),
            None => self.databases.remove(name),
        };
    }

    /// Whether the config asks for this table. A wildcard does not ask for the work table of an online schema change.
    pub fn selects(&self, selection: &Selection, name: &Name) -> bool {
        let is_work = || self.original(name).is_some() || self.definition(name).is_some_and(|table| table.was_work);
        name.is_in(selection) && (!is_work() || selection.names(&name.to_string()))
    }

    pub fn has_edits(&self) -> bool {
        !self.changed_databases.is_empty() || !self.changed_tables.is_empty()
    }

    pub fn take_edits(&mut self) -> Vec<Edit> {
        fn edit(path: &[&str], record: Option<&impl Serialize>) -> Edit {
            let record = record.map(|record| to_raw_value(record).expect("a definition is plain data").into());
            Edit::Definition(serde_json::json!(path).to_string(), record)
        }
        let databases = std::mem::take(&mut self.changed_databases).into_iter();
        let tables = std::mem::take(&mut self.changed_tables).into_iter();
        databases
            .map(|name| edit(&[&name], self.databases.get(&name)))
            .chain(tables.map(|name| edit(&[&name.database, &name.table], self.tables.get(&name))))
            .collect()
    }
}
