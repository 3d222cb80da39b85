//! From a run of events to whole transactions. Plain decoding, with no connection.
//!
//! Every event is checked against its checksum, and against its offset where the server leaves none out. One of an
//! unknown type is an error unless it says that it may be ignored.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::event::{self, Header, Opening};
use super::group::{Ending, Group, inflated};
use super::{Layout, Point, Rows, RowsKind, TableMap};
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

pub enum Step {
    /// A binlog has begun. The stamp tells it from another of the same name.
    File {
        stamp: u32,
        after_restart: bool,
        /// The one before it did not announce it.
        is_abrupt: bool,
    },
    /// The log has moved on without a transaction.
    Idle,
    Transaction(Box<Group>),
}

struct Known {
    body: Vec<u8>,
    map: Arc<TableMap>,
    /// `None` if its rows are wanted.
    skip_by: Option<Vec<Layout>>,
    /// The last transaction that mapped it, and its index there.
    used: (u64, usize),
}

pub struct Framer {
    interest: Interest,
    /// The end of the last event.
    pub point: Point,
    /// The server leaves out transactions that we have, so offsets may jump.
    has_gaps: bool,
    has_checksums: bool,
    was_announced: bool,
    /// The heartbeats since the last other event.
    pub beats: u32,
    dialect: Dialect,
    open: Option<Box<Group>>,
    opened: u64,
    maps: FxHashMap<u64, Known>,
    /// The table of the open transaction's last map, for a message.
    table: Option<Arc<TableMap>>,
}

impl Framer {
    pub fn new(interest: Interest, has_gaps: bool) -> Self {
        let (point, dialect, maps) = Default::default();
        Self {
            interest,
            point,
            has_gaps,
            has_checksums: false,
            was_announced: false,
            beats: 0,
            dialect,
            open: None,
            opened: 0,
            maps,
            table: None,
        }
    }

    /// Events that end at or before `skip_to` only count for their offsets.
    #[inline]
    pub fn take(&mut self, event: &[u8], skip_to: u64) -> Result<Option<Step>> {
        let at = self.point.offset;
        self.frame(event, skip_to).map_err(|fault| {
            let table = self.table.as_ref().map(|map| format!(", a change to {}", map.name)).unwrap_or_default();
            fault.within(format!("can't read the event at {}{table}", self.point.at(at)))
        })
    }

    fn frame(&mut self, event: &[u8], skip_to: u64) -> Result<Option<Step>> {
        let header = Header::parse(event)?;
        let body = self.verify(header, event)?;
        if !self.advance(header, body)? {
            return Ok(None);
        }
        match header.kind {
            event::FORMAT => {
                let mut fields = Cursor::new(body);
                self.dialect = event::dialect(&String::from_utf8_lossy(fields.u16().and_then(|_| fields.bytes(50))?));
                Ok(Some(Step::File {
                    stamp: header.time,
                    after_restart: fields.u32()? != 0,
                    is_abrupt: !std::mem::take(&mut self.was_announced),
                }))
            }
            _ if self.point.order() <= skip_to => Ok(None),

            event::PAYLOAD => self.expand(body),
            _ => self.gather(header, body),
        }
    }

    /// Moves the point past an event. Returns false for one that has nothing more to say.
    fn advance(&mut self, header: Header, body: &[u8]) -> Result<bool> {
        let (start, size) = (self.point.offset, u64::from(header.size));
        let next = start + u64::from(header.next.wrapping_sub(start as u32));
        self.beats = if matches!(header.kind, event::HEARTBEAT | event::HEARTBEAT_2) { self.beats + 1 } else { 0 };
        if header.kind == event::ROTATE {
            self.was_announced |= header.flags & Header::ARTIFICIAL == 0;
            let mut fields = Cursor::new(body);
            let (offset, file) = (fields.number(8)?, String::from_utf8_lossy(fields.rest()));
            // What a crash left unfinished at the end of a file was rolled back.
            (self.point, self.open, self.table) = (Point::new(&file, offset)?, None, None);
            return Ok(false);
        }
        if self.beats > 0 {
            return Ok(false);
        }
        // The server makes some events up, and sends a file's first ones again where the stream begins later in it.
        let is_resent = header.next == 0 && self.open.is_none() || header.kind == event::FORMAT && start > Point::FIRST;
        if is_resent || header.flags & Header::ARTIFICIAL != 0 && header.kind != event::FORMAT {
            return Ok(header.kind == event::FORMAT);
        }
        // MariaDB leaves out its annotations, and from 11.4 gives no offsets inside a transaction.
        self.point.offset = match header.next {
            0 => start + size,
            _ if self.has_gaps || self.dialect.mariadb || next == start + size => next,
            _ => return Err(Error::failure("it does not follow the event before it")),
        };
        Ok(true)
    }

