//! The state file. This is the only module that names redb.
//!
//! Its main table, `state`, maps text keys to JSON. docs/architecture.md lists the tables and the keys.

mod backup;
mod keys;
mod letters;
mod values;

use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub use backup::{Backup, Label};
use redb::{
    Builder, Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition, TableError, WriteTransaction,
};

use self::keys::{BULK, EARLIER, Write};
use crate::checkpoint::{Edit, Saved};
use crate::error::{Error, Result};

/// Raise this, and migrate in [`Store::open`], whenever an older release would misread the file.
const FORMAT: u32 = 1;
const STATE: TableDefinition<&str, &[u8]> = TableDefinition::new("state");
const DAMAGED: &str = "is damaged, or is not tailrace's";

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    WithoutTables,
    /// All that a session needs.
    Whole,
    WithEarlier,
}

pub struct Store {
    database: Database,
    path: PathBuf,
}

impl Store {
    /// Opens or creates the file, and locks it. `None` if another process holds it.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)
            .and_then(|()| create(path, folder))
            .map_err(|cause| Error::failure(format!("can't open the state file {}: {cause}", path.display())))?;
        match builder().create(path) {
            Ok(database) => {
                read(&database, path, Extent::WithoutTables)?;
                Ok(Some(Self { database, path: path.into() }))
            }
            Err(DatabaseError::DatabaseAlreadyOpen) => Ok(None),
            Err(cause) => Err(failed(path, cause)),
        }
    }

    /// A store that leaves nothing behind.
    pub fn in_memory() -> Result<Self> {
        let path = PathBuf::from("(in memory)");
        let database = builder().create_with_backend(redb::backends::InMemoryBackend::new());
        Ok(Self { database: database.map_err(|cause| failed(&path, cause))?, path })
    }

    /// Reads the file without creating it. `None` if another process holds it.
    pub fn peek(path: &Path, extent: Extent) -> Result<Option<Saved>> {
        Self::glance(path, |database| read(database, path, extent))
    }

    fn glance<T: Default>(path: &Path, look: impl Fn(&dyn ReadableDatabase) -> Result<T>) -> Result<Option<T>> {
        if std::fs::metadata(path).map_or_else(|cause| is_missing(&cause), |file| file.len() == 0) {
            return Ok(Some(T::default()));
        }
        match builder().open_read_only(path) {
            Ok(database) => look(&database).map(Some),
            Err(DatabaseError::DatabaseAlreadyOpen) => Ok(None),
            // After a crash, only a writer can open it.
            Err(DatabaseError::RepairAborted) => Self::open(path)?.map(|store| look(&store.database)).transpose(),
            Err(cause) => Err(failed(path, cause)),
        }
    }

    pub fn load(&self, extent: Extent) -> Result<Saved> {
        read(&self.database, &self.path, extent)
    }

    /// Applies all of the edits or none, and returns once they are on disk.
    pub fn commit(&self, edits: &[Edit]) -> Result<()> {
        let write = || -> Result<(), redb::Error> {
            let transaction = self.database.begin_write()?;
            apply(&transaction, edits)?;
            Ok(transaction.commit()?)
        };
        write().map_err(|cause| failed(&self.path, cause))
    }

    /// Removes the file while it is still locked.
    pub fn delete(self) -> Result<()> {
        std::fs::remove_file(&self.path)
            .map_err(|cause| Error::failure(format!("can't remove the state file {}: {cause}", self.path.display())))
    }
}

