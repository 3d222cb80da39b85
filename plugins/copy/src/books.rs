//! The bookkeeping table: for each sink, its watermark and a record of each table that it keeps.
//!
//! Where a definition is not a part of a transaction, the records that it leads to are stored before it as an intent.
//! The next `open` takes them up if the table has changed since, and forgets them if not.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tailrace_sdk::{Cell, ColumnId, Failure, Result, SinkSetup, Value};

use crate::shares::{PARTITION, Share};
use crate::{Action, Database, Definition, Filter, Kind, Name, Refusal, Spec, SpecColumn, Table, Work};

const WATERMARK: &str = "watermark";
const INTENT: &str = "intent";

/// What a table at the destination is a copy of. Stored, so the fields' names must stay.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Record {
    /// The ids in `spec` are of this epoch. Another may have given them anew.
    pub epoch: String,
    pub spec: Spec,
    /// Columns that hold what the source no longer has.
    pub retired: Vec<String>,
    pub is_dropped: bool,
    /// The sink has created it.
    pub is_own: bool,
    #[serde(default)]
    pub progress: Progress,
}

/// What the early stages of an alteration leave for the later ones, which may run in another instance.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Progress {
    /// The columns of a key that was dropped.
    pub old_key: Vec<ColumnId>,
    /// Where the values are kept of each column that is to get another type.
    pub spares: Vec<(ColumnId, String)>,
}

/// `None` removes a record.
pub type Entries = Vec<(Name, Option<Record>)>;

#[derive(Deserialize, Serialize)]
struct Intent {
    table: Name,
    before: serde_json::Value,
    entries: Entries,
}

pub struct Books {
    table: Table,
    owner: String,
    watermark: Vec<u8>,
    pub records: BTreeMap<Name, Record>,
    /// A worker's, which shares the records with the others.
    share: Option<Share>,
}

impl Books {
    pub fn open<D: Database>(setup: &SinkSetup, database: &mut D) -> Result<Self> {
        let (owner, share) = (format!("{}/{}", setup.pipeline(), setup.name()), setup.partitions().map(Share::new));
        match &share {
            Some(share) => share.claim(&owner, database).and_then(|()| database.lock(&owner))?,
            None => database.claim(&owner)?,
        }
        let table = find_table(database)?;
        let mut books = Self { table, owner, watermark: Vec::new(), records: BTreeMap::new(), share };
        books.load(database)?;
        database.commit()?;
        books.end_turn(database).map(|()| books)
    }

    fn load(&mut self, database: &mut impl Database) -> Result<()> {
        let mut intent = None;
        self.records.clear();
        database.select(&self.table, Filter::All)?;
        while let Some(rows) = Some(database.selected(&self.table)?).filter(|rows| !rows.is_empty()) {
            for row in rows {
                let [Value::Text(owner), Value::Text(entry), Value::Bytes(value)] = &row[..] else { continue };
                match (entry.as_str(), entry.strip_prefix(PARTITION)) {
                    _ if *owner != self.owner => {}
                    (_, Some(partition)) => self.share.iter_mut().for_each(|share| share.found(partition, value)),
                    (WATERMARK, _) => self.watermark = value.clone(),
                    (INTENT, _) => intent = Some(self.parse::<Intent>(value)?),
                    (name, _) => drop(self.records.insert(self.parse(name.as_bytes())?, self.parse(value)?)),
                }
            }
        }
        intent.map_or(Ok(()), |intent| self.settle(intent, database))
    }

    /// Workers change tables one at a time, each from the records that the last has left. They hold no row meanwhile,
    /// for which the one whose turn it is might wait.
    pub fn begin_turn(&mut self, watermark: &[u8], database: &mut impl Database) -> Result<()> {
        if self.share.is_some() {
            self.commit(watermark, database)?;
            database.lock(&self.owner)?;
            self.load(database)?;
        }
        Ok(())
    }

    pub fn end_turn(&mut self, database: &mut impl Database) -> Result<()> {
        if self.share.is_some() {
            database.commit()?;
            database.unlock(&self.owner)?;
        }
        Ok(())
    }

    fn settle(&mut self, Intent { table, before, entries }: Intent, database: &mut impl Database) -> Result<()> {
        let has_run = serde_json::to_value(database.describe(&table)?)? != before;
        self.record(if has_run { entries } else { Vec::new() }, database)?;
        self.put(INTENT, None, database)
    }

