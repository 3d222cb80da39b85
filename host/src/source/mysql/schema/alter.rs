//! What the clauses of one statement make of a table. Like the server, this applies them all at once: a clause names
//! an existing column by its old name, and a position or an index's column by its new one.

use super::table::same_name;
use super::{Base, Column, Definition, Form, Index, IndexKind, Part, Role};
use crate::source::mysql::ddl::{Clause, Declared, Dialect, Parsed, Slot};

/// InnoDB's limit, in bytes.
const LONGEST_KEY: u64 = 3072;

/// A column of the new table, with its name in the old one.
struct Placed<'a> {
    old: Option<&'a str>,
    is_declared: bool,
    column: Column,
}

impl Definition {
    /// Fails if the clauses don't fit this definition, which then is not the server's.
    pub fn altered(&self, clauses: &[Clause], dialect: Dialect, database_charset: &str) -> Parsed<Self> {
        let clauses = self.effective(clauses);
        let mut new = Self { columns: Vec::new(), indexes: Vec::new(), ..self.clone() };
        let conversion = new.take_options(&clauses, database_charset);
        let mut placed = self.place_columns(&clauses)?;
        // MySQL keeps a key that it has made itself in front.
        if !dialect.mariadb
            && let Some(key) = self.generated_key()
        {
            placed.sort_by_key(|each| each.column.id != key.id || each.is_declared);
        }
        new.indexes = self.surviving_indexes(&clauses, &placed);
        for Placed { mut column, is_declared, .. } in placed {
            if column.id == 0 {
                new.last_column += 1;
                column.id = new.last_column;
            }

            match &conversion {
                Some(charset) if !is_declared => column.form.convert(charset),
                Some(charset) if column.form.has_charset() && !column.form.is_binary() => {
                    column.form.charset = charset.clone();
                    // MySQL 8 sizes text by the old column, whatever the statement says.
                    let old = self
                        .column(column.id)
                        .map(|old| old.form.clone())
                        .filter(|_| !dialect.mariadb && dialect.version >= 80000);
                    if let (Some(mut old @ Form { base: Base::Text(_), .. }), Base::Text(_)) = (old, &column.form.base)
                    {
                        old.convert(charset);
                        (column.form.base, column.form.length) = (old.base, None);
                    }
                }
                _ => {}
            }
            column.form.settle(&new.charset);
            if column.form.has_charset() && column.form.charset.is_empty() {
                return Err(format!("the character set of `{}` is that of a database which is not known", column.name));
            }
            new.columns.push(column);
        }
        let known = new.indexes.clone();
        for clause in clauses {
            match clause {
                Clause::Column { new: declared, .. } => declared.indexes.iter().for_each(|index| new.add(index, false)),
                Clause::Index { index, if_absent } => new.add(index, *if_absent),
                _ => {}
            }
        }
        let has_new = new.indexes != known;
        new.settle_indexes();
        // MariaDB leaves their order alone unless there is a new one, or the key is no longer one.
        let key = |table: &Self| table.key_index().map(|index| index.name.clone());
        if !dialect.is_catalog && (!dialect.mariadb || has_new || key(&new) != key(self)) {
            new.sort_indexes();
        }
        Ok(new)
    }

    fn generated_key(&self) -> Option<&Column> {
        let is_generated =
            |first: &&Column| first.name == "my_row_id" && first.invisible && first.role == Role::Counter;
        self.columns.first().filter(is_generated).filter(|_| self.key() == [0])
    }

