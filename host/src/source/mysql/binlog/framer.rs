//! Follows a run of events through the log, and gives whole transactions. Plain decoding, with no connection.
//!
//! Every event is checked against its checksum, and against its offset where the server leaves none out.

use super::assembler::Assembler;
use super::event::{self, Header};
use super::{Group, Interest, Point};
use crate::error::{Error, Result};
use crate::source::mysql::cursor::Cursor;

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

pub struct Framer {
    /// The end of the last event.
    pub point: Point,
    /// The server leaves out transactions that we have, so offsets may jump.
    has_gaps: bool,
    has_checksums: bool,
    was_announced: bool,
    /// The heartbeats since the last other event.
    pub beats: u32,
    assembler: Assembler,
}

impl Framer {
    pub fn new(interest: Interest, has_gaps: bool) -> Self {
        let assembler = Assembler::new(interest);
        Self { point: Point::default(), has_gaps, has_checksums: false, was_announced: false, beats: 0, assembler }
    }

    /// Events that end at or before `skip_to` only count for their offsets.
    #[inline]
    pub fn take(&mut self, event: &[u8], skip_to: u64) -> Result<Option<Step>> {
        let at = self.point.offset;
        self.frame(event, skip_to).map_err(|fault| {
            let table = self.assembler.table().map(|name| format!(", a change to {name}")).unwrap_or_default();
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
                let version = fields.u16().and_then(|_| fields.bytes(50))?;
                self.assembler.dialect = event::dialect(&String::from_utf8_lossy(version));
                Ok(Some(Step::File {
                    stamp: header.time,
                    after_restart: fields.u32()? != 0,
                    is_abrupt: !std::mem::take(&mut self.was_announced),
                }))
            }
            _ if self.point.order() <= skip_to => Ok(None),
            event::PAYLOAD => self.assembler.expand(body, &self.point),
            _ => self.assembler.gather(header, body, &self.point),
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
            self.point = Point::new(&file, offset)?;
            // What a crash left unfinished at the end of a file was rolled back.
            self.assembler.abandon();
            return Ok(false);
        }
        if self.beats > 0 {
            return Ok(false);
        }
        // The server makes some events up, and sends a file's first ones again where the stream begins later in it.
        let is_resent =
            header.next == 0 && self.assembler.is_idle() || header.kind == event::FORMAT && start > Point::FIRST;
        if is_resent || header.flags & Header::ARTIFICIAL != 0 && header.kind != event::FORMAT {
            return Ok(header.kind == event::FORMAT);
        }
        // MariaDB leaves out its annotations, and from 11.4 gives no offsets inside a transaction.
        self.point.offset = match header.next {
            0 => start + size,
            _ if self.has_gaps || self.assembler.dialect.mariadb || next == start + size => next,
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
}

#[cfg(test)]
mod tests {
    use std::path::Path;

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
