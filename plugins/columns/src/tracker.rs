//! Follows columns through renames at the source.
//!
//! The rules go by names, and nothing is remembered across a restart. So a rename that takes a column out of a rule
//! stops the run before it is committed, and again at each start, until the config has caught up. The config is then
//! ahead of the log, so the rules for a column's name of today hold under its earlier names too.

use std::collections::{HashMap, HashSet};

use tailrace_sdk::{Column, ColumnId, Failure, Level, Result, Shape, TableId, Tables, log};

use crate::rules::{Rules, Treatment};

type Identity = (TableId, ColumnId);

pub struct Tracker {
    tables: Tables,
    rules: Rules,
    /// What the rules do to each column under the name that it had in the source at the start.
    today: HashMap<Identity, Treatment>,
    /// Every column under every full name that was known at the start.
    known: HashSet<(Identity, String)>,
    latest: HashMap<TableId, Vec<Seen>>,
}

/// A column in one shape, and what the rules do to it under that name.
struct Seen {
    column: Column,
    full_name: String,
    is_chosen: bool,
    treatment: Treatment,
}

impl Tracker {
    /// `shapes` are the setup's tables, oldest first.
    pub fn new(tables: Tables, rules: Rules, shapes: &[Shape]) -> Self {
        let mut tracker = Self { tables, rules, today: HashMap::new(), known: HashSet::new(), latest: HashMap::new() };
        for table in shapes {
            let id = table.id();
            for seen in tracker.look_at(table) {
                tracker.known.insert(((id, seen.column.id), seen.full_name));
                tracker.today.insert((id, seen.column.id), seen.treatment);
            }
        }
        tracker
    }

    /// Each column of a table's next shape, with what to do to it.
    pub fn follow(&mut self, table: &Shape) -> Result<Vec<(Column, Treatment)>> {
        let (id, key, columns) = (table.id(), table.key(), self.look_at(table));
        let treat = |seen: &Seen| {
            let mut treatment = seen.treatment.clone().or(self.treatment_today((id, seen.column.id)));
            treatment.dropped &= !(self.rules.has_keep() && key.contains(&seen.column.id));
            (seen.column.clone(), treatment)
        };
        let treated = columns.iter().map(treat).collect();
        if !table.interim() {
            if let Some(earlier) = self.latest.get(&id) {
                self.compare(id, earlier, &columns)?;
            }
            self.latest.insert(id, columns);
        }
        Ok(treated)
    }

    fn look_at(&mut self, table: &Shape) -> Vec<Seen> {
        let (is_chosen, owner, key) = (self.tables.choose(table), table.full_name(), table.key());
        let see = |column: Column| {
            let treatment = match is_chosen {
                true => self.rules.treatment(&column.name, key.contains(&column.id)),
                false => Treatment::default(),
            };
            Seen { full_name: format!("{owner}.{}", column.name), column, is_chosen, treatment }
        };
        table.columns().into_iter().map(see).collect()
    }

    fn treatment_today(&self, identity: Identity) -> Treatment {
        self.today.get(&identity).cloned().unwrap_or_default()
    }

    fn compare(&self, table: TableId, earlier: &[Seen], later: &[Seen]) -> Result<()> {
        let is_new = |new: &&Seen| earlier.iter().all(|old| old.column.id != new.column.id);
        let added: Vec<&Seen> = later.iter().filter(is_new).collect();
        for old in earlier {
            match later.iter().find(|new| new.column.id == old.column.id) {
                Some(new) if new.full_name == old.full_name => {}
                Some(new) => self.check_rename((table, new.column.id), old, new)?,
                // Where the source can't tell, a rename comes as a drop and an add.
                None if !self.rules.has_keep() || !old.treatment.dropped => {
                    if let Some(new) = added.iter().find(|new| old.treatment.lost_in(&new.treatment).is_some()) {
                        let (old, new) = (&old.full_name, &new.full_name);
                        let doubt = format!("{old} went just as {new} came; if that was a rename, its rule is lost");
                        log(Level::Warn, &doubt);
                    }
                }
                None => {}
            }
        }
        Ok(())
    }

    fn check_rename(&self, identity: Identity, old: &Seen, new: &Seen) -> Result<()> {
        let (from, to) = (&old.full_name, &new.full_name);
        let crosses_keep = self.rules.has_keep() && old.is_chosen && old.treatment.dropped != new.treatment.dropped;
        // After a move back in the log, a column takes an old name again, and keeps the rules for that of today.
        let next = match self.known.contains(&(identity, to.clone())) {
            true => new.treatment.clone().or(self.treatment_today(identity)),
            false => new.treatment.clone(),
        };
        let remedy = match old.treatment.lost_in(&next) {
            Some(_) if !new.is_chosen => "take it out of `tables`; make that match the new name, or not the old".into(),
            _ if crosses_keep && new.is_chosen => "change whether it is kept; make `keep` match both or neither".into(),
            Some(key) => format!("take it out of `{key}`; put the new name there, or take the old one out"),
            None => return Ok(()),
        };
        Err(Failure::Fatal(format!("{from} was renamed to {to}, which would {remedy}")))
    }
}
