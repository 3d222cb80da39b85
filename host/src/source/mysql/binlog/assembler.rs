//! Puts events together into transactions, with the rows of the tables that are wanted.
//!
//! An event of an unknown type is an error unless it says that it may be ignored.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::event::{self, Header, Opening};
use super::group::{Ending, Group, inflated};
use super::{Layout, Point, Rows, RowsKind, Step, TableMap};
use crate::config::Selection;
use crate::error::{Error, Result};
use crate::source::mysql::cursor::Cursor;
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::schema::Name;

/// Table ids rise for as long as a server runs, so only this many maps are remembered.
const KNOWN_MAPS: usize = 10_000;

/// Which rows a reader keeps, and where.
#[derive(Clone)]
pub struct Interest {
    /// `None` for no table.
    pub tables: Option<Selection>,
    pub folds_case: bool,
    pub spool_folder: Arc<Path>,
}

impl Interest {
    pub fn wants(&self, name: &Name) -> bool {
        self.tables.as_ref().is_some_and(|tables| name.is_in(tables))
    }
}

struct Known {
    body: Vec<u8>,
    map: Arc<TableMap>,
    /// `None` if its rows are wanted.
    skip_by: Option<Vec<Layout>>,
    /// The last transaction that mapped it, and its index there.
    used: (u64, usize),
}

pub struct Assembler {
    interest: Interest,
    /// That of the server which wrote the current binlog.
    pub dialect: Dialect,
    open: Option<Box<Group>>,
    opened: u64,
    maps: FxHashMap<u64, Known>,
    /// The table of the open transaction's last map, for a message.
    table: Option<Arc<TableMap>>,
}

impl Assembler {
    pub fn new(interest: Interest) -> Self {
        Self { interest, dialect: Dialect::default(), open: None, opened: 0, maps: FxHashMap::default(), table: None }
    }

    /// Whether it is between two transactions.
    pub fn is_idle(&self) -> bool {
        self.open.is_none()
    }

    pub fn table(&self) -> Option<&Name> {
        self.table.as_ref().map(|map| &map.name)
    }

    /// Drops the open transaction.
    pub fn abandon(&mut self) {
        (self.open, self.table) = (None, None);
    }

    /// Inflates one event at a time, so that memory does not grow with the transaction.
    pub fn expand(&mut self, body: &[u8], end: &Point) -> Result<Option<Step>> {
        let (mut events, mut event, mut ended) = (event::payload(body)?, Vec::new(), None);
        let mut read = |event: &mut Vec<u8>, length: u64| {
            let damaged = |cause| Error::failure(format!("its compressed part is damaged: {cause}"));
            events.by_ref().take(length.min(event::LARGEST)).read_to_end(event).map_err(damaged)
        };
        while read(&mut event, Header::SIZE as u64)? > 0 {
            let header = Header::parse(&event)?;
            read(&mut event, u64::from(header.size).saturating_sub(Header::SIZE as u64))?;
            if event.len() != header.size as usize || ended.is_some() {
                return Err(Error::failure("its compressed part is not one whole transaction"));
            }
            ended = self.gather(header, &event[Header::SIZE..], end)?;
            event.clear();
        }
        ended.map(Some).ok_or_else(|| Error::failure("its compressed part has no commit"))
    }

    /// `end` is where the event ends in the log.
    pub fn gather(&mut self, header: Header, body: &[u8], end: &Point) -> Result<Option<Step>> {
        let is_over = match header.kind {
            event::GTID | event::ANONYMOUS_GTID | event::TAGGED_GTID | event::MARIADB_GTID => {
                if let Some(open) = &self.open {
                    return Err(Error::failure(format!("the transaction at {} has no end before it", open.start)));
                }
                self.begin(Opening::parse(header, body)?, header, end);
                false
            }
            event::QUERY | event::COMPRESSED_QUERY | event::LOAD_QUERY => self.group()?.add_statement(header, body)?,
            event::XID => self.group().map(|_| true)?,
            event::XA_PREPARE => {
                let (one_phase, name) = event::prepared(body)?;
                self.group()?.ending = if one_phase { Ending::Commit } else { Ending::Prepare(name) };
                true
            }
            event::TABLE_MAP => self.map(body).map(|()| false)?,
            event::INCIDENT => {
                return Err(Error::failure("the server says there that changes are missing from its log"));
            }
            kind => match RowsKind::of(kind) {
                Some(rows) => self.rows(kind, rows, body).map(|()| false)?,
                None if event::ASIDES.contains(&kind) || header.flags & Header::IGNORABLE != 0 => {
                    return Ok(self.is_idle().then_some(Step::Idle));
                }
                None => return Err(Error::failure(format!("it has the unknown type {kind}"))),
            },
        };
        Ok(self.open.take_if(|_| is_over).map(|mut group| {
            group.end.offset = end.offset;
            group.time.get_or_insert(i64::from(header.time) * 1_000_000);
            self.table = None;
            Step::Transaction(group)
        }))
    }

    fn begin(&mut self, opening: Opening, header: Header, end: &Point) {
        if self.maps.len() > KNOWN_MAPS {
            self.maps.clear();
        }
        let start = end.at(end.offset.saturating_sub(header.size.into()));
        self.open = Some(Group::new(opening, start, self.dialect, self.interest.spool_folder.clone()).into());
        self.opened += 1;
    }

    fn group(&mut self) -> Result<&mut Group> {
        self.open.as_deref_mut().ok_or_else(|| Error::failure("it is outside any transaction"))
    }

    /// An id can come to mean another table at any time, so a map is known by all its bytes.
    fn map(&mut self, body: &[u8]) -> Result<()> {
        let id = Cursor::new(body).number(6)?;
        if self.maps.get(&id).is_none_or(|known| known.body != body) {
            let map = Arc::new(TableMap::parse(body, self.dialect, self.interest.folds_case)?);
            let skip_by = (!self.interest.wants(&map.name)).then(|| map.layouts().unwrap_or_default());
            self.maps.insert(id, Known { body: body.into(), map, skip_by, used: (0, 0) });
        }
        self.group()?;
        if let (Some(known), Some(group)) = (self.maps.get_mut(&id), &mut self.open) {
            if known.used.0 != self.opened {
                known.used = (self.opened, group.maps.len());
                group.maps.push(known.map.clone());
            }
            self.table = Some(known.map.clone());
        }
        Ok(())
    }

    fn rows(&mut self, code: u8, kind: RowsKind, body: &[u8]) -> Result<()> {
        let mut fields = Cursor::new(body);
        let (id, _) = (fields.number(6)?, fields.u16()?);
        if kind.is_extended {
            let length = fields.u16()?;
            fields.bytes(usize::from(length).saturating_sub(2))?;
        }
        let (Some(known), Some(group)) =
            (self.maps.get(&id).filter(|known| known.used.0 == self.opened), &mut self.open)
        else {
            // An event without rows may only end a statement.
            let is_empty = Rows::parse(kind, fields.rest())?.data().is_empty();
            return if is_empty { Ok(()) } else { Err(Error::failure("no table map precedes its rows")) };
        };
        if self.table.as_ref().is_none_or(|table| table.id != id) {
            self.table = Some(known.map.clone());
        }
        let plain = kind.is_compressed.then(|| inflated(kind, fields.rest())).transpose()?;
        let body = plain.as_deref().unwrap_or(fields.rest());
        match &known.skip_by {
            Some(layouts) => group.skipped += Rows::parse(kind, body).map_or(1, |rows| rows.count(layouts)),
            None => group.add_rows(code, known.used.1, body),
        }
        Ok(())
    }
}
