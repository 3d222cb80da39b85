//! The schema in the state: a record for each database and table as of the checkpoint, and for each change to one, what
//! it was before. A record's key is a JSON array of a database's name, and a table's if it is one.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::{Name, Schema};
use crate::change::Place;
use crate::checkpoint::Edit;
use crate::error::{Error, Result};

type Record = Option<Arc<RawValue>>;

fn record(value: Option<&impl Serialize>) -> Record {
    value.map(|value| to_raw_value(value).expect("a definition is plain data").into())
}

fn database_key(name: &str) -> String {
    serde_json::json!([name]).to_string()
}

fn table_key(name: &Name) -> String {
    serde_json::json!([name.database, name.table]).to_string()
}

impl Schema {
    pub fn load(records: &BTreeMap<String, Arc<RawValue>>, folds_case: bool) -> Result<Self> {
        let mut schema = Self::new(folds_case);
        records.iter().try_for_each(|(key, record)| schema.take(key, Some(record)))?;
        Ok(schema)
    }

    /// As it was before the transaction of this order.
    pub fn as_of(&self, earlier: &BTreeMap<(Place, String), Record>, order: u64) -> Result<Self> {
        let mut schema = self.clone();
        let mut changes = earlier.iter().rev().take_while(|((place, _), _)| *place > Place::before(order));
        changes.try_for_each(|((_, key), record)| schema.take(key, record.as_deref()))?;
        Ok(schema)
    }

    fn take(&mut self, key: &str, record: Option<&RawValue>) -> Result<()> {
        let mut take = || {
            let mut path = serde_json::from_str::<Vec<String>>(key)?.into_iter();
            match (path.next().unwrap_or_default(), path.next(), record.map(RawValue::get)) {
                (database, None, Some(json)) => drop(self.databases.insert(database, serde_json::from_str(json)?)),
                (database, None, None) => drop(self.databases.remove(&database)),
                (database, Some(table), Some(json)) => {
                    drop(self.tables.insert(Name { database, table }, serde_json::from_str(json)?))
                }
                (database, Some(table), None) => drop(self.tables.remove(&Name { database, table })),
            }
            Ok::<_, serde_json::Error>(())
        };
        take().map_err(|cause| Error::failure(format!("the state file's record of {key} is unreadable: {cause}")))
    }

    pub fn has_edits(&self) -> bool {
        !self.changed_databases.is_empty() || !self.changed_tables.is_empty()
    }

    /// With the `place` at which they were made, the edits also keep what they replace.
    pub fn take_edits(&mut self, place: Option<Place>) -> Vec<Edit> {
        let databases = std::mem::take(&mut self.changed_databases).into_iter();
        let tables = std::mem::take(&mut self.changed_tables).into_iter();
        let changes = databases
            .map(|(name, old)| (database_key(&name), record(old.as_ref()), record(self.databases.get(&name))))
            .chain(tables.map(|(name, old)| (table_key(&name), record(old.as_ref()), record(self.tables.get(&name)))));
        let edits = |(key, old, new): (String, _, _)| {
            [place.map(|place| Edit::Earlier(place, key.clone(), old)), Some(Edit::Definition(key, new))]
        };
        changes.flat_map(edits).flatten().collect()
    }

    /// The edits that make this the stored schema.
    pub fn replacing(&self, stored: &BTreeMap<String, Arc<RawValue>>) -> impl Iterator<Item = Edit> {
        let mut records: BTreeMap<String, Record> = stored.keys().map(|key| (key.clone(), None)).collect();
        records.extend(self.databases.iter().map(|(name, charset)| (database_key(name), record(Some(charset)))));
        records.extend(self.tables.iter().map(|(name, entry)| (table_key(name), record(Some(entry)))));
        records.retain(|key, new| new.as_ref().map(|new| new.get()) != stored.get(key).map(|old| old.get()));
        records.into_iter().map(|(key, record)| Edit::Definition(key, record))
    }
}
