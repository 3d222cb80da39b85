//! Where each table of a later schema comes from, by the statements that led to it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::stand_in::Renaming;
use super::{Basis, Definition, Effect, Entry, Name, Schema, Setting};
use crate::source::mysql::ddl::{Clause, Existing, Statement};

/// A table that was there at the start.
#[derive(Clone)]
struct Origin {
    name: Name,
    /// One for each statement that has changed it.
    changes: Vec<Renaming>,
}

pub struct Lineage<'a> {
    later: &'a Schema,
    /// What holds each name that the log has mentioned: `None` for nothing, or for a table that was made since.
    holders: BTreeMap<Name, Option<Origin>>,
    /// The first names of tables that were used and then dropped.
    dropped: BTreeSet<Name>,
    /// Databases whose character set at the start is not known, and whether their tables of then are all gone.
    databases: BTreeMap<String, bool>,
    /// From a `CREATE … IF NOT EXISTS` that came before any use of the table. The server logs it whether or not the
    /// table was there.
    declared: BTreeMap<Name, Arc<Definition>>,
}

impl<'a> Lineage<'a> {
    pub fn new(later: &'a Schema) -> Self {
        let (holders, dropped, databases, declared) = Default::default();
        Self { later, holders, dropped, databases, declared }
    }

    fn holder(&mut self, name: &Name) -> &mut Option<Origin> {
        let is_old = self.databases.get(&name.database) != Some(&true);
        self.holders
            .entry(name.clone())
            .or_insert_with(|| is_old.then(|| Origin { name: name.clone(), changes: Vec::new() }))
    }

    pub fn note_rows(&mut self, name: &Name) {
        if !self.holders.contains_key(name) {
            self.holder(name);
        }
    }

    pub fn note_change(&mut self, name: &Name) {
        self.holder(name).iter_mut().for_each(|origin| origin.changes.push(Renaming::default()));
    }

    fn end(&mut self, name: Name) {
        self.dropped.extend(self.holders.insert(name, None).flatten().map(|origin| origin.name));
    }

    pub fn follow(&mut self, statement: &Statement, setting: Setting) {
        let mut blank = Schema::new(self.later.folds_case);
        match statement {
            Statement::CreateDatabase { existing: Existing::Keep, .. } => {}
            Statement::CreateOther { existing: Existing::Keep, .. } => {}
            Statement::CreateDatabase { name, .. } | Statement::DropDatabase(name) => {
                let database = blank.fold_database(name);
                let names: Vec<Name> = self.holders.keys().filter(|name| name.database == database).cloned().collect();
                names.into_iter().for_each(|name| self.end(name));
                self.databases.insert(database, true);
            }
            Statement::SetDatabaseCharset { name, .. } => {
                self.databases.entry(blank.fold_database(name)).or_default();
            }
            Statement::Create { name, temporary: false, existing: Existing::Keep, .. } => {
                let name = blank.fold(name);
                blank.databases.extend(
                    self.later.databases.get_key_value(&name.database).map(|(key, value)| (key.clone(), value.clone())),
                );
                blank.follow(statement, setting);
                if let Some(table) = blank.definition(&name).filter(|_| !self.holders.contains_key(&name)) {
                    self.declared.entry(name).or_insert_with(|| table.clone());
                }
            }
            _ => {
                let change = match statement {
                    Statement::Alter { clauses: Ok(clauses), .. } if clauses.iter().all(keeps_rows) => None,
                    Statement::Alter { clauses, .. } => Some(Renaming::of(clauses.as_deref().unwrap_or_default())),
                    _ => None,
                };
                blank.follow(statement, setting).into_iter().for_each(|effect| self.apply(effect, change.as_ref()));
            }
        }
    }

    fn apply(&mut self, effect: Effect, change: Option<&Renaming>) {
        match effect {
            Effect::Moved(moves) => {
                let taken: Vec<_> = moves.iter().map(|each| self.holder(&each.from).take()).collect();
                for (each, mut origin) in moves.into_iter().zip(taken) {
                    origin.iter_mut().for_each(|origin| origin.changes.extend(change.cloned()));
                    self.holders.insert(each.to, origin);
                }
            }
            Effect::Dropped(name) | Effect::Created { name, .. } => self.end(name),
            Effect::Truncated(name) => self.note_rows(&name),
            Effect::Rewritten(..) => {}
        }
    }