    /// Returns the body, without its checksum.
    fn verify<'a>(&mut self, header: Header, event: &'a [u8]) -> Result<&'a [u8]> {
        if header.size as usize != event.len() {
            return Err(Error::failure("it is not as long as it says"));
        }
        let (mut covered, mut sum) = (event, None);
        if let Some((rest, last)) = event.split_last_chunk().filter(|(rest, _)| rest.len() >= Header::SIZE) {
            if header.kind == event::FORMAT {
                self.has_checksums = rest.last() == Some(&1);
            }
            // The server makes this one up by the setting of the connection or of the last file, as it sees fit.
            let is_summed = |rest| crc32fast::hash(rest) == u32::from_le_bytes(*last);
            let is_made_up = header.kind == event::ROTATE && header.flags & Header::ARTIFICIAL != 0;
            let has_sum = if is_made_up { is_summed(rest) } else { self.has_checksums };
            if has_sum {
                (covered, sum) = (rest, Some(u32::from_le_bytes(*last)));
            }
        }
        let is_intact = |sum: u32| {
            // A file's first event is summed as it will be once the file is closed.
            let closed = || [&covered[..17], &[covered[17] & !Header::IN_USE], &covered[18..]].concat();
            crc32fast::hash(covered) == sum || header.kind == event::FORMAT && crc32fast::hash(&closed()) == sum
        };
        match sum.is_none_or(is_intact) {
            true => Ok(&covered[Header::SIZE..]),
            false => Err(Error::failure("its checksum does not match, so it is damaged")),
        }
    }

    /// Inflates one event at a time, so that memory does not grow with the transaction.
    fn expand(&mut self, body: &[u8]) -> Result<Option<Step>> {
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
            ended = self.gather(header, &event[Header::SIZE..])?;
            event.clear();
        }
        ended.map(Some).ok_or_else(|| Error::failure("its compressed part has no commit"))
    }

    fn gather(&mut self, header: Header, body: &[u8]) -> Result<Option<Step>> {
        let is_over = match header.kind {
            event::GTID | event::ANONYMOUS_GTID | event::TAGGED_GTID | event::MARIADB_GTID => {
                if let Some(open) = &self.open {
                    return Err(Error::failure(format!("the transaction at {} has no end before it", open.start)));
                }
                self.begin(Opening::parse(header, body)?, header);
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
                    return Ok(self.open.is_none().then_some(Step::Idle));
                }
                None => return Err(Error::failure(format!("it has the unknown type {kind}"))),
            },
        };
        Ok(self.open.take_if(|_| is_over).map(|mut group| {
            group.end.offset = self.point.offset;
            group.time.get_or_insert(i64::from(header.time) * 1_000_000);
            self.table = None;
            Step::Transaction(group)
        }))
    }

    fn begin(&mut self, opening: Opening, header: Header) {
        if self.maps.len() > KNOWN_MAPS {
            self.maps.clear();
        }
        let start = self.point.at(self.point.offset.saturating_sub(header.size.into()));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the framer an event that ends at this offset.
    fn feed(framer: &mut Framer, kind: u8, body: &[u8], end: u64) -> Result<Option<Step>> {
        let size = (Header::SIZE + body.len()) as u32;
        framer.take(
            &[&[0; 4][..], &[kind], &[0; 4], &size.to_le_bytes(), &(end as u32).to_le_bytes(), &[0; 2], body].concat(),
            0,
        )
    }

    fn framer_at(offset: u64) -> Framer {
        let mut framer =
            Framer::new(Interest { tables: None, folds_case: false, spool_folder: Path::new(".").into() }, false);
        feed(&mut framer, event::ROTATE, &[&offset.to_le_bytes()[..], b"binlog.000007"].concat(), 0).unwrap();
        framer
    }

    #[test]
    fn offsets_go_on_past_the_32_bits_that_an_event_has_for_them() {
        let start = (1 << 32) - 50;
        let mut framer = framer_at(start);
        feed(&mut framer, event::ANONYMOUS_GTID, &[0; 25], start + 44).unwrap();
        let Ok(Some(Step::Transaction(group))) = feed(&mut framer, event::XID, &[0; 8], start + 71) else {
            panic!("no commit")
        };
        assert_eq!(
            [group.start, group.end].map(|point| point.to_string()),
            ["binlog.000007:4294967246", "binlog.000007:4294967317"]
        );
    }

    #[test]
    fn an_event_that_is_missing_is_an_error() {
        let fault = feed(&mut framer_at(100), event::ANONYMOUS_GTID, &[0; 25], 200).err().unwrap();
        assert_eq!(fault.message, "can't read the event at binlog.000007:100: it does not follow the event before it");
    }
}
