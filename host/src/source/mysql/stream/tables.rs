//! Keeps the captured tables in step with the schema, and tells the sinks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Log, Place};
use crate::change::{Audience, Op, Shape, TableId};
use crate::checkpoint::{Job, Mode};
use crate::error::Result;
use crate::source::mysql::record::Tracked;
use crate::source::mysql::schema::{Definition, Effect, Entry, Name};
use crate::source::roster::Table;
use crate::source::warn;

pub fn cascade_warning(name: &Name) -> String {
    format!(
        "{name} has a cascading foreign key, and the server does not log the rows that it changes. Make those changes \
         by statements of their own, or after them run `tailrace snapshot start {name} --replace`"
    )
}

impl Log {
    pub fn captured(&self, name: &Name) -> Option<&Table<Tracked>> {
        self.roster.captured(self.roster.holder(&name.database, &name.table)?)
    }

    fn captured_names(&self) -> impl Iterator<Item = Name> {
        self.roster.tables().values().filter(|table| table.captured).map(|table| Name::of(&table.shape))
    }

    pub fn find_captured(&self, test: impl Fn(&Name) -> bool) -> Option<Name> {
        self.captured_names().filter(test).min()
    }

    /// Takes up the tables that the config has come to ask for, and has all that it asks for audited.
    pub async fn take_up_config(&mut self) -> Result<()> {
        if self.record.selection != self.selection.to_string() {
            self.record_mut().selection = self.selection.to_string();
        }
        let captured: BTreeSet<Name> = self.captured_names().collect();
        let selects = |name: &&Name| self.schema.selects(&self.selection, name) && !captured.contains(name);
        for name in self.schema.names().filter(selects).cloned().collect::<Vec<_>>() {
            self.admit(&name, true);
        }
        let listed = self.access.catalog.tables(false).await?.into_iter().filter(|listed| listed.is_table);
        for name in listed.map(|listed| listed.name).filter(|name| name.is_in(&self.selection)).chain(captured) {
            self.audit.request(name);
        }
        Ok(())
    }

    /// Begins to capture a table, if the config asks for it and its definition is known.
    pub fn admit(&mut self, name: &Name, has_rows: bool) {
        let definition = self.schema.definition(name).filter(|_| self.schema.selects(&self.selection, name)).cloned();
        // The name's holder was waiting for a copy, or was captured once and is gone.
        let is_displaced = |holder: &TableId| match &definition {
            Some(definition) => definition.id != *holder,
            None => self.roster.captured(*holder).is_some(),
        };
        if let Some(holder) = self.roster.holder(&name.database, &name.table).filter(is_displaced) {
            self.roster.drop_table(holder, &mut self.outlet);
        }
        let Some(shape) = definition.map(|definition| definition.shape(name)) else { return };
        let was_captured = self.roster.tables().contains_key(&shape.id);
        self.roster.put(Table { shape: shape.clone(), captured: true, detail: Tracked::default() }, &mut self.outlet);
        if !was_captured && !self.outlet.between_transactions() {
            self.outlet.table_event(Op::Schema, &shape, None);
        }
        // A sink that is further on skips the logged rows, which it was not given if it ran under another config.
        let was_missed = self.outlet.place().transaction < self.furthest.transaction
            && self.record.selection != self.selection.to_string();
        if has_rows || was_captured || was_missed {
            self.read_again(shape.id, was_captured || !has_rows);
        }
    }

    pub fn read_again(&mut self, id: TableId, replace: bool) {
        let Some(table) = self.roster.table_mut(id) else { return };
        table.detail.cut = None;
        let job = Job::new(table.shape.to_string(), Mode::Incremental, 0, replace);
        self.roster.set_job(id, Some(job));
        self.new_jobs.push(id);
    }

    /// Gives a captured table the shape that its definition now has.
    pub fn reshape(&mut self, shape: Arc<Shape>) {
        let detail = self.roster.tables().get(&shape.id).map(|table| table.detail.clone()).unwrap_or_default();
        self.roster.put(Table { shape, captured: true, detail }, &mut self.outlet);
    }

    pub(super) fn apply(&mut self, effect: Effect, place: Place) -> Result<()> {
        for name in effect.names().into_iter().filter(|name| name.is_in(&self.selection)) {
            self.audit.reopen(name.clone());
        }
        match effect {
            Effect::Created { name, has_rows } => {
                if let Some(Entry::Unknown(reason)) =
                    self.schema.entry(&name).filter(|_| self.schema.selects(&self.selection, &name))
                {
                    tracing::warn!(
                        "can't follow the creation of {name}: {reason}. It will be read from the catalog, with a \
                         snapshot"
                    );
                }
                self.admit(&name, has_rows);
                self.warn_of_cascade(&name, None);
            }
            Effect::Moved(moves) => self.apply_moves(&moves, place)?,
            // If a copy may take its name, it waits. The audit drops it if none does.
            Effect::Dropped(name) => {
                if let Some(id) =
                    self.captured(&name).map(|table| table.shape.id).filter(|_| !self.schema.awaits_copy(&name))
                {
                    self.roster.drop_table(id, &mut self.outlet);
                }
            }
            Effect::Truncated(name) => {
                if let Some(shape) = self.captured(&name).map(|table| table.shape.clone())
                    && self.address(&shape)
                {
                    self.outlet.row(Op::Truncate, &shape, None, None);
                }
            }
            Effect::Rewritten(name, what) => {
                self.captured(&name).into_iter().for_each(|table| warn::unlogged_changes(&table.shape, what))
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_cascade(&self, name: &Name, old: Option<&Definition>) {
        let cascades =
            self.schema.definition(name).is_some_and(|new| new.cascades) && old.is_none_or(|old| !old.cascades);
        if cascades && self.captured(name).is_some() {
            tracing::warn!("{}", cascade_warning(name));
        }
    }

    /// Whether any sink gets the current change to this table. It is called before the change's images are written.
    #[inline]
    pub fn address(&mut self, shape: &Shape) -> bool {
        let audience = self.audience(shape);
        self.outlet.address(audience)
    }

    /// Replayed over a keyless table's snapshot, a change would count twice.
    #[inline]
    fn audience(&mut self, shape: &Shape) -> Option<Audience> {
        let Some(job) = self.roster.jobs().get(&shape.id).filter(|_| shape.key.is_empty()) else {
            return Some(Audience::All);
        };
        let cut = self.roster.captured(shape.id).and_then(|table| table.detail.cut).unwrap_or_default();
        let (order, bystanders) = (self.outlet.place().transaction, job.bystanders());
        if job.withholds_changes() || order < cut.saw_before {
            return bystanders;
        }
        if order >= cut.unsure_before {
            return Some(Audience::All);
        }
        self.roster.job_mut(shape.id)?.start_over();
        bystanders
    }
}
