//! The edits that bring a table's columns and key to a shape. No I/O.
//!
//! They come in stages. Each goes from the table as the last one left it, and brings the table's record up to date, so
//! that a crash between two loses nothing.

use tailrace_sdk::{Level, Result, log};

use crate::books::{Progress, Record};
use crate::table::is_same;
use crate::{Database, Edit, Existing, Name, Spec, SpecColumn, SqlType};

pub struct Alteration<'a> {
    pub name: &'a Name,
    pub spec: &'a Spec,
    /// One for each of its columns.
    pub types: Vec<String>,
    pub is_destructive: bool,
}

type Stage<'a> = fn(&Alteration<'a>, &mut Record, &Existing) -> Result<Vec<Edit>>;

/// The first of `name_old`, `name_old2`… that is free, cut short if need be.
pub fn spare_name<D: Database>(name: &str, mut is_free: impl FnMut(&str) -> Result<bool>) -> Result<String> {
    let mut number = 1;
    loop {
        let (mut stem, ending) = (name.to_owned(), if number == 1 { "_old".into() } else { format!("_old{number}") });
        while !D::takes_name(&format!("{stem}{ending}")) && stem.pop().is_some() {}
        if is_free(&format!("{stem}{ending}"))? {
            return Ok(stem + &ending);
        }
        number += 1;
    }
}

impl<'a> Alteration<'a> {
    pub fn stages<D: Database>() -> [Stage<'a>; 5] {
        [Self::names::<D>, Self::old_values::<D>, Self::types::<D>, Self::key::<D>, Self::order::<D>]
    }

    fn spare<D: Database>(&self, name: &str, record: &Record, existing: &Existing) -> Result<String> {
        let mut taken: Vec<&String> = self.spec.columns.iter().map(|column| &column.name).collect();
        taken.extend(record.retired.iter().chain(existing.columns.iter().map(|held| &held.name)));
        spare_name::<D>(name, |spare| Ok(!taken.iter().any(|name| is_same::<D>(name, spare))))
    }

    /// Drops, renames and adds columns, and drops a key that no longer holds.
    fn names<D: Database>(&self, record: &mut Record, existing: &Existing) -> Result<Vec<Edit>> {
        let (old, mut edits) = (record.spec.clone(), Vec::new());
        let is_key_kept = old.key.len() == self.spec.key.len() && old.key.iter().all(|id| self.spec.key.contains(id));
        if !is_key_kept {
            edits.extend(existing.key::<D>(&old.key_names()).map(|index| Edit::DropKey(index.name.clone())));
            record.progress.old_key.extend(&old.key);
        }
        let mut present = Vec::new();
        record.retired.retain(|name| existing.column::<D>(name).is_some());
        let is_source = |name: &str| old.columns.iter().find(|column| is_same::<D>(&column.name, name));
        for held in &existing.columns {
            let (name, was) = (held.name.clone(), is_source(&held.name));
            let heir = self.spec.columns.iter().find(|column| is_same::<D>(&column.name, &name));
            match (was, was.and_then(|was| self.spec.column(was.id))) {
                (Some(was), Some(now)) => {
                    present.push(now.id);
                    edits.extend((was.name != now.name).then(|| Edit::Rename { from: name, to: now.name.clone() }));
                    continue;
                }
                (Some(_), None) if self.is_destructive => {
                    edits.push(Edit::Drop(name));
                    continue;
                }
                (Some(_), None) => {
                    self.warn(&format!("`{name}` is gone from the source, and stays, since `destructive-ddl` is off"));
                    record.retired.push(name.clone());
                }
                // The user has made it ready.
                (None, _) if !record.retired.contains(&name) => {
                    let is_held = |heir: &&SpecColumn| {
                        old.column(heir.id).is_some_and(|was| existing.column::<D>(&was.name).is_some())
                    };
                    if let Some(heir) = heir.filter(|heir| !is_held(heir)) {
                        present.push(heir.id);
                        continue;
                    }
                }
                (None, _) => {}
            }
            if heir.is_some() {
                let to = self.spare::<D>(&name, record, existing)?;
                self.warn(&format!("`{name}` is renamed to `{to}`, since another column needs its name"));
                record.retired.retain(|retired| *retired != name);
                record.retired.push(to.clone());
                edits.push(Edit::Rename { from: name, to });
            }
        }
        record.spec.columns.clear();
        for (column, sql) in self.spec.columns.iter().zip(&self.types) {
            let was = old.column(column.id).filter(|_| present.contains(&column.id));
            record.spec.columns.push(SpecColumn { name: column.name.clone(), ..was.unwrap_or(column).clone() });
            if !present.contains(&column.id) {
                edits.push(Edit::Add { name: column.name.clone(), sql: sql.clone() });
            }
        }
        record.spec.key.retain(|_| is_key_kept);
        Ok(edits)
    }

