//! The captured tables and their snapshot jobs, as of the stream's place.
//!
//! Every change here is sent twice: as events through the outlet, and as edits under the next mark. So the stored
//! shapes are always those that the sinks have acknowledged.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Outlet;
use crate::change::{Op, Reshape, Shape, TableId};
use crate::checkpoint::{Edit, Job, Request, Saved, TableRecord};
use crate::error::{Error, Result};

/// A [`TableRecord`] with its source's detail parsed.
#[derive(Clone, PartialEq)]
pub struct Table<D> {
    pub shape: Arc<Shape>,
    pub captured: bool,
    pub detail: D,
}

impl<D: Serialize> Table<D> {
    pub fn record(&self) -> TableRecord {
        let detail = serde_json::value::to_raw_value(&self.detail).expect("a table's detail is plain data").into();
        TableRecord { shape: self.shape.clone(), captured: self.captured, detail }
    }
}

/// A schema and a table's name in it.
pub type Name = (String, String);

fn name_of(shape: &Shape) -> Name {
    (shape.schema.clone(), shape.name.clone())
}

pub struct Roster<D> {
    tables: FxHashMap<TableId, Table<D>>,
    names: FxHashMap<Name, TableId>,
    jobs: BTreeMap<TableId, Job>,
    requests: BTreeMap<u64, Request>,
    /// The requests and the dead letters that the next mark removes.
    removals: Vec<Edit>,
    warnings: Vec<String>,
    changed_tables: BTreeSet<TableId>,
    changed_jobs: BTreeSet<TableId>,
    changed_warnings: bool,
}

impl<D: Serialize + DeserializeOwned> Roster<D> {
    pub fn new(saved: Saved) -> Result<Self> {
        let parse = |(id, TableRecord { shape, captured, detail })| match serde_json::from_str(detail.get()) {
            Ok(detail) => Ok((id, Table { shape, captured, detail })),
            Err(cause) => Err(Error::failure(format!("the state file's record of {shape} is unreadable: {cause}"))),
        };
        let name = |(&id, record): (&TableId, &TableRecord)| (name_of(&record.shape), id);
        Ok(Self {
            names: saved.tables.iter().map(name).collect(),
            tables: saved.tables.into_iter().map(parse).collect::<Result<_>>()?,
            jobs: saved.jobs,
            requests: saved.requests,
            removals: Vec::new(),
            warnings: saved.warnings,
            changed_tables: BTreeSet::new(),
            changed_jobs: BTreeSet::new(),
            changed_warnings: false,
        })
    }

    pub fn tables(&self) -> &FxHashMap<TableId, Table<D>> {
        &self.tables
    }

    pub fn captured(&self, id: TableId) -> Option<&Table<D>> {
        self.tables.get(&id).filter(|table| table.captured)
    }

    pub fn jobs(&self) -> &BTreeMap<TableId, Job> {
        &self.jobs
    }

    pub fn requests(&self) -> &BTreeMap<u64, Request> {
        &self.requests
    }

    /// For one that is stored already.
    pub fn queue_request(&mut self, number: u64, request: Request) {
        self.requests.insert(number, request);
    }

    /// It leaves the store under the same mark as its jobs enter it.
    pub fn take_request(&mut self) -> Option<Request> {
        let (number, request) = self.requests.pop_first()?;
        self.removals.push(Edit::Request(number, None));
        Some(request)
    }

    pub fn remove_letter(&mut self, key: String) {
        self.removals.push(Edit::RemoveLetter(key));
    }

    /// Whether a snapshot is under way or queued.
    pub fn has_work(&self) -> bool {
        !self.jobs.is_empty() || !self.requests.is_empty()
    }

    pub fn has_reads_left(&self) -> bool {
        self.jobs.values().any(Job::has_reads_left)
    }

    pub fn table_mut(&mut self, id: TableId) -> Option<&mut Table<D>> {
        self.changed_tables.insert(id);
        self.tables.get_mut(&id)
    }

    pub fn job_mut(&mut self, id: TableId) -> Option<&mut Job> {
        self.jobs.get_mut(&id).inspect(|_| _ = self.changed_jobs.insert(id))
    }

    pub fn set_job(&mut self, id: TableId, job: Option<Job>) {
        self.changed_jobs.insert(id);
        match job {
            Some(job) => self.jobs.insert(id, job),
            None => self.jobs.remove(&id),
        };
    }

    pub fn set_warnings(&mut self, warnings: Vec<String>) {
        self.changed_warnings |= self.warnings != warnings;
        self.warnings = warnings;
    }

