//! Captured tables that are altered, renamed, or replaced by an online schema tool's copy.
//!
//! A cut-over may take two statements. Between them the table waits: it stays captured under a name that is no table's.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Log, Place};
use crate::change::{Shape, TableId};
use crate::error::Result;
use crate::source::mysql::schema::{Definition, Entry, Move, same_name};
use crate::source::roster::Name as NewName;
use crate::source::warn;

/// What a move means for the sinks.
#[derive(Clone, Copy)]
enum Meaning {
    /// A captured table goes on under the new name.
    Stays(TableId),
    Leaves(TableId),
    /// It gives up its name for a copy that holds the same rows.
    StepsAside,
    MayEnter,
}

impl Log {
    pub(super) fn apply_moves(&mut self, moves: &[Move], place: Place) -> Result<()> {
        let meanings: Vec<Meaning> = moves.iter().map(|each| self.meaning(each)).collect();
        let mut now = FxHashMap::default();
        for (Move { to, .. }, &meaning) in moves.iter().zip(&meanings) {
            match meaning {
                Meaning::Stays(id) => drop(now.insert(id, (to.database.clone(), to.table.clone()))),
                Meaning::Leaves(id) => self.roster.drop_table(id, &mut self.outlet),
                _ => {}
            }
        }
        for (each, &meaning) in moves.iter().zip(&meanings) {
            if let Meaning::Stays(id) = meaning {
                self.follow(id, each, &now, place)?;
            }
        }
        for (each, meaning) in moves.iter().zip(meanings) {
            if matches!(meaning, Meaning::MayEnter) && each.from != each.to {
                self.admit(&each.to, true);
            }
        }
        Ok(())
    }

    fn meaning(&self, Move { from, to, old, .. }: &Move) -> Meaning {
        let captured = |table: Option<&Arc<Definition>>| {
            table.map(|table| table.id).filter(|&id| self.roster.captured(id).is_some())
        };
        let new = self.schema.definition(to);
        match (captured(old.as_ref()), captured(new)) {
            (_, Some(id)) if from == to || self.schema.selects(&self.selection, to) => Meaning::Stays(id),
            (_, Some(id)) => Meaning::Leaves(id),
            // Its statement could not be followed, which stops the run.
            (Some(id), None) if new.is_none() => Meaning::Stays(id),
            (Some(_), None) => Meaning::StepsAside,
            (None, None) => Meaning::MayEnter,
        }
    }

    /// `now` has the names that all the statement's captured tables end with.
    fn follow(&mut self, id: TableId, moved: &Move, now: &FxHashMap<TableId, NewName>, place: Place) -> Result<()> {
        let Some(known) = self.roster.captured(id).map(|table| table.shape.clone()) else { return Ok(()) };
        let Move { from, to, old, resorted, rewrites } = moved;
        let definition = match self.schema.entry(to) {
            Some(Entry::Table(definition)) => definition.clone(),
            Some(Entry::Unknown(reason)) => {
                let what =
                    format!("a statement that changes it can't be read, or does not fit its definition: {reason}");
                return Err(place.unknowable(to, what));
            }
            _ => return Err(place.unknowable(to, "its definition is not known")),
        };
        let shape = definition.shape(to);
        self.clear_reused_names(&known, &shape);
        if self.roster.is_taken(&shape) {
            self.roster.free_name(&shape, now, &mut self.outlet);
        }
        self.reshape(shape.clone());

        // A read that is ahead of the stream may have seen another table of this name, or another order of its keys.
        let order = self.outlet.place().transaction;
        if (from != to || *resorted || old.as_ref().is_none_or(|old| !old.agrees_with(&definition)))
            && let Some(job) = self.roster.job_mut(id)
        {
            job.table_changed(*resorted || from.is_copy_of(to), order);
        }
        rewrites.iter().for_each(|what| warn::unlogged_changes(&shape, what));
        self.warn_of_cascade(to, old.as_deref());
        Ok(())
    }

    /// A column that is dropped and added again in one statement would keep its values downstream, unless the sinks
    /// are first told of a shape without it.
    pub(super) fn clear_reused_names(&mut self, old: &Shape, new: &Shape) {
        let is_reused = |id, name: &str| {
            new.column(id).is_none()
                && !old.key.contains(&id)
                && new.columns.iter().any(|each| same_name(&each.name, name) && old.column(each.id).is_none())
        };
        let mut without = old.clone();
        without.columns.retain(|column| !is_reused(column.id, &column.name));
        if !without.columns.is_empty() {
            self.reshape(without.into());
        }
    }
}