    /// The columns that need another type, with the one that each has and the new one.
    fn retyped<'b, D: Database>(
        &'b self,
        record: &Record,
        existing: &'b Existing,
    ) -> Vec<(&'b SpecColumn, &'b String, &'b String)> {
        let (key, pairs) = (&self.spec.key, || self.spec.columns.iter().zip(&record.spec.columns));
        // A column's type may depend on whether it is in the key, and on the room that the key's others leave it.
        let is_new_key =
            pairs().any(|(now, was)| key.contains(&now.id) && (now != was || !record.spec.key.contains(&now.id)));
        let retyped = |((column, was), sql): ((&'b SpecColumn, &SpecColumn), &'b String)| {
            let is_rekeyed = is_new_key && key.contains(&column.id) || record.progress.old_key.contains(&column.id);
            let held = existing.column::<D>(&column.name).filter(|held| held.sql != *sql && !held.is_generated)?;
            (column != was || is_rekeyed && record.is_own).then_some((column, &held.sql, sql))
        };
        pairs().zip(&self.types).filter_map(retyped).collect()
    }

    /// Keeps the values that a new type might lose, in one column however often the change is tried.
    fn old_values<D: Database>(&self, record: &mut Record, existing: &Existing) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for (SpecColumn { id, name, .. }, old, new) in self.retyped::<D>(record, existing) {
            let bare = |sql: &'_ str| sql.rsplit_once(" CHARACTER SET ").map_or(sql, |(bare, _)| bare).to_owned();
            let made = record.progress.spares.iter().find(|(of, to)| of == id && existing.column::<D>(to).is_some());
            if let Some((_, to)) = made {
                edits.push(Edit::CopyValues { from: name.clone(), to: to.clone() });
            } else if !self.is_destructive && !SqlType::new(&bare(old)).fits_in(&SqlType::new(&bare(new))) {
                let to = self.spare::<D>(name, record, existing)?;
                self.warn(&format!("`{name}` gets a type that may not hold its values, which are kept in `{to}`"));
                record.retired.push(to.clone());
                record.progress.spares.push((*id, to.clone()));
                edits.push(Edit::Add { name: to.clone(), sql: old.clone() });
                edits.push(Edit::CopyValues { from: name.clone(), to });
            }
        }
        Ok(edits)
    }

    /// Also lets the columns that no longer get a value, or are no longer in the key, be null.
    fn types<D: Database>(&self, record: &mut Record, existing: &Existing) -> Result<Vec<Edit>> {
        let (retyped, key) = (self.retyped::<D>(record, existing), self.spec.key_names());
        let is_loosened = |name: &String| {
            let is_copied = record.is_own && self.spec.columns.iter().any(|column| column.name == *name);
            record.retired.contains(name) || is_copied && !key.contains(name)
        };
        let required = existing.columns.iter().filter(|held| held.is_required && is_loosened(&held.name));
        let mut edits: Vec<Edit> = required.map(|held| Edit::AllowNull(held.name.clone())).collect();
        edits.extend(retyped.into_iter().map(|(of, _, sql)| Edit::Retype { name: of.name.clone(), sql: sql.clone() }));
        Ok(edits)
    }

    /// Only now are the new types recorded, since to give them may take several statements.
    fn key<D: Database>(&self, record: &mut Record, existing: &Existing) -> Result<Vec<Edit>> {
        record.spec = self.spec.clone();
        record.progress = Progress::default();
        let key = self.spec.key_names();
        Ok(Vec::from_iter((!key.is_empty() && existing.key::<D>(&key).is_none()).then_some(Edit::AddKey(key))))
    }

    fn order<D: Database>(&self, record: &mut Record, existing: &Existing) -> Result<Vec<Edit>> {
        let names: Vec<String> = self.spec.columns.iter().map(|column| column.name.clone()).collect();
        let held = existing.columns.iter().map(|held| &held.name).filter(|name| names.contains(name));
        let is_due = D::ORDERS_COLUMNS && record.is_own && !held.eq(&names);
        Ok(Vec::from_iter(is_due.then_some(Edit::Order(names))))
    }

    fn warn(&self, what: &str) {
        log(Level::Warn, &format!("in {}, the column {what}", self.name));
    }
}
