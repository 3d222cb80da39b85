//! The table of dead letters. Their tally is kept in the same transactions.

use std::ops::{Bound, ControlFlow};
use std::path::Path;

use redb::{ReadableDatabase, ReadableTable, Table, TableDefinition, TableError, WriteTransaction};

use super::{Extent, STATE, Store, damaged, failed, read};
use crate::checkpoint::{Letter, LetterTally};
use crate::error::Result;

pub const LETTERS: TableDefinition<&str, &[u8]> = TableDefinition::new("letters");
/// The keys of the dropped letters whose changes were past the checkpoint.
pub const DROPPED: TableDefinition<&str, ()> = TableDefinition::new("dropped");
pub const TALLY: &str = "letters";
/// A page ends once it has this much.
const PAGE_BYTES: usize = 8 << 20;

fn tally(state: &Table<&str, &[u8]>) -> Result<LetterTally, redb::Error> {
    Ok(state.get(TALLY)?.and_then(|json| serde_json::from_slice(json.value()).ok()).unwrap_or_default())
}

fn set_tally(state: &mut Table<&str, &[u8]>, tally: LetterTally) -> Result<(), redb::Error> {
    Ok(state.insert(TALLY, serde_json::json!(tally).to_string().as_bytes()).map(drop)?)
}

pub fn recount(transaction: &WriteTransaction) -> Result<(), redb::Error> {
    let (table, mut all) = (transaction.open_table(LETTERS)?, LetterTally::default());
    for item in table.iter()? {
        all = LetterTally { count: all.count + 1, bytes: all.bytes + item?.1.value().len() as u64 };
    }
    set_tally(&mut transaction.open_table(STATE)?, all)
}

pub fn remove(transaction: &WriteTransaction, state: &mut Table<&str, &[u8]>, key: &str) -> Result<(), redb::Error> {
    let Some(size) = transaction.open_table(LETTERS)?.remove(key)?.map(|json| json.value().len() as u64) else {
        return Ok(());
    };
    let LetterTally { count, bytes } = tally(state)?;
    set_tally(state, LetterTally { count: count.saturating_sub(1), bytes: bytes.saturating_sub(size) })
}

pub fn give_up(
    transaction: &WriteTransaction,
    state: &mut Table<&str, &[u8]>,
    keys: &[String],
    passed: &str,
) -> Result<(), redb::Error> {
    let mut dropped = transaction.open_table(DROPPED)?;
    dropped.retain_in(..passed, |_, ()| false)?;
    for key in keys {
        remove(transaction, state, key)?;
        if key.as_str() > passed {
            dropped.insert(key.as_str(), ())?;
        }
    }
    Ok(())
}

impl Store {
    /// Returns once they are on disk; one that was stored before is left out. False if they would take the letters
    /// past `most_bytes`, in which case those that fit are stored.
    pub fn add_letters(&self, letters: &[Letter], most_bytes: u64) -> Result<bool> {
        let write = || -> Result<bool, redb::Error> {
            let transaction = self.database.begin_write()?;
            let (mut state, mut table) = (transaction.open_table(STATE)?, transaction.open_table(LETTERS)?);
            let (mut all, mut have_room) = (tally(&state)?, true);
            let dropped = transaction.open_table(DROPPED)?;
            for letter in letters {
                let (key, json) = (letter.key(), serde_json::to_vec(letter).expect("a letter is plain data"));
                if table.get(key.as_str())?.is_some() || dropped.get(key.as_str())?.is_some() {
                    continue;
                }
                have_room = all.bytes + json.len() as u64 <= most_bytes;
                if !have_room {
                    break;
                }
                table.insert(key.as_str(), json.as_slice())?;
                all = LetterTally { count: all.count + 1, bytes: all.bytes + json.len() as u64 };
            }
            set_tally(&mut state, all)?;
            drop((state, table, dropped));
            transaction.commit()?;
            Ok(have_room)
        };
        write().map_err(|cause| failed(&self.path, cause))
    }

    /// The first of the chosen letters whose keys come after this one.
    pub fn letters(&self, after: &str, most: usize, is_chosen: impl Fn(&str) -> bool) -> Result<Vec<Letter>> {
        page((&self.database, &self.path), after, most, is_chosen)
    }

    /// The same, as [`Self::peek`] reads.
    pub fn peek_letters(path: &Path, after: &str, is_chosen: impl Fn(&str) -> bool) -> Result<Option<Vec<Letter>>> {
        Self::glance(path, |database| {
            read(database, path, Extent::WithoutTables)?;
            page((database, path), after, usize::MAX, &is_chosen)
        })
    }

    pub fn letter_keys(&self, is_chosen: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        let visited = visit(&self.database, "", |key, _| {
            keys.extend(is_chosen(key).then(|| key.into()));
            ControlFlow::Continue(())
        });
        visited.map(|()| keys).map_err(|cause| failed(&self.path, cause))
    }
}

fn page(
    (database, path): (&dyn ReadableDatabase, &Path),
    after: &str,
    most: usize,
    is_chosen: impl Fn(&str) -> bool,
) -> Result<Vec<Letter>> {
    let (mut page, mut bytes) = (Vec::new(), 0);
    let visited = visit(database, after, |key, json| {
        if is_chosen(key) {
            page.push(serde_json::from_slice(json).map_err(|_| format!("its dead letter `{key}` is unreadable")));
            bytes += json.len();
        }
        if page.len() < most && bytes < PAGE_BYTES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    visited.map_err(|cause| failed(path, cause))?;
    page.into_iter().collect::<Result<_, _>>().map_err(|fault| damaged(path, fault))
}

fn visit(
    database: &dyn ReadableDatabase,
    after: &str,
    mut take: impl FnMut(&str, &[u8]) -> ControlFlow<()>,
) -> Result<(), redb::Error> {
    let table = match database.begin_read()?.open_table(LETTERS) {
        Err(TableError::TableDoesNotExist(_)) => return Ok(()),
        other => other?,
    };
    for item in table.range((Bound::Excluded(after), Bound::Unbounded))? {
        let (key, json) = item?;
        if take(key.value(), json.value()).is_break() {
            break;
        }
    }
    Ok(())
}
