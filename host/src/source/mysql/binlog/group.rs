//! One transaction, gathered from its events.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::event::{self, Header, Opening, Query};
use super::spool::{Replay, Spool};
use super::{Point, Rows, RowsKind, TableMap};
use crate::error::{Error, Result};
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::gtid::Gtid;

// A record in the spool has an event's type and a number: for rows an index into the maps, for a statement these flags.
const IN_BLOCK: u64 = 1;
const USES_TEMPORARY: u64 = 2;
/// The type of a record whose number counts rows that are not wanted.
const SKIPPED: u8 = 0;

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Commit,
    /// These three name an XA transaction.
    Prepare(String),
    CommitPrepared(String),
    RollBackPrepared(String),
}

pub struct Group {
    pub gtid: Option<Gtid>,
    pub start: Point,
    pub end: Point,
    /// The commit time, in microseconds since 1970.
    pub time: Option<i64>,
    pub ending: Ending,
    pub dialect: Dialect,
    /// It lasts until a commit, and is not just one statement.
    pub is_block: bool,

    pub maps: Vec<Arc<TableMap>>,
    /// The rows of the tables that are not wanted, and how many of those are in the spool.
    pub skipped: u64,
    skipped_noted: u64,
    has_wanted_rows: bool,
    spool: Spool,
    savepoints: HashMap<String, u64>,
}

/// A transaction's changes, in order, without the rows that it rolled back.
pub struct Contents {
    records: Replay,
    maps: Vec<Arc<TableMap>>,
    dialect: Dialect,
}

pub enum Item<'a> {
    Rows { kind: RowsKind, map: &'a Arc<TableMap>, body: &'a [u8] },
    Skipped(u64),
    Statement(Logged<'a>),
}

pub struct Logged<'a> {
    pub query: Query<'a>,
    pub dialect: Dialect,
    pub in_block: bool,
    pub uses_temporary: bool,
}

impl Group {
    pub fn new(Opening { gtid, time, is_block }: Opening, start: Point, dialect: Dialect, folder: Arc<Path>) -> Self {
        Self {
            gtid,
            end: start.clone(),
            start,
            time,
            ending: Ending::Commit,
            dialect,
            is_block,
            maps: Vec::new(),
            skipped: 0,
            skipped_noted: 0,
            has_wanted_rows: false,
            spool: Spool::new(folder),
            savepoints: HashMap::new(),
        }
    }

    /// This commit, with the changes of the transaction that was prepared for it.
    pub fn completing(self, prepared: Self) -> Self {
        Self { maps: prepared.maps, spool: prepared.spool, skipped: prepared.skipped, ..self }
    }

    pub fn contents(self) -> Result<Contents> {
        Ok(Contents { records: self.spool.replay()?, maps: self.maps, dialect: self.dialect })
    }

    pub(super) fn add_rows(&mut self, kind: u8, map: usize, body: &[u8]) {
        self.note_skipped();
        self.spool.push(kind, map as u64, body);
        self.has_wanted_rows = true;
    }

    /// Returns whether the statement ends the transaction.
    pub(super) fn add_statement(&mut self, header: Header, body: &[u8]) -> Result<bool> {
        let text = Query::parse(header.kind, body)?.text;
        let after = |keywords: &str| {
            Some(
                String::from_utf8_lossy(text.strip_prefix(keywords.as_bytes())?).to_lowercase().replace(['`', '"'], ""),
            )
        };
        self.note_skipped();
        if *text == *b"BEGIN" || after("XA START ").is_some() {
            self.is_block = true;
            return Ok(false);
        } else if *text == *b"ROLLBACK" {
            // Rows of tables without transactions are logged apart, so none of these took effect.
            self.spool.roll_back(0);
        } else if let Some(name) = after("XA COMMIT ") {
            // MariaDB may commit in one phase this way.
            self.ending = if self.is_block { Ending::Commit } else { Ending::CommitPrepared(name) };
        } else if let Some(name) = after("XA ROLLBACK ") {
            self.ending = Ending::RollBackPrepared(name);
        } else if let Some(name) = after("SAVEPOINT ") {
            self.savepoints.insert(unaccented(&name), self.spool.size());
            return Ok(false);
        } else if let Some(name) = after("ROLLBACK TO ") {
            self.spool.roll_back(self.savepoint(&name)?);
            return Ok(false);
        } else if after("XA END ").is_some() {
            return Ok(false);
        } else if *text != *b"COMMIT" {
            let uses_temporary = header.flags & Header::USES_TEMPORARY != 0;
            self.spool.push(
                header.kind,
                u64::from(self.is_block) * IN_BLOCK + u64::from(uses_temporary) * USES_TEMPORARY,
                body,
            );
            return Ok(!self.is_block);
        }
        Ok(true)
    }

    fn savepoint(&self, name: &str) -> Result<u64> {
        match self.savepoints.get(&unaccented(name)) {
            Some(size) => Ok(*size),
            None if !self.has_wanted_rows => Ok(0),
            None => Err(Error::failure(format!("it rolls back to `{name}`, a savepoint that it has not set"))),
        }
    }

    fn note_skipped(&mut self) {
        if self.skipped > self.skipped_noted {
            self.spool.push(SKIPPED, self.skipped - self.skipped_noted, &[]);
            self.skipped_noted = self.skipped;
        }
    }
}

impl Contents {
    pub fn next(&mut self) -> Result<Option<Item<'_>>> {
        let Some(record) = self.records.next()? else { return Ok(None) };
        Ok(Some(match (RowsKind::of(record.kind), record.kind) {
            (Some(_), _) | (_, SKIPPED) if record.is_void => Item::Skipped(0),
            (Some(kind), _) => Item::Rows { kind, map: &self.maps[record.number as usize], body: record.body },
            (None, SKIPPED) => Item::Skipped(record.number),
            // One that is rolled back has still changed any table without transactions.
            (None, kind) => Item::Statement(Logged {
                query: Query::parse(kind, record.body)?,
                dialect: self.dialect,
                in_block: record.number & IN_BLOCK != 0,
                uses_temporary: record.number & USES_TEMPORARY != 0,
            }),
        }))
    }
}

/// The server compares savepoints' names without their accents.
fn unaccented(name: &str) -> String {
    const LETTERS: &str = "aàáâãäåāăą cçćč dď eèéêëēėęě gğ iìíîïīį nñńň oòóôõöōő rř sßśşš tţť uùúûüūůűų yýÿ zźżž";
    let bare =
        |letter: char| LETTERS.split(' ').find(|alike| alike.contains(letter)).and_then(|alike| alike.chars().next());
    name.chars().map(|letter| bare(letter).unwrap_or(letter)).collect()
}

/// A row event's body after its header, with its rows inflated.
pub fn inflated(kind: RowsKind, body: &[u8]) -> Result<Vec<u8>> {
    let packed = Rows::parse(kind, body)?.data();
    Ok([&body[..body.len() - packed.len()], &event::inflate(packed)?].concat())
}
