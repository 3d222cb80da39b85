//! Applies a statement to the schema, and says what it did to which tables.

use std::sync::Arc;

use super::stand_in::Renaming;
use super::{Basis, Definition, Entry, Name, Role, Schema, fold, same_name};
use crate::change::TableId;
use crate::source::mysql::ddl::{Body, Clause, Dialect, Existing, Parsed, Statement};

/// Where and how a statement ran.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    pub dialect: Dialect,
    pub server_charset: &'a str,
    pub order: u64,
}

#[derive(Debug)]
pub enum Effect {
    /// A table that is empty, unless it `has_rows` that are not in the log.
    Created {
        name: Name,
        has_rows: bool,
    },
    /// Tables that were altered or renamed, all at once.
    Moved(Vec<Move>),
    Dropped(Name),
    Truncated(Name),
    /// Its rows may have changed without being logged, in this way.
    Rewritten(Name, &'static str),
}

#[derive(Debug)]
pub struct Move {
    pub from: Name,
    pub to: Name,
    pub old: Option<Arc<Definition>>,
    /// A key column was declared again, so its values may sort differently.
    pub resorted: bool,
    /// How the values of its rows may have changed.
    pub rewrites: Vec<String>,
}

impl Effect {
    pub fn names(&self) -> Vec<&Name> {
        match self {
            Self::Moved(moves) => moves.iter().flat_map(|each| [&each.from, &each.to]).collect(),
            Self::Created { name, .. } | Self::Dropped(name) | Self::Truncated(name) | Self::Rewritten(name, _) => {
                vec![name]
            }
        }
    }
}

impl Schema {
    pub fn fold(&self, name: &Name) -> Name {
        name.clone().folded(self.folds_case)
    }

    pub fn fold_database(&self, name: &str) -> String {
        if self.folds_case { fold(name) } else { name.into() }
    }

    /// Never fails: a table whose statement can't be followed becomes [`Entry::Unknown`].
    pub fn follow(&mut self, statement: &Statement, setting: Setting) -> Vec<Effect> {
        let or_default =
            |charset: &Option<String>| Some(charset.clone().unwrap_or_else(|| setting.server_charset.into()));
        match statement {
            Statement::CreateDatabase { name, charset, existing } => {
                let name = self.fold_database(name);
                if *existing == Existing::Keep && self.databases.contains_key(&name) {
                    return Vec::new();
                }
                self.set_database(&name, or_default(charset));
                self.drop_tables_of(&name)
            }
            Statement::SetDatabaseCharset { name, charset } => {
                self.set_database(&self.fold_database(name), or_default(charset));
                Vec::new()
            }
            Statement::DropDatabase(name) => {
                let name = self.fold_database(name);
                self.set_database(&name, None);
                self.drop_tables_of(&name)
            }
            Statement::Create { name, temporary: false, existing, body } => {
                self.create(self.fold(name), *existing, body, setting)
            }
            Statement::CreateOther { name, existing: Existing::Keep } if self.tables.contains_key(&self.fold(name)) => {
                Vec::new()
            }
            Statement::DropOthers(names) => {
                let others: Vec<Name> = names
                    .iter()
                    .map(|name| self.fold(name))
                    .filter(|name| self.entry(name) == Some(&Entry::Other))
                    .collect();
                others.iter().for_each(|name| drop(self.set(name, None)));
                Vec::new()
            }
            Statement::CreateOther { name, .. } => {
                let name = self.fold(name);
                self.set(&name, Some(Entry::Other));
                vec![Effect::Dropped(name)]
            }
            Statement::Alter { name, clauses } => self.alter(self.fold(name), clauses, setting),
            Statement::Rename(pairs) => self.rename(pairs, setting.order),
            Statement::Drop { names, temporary: false } => {
                names.iter().map(|name| self.drop(self.fold(name))).collect()
            }
            Statement::Truncate(name) => vec![Effect::Truncated(self.fold(name))],
            _ => Vec::new(),
        }
    }

    fn drop(&mut self, name: Name) -> Effect {
        if let Some(Entry::Table(old)) = self.set(&name, None) {
            self.bequeath(&name, &old);
        }
        Effect::Dropped(name)
    }

    fn drop_tables_of(&mut self, database: &str) -> Vec<Effect> {
        let names: Vec<Name> = self.tables.keys().filter(|name| name.database == database).cloned().collect();
        names.into_iter().map(|name| self.drop(name)).collect()
    }

    fn known(&self, name: &Name) -> Parsed<&Arc<Definition>> {
        match self.tables.get(name) {
            Some(Entry::Table(definition)) => Ok(definition),
            Some(Entry::Unknown(reason)) => Err(reason.clone()),
            _ => Err(format!("the definition of {name} is not known")),
        }
    }

    fn charset_of(&self, name: &Name) -> &str {
        self.databases.get(&name.database).map_or("", String::as_str)
    }

    fn put(&mut self, name: &Name, definition: Parsed<Definition>) {
        self.set(name, Some(definition.map_or_else(Entry::Unknown, |definition| Entry::Table(definition.into()))));
    }

    fn create(&mut self, name: Name, existing: Existing, body: &Parsed<Body>, setting: Setting) -> Vec<Effect> {
        if existing == Existing::Keep && self.tables.contains_key(&name) {
            return Vec::new();
        }
        let mut definition = match body {
            Ok(Body::Clauses(clauses)) => Definition::declared(clauses, setting.dialect, self.charset_of(&name)),
            Ok(Body::Like(model)) => {
                self.known(&self.fold(model)).map(|model| Definition { cascades: false, ..Definition::clone(model) })
            }
            Ok(Body::Select) => Err("it was made by a query that was logged as a statement".into()),
            Err(reason) => Err(reason.clone()),
        };
        definition = definition.map(|definition| definition.born(name.new_id(setting.order)));
        let original = self.original(&name).and_then(|table| self.definition(table));
        if let (Ok(copy), Some(original)) = (&mut definition, original) {
            copy.copy(original);
        }
        self.put(&name, definition);
        vec![Effect::Dropped(name.clone()), Effect::Created { name, has_rows: false }]
    }

