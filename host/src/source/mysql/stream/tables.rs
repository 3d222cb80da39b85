//! Keeps the captured tables in step with the schema, and tells the sinks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Log, Place};
use crate::change::{Op, Shape, TableId};
use crate::checkpoint::{Job, Mode};
use crate::error::Result;
use crate::source::mysql::record::Tracked;
use crate::source::mysql::schema::{Definition, Effect, Entry, Move, Name, same_name};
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

    pub fn find_captured(&self, test: impl Fn(&Name) -> bool) -> Option<Name> {
        self.roster
            .tables()
            .values()
            .filter(|table| table.captured)
            .map(|table| Name::of(&table.shape))
            .filter(test)
            .min()
    }

    /// Takes up the tables that the config has come to ask for, and has all that it asks for audited.
    pub async fn take_up_config(&mut self) -> Result<()> {
        let captured = self.roster.tables().values().filter(|table| table.captured).map(|table| Name::of(&table.shape));
        let captured: std::collections::BTreeSet<Name> = captured.collect();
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
        let definition = self.schema.definition(name).filter(|_| self.schema.selects(&self.selection, name));
        let Some(definition) = definition.cloned() else { return };
        let retired = self.roster.holder(&name.database, &name.table);
        let id = retired.unwrap_or_else(|| self.record_mut().next_table());
        let shape = definition.shape(id, name);
        self.roster.put(Table { shape: shape.clone(), captured: true, detail: Tracked::default() }, &mut self.outlet);
        if retired.is_none() && !self.outlet.between_transactions() {
            self.outlet.table_event(Op::Schema, &shape, None);
        }
        // A sink that is further on skips the logged rows, though it may have run under another config then.
        if has_rows || retired.is_some() || self.outlet.place().transaction < self.furthest.transaction {
            self.read_again(id, retired.is_some() || !has_rows);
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
    pub fn reshape(&mut self, id: TableId, shape: Arc<Shape>) {
        let detail = self.roster.tables().get(&id).map(|table| table.detail.clone()).unwrap_or_default();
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
            Effect::Moved(moves) => self.apply_moves(moves, place)?,
            Effect::Dropped(name) => {
                // The table may be waiting, under one of these names, for a cut-over that is now given up.
                let given_up =
                    name.works_for().filter(|table| self.schema.entry(table).is_none() && !name.is_copy_of(table));
                for name in given_up.chain([name.clone()]).collect::<Vec<_>>() {
                    if let Some(id) = self.captured(&name).map(|table| table.shape.id) {
                        self.roster.drop_table(id, &mut self.outlet);
                    }
                }
            }
            Effect::Truncated(name) => {
                if let Some(shape) = self.captured(&name).map(|table| table.shape.clone())
                    && self.delivers(&shape)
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

    fn apply_moves(&mut self, moves: Vec<Move>, place: Place) -> Result<()> {
        let (mut followed, mut now, mut entering) = (Vec::new(), FxHashMap::default(), Vec::new());
        for each in &moves {
            let (own, waiting) = (self.captured(&each.from), self.captured(&each.to));
            let is_work_of = |work: &Name, table: &Name| work.works_for().any(|name| name == *table);
            let has_copy = |table: &Name| {
                moves.iter().any(|other| other.to == *table && other.from.is_copy_of(table))
                    || self.schema.entry(table).is_none() && self.schema.names().any(|name| name.is_copy_of(table))
            };
            let steps_aside = |each: &Move| is_work_of(&each.to, &each.from) && has_copy(&each.from);
            let original = moves.iter().find(|other| other.from == each.to);
            match (own.map(|table| table.shape.id), waiting.map(|table| table.shape.id)) {
                // An online schema change: the table gives its name to a copy that holds the same rows.
                (Some(_), _) if steps_aside(each) => {}
                (None, Some(id)) if is_work_of(&each.from, &each.to) && original.is_none_or(steps_aside) => {
                    followed.push((id, each, original.and_then(|original| original.old.clone())));
                }
                (Some(id), _) if each.from == each.to || self.schema.selects(&self.selection, &each.to) => {
                    followed.push((id, each, each.old.clone()));
                }
                (Some(id), _) => self.roster.drop_table(id, &mut self.outlet),
                (None, _) => entering.extend((each.from != each.to).then_some(&each.to)),
            }
        }
        now.extend(followed.iter().map(|(id, each, _)| (*id, (each.to.database.clone(), each.to.table.clone()))));
        for (id, each, old) in followed {
            self.follow(id, each, old.as_deref(), &now, place)?;
        }
        entering.into_iter().for_each(|name| self.admit(name, true));
        Ok(())
    }

    fn follow(
        &mut self,
        id: TableId,
        Move { from, to, resorted, .. }: &Move,
        old: Option<&Definition>,
        now: &FxHashMap<TableId, (String, String)>,
        place: Place,
    ) -> Result<()> {
        let is_cut_over = from.is_copy_of(to);
        let mut definition = match self.schema.entry(to) {
            Some(Entry::Table(definition)) => definition.clone(),
            Some(Entry::Unknown(reason)) => {
                return Err(place.unknowable(to, format!("a statement that changes it can't be read: {reason}")));
            }
            _ => return Err(place.unknowable(to, "its definition is not known")),
        };
        let Some(known) = self.roster.captured(id).map(|table| table.shape.clone()) else { return Ok(()) };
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
        if (from != to || *resorted || old.is_none_or(|old| !old.agrees_with(&definition)))
            && let Some(job) = self.roster.job_mut(id)
        {
            job.table_changed(*resorted || is_cut_over, order);
        }
        old.iter().flat_map(|old| definition.rewrites(old)).for_each(|what| warn::unlogged_changes(&shape, &what));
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

    fn warn_of_cascade(&self, name: &Name, old: Option<&Definition>) {
        let cascades =
            self.schema.definition(name).is_some_and(|new| new.cascades) && old.is_none_or(|old| !old.cascades);
        if cascades && self.captured(name).is_some() {
            tracing::warn!("{}", cascade_warning(name));
        }
    }

    /// Whether the current change to this table is sent. Replayed over a keyless table's snapshot, it would count
    /// twice.
    #[inline]
    pub fn delivers(&mut self, shape: &Shape) -> bool {
        let Some(job) = self.roster.jobs().get(&shape.id).filter(|_| shape.key.is_empty()) else { return true };
        let cut = self.roster.captured(shape.id).and_then(|table| table.detail.cut).unwrap_or_default();
        let order = self.outlet.place().transaction;
        if job.has_reads_left() || order < cut.saw_before {
            return false;
        }
        if order < cut.unsure_before
            && let Some(job) = self.roster.job_mut(shape.id)
        {
            job.start_over();
        }
        order >= cut.unsure_before
    }
}
