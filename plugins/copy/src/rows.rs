//! Sends rows on a chunk at a time, and finds those that the destination refuses.
//!
//! The next chunk is sent while the destination works on the last. Both are kept until they are confirmed, since after
//! a refusal they are undone, and then applied in their order by halves until each refused row stands alone.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use tailrace_sdk::{Batch, Change, Changes, Result, TableId};

use crate::netting::net;
use crate::{Database, Refusal, Table, Verdict};

const CHUNK_BYTES: usize = 2 << 20;
/// While the destination has nothing to do.
const FIRST_CHUNK_BYTES: usize = CHUNK_BYTES / 4;
/// Each kept batch is a handle, however small it is.
const CHUNK_BATCHES: usize = 2000;
/// For so many chunks after a refusal, inserted rows are not taken to be new.
const WARY_CHUNKS: u32 = 8;

type Tables = HashMap<TableId, Table>;

/// Some of a batch's changes.
pub struct Part {
    pub batch: std::rc::Rc<(Batch, Vec<u8>)>,
    pub range: Range<usize>,
}

impl Part {
    fn changes(&self) -> impl Iterator<Item = Change<'_>> {
        Changes::new(&self.batch.1).take(self.range.end).skip(self.range.start)
    }
}

#[derive(Default)]
pub struct Rows {
    gathered: Vec<Part>,
    bytes: usize,
    unconfirmed: VecDeque<Vec<Part>>,
    wary_for: u32,
}

impl Rows {
    pub fn add(&mut self, part: Part, tables: &Tables, database: &mut impl Database) -> Result<()> {
        self.bytes += part.batch.1.len();
        self.gathered.push(part);
        let enough = if self.unconfirmed.is_empty() { FIRST_CHUNK_BYTES } else { CHUNK_BYTES };
        if self.bytes >= enough || self.gathered.len() >= CHUNK_BATCHES {
            self.send(tables, database)?;
            self.confirm(1, tables, database)?;
        }
        Ok(())
    }

    /// Returns once every row is in the open transaction, or rejected.
    pub fn settle(&mut self, tables: &Tables, database: &mut impl Database) -> Result<()> {
        self.send(tables, database)?;
        self.confirm(0, tables, database)
    }

    fn send(&mut self, tables: &Tables, database: &mut impl Database) -> Result<()> {
        let chunk = std::mem::take(&mut self.gathered);
        if chunk.is_empty() {
            return Ok(());
        }
        let expects_new = self.wary_for == 0;
        (self.bytes, self.wary_for) = (0, self.wary_for.saturating_sub(1));
        if attempt(chunk.iter().flat_map(Part::changes), expects_new, tables, database)?.is_ok() {
            self.unconfirmed.push_back(chunk);
            return Ok(());
        }
        self.confirm(0, tables, database)?;
        self.search(&chunk, tables, database)
    }

    fn confirm(&mut self, leaving: usize, tables: &Tables, database: &mut impl Database) -> Result<()> {
        while self.unconfirmed.len() > leaving {
            if database.confirm()?.is_ok() {
                self.unconfirmed.pop_front();
                continue;
            }
            for chunk in std::mem::take(&mut self.unconfirmed) {
                self.search(&chunk, tables, database)?;
            }
        }
        Ok(())
    }

    fn search(&mut self, chunk: &[Part], tables: &Tables, database: &mut impl Database) -> Result<()> {
        self.wary_for = WARY_CHUNKS;
        let rows = chunk.iter().flat_map(|part| part.changes().zip(part.range.clone()).map(move |row| (part, row)));
        let rows: Vec<_> = rows.collect();
        let mut left = vec![rows.as_slice()];
        while let Some(rows) = left.pop() {
            let verdict = match attempt(rows.iter().map(|&(_, (change, _))| change), false, tables, database)? {
                Ok(()) => database.confirm()?,
                refused => refused,
            };
            match (verdict, rows) {
                (Ok(()), _) | (_, []) => {}
                (Err(Refusal(reason)), [(part, (_, index))]) => part.batch.0.reject(*index as u32, &reason),
                (Err(_), _) => left.extend([&rows[rows.len() / 2..], &rows[..rows.len() / 2]]),
            }
        }
        Ok(())
    }
}

fn attempt<'a>(
    changes: impl Iterator<Item = Change<'a>>,
    expects_new: bool,
    tables: &'a Tables,
    database: &mut impl Database,
) -> Result<Verdict> {
    match net(changes, tables, expects_new) {
        Ok(work) => database.send(&work),
        Err(refusal) => Ok(Err(refusal)),
    }
}