    pub fn name(&self) -> &Name {
        &self.table.name
    }

    /// Empty if there is none.
    pub fn watermark(&self) -> Vec<u8> {
        self.share.as_ref().map_or_else(|| self.watermark.clone(), Share::watermark)
    }

    pub fn commit(&mut self, watermark: &[u8], database: &mut impl Database) -> Result<()> {
        let entries = match &mut self.share {
            Some(share) => share.advance(watermark)?,
            None => vec![(WATERMARK.into(), watermark.into())],
        };
        entries.iter().try_for_each(|(entry, value)| self.put(entry, Some(value), database))?;
        database.commit()
    }

    pub fn record(&mut self, entries: Entries, database: &mut impl Database) -> Result<()> {
        for (name, record) in entries {
            if self.records.get(&name) != record.as_ref() {
                let value = record.as_ref().map(serde_json::to_vec).transpose()?;
                self.put(&serde_json::to_string(&name)?, value.as_deref(), database)?;
            }
            match record {
                Some(record) => self.records.insert(name, record),
                None => self.records.remove(&name),
            };
        }
        Ok(())
    }

    /// Changes a table and its records, as if at once. `watermark` is for the rows that are written so far.
    pub fn define<D: Database>(
        &mut self,
        (table, definition): (&Name, Definition),
        entries: Entries,
        watermark: &[u8],
        database: &mut D,
    ) -> Result<()> {
        if !D::COMMITS_DEFINITIONS {
            database.define(table, &definition)?;
            return self.record(entries, database);
        }
        let intent = Intent { table: table.clone(), before: serde_json::to_value(database.describe(table)?)?, entries };
        self.put(INTENT, Some(&serde_json::to_vec(&intent)?), database)?;
        self.commit(watermark, database)?;
        if let Err(failure) = database.define(table, &definition) {
            // The user may now mend the table, which the next `open` would take for this definition.
            if matches!(failure, Failure::Fatal(_)) {
                self.settle(intent, database).and_then(|()| database.commit()).ok();
            }
            return Err(failure);
        }
        self.record(intent.entries, database)?;
        self.put(INTENT, None, database)
    }

    fn put(&self, entry: &str, value: Option<&[u8]>, database: &mut impl Database) -> Result<()> {
        let cells: Vec<Cell> =
            [self.owner.as_bytes(), entry.as_bytes()].into_iter().chain(value).map(Cell::Value).collect();
        let action = if value.is_some() { Action::Upsert } else { Action::Delete };
        let work = Work { table: &self.table, action, columns: (0..cells.len()).collect(), cells, count: 1 };
        let refused = |Refusal(reason)| Failure::Fatal(format!("can't write to {}: {reason}", self.name()));
        database.send(&[work])?.map_err(refused)?;
        database.confirm()?.map_err(refused)
    }

    fn parse<'a, T: Deserialize<'a>>(&self, json: &'a [u8]) -> Result<T> {
        let fault = |cause| Failure::Fatal(format!("{} has a row that this sink did not write: {cause}", self.name()));
        serde_json::from_slice(json).map_err(fault)
    }
}

fn find_table<D: Database>(database: &mut D) -> Result<Table> {
    let columns = [("sink", Kind::Text), ("entry", Kind::Text), ("value", Kind::Bytes)].into_iter().zip(0..);
    let columns = columns.map(|((name, kind), id)| SpecColumn {
        id,
        name: name.into(),
        kind,
        source_type: String::new(),
        base_type: String::new(),
    });
    let (name, columns) = (database.bookkeeping(), columns.collect());
    let spec = Spec { id: 0, schema: name.schema.clone(), name: name.table.clone(), columns, key: vec![0, 1] };
    let mut existing = database.describe(&name)?;
    if existing.is_none() {
        let types = database.types(&spec)?;
        database.define(&name, &crate::evolve::creation(&spec, types))?;
        existing = database.describe(&name)?;
    }
    let table = existing.map(|existing| Table::new::<D>(name.clone(), &spec, &existing));
    let fault = || Failure::bad_config("bookkeeping", format!("{name} is a table of another kind; name a new one"));
    table.filter(|table| table.fields.len() == spec.columns.len()).ok_or_else(fault)
}
