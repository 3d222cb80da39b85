//! The schema history: every database and table of the server, as of the stream's place in the log.
//!
//! It begins as the catalog at a known position, and then follows the log's statements alone, so a row is read with
//! the definition of its own time however far the catalog has moved on. Each change is stored under the mark that
//! passes its statement. What is stored is thus always the schema at the checkpoint, with what each change replaced.

mod alter;
mod copies;
mod follow;
mod form;
mod lineage;
mod name;
mod records;
mod rewrites;
mod stand_in;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use follow::{Effect, Move, Setting};
pub use form::{Base, Form};
pub use lineage::Lineage;
pub use name::{Name, fold};
use serde::{Deserialize, Serialize};
pub use table::{Basis, Column, Definition, Fallback, Index, IndexKind, Part, Role, looks_like, same_name};

use self::stand_in::UNLISTED_COLUMNS;
use crate::change::Shape;
use crate::config::Selection;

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
    /// What each was before the changes that are not stored yet.
    changed_databases: BTreeMap<String, Option<String>>,
    changed_tables: BTreeMap<Name, Option<Entry>>,
    /// The server has `lower_case_table_names` set.
    folds_case: bool,
}

impl Schema {
    pub fn new(folds_case: bool) -> Self {
        Self { folds_case, ..Self::default() }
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

    /// The known tables that the config asks for.
    pub fn selected(&self, selection: &Selection) -> impl Iterator<Item = (&Name, &Arc<Definition>)> {
        self.names()
            .filter(|name| self.selects(selection, name))
            .filter_map(|name| Some((name, self.definition(name)?)))
    }

    /// Called before a table's entry changes.
    fn touch(&mut self, name: &Name) {
        self.changed_tables.entry(name.clone()).or_insert_with(|| self.tables.get(name).cloned());
    }

    fn edit(&mut self, name: &Name) -> Option<&mut Definition> {
        self.definition(name)?;
        self.touch(name);
        if let Some(Entry::Table(definition)) = self.tables.get_mut(name) {
            Some(Arc::make_mut(definition))
        } else {
            None
        }
    }

    /// Returns what was there.
    pub fn set(&mut self, name: &Name, entry: Option<Entry>) -> Option<Entry> {
        if self.tables.get(name) != entry.as_ref() {
            self.touch(name);
        }
        match entry {
            Some(entry) => self.tables.insert(name.clone(), entry),
            None => self.tables.remove(name).inspect(|_| self.mark_work_tables(name)),
        }
    }

    /// Gives the tables of a reading of the catalog their ids: those that are `known` under their names, and
    /// otherwise ones that are not `used`, in the order of their names.
    pub fn number_tables(&mut self, known: &[Arc<Shape>], used: &[Arc<Shape>]) {
        let known: BTreeMap<Name, &Shape> = known.iter().map(|shape| (Name::of(shape), &**shape)).collect();
        let last = used.iter().map(|shape| shape.id).filter(|&id| id <= u32::MAX.into()).max().unwrap_or(0);
        for ((name, entry), id) in self.tables.iter_mut().zip(last + 1..) {
            let Entry::Table(definition) = entry else { continue };
            let definition = Arc::make_mut(definition);
            let Some(Shape { id, columns, .. }) = known.get(name) else {
                definition.id = id;
                continue;
            };
            let own = |column: &Column| columns.iter().find(|own| same_name(&own.name, &column.name)).map(|own| own.id);
            definition.take_ids(
                *id,
                columns.iter().map(|column| column.id).filter(|&id| id < UNLISTED_COLUMNS).max().unwrap_or(0),
                own,
            );
        }
    }

    /// Takes a table's definition from another account of the same point, which has this order.
    pub fn settle(&mut self, name: &Name, other: &Self, order: u64) {
        let Some(mut definition) = other.definition(name).map(|table| Definition::clone(table)) else { return };
        match self.definition(name) {
            Some(known) => definition.succeed(known),
            None if self.names().filter_map(|name| self.definition(name)).any(|own| own.id == definition.id) => {
                definition.id = name.new_id(order);
            }
            None => {}
        }
        self.set(name, Some(Entry::Table(definition.into())));
    }

    pub fn set_database(&mut self, name: &str, charset: Option<String>) {
        self.changed_databases.entry(name.into()).or_insert_with(|| self.databases.get(name).cloned());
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
}