    /// Stops capturing a table, and leaves its rows where they are.
    pub fn retire(&mut self, id: TableId) {
        if self.captured(id).is_some()
            && let Some(table) = self.table_mut(id)
        {
            table.captured = false;
            self.set_job(id, None);
        }
    }

    pub fn forget(&mut self, id: TableId) -> Option<Table<D>> {
        self.changed_tables.insert(id);
        self.set_job(id, None);
        self.tables.remove(&id).inspect(|table| _ = self.names.remove(&name_of(&table.shape)))
    }

    pub fn drop_table(&mut self, id: TableId, outlet: &mut Outlet) {
        if let Some(table) = self.forget(id) {
            outlet.table_event(Op::Drop, &table.shape, None);
        }
    }

    /// Whether another table has this one's name.
    pub fn is_taken(&self, shape: &Shape) -> bool {
        let unchanged = self.tables.get(&shape.id).is_some_and(|own| own.shape.is_named(&shape.schema, &shape.name));
        !unchanged && self.holder(&shape.schema, &shape.name).is_some()
    }

    /// Frees a name for a table. The log shows a rename only at a table's next change, so the holder may have left it
    /// unseen: it goes to the name that it has `now`, after freeing that in turn, or is dropped if it has none.
    pub fn free_name(&mut self, wanted_by: &Shape, now: &FxHashMap<TableId, Name>, outlet: &mut Outlet) {
        let first = (wanted_by.schema.clone(), wanted_by.name.clone());
        let (mut moves, mut wanted) = (Vec::new(), &first);
        while let Some(holder) = self.holder(&wanted.0, &wanted.1) {
            if holder == wanted_by.id {
                let third_name = (wanted.0.clone(), format!("tailrace_swap_{holder}"));
                self.rename(holder, third_name, true, outlet);
                break;
            }
            match now.get(&holder).filter(|&name| name != wanted && *name != first && self.captured(holder).is_some()) {
                Some(name) => {
                    moves.push((holder, name));
                    wanted = name;
                }
                None => self.drop_table(holder, outlet),
            }
        }
        for (id, name) in moves.into_iter().rev() {
            self.rename(id, name.clone(), false, outlet);
        }
    }

    /// Adds or updates a table, whose name must be free. A change of shape gives a `schema` event.
    pub fn put(&mut self, mut table: Table<D>, outlet: &mut Outlet) {
        let id = table.shape.id;
        match self.tables.get(&id).map(|known| known.shape.clone()) {
            Some(known) if known == table.shape => table.shape = known,
            Some(known) => self.reshaped(known, &table.shape, outlet),
            None => drop(self.names.insert(name_of(&table.shape), id)),
        }
        self.tables.insert(id, table);
        self.changed_tables.insert(id);
    }

    pub fn has_edits(&self) -> bool {
        self.changed_warnings || !self.changed_tables.is_empty() || !self.changed_jobs.is_empty()
    }

    pub fn take_edits(&mut self) -> Vec<Edit> {
        use std::mem::take;
        let tables = take(&mut self.changed_tables)
            .into_iter()
            .map(|id| Edit::Table(id, self.tables.get(&id).map(Table::record)));
        let jobs = take(&mut self.changed_jobs).into_iter().map(|id| Edit::Job(id, self.jobs.get(&id).cloned()));
        let warnings = take(&mut self.changed_warnings).then(|| Edit::Warnings(self.warnings.clone()));
        tables.chain(jobs).chain(take(&mut self.removals)).chain(warnings).collect()
    }

    pub fn holder(&self, schema: &str, name: &str) -> Option<TableId> {
        self.names.get(&(schema.into(), name.into())).copied()
    }

    fn rename(&mut self, id: TableId, (schema, name): Name, interim: bool, outlet: &mut Outlet) {
        let Some(table) = self.table_mut(id) else { return };
        let shape = Arc::new(Shape { schema, name, interim, ..Shape::clone(&table.shape) });
        let previous = std::mem::replace(&mut table.shape, shape.clone());
        self.reshaped(previous, &shape, outlet);
    }

    fn reshaped(&mut self, previous: Arc<Shape>, shape: &Arc<Shape>, outlet: &mut Outlet) {
        self.names.remove(&name_of(&previous));
        self.names.insert(name_of(shape), shape.id);
        if let Some(job) = self.job_mut(shape.id) {
            job.table = shape.to_string();
            job.table_changed(previous.key != shape.key, outlet.place().transaction);
        }
        outlet.table_event(Op::Schema, shape, Some(Reshape { previous }));
    }
}