fn apply(transaction: &WriteTransaction, edits: &[Edit]) -> Result<(), redb::Error> {
    let mut table = transaction.open_table(STATE)?;
    table.insert("format", FORMAT.to_string().as_bytes())?;
    for edit in edits {
        match keys::write(edit) {
            Write::Put(key, json) => drop(table.insert(key.as_str(), json.as_slice())?),
            Write::Add(key, json) if table.get(key.as_str())?.is_none() => {
                table.insert(key.as_str(), json.as_slice())?;
            }
            Write::Add(..) => {}
            Write::Remove(key) => drop(table.remove(key.as_str())?),
            Write::RemoveAll(keys) => table.retain_in(keys.start.as_str()..keys.end.as_str(), |_, _| false)?,
            Write::Values(owner, edits) => values::write(transaction, owner, edits)?,
            Write::KeepValues(owners) => values::keep_only(transaction, owners)?,
            Write::RemoveLetter(key) => letters::remove(transaction, &mut table, key)?,
            Write::DropLetters(keys, passed) => letters::give_up(transaction, &mut table, keys, passed)?,
        }
    }
    Ok(())
}

/// A new file gets its name only once it is whole, since a crash while redb sets it up leaves one that is unreadable.
fn create(path: &Path, folder: &Path) -> std::io::Result<()> {
    let is_absent = || std::fs::symlink_metadata(path).is_err();
    // It holds key values, so it is private.
    let open = |path| OpenOptions::new().append(true).create(true).mode(0o600).open(path);
    let (folder, draft) = (File::open(folder)?, path.with_added_extension("new"));
    if is_absent() {
        // Not every file system locks folders. The lock only keeps two first runs from sharing a draft.
        folder.lock().ok();
        if is_absent() {
            std::fs::remove_file(&draft).ok();
            open(&*draft)?;
            builder().create(&draft).map_err(std::io::Error::other)?;
            std::fs::rename(&draft, path)?;
        }
    }
    open(path).and_then(|_| folder.sync_all())
}

fn is_missing(cause: &std::io::Error) -> bool {
    cause.kind() == std::io::ErrorKind::NotFound
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(4 << 20).set_check_integrity_on_open(true);
    builder
}

fn read(database: &dyn ReadableDatabase, path: &Path, extent: Extent) -> Result<Saved> {
    let transaction = database.begin_read().map_err(|cause| failed(path, cause))?;
    let is_new = || transaction.list_tables().is_ok_and(|mut tables| tables.next().is_none());
    let table = match transaction.open_table(STATE) {
        Err(TableError::TableDoesNotExist(_)) if is_new() => return Ok(Saved::default()),
        other => other.map_err(|cause| failed(path, cause))?,
    };
    let format = table.get("format").map_err(|cause| failed(path, cause))?;
    match format.and_then(|json| serde_json::from_slice::<u32>(json.value()).ok()) {
        Some(FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            return Err(Error::setup(format!(
                "the state file {} has format version {newer}, from a newer tailrace; this one reads up to {FORMAT}. \
                 Run the newer release",
                path.display()
            )));
        }
        _ => return Err(damaged(path, "it has no format version")),
    }

    let mut saved = Saved::default();
    for item in table.iter().map_err(|cause| failed(path, cause))? {
        let (key, json) = item.map_err(|cause| failed(path, cause))?;
        let key = key.value();
        if extent == Extent::WithoutTables && key.starts_with(BULK) {
            break;
        }
        if extent != Extent::WithEarlier && key.starts_with(EARLIER) {
            continue;
        }
        keys::read(&mut saved, key, json.value())
            .ok_or_else(|| damaged(path, format!("its record `{key}` is unreadable")))?;
    }
    Ok(saved)
}

fn failed(path: &Path, cause: impl Into<redb::Error>) -> Error {
    match cause.into() {
        redb::Error::Io(cause) if cause.raw_os_error().is_some() => Error::failure(format!(
            "can't use the state file {}: {cause}. Nothing is lost: mend that and run again",
            path.display()
        )),
        cause => damaged(path, cause),
    }
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::failure(format!(
        "the state file {} {DAMAGED} ({cause}). Nothing was changed. Run `tailrace state restore FILE`; or \
         without a backup, move it away, and go on as docs/recovery.md says for a lost state file",
        path.display()
    ))
}
