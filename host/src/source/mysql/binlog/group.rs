//! One transaction, gathered from its events.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::event::{self, Opening, Query};
use super::spool::Spool;
use super::{Point, Rows, RowsKind, TableMap};
use crate::error::{Error, Result};
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::gtid::Gtid;

/// The kind of a record that only counts rows of tables that are not wanted.
pub const SKIPPED: u8 = 0;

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
    /// A record of rows has an index into these as its number, one of [`SKIPPED`] a count, and a statement's 1 if it is
    /// inside a block.
    pub maps: Vec<Arc<TableMap>>,
    pub spool: Spool,
    savepoints: HashMap<String, u64>,
    skipped: u64,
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
            spool: Spool::new(folder),
            savepoints: HashMap::new(),
            skipped: 0,
        }
    }

    pub fn skip(&mut self, rows: u64) {
        self.skipped += rows;
    }

    pub fn add_rows(&mut self, kind: u8, map: usize, body: &[u8]) {
        self.note_skipped();
        self.spool.push(kind, map as u64, body);
    }

    /// Returns whether the statement ends the transaction.
    pub fn add_statement(&mut self, kind: u8, body: &[u8]) -> Result<bool> {
        let text = Query::parse(kind, body)?.text;
        let after =
            |keywords: &str| Some(String::from_utf8_lossy(text.strip_prefix(keywords.as_bytes())?).to_lowercase());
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
            self.spool.roll_back(0);
            self.ending = Ending::RollBackPrepared(name);
        } else if let Some(name) = after("SAVEPOINT ") {
            self.savepoints.insert(name.replace(['`', '"'], ""), self.spool.size());
            return Ok(false);
        } else if let Some(name) = after("ROLLBACK TO ") {
            let unknown = || Error::failure(format!("it rolls back to {name}, a savepoint that it has not set"));
            let size = self.savepoints.get(&name.replace(['`', '"'], "")).copied();
            self.spool.roll_back(size.or(self.maps.is_empty().then_some(0)).ok_or_else(unknown)?);
            return Ok(false);
        } else if after("XA END ").is_some() {
            return Ok(false);
        } else if *text != *b"COMMIT" {
            self.spool.push(kind, self.is_block.into(), body);
            return Ok(!self.is_block);
        }
        Ok(true)
    }

    fn note_skipped(&mut self) {
        if self.skipped > 0 {
            self.spool.push(SKIPPED, std::mem::take(&mut self.skipped), &[]);
        }
    }
}

/// A row event's body after its header, with its rows inflated.
pub fn inflated(kind: RowsKind, body: &[u8]) -> Result<Vec<u8>> {
    let packed = Rows::parse(kind, body)?.data();
    Ok([&body[..body.len() - packed.len()], &event::inflate(packed)?].concat())
}