    fn alter(
        &mut self,
        from: Name,
        clauses: &Parsed<Vec<Clause>>,
        Setting { dialect, order, .. }: Setting,
    ) -> Vec<Effect> {
        let all = clauses.as_deref().unwrap_or_default();
        let target = |clause: &Clause| if let Clause::RenameTo(name) = clause { Some(self.fold(name)) } else { None };
        let to = all.iter().rev().find_map(target).unwrap_or_else(|| from.clone());
        let old = self.definition(&from).cloned();
        let new = self.known(&from).and_then(|old| {
            let clauses = clauses.as_ref().map_err(Clone::clone);
            let altered = || clauses.and_then(|clauses| old.altered(clauses, dialect, self.charset_of(&from)));
            // The metadata of its next rows says what has become of it.
            match old.basis {
                Basis::Statements => altered(),
                Basis::Metadata => altered().or_else(|_| Ok(old.stand_in().after(&Renaming::of(all)))),
                Basis::Later => Ok(old.stand_in().after(&Renaming::of(all))),
            }
        });
        // MariaDB logs `ALTER TABLE IF EXISTS` also where there is none.
        if self.tables.get(&from).is_some_and(|entry| *entry != Entry::Other) {
            self.put(&from, new.clone());
        }
        let rewrites = if from == to { None } else { self.move_entry(&from, &to, false, order) };

        let is_key =
            |name: &str| old.iter().any(|old| old.key().iter().any(|&at| same_name(&old.columns[at].name, name)));
        let resorts = |clause: &Clause| match clause {
            Clause::Column { old: Some(name), .. } => is_key(name),
            other => matches!(other, Clause::Convert(_)),
        };
        let resorted = all.iter().any(resorts);
        let mut rewrites = rewrites.unwrap_or_default();
        rewrites.extend(new.iter().zip(&old).flat_map(|(new, old)| new.rewrites(old, dialect.has(Dialect::STRICT))));
        let mut effects =
            vec![Effect::Moved(vec![Move { from, to: to.clone(), old: old.clone(), resorted, rewrites }])];
        for clause in all {
            match clause {
                Clause::Rewrite { what, other } => {
                    let names = other.iter().map(|name| self.fold(name)).chain([to.clone()]);
                    effects.extend(names.map(|name| Effect::Rewritten(name, what)));
                }
                Clause::PartitionTo(name) => {
                    let name = self.fold(name);
                    self.put(&name, new.clone().map(|new| new.born(name.new_id(order))));
                    effects.push(Effect::Created { name, has_rows: true });
                }
                Clause::PartitionFrom(name) => effects.push(self.drop(self.fold(name))),
                Clause::Column { old: Some(_), new, .. } if new.column.role == Role::Generated => {
                    effects.push(Effect::Rewritten(to.clone(), "a generated column was declared again"));
                }
                _ => {}
            }
        }
        effects
    }

    /// `None` if there is none. A copy that takes its original's name becomes that table, and this then says how their
    /// rows may differ. The original is another table from the moment that it steps aside.
    fn move_entry(&mut self, from: &Name, to: &Name, has_copy: bool, order: u64) -> Option<Vec<String>> {
        let (mut entry, mut rewrites) = (self.set(from, None)?, Vec::new());
        if let Entry::Table(definition) = &mut entry {
            let definition = Arc::make_mut(definition);
            definition.was_work = to.is_work_of(from) && (has_copy || self.awaits_copy(from));
            if definition.was_work {
                self.bequeath(from, definition);
                definition.id = to.new_id(order);
            }
            if let Some(legacy) = definition.legacy.take().filter(|_| from.is_copy_of(to)) {
                (definition.id, definition.is_copy, rewrites) = (legacy.id, false, legacy.rewrites);
            }
        }
        self.set(to, Some(entry));
        Some(rewrites)
    }

    /// The pairs are applied in order, and reported as where each table began and ended.
    fn rename(&mut self, pairs: &[(Name, Name)], order: u64) -> Vec<Effect> {
        let mut moves: Vec<Move> = Vec::new();
        for (from, to) in pairs {
            let (from, to) = (self.fold(from), self.fold(to));
            let old = self.definition(&from).cloned();
            // The account may not see the copy.
            let has_copy =
                pairs.iter().any(|(copy, name)| self.fold(name) == from && self.fold(copy).is_copy_of(&from));
            let rewrites = self.move_entry(&from, &to, has_copy, order);
            if rewrites.is_none() && self.tables.contains_key(&to) {
                // Only `IF EXISTS` gets this far, having done nothing.
                continue;
            }
            match moves.iter_mut().find(|each| each.to == from) {
                Some(earlier) => earlier.to = to,
                None => moves.push(Move { from, to, old, resorted: false, rewrites: rewrites.unwrap_or_default() }),
            }
        }
        vec![Effect::Moved(moves)]
    }
}

impl Definition {
    /// A new table with this one's columns.
    fn born(self, id: TableId) -> Self {
        Self { id, is_copy: false, was_work: false, legacy: None, ..self }
    }

    pub fn declared(clauses: &[Clause], dialect: Dialect, database_charset: &str) -> Parsed<Self> {
        Self { charset: database_charset.into(), ..Self::default() }.altered(clauses, dialect, database_charset)
    }
}