    pub fn declared(&self) -> BTreeMap<Name, Arc<Definition>> {
        let is_sure = |(name, _): &(Name, _)| !self.databases.contains_key(&name.database);
        self.declared.clone().into_iter().filter(is_sure).collect()
    }

    /// The schema at the start, which has this order, with stand-ins for the tables that were changed or dropped.
    pub fn origins(&self, order: u64) -> Schema {
        let (mut schema, mut ids) = (self.later.clone(), BTreeSet::new());
        schema.databases.retain(|name, _| !self.databases.contains_key(name));
        schema
            .tables
            .retain(|name, _| !self.holders.contains_key(name) && self.databases.get(&name.database) != Some(&true));
        for (now, Origin { name, changes }) in
            self.holders.iter().filter_map(|(now, origin)| Some((now, origin.as_ref()?)))
        {
            let entry = match self.later.entry(now) {
                Some(Entry::Table(table)) if !changes.is_empty() => {
                    Some(Entry::Table(changes.iter().rev().fold(table.stand_in(), Definition::before).into()))
                }
                entry => entry.cloned(),
            };
            ids.extend(self.later.definition(now).map(|table| table.id));
            schema.tables.extend(entry.map(|entry| (name.clone(), entry)));
        }
        for name in &self.dropped {
            // What took its name may be an online schema tool's copy, whose rows the sinks must keep.
            let heir = self.later.definition(name).filter(|heir| ids.insert(heir.id));
            let table = heir.map_or_else(
                || Definition { id: name.new_id(order), ..Definition::default() }.stand_in(),
                |heir| heir.stand_in(),
            );
            schema.tables.insert(name.clone(), Entry::Table(table.into()));
        }
        schema
    }
}

/// Whether rows are read the same way before and after it.
fn keeps_rows(clause: &Clause) -> bool {
    match clause {
        Clause::Index { index, .. } => !index.is_unique(),
        Clause::RenameTo(_) | Clause::Engine(_) | Clause::Cascade | Clause::Rewrite { .. } => true,
        _ => false,
    }
}

impl Schema {
    /// The definitions that are of their own time.
    pub fn exact(&self) -> impl Iterator<Item = (Name, Arc<Definition>)> {
        let exact = |name: &Name| {
            Some((name.clone(), self.definition(name).filter(|table| table.basis == Basis::Statements)?.clone()))
        };
        self.names().filter_map(exact)
    }

    /// Puts these definitions in the place of stand-ins, and returns their names.
    pub fn recover(&mut self, mut found: BTreeMap<Name, Arc<Definition>>) -> Vec<Name> {
        found.retain(|name, _| self.definition(name).is_some_and(|table| table.basis == Basis::Later));
        self.tables.extend(found.iter().map(|(name, table)| (name.clone(), Entry::Table(table.clone()))));
        found.into_keys().collect()
    }

    /// Takes a table from `recovered`, unless following it to `ahead` gives another table than `later` has. It gets the
    /// ids that it has there, so that the sinks see its renames as such.
    pub fn confirm(&mut self, name: &Name, recovered: &Self, ahead: &Self, later: &Self) {
        let (Some(stand_in), Some(table)) = (self.definition(name), recovered.definition(name)) else { return };
        let mut table = Definition::clone(table);
        let last = ahead.names().find_map(|now| Some((ahead.definition(now).filter(|last| last.id == table.id)?, now)));
        match last.map(|(last, now)| (last, later.definition(now))) {
            Some((last, Some(known))) if last.agrees_with(known) || known.basis != Basis::Statements => {
                let own =
                    |id| last.column(id).and_then(|column| known.position(&column.name)).map(|at| known.columns[at].id);
                table.take_ids(known.id, known.last_column, |column| own(column.id));
            }
            Some((_, Some(_))) => return,
            // The stand-in is the heir of a table that was dropped, or it is a table that can't be followed.
            _ => table.take_ids(stand_in.id, stand_in.last_column, |column| {
                Some(stand_in.columns[stand_in.position(&column.name)?].id)
            }),
        }
        self.tables.insert(name.clone(), Entry::Table(table.into()));
    }
}
