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
    /// The table gives up its name for a copy that holds the same rows.
    StepsAside(TableId),
    /// The copy takes that name, or the table takes it back.
    TakesOver(TableId),
    Stays(TableId),
    Leaves(TableId),
    MayEnter,
}

impl Log {
    pub(super) fn apply_moves(&mut self, moves: &[Move], place: Place) -> Result<()> {
        let meanings: Vec<Meaning> = moves.iter().map(|each| self.meaning(each, moves)).collect();
        let mut now = FxHashMap::default();
        for (each, &meaning) in moves.iter().zip(&meanings) {
            match meaning {
                Meaning::StepsAside(id) => self.waiting.extend(each.old.clone().map(|old| (id, old))),
                // A copy that the account could not see is taken up by the audit, as a new table.
                Meaning::TakesOver(id) if self.schema.definition(&each.to).is_none() => self.drop_table(id),
                Meaning::TakesOver(id) | Meaning::Stays(id) => {
                    drop(now.insert(id, (each.to.database.clone(), each.to.table.clone())))
                }
                Meaning::Leaves(id) => self.drop_table(id),
                Meaning::MayEnter => {}
            }
        }
        for (each, &meaning) in moves.iter().zip(&meanings) {
            match meaning {
                Meaning::TakesOver(id) => {
                    let old = self.waiting.remove(&id);
                    self.follow(id, each, old.as_deref(), &now, place)?;
                }
                Meaning::Stays(id) => self.follow(id, each, each.old.as_deref(), &now, place)?,
                _ => {}
            }
        }
        for (each, meaning) in moves.iter().zip(meanings) {
            if matches!(meaning, Meaning::MayEnter) && each.from != each.to {
                self.admit(&each.to, true);
            }
        }
        Ok(())
    }

    fn meaning(&self, each: &Move, moves: &[Move]) -> Meaning {
        let steps_aside = |Move { from, to, .. }: &Move| {
            let is_replaced = moves.iter().any(|other| other.to == *from && other.from.is_copy_of(from));
            to.is_work_of(from) && (is_replaced || self.schema.awaits_copy(from))
        };
        let is_vacated = || moves.iter().find(|other| other.from == each.to).is_none_or(steps_aside);
        let [own, named] = [&each.from, &each.to].map(|name| self.captured(name).map(|table| table.shape.id));
        match (own, named) {
            (Some(id), _) if steps_aside(each) => Meaning::StepsAside(id),
            (Some(id), _) if each.from == each.to || self.schema.selects(&self.selection, &each.to) => {
                Meaning::Stays(id)
            }
            (Some(id), _) => Meaning::Leaves(id),
            (None, Some(id)) if each.from.is_work_of(&each.to) && is_vacated() => Meaning::TakesOver(id),
            (None, _) => Meaning::MayEnter,
        }
    }

    /// `now` has the names that all the statement's captured tables end with.
    fn follow(
        &mut self,
        id: TableId,
        moved: &Move,
        old: Option<&Definition>,
        now: &FxHashMap<TableId, NewName>,
        place: Place,
    ) -> Result<()> {
        let Some(known) = self.roster.captured(id).map(|table| table.shape.clone()) else { return Ok(()) };
        let (Move { from, to, .. }, is_cut_over) = (moved, moved.from.is_copy_of(&moved.to));
        let mut definition = match self.schema.entry(to) {
            Some(Entry::Table(definition)) => definition.clone(),
            Some(Entry::Unknown(reason)) => {
                let what =
                    format!("a statement that changes it can't be read, or does not fit its definition: {reason}");
                return Err(place.unknowable(to, what));
            }
            _ => return Err(place.unknowable(to, "its definition is not known")),
        };
        if is_cut_over {
            Arc::make_mut(&mut definition).inherit(&known);
            self.schema.set(to, Some(Entry::Table(definition.clone())));
        }
        let shape = definition.shape(id, to);
        self.clear_reused_names(&known, &shape);
        if self.roster.is_taken(&shape) {
            self.roster.free_name(&shape, now, &mut self.outlet);
        }
        self.reshape(id, shape.clone());

        // A read that is ahead of the stream may have seen another table of this name, or another order of its keys.
        let order = self.outlet.place().transaction;
        if (from != to || moved.resorted || old.is_none_or(|old| !old.agrees_with(&definition)))
            && let Some(job) = self.roster.job_mut(id)
        {
            job.table_changed(moved.resorted || is_cut_over, order);
        }
        let rewrites = old.map(|old| {
            if is_cut_over { definition.copy_rewrites(old) } else { definition.rewrites(old, moved.is_strict) }
        });
        rewrites.iter().flatten().for_each(|what| warn::unlogged_changes(&shape, what));
        self.warn_of_cascade(to, old);
        Ok(())
    }

    /// A column that is dropped and added again in one statement would keep its values downstream, unless the sinks
    /// are first told of a shape without it.
    fn clear_reused_names(&mut self, old: &Shape, new: &Shape) {
        let is_reused = |id, name: &str| {
            new.column(id).is_none()
                && !old.key.contains(&id)
                && new.columns.iter().any(|each| same_name(&each.name, name) && old.column(each.id).is_none())
        };
        let mut without = old.clone();
        without.columns.retain(|column| !is_reused(column.id, &column.name));
        if !without.columns.is_empty() {
            self.reshape(old.id, without.into());
        }
    }
}
