//! Brings a table at the destination to a shape: finds it, or makes it, and gives it its name.
//!
//! Each step goes from the table's record, not from the event, so an event that comes again does no harm.

use tailrace_sdk::{Failure, Level, Result, SinkSetup, log};

use crate::books::{Books, Entries, Progress, Record};
use crate::columns::{Alteration, spare_name};
use crate::{Database, Definition, Existing, Name, Spec, Table};

pub struct Evolver<D> {
    pub database: D,
    pub books: Books,
    /// For the rows before the event in hand.
    pub watermark: Vec<u8>,
    sink: String,
    epoch: String,
    is_destructive: bool,
}

pub fn creation(spec: &Spec, types: Vec<String>) -> Definition {
    let columns = spec.columns.iter().map(|column| column.name.clone()).zip(types).collect();
    Definition::Create { columns, key: spec.key_names() }
}

fn with_remedy(failure: Failure, name: &Name) -> Failure {
    let Failure::Fatal(fault) = failure else { return failure };
    Failure::Fatal(format!("{fault}. Remove the cause, or rename {name} at the destination, to have it made anew"))
}

impl<D: Database> Evolver<D> {
    pub fn open(mut database: D, is_destructive: bool, setup: &SinkSetup) -> Result<Self> {
        let books = Books::open(setup, &mut database)?;
        let (sink, epoch) = (setup.name(), setup.id_prefix());
        Ok(Self { database, books, watermark: Vec::new(), sink, epoch, is_destructive })
    }

    /// `None` for a table that is not copied.
    pub fn follow(&mut self, spec: &Spec, previous: Option<&Spec>) -> Result<Option<Table>> {
        let name = self.database.name_for(spec)?;
        if name == *self.books.name() {
            log(Level::Warn, &format!("{spec} is not copied, since {name} is this sink's `bookkeeping`"));
            return Ok(None);
        }
        if self.database.is_captured(&name) {
            let remedy = "name another database, or give the tables other names with `route` and `exclude` those";
            return Err(Failure::bad_config("url", format!("names the source itself, which reads {name}; {remedy}")));
        }
        let names = spec.columns.iter().map(|column| &column.name).chain([&name.schema, &name.table]);
        if let Some(long) = names.into_iter().find(|name| !D::takes_name(name)) {
            return Err(Failure::Fatal(format!(
                "the destination can't hold the name `{long}`, of {spec}; give it another with the `route` or the \
                 `columns` transform"
            )));
        }
        let existing = match self.find(previous.unwrap_or(spec))? {
            Some((old, record, existing)) if old == name => self.reshape(&name, record, existing, spec)?,
            Some((old, record, existing)) => {
                self.vacate(&name, spec)?;
                self.rename(&old, &name, Some(record.clone()))?;
                self.reshape(&name, record, existing, spec)?
            }
            None => self.create(&name, spec)?,
        };
        Ok(Some(Table::new::<D>(name, spec, &existing)))
    }

    pub fn drop_table(&mut self, spec: &Spec) -> Result<()> {
        let is_other = |record: &Record| record.epoch == self.epoch && record.spec.id != spec.id;
        let name = self.database.name_for(spec)?;
        let is_replaced = self.recorded(spec).is_none() && self.books.records.get(&name).is_some_and(is_other);
        if is_replaced || self.database.is_captured(&name) {
            return Ok(());
        }
        let Some((name, record, _)) = self.find(spec)?.filter(|(name, ..)| name != self.books.name()) else {
            return Ok(());
        };
        if self.is_destructive {
            return self.define(&name, Definition::Drop, vec![(name.clone(), None)]);
        }
        log(Level::Warn, &format!("{spec} is gone from the source; {name} stays, since `destructive-ddl` is off"));
        self.books.record(vec![(name, Some(Record { is_dropped: true, ..record }))], &mut self.database)
    }

    /// By the table's id.
    fn recorded(&self, spec: &Spec) -> Option<(Name, Record)> {
        let is_its = |record: &Record| record.epoch == self.epoch && record.spec.id == spec.id && !record.is_dropped;
        self.books
            .records
            .iter()
            .find(|(_, record)| is_its(record))
            .map(|(name, record)| (name.clone(), record.clone()))
    }

