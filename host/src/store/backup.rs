//! Copying the state out and back in. A backup is itself a state file, with one more record that says whose it is.

use std::io::{self, Read, Write};
use std::path::Path;

use redb::{
    Key, ReadTransaction, ReadableDatabase, ReadableTable, TableDefinition, TableError, Value, WriteTransaction,
};
use serde::{Deserialize, Serialize};

use super::letters::{self, DROPPED, LETTERS};
use super::values::VALUES;
use super::{DAMAGED, Extent, STATE, Store, apply, builder, failed, read};
use crate::checkpoint::{Edit, Saved};
use crate::error::{Error, ErrorKind, Result};

const LABEL: &str = "backup";
/// How every redb file begins.
const MAGIC: &[u8] = b"redb";

#[derive(Serialize, Deserialize)]
pub struct Label {
    pub pipeline: String,
    pub time: String,
}

pub struct Backup {
    store: Store,
    pub saved: Saved,
    /// `None` for a plain copy of a state file.
    pub label: Option<Label>,
}

impl Backup {
    /// The file is repaired if it needs that, so it must be a copy of the user's.
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = || Error::setup("it is damaged or cut short, or is no backup of tailrace's");
        let store = Store { database: builder().open(path).map_err(|_| unreadable())?, path: path.into() };
        let saved = store.load(Extent::Whole).map_err(|error| match error.kind {
            ErrorKind::Setup => Error::setup("it is from a newer tailrace; run that release"),
            _ => unreadable(),
        })?;
        Ok(Self { label: label(&store.database), store, saved })
    }

    /// Whose it is.
    pub fn pipeline(&self) -> Option<&str> {
        let labelled = self.label.as_ref().map(|label| label.pipeline.as_str());
        labelled.or_else(|| self.saved.pipeline.as_ref()?.name.as_deref())
    }

    /// `None` unless the file is a backup.
    pub fn label_at(path: &Path) -> Option<Label> {
        label(&builder().open_read_only(path).ok()?)
    }

    /// Copies one's bytes. False, at once, if they are something else.
    pub fn transfer(mut from: impl Read, mut to: impl Write) -> io::Result<bool> {
        let mut start = Vec::new();
        from.by_ref().take(MAGIC.len() as u64).read_to_end(&mut start)?;
        if start == MAGIC {
            io::copy(&mut MAGIC.chain(from), &mut to)?;
        }
        to.flush().map(|()| start == MAGIC)
    }

    pub fn has_values(&self, transform: &str) -> bool {
        self.store.values(transform).is_ok_and(|values| !values.is_empty())
    }
}

impl Store {
    /// Fills an empty file with the last commit, and returns what that holds. Later commits don't wait for it.
    pub fn back_up(&self, to: &Path, label: &Label) -> Result<Saved> {
        let write = || -> Result<_, redb::Error> {
            let (from, database) = (self.database.begin_read()?, builder().create(to)?);
            let transaction = database.begin_write()?;
            copy(&from, &transaction, STATE)?;
            copy(&from, &transaction, VALUES)?;
            copy(&from, &transaction, LETTERS)?;
            copy(&from, &transaction, DROPPED)?;
            transaction.open_table(STATE)?.insert(LABEL, serde_json::json!(label).to_string().as_bytes())?;
            transaction.commit()?;
            Ok(database)
        };
        let database = write().map_err(|cause| Error::failure(format!("can't write {}: {cause}", to.display())))?;
        read(&database, to, Extent::WithoutTables)
    }

    /// Becomes the backup with these edits, in one commit. It keeps its own dead letters too, which nothing else has.
    pub fn restore(&self, backup: &Backup, edits: &[Edit]) -> Result<()> {
        let write = || -> Result<(), redb::Error> {
            let (from, transaction) = (backup.store.database.begin_read()?, self.database.begin_write()?);
            transaction.delete_table(STATE)?;
            transaction.delete_table(VALUES)?;
            copy(&from, &transaction, STATE)?;
            copy(&from, &transaction, VALUES)?;
            copy(&from, &transaction, LETTERS)?;
            transaction.open_table(STATE)?.remove(LABEL)?;
            letters::recount(&transaction)?;
            apply(&transaction, edits)?;
            Ok(transaction.commit()?)
        };
        write().map_err(|cause| failed(&self.path, cause))
    }

    pub fn is_damaged(path: &Path) -> bool {
        let load = || Self::open(path)?.map(|store| store.load(Extent::WithEarlier)).transpose();
        path.is_file() && load().is_err_and(|error| error.message.contains(DAMAGED))
    }
}

fn label(database: &dyn ReadableDatabase) -> Option<Label> {
    let table = database.begin_read().ok()?.open_table(STATE).ok()?;
    let json = table.get(LABEL).ok()??;
    serde_json::from_slice(json.value()).ok()
}

fn copy<K: Key + 'static, V: Value + 'static>(
    from: &ReadTransaction,
    to: &WriteTransaction,
    table: TableDefinition<K, V>,
) -> Result<(), redb::Error> {
    let source = match from.open_table(table) {
        Err(TableError::TableDoesNotExist(_)) => return Ok(()),
        other => other?,
    };
    let mut copy = to.open_table(table)?;
    for item in source.iter()? {
        let (key, value) = item?;
        copy.insert(key.value(), value.value())?;
    }
    Ok(())
}