    /// Leaves out those whose `IF [NOT] EXISTS` fails.
    fn effective<'a>(&self, clauses: &'a [Clause]) -> Vec<&'a Clause> {
        let mut kept: Vec<&Clause> = Vec::new();
        for clause in clauses {
            let applies = match clause {
                Clause::Column { old: Some(old), if_able: true, .. } => self.position(old).is_some(),
                Clause::Column { old: None, new, if_able: true, .. } => {
                    let name = &new.column.name;
                    let declares = |each: &&Clause| match each {
                        Clause::Column { new, .. } => same_name(&new.column.name, name),
                        _ => false,
                    };
                    self.position(name).is_none() && !kept.iter().any(declares)
                }
                _ => true,
            };
            kept.extend(applies.then_some(clause));
        }
        kept
    }

    /// Returns the character set that all text is converted to.
    fn take_options(&mut self, clauses: &[&Clause], database_charset: &str) -> Option<String> {
        let (mut conversion, mut default) = (None, None);
        let named = |charset: &Option<String>| Some(charset.clone().unwrap_or_else(|| database_charset.into()));
        for clause in clauses {
            match clause {
                Clause::Charset(charset) => default = named(charset),
                Clause::Convert(charset) => conversion = named(charset),
                Clause::Engine(engine) => self.engine = engine.clone(),
                Clause::Versioning(on) => self.versioned = *on,
                Clause::Cascade => self.cascades = true,
                Clause::Column { new, .. } => {
                    self.versioned |= new.versioning;
                    self.cascades |= new.cascades;
                }
                _ => {}
            }
        }
        if let Some(charset) = default.or(conversion.clone()) {
            self.charset = charset;
        }
        conversion
    }

    fn place_columns<'a>(&'a self, clauses: &[&'a Clause]) -> Parsed<Vec<Placed<'a>>> {
        let mut placed: Vec<Placed> = self.columns.iter().filter_map(|old| carry_over(old, clauses)).collect();
        for clause in clauses {
            let Clause::Column { old, new, slot, .. } = clause else { continue };
            let named =
                |placed: &[Placed], name: &str| placed.iter().position(|each| same_name(&each.column.name, name));
            let existing = old.as_ref().and_then(|old| placed.iter().position(|each| each.was(old)));
            let entry = match (existing, old) {
                (Some(_), _) if slot.is_none() => continue,
                (Some(at), _) => placed.remove(at),
                (None, None) => Placed::new(new),
                // MariaDB lets a clause change a column that an earlier one added.
                (None, Some(old)) => {
                    placed.remove(named(&placed, old).ok_or_else(|| format!("it has no column `{old}`"))?);
                    Placed::new(new)
                }
            };
            let at = match slot {
                None => placed.len(),
                Some(Slot::First) => 0,
                Some(Slot::After(name)) => {
                    named(&placed, name).ok_or_else(|| format!("it has no column `{name}`"))? + 1
                }
            };
            placed.insert(at, entry);
        }
        for clause in clauses {
            if let Clause::SetDefault { column, default } = clause
                && let Some(added) =
                    placed.iter_mut().find(|each| each.old.is_none() && same_name(&each.column.name, column))
            {
                added.column.default = default.clone();
            }
        }
        let mut names: Vec<String> = placed.iter().map(|each| each.column.name.to_lowercase()).collect();
        names.sort_unstable();
        match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(twice) => Err(format!("it has a column `{}` already", twice[0])),
            None if names.is_empty() => Err("it would have no column".into()),
            None => Ok(placed),
        }
    }

    fn surviving_indexes(&self, clauses: &[&Clause], placed: &[Placed]) -> Vec<Index> {
        let survivor = |old: &Index| {
            let mut index = old.clone();
            for clause in clauses {
                match clause {
                    Clause::DropIndex(name) if same_name(name, &old.name) => return None,
                    Clause::DropConstraint(name) if same_name(name, &old.name) && old.is_unique() => return None,
                    Clause::RenameIndex { old: name, new } if same_name(name, &old.name) => index.name = new.clone(),
                    _ => {}
                }
            }
            // A column that is dropped and added again stays in its indexes.
            index.parts.retain_mut(|part| {
                let Some(name) = &mut part.column else { return true };
                let heir = placed.iter().find(|each| same_name(each.old.unwrap_or(&each.column.name), name));
                heir.map(|heir| name.clone_from(&heir.column.name)).is_some()
            });
            (!index.parts.is_empty()).then_some(index)
        };
        self.indexes.iter().filter_map(survivor).collect()
    }

    fn add(&mut self, index: &Index, if_absent: bool) {
        let mut index = index.clone();
        let columns = |index: &Index| {
            index.parts.iter().map(|part| part.column.as_ref().map(|name| name.to_lowercase())).collect::<Vec<_>>()
        };
        let serves = |one: &Index, foreign: &Index| {
            foreign.kind == IndexKind::Foreign && columns(one).starts_with(&columns(foreign))
        };
        if self.indexes.iter().any(|known| serves(known, &index)) {
            return;
        }
        self.indexes.retain(|known| !serves(&index, known));

        let is_taken = |name: &str| self.indexes.iter().any(|known| same_name(&known.name, name));
        let first = index.parts.first().and_then(|part| part.column.clone()).unwrap_or("functional_index".into());
        if index.kind == IndexKind::Primary {
            index.name = Index::PRIMARY.into();
        }
        if if_absent && is_taken(if index.name.is_empty() { &first } else { &index.name }) {
            return;
        }
        if index.name.is_empty() {
            let mut names = std::iter::once(first.clone()).chain((2..).map(|number| format!("{first}_{number}")));
            index.name = names.find(|name| !is_taken(name) && !same_name(name, Index::PRIMARY)).unwrap_or_default();
        }
        self.indexes.push(index);
    }

    fn settle_indexes(&mut self) {
        let mut indexes = std::mem::take(&mut self.indexes);
        for index in &mut indexes {
            // MariaDB adds this column to every unique index by itself.
            let is_row_end =
                |name: &String| self.position(name).is_some_and(|at| self.columns[at].role == Role::RowEnd);
            index.parts.retain(|part| !part.column.as_ref().is_some_and(is_row_end));
            for part in &mut index.parts {
                let Some(at) = part.column.as_ref().and_then(|name| self.position(name)) else { continue };
                let Column { form, nullable, .. } = &mut self.columns[at];
                *nullable &= index.kind != IndexKind::Primary;
                part.prefix = part.prefix.filter(|&prefix| match form.base {
                    Base::Char | Base::Varchar => prefix < form.size(),
                    _ => matches!(form.base, Base::Text(_) | Base::Geometry(_)),
                });
            }
        }
        indexes.retain(|index| !index.parts.is_empty());
        self.indexes = indexes;
    }

    fn sort_indexes(&mut self) {
        let mut indexes = std::mem::take(&mut self.indexes);
        indexes.sort_by_key(|index| {
            if !index.is_unique() {
                return (IndexKind::Plain, false, false, false);
            }
            let allows_null = self.positions(index).is_none_or(|all| all.iter().any(|&at| self.columns[at].nullable));
            let is_hashed = self.engine != "memory" && self.is_hashed(index, LONGEST_KEY);
            (index.kind, is_hashed, allows_null, index.parts.iter().any(|Part { prefix, .. }| prefix.is_some()))
        });
        self.indexes = indexes;
    }
}

impl Placed<'_> {
    fn new(declared: &Declared) -> Self {
        Self { old: None, is_declared: true, column: declared.column.clone() }
    }

    fn was(&self, name: &str) -> bool {
        self.old.is_some_and(|old| same_name(old, name))
    }
}

/// An old column as the clauses leave it, in its old place.
fn carry_over<'a>(old: &'a Column, clauses: &[&Clause]) -> Option<Placed<'a>> {
    let (mut column, mut is_declared) = (old.clone(), false);
    for clause in clauses {
        match clause {
            Clause::DropColumn(name) if same_name(name, &old.name) => return None,
            Clause::Column { old: Some(name), new, .. } if same_name(name, &old.name) => {
                (column, is_declared) = (Column { id: old.id, ..new.column.clone() }, true);
            }
            Clause::RenameColumn { old: name, new } if same_name(name, &old.name) => column.name = new.clone(),
            Clause::SetInvisible { column: name, invisible } if same_name(name, &old.name) => {
                column.invisible = *invisible
            }
            Clause::SetDefault { column: name, default } if same_name(name, &old.name) => {
                column.default = default.clone()
            }
            _ => {}
        }
    }
    Some(Placed { old: Some(&old.name), is_declared, column })
}