    /// The copy of a table that has, or last had, this shape.
    fn find(&mut self, spec: &Spec) -> Result<Option<(Name, Record, Existing)>> {
        let (name, record) = match self.recorded(spec) {
            Some(found) => found,
            None => {
                let name = self.database.name_for(spec)?;
                let known = self.books.records.get(&name);
                if known.is_some_and(|known| known.is_dropped || self.is_rival(known, spec)) {
                    return Ok(None);
                }
                (name, self.adopted(spec, known))
            }
        };
        let existing = self.database.describe(&name)?;
        if existing.is_none() && self.books.records.contains_key(&name) {
            let (sink, table) = (&self.sink, &record.spec);
            let remedy = format!("`tailrace snapshot start {table} --sink {sink}` fills it again");
            log(Level::Warn, &format!("{name} is gone from the destination, with its rows; {remedy}"));
            self.books.record(vec![(name.clone(), None)], &mut self.database)?;
        }
        Ok(existing.map(|existing| (name, record, existing)))
    }

    /// Whether the record is of another table, whose copy would have the same name.
    fn is_rival(&self, record: &Record, spec: &Spec) -> bool {
        let is_namesake = (&record.spec.schema, &record.spec.name) == (&spec.schema, &spec.name);
        record.epoch == self.epoch && !record.is_dropped && !is_namesake
    }

    /// A record for a table that is known only by its name, as are its columns.
    fn adopted(&self, spec: &Spec, known: Option<&Record>) -> Record {
        let (epoch, mut spec, progress) = (self.epoch.clone(), spec.clone(), Progress::default());
        let Some(known) = known else {
            return Record { epoch, spec, retired: Vec::new(), is_dropped: false, is_own: false, progress };
        };
        let (mut old, mut unused) = (known.spec.clone(), (0..).filter(|&id| spec.column(id).is_none()));
        let mut key = Vec::new();
        for column in &mut old.columns {
            let (is_key, same) =
                (known.spec.key.contains(&column.id), spec.columns.iter().find(|new| new.name == column.name));
            column.id = same.map(|same| same.id).or_else(|| unused.next()).unwrap_or_default();
            key.extend(is_key.then_some(column.id));
        }
        (spec.columns, spec.key) = (old.columns, key);
        Record { epoch, spec, progress, ..known.clone() }
    }

    fn create(&mut self, name: &Name, spec: &Spec) -> Result<Existing> {
        self.vacate(name, spec)?;
        let record = Record { is_own: true, ..self.adopted(spec, None) };
        let types = self.database.types(spec)?;
        self.define(name, creation(spec, types), vec![(name.clone(), Some(record))])?;
        self.described(name)
    }

    /// Sets aside any table that has a name which `spec` needs.
    fn vacate(&mut self, name: &Name, spec: &Spec) -> Result<()> {
        if self.database.describe(name)?.is_none() {
            return Ok(());
        }
        let record = self.books.records.get(name).cloned();
        // One that has been set aside under this name has no claim to it.
        let has_claim = |record: &Record| self.database.name_for(&record.spec).is_ok_and(|own| own == *name);
        if let Some(rival) = record.as_ref().filter(|record| self.is_rival(record, spec) && has_claim(record)) {
            return Err(Failure::Fatal(format!(
                "{spec} and {} would both be copied to {name}. Rename or merge them with the `route` transform, or \
                 give each a sink of its own, with `tables`. If the second is no longer captured, drop {name}",
                rival.spec
            )));
        }
        let spare = |table: &str| Name { table: table.into(), ..name.clone() };
        let free = spare_name::<D>(&name.table, |table| Ok(self.database.describe(&spare(table))?.is_none()))?;
        log(Level::Warn, &format!("{name} is renamed to {free}, since {spec} needs its name"));
        self.rename(name, &spare(&free), record)
    }

    fn rename(&mut self, from: &Name, to: &Name, record: Option<Record>) -> Result<()> {
        self.define(from, Definition::Rename(to.clone()), vec![(from.clone(), None), (to.clone(), record)])
    }

    fn reshape(&mut self, name: &Name, mut record: Record, mut existing: Existing, spec: &Spec) -> Result<Existing> {
        let alteration =
            Alteration { name, spec, types: self.database.types(spec)?, is_destructive: self.is_destructive };
        for stage in Alteration::stages::<D>() {
            let edits = stage(&alteration, &mut record, &existing)?;
            if !edits.is_empty() {
                let entries = vec![(name.clone(), Some(record.clone()))];
                self.define(name, Definition::Alter(edits), entries).map_err(|failure| with_remedy(failure, name))?;
                existing = self.described(name)?;
            }
        }
        self.books.record(vec![(name.clone(), Some(Record { spec: spec.clone(), ..record }))], &mut self.database)?;
        Ok(existing)
    }

    fn define(&mut self, name: &Name, definition: Definition, entries: Entries) -> Result<()> {
        self.books.define((name, definition), entries, &self.watermark, &mut self.database)
    }

    fn described(&mut self, name: &Name) -> Result<Existing> {
        self.database.describe(name)?.ok_or_else(|| Failure::BufferLost(format!("{name} was dropped just now")))
    }
}
