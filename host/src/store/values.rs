//! The table of the transforms' key-value state.

use std::sync::Arc;

use redb::{ReadableDatabase, ReadableTable, TableDefinition, TableError, WriteTransaction};

use super::{Store, failed};
use crate::checkpoint::ValueEdits;
use crate::error::Result;

/// By the transform's name, and its own key.
pub const VALUES: TableDefinition<(&str, &str), &[u8]> = TableDefinition::new("values");

pub fn write(transaction: &WriteTransaction, owner: &str, edits: &ValueEdits) -> Result<(), redb::Error> {
    let mut table = transaction.open_table(VALUES)?;
    for (key, value) in edits {
        match value {
            Some(value) => table.insert((owner, key.as_str()), &**value)?,
            None => table.remove((owner, key.as_str()))?,
        };
    }
    Ok(())
}

pub fn keep_only(transaction: &WriteTransaction, owners: &[String]) -> Result<(), redb::Error> {
    Ok(transaction.open_table(VALUES)?.retain(|(owner, _), _| owners.iter().any(|kept| kept == owner))?)
}

impl Store {
    pub fn values(&self, owner: &str) -> Result<Vec<(String, Arc<[u8]>)>> {
        let read = || -> Result<_, redb::Error> {
            let table = match self.database.begin_read()?.open_table(VALUES) {
                Err(TableError::TableDoesNotExist(_)) => return Ok(Vec::new()),
                other => other?,
            };
            let (next, mut values) = (format!("{owner}\0"), Vec::new());
            for item in table.range((owner, "")..(next.as_str(), ""))? {
                let (key, value) = item?;
                values.push((key.value().1.into(), value.value().into()));
            }
            Ok(values)
        };
        read().map_err(|cause| failed(&self.path, cause))
    }
}
