//! Reading a server's binlog, as a replica does.

mod assembler;
mod event;
mod framer;
mod group;
mod layout;
mod point;
mod rows;
mod spool;
mod table_map;

use std::time::Duration;

pub use assembler::Interest;
pub use event::{dialect, inflate};
pub use framer::{Framer, Step};
pub use group::{Ending, Group, Item, Logged};
pub use layout::Layout;
use mysql_common::packets::{BinlogDumpFlags, ComBinlogDump, ComBinlogDumpGtid, Sid};
pub use point::Point;
pub use rows::{Raw, Rows, RowsKind};
pub use table_map::{Mapped, TableMap};

use super::connection::{self, Connector, Packet, Refusal, Wire, checked, is_end, lost};
use super::gtid::GtidSet;
use super::sql;
use crate::error::Error;

/// The server says at this interval that it is there, so a longer silence is a connection that is half open. See
/// [`SILENCE`](connection::SILENCE).
const HEARTBEAT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub enum From<'a> {
    Point(&'a Point),
    /// The first transaction that is not in the set, and then all the others that are not.
    After {
        set: &'a GtidSet,
        mariadb: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    /// The end that the log has when it is reached.
    End,
    Forever,
}

pub struct Dump {
    wire: Wire,
    pub framer: Framer,
    skip_to: u64,
    until: Until,
    has_ended: bool,
}

impl Dump {
    pub async fn start(
        connector: &Connector,
        from: From<'_>,
        until: Until,
        interest: Interest,
    ) -> Result<Self, Refusal> {
        let mut wire = connector.wire().await?;
        let mut settings = format!(
            "SET @master_binlog_checksum = @@binlog_checksum, @source_binlog_checksum = @@binlog_checksum, \
             @master_heartbeat_period = {0}, @source_heartbeat_period = {0}, @mariadb_slave_capability = 4",
            HEARTBEAT.as_nanos()
        );
        // The server ends a connection when another comes with the same id, so each takes its own.
        let replica = fastrand::u32(1 << 30..);
        let flags = if until == Until::End { BinlogDumpFlags::BINLOG_DUMP_NON_BLOCK } else { BinlogDumpFlags::empty() };
        let by_file = ComBinlogDump::new(replica).with_flags(flags).with_pos(Point::FIRST as u32);
        let (request, skip_to) = match from {
            // The request has only 32 bits for the offset, so beyond that the file is read from its start.
            From::Point(point) => {
                let offset = u32::try_from(point.offset).unwrap_or(Point::FIRST as u32);
                (connection::bytes(&by_file.with_filename(point.file.as_bytes()).with_pos(offset)), point.order())
            }
            From::After { set, mariadb: true } => {
                settings +=
                    &format!(", @slave_gtid_strict_mode = 1, @slave_connect_state = {}", sql::text(&set.to_string()));
                (connection::bytes(&by_file), 0)
            }
            From::After { set, mariadb: false } => {
                let sources: Vec<Sid> = set.sources().map(|source| source.parse()).collect::<Result<_, _>>()?;
                let request =
                    ComBinlogDumpGtid::new(replica).with_pos(Point::FIRST).with_sids(sources).with_flags(flags);
                (connection::bytes(&request), 0)
            }
        };
        wire.query(&settings).await?;
        wire.command(&[&request]).await?;
        let framer = Framer::new(interest, matches!(from, From::After { .. }));
        Ok(Self { wire, framer, skip_to, until, has_ended: false })
    }

    /// The next step among the events that have arrived.
    #[inline]
    pub fn poll(&mut self) -> Result<Option<Step>, Refusal> {
        while let Some(packet) = self.wire.next() {
            if let Some(step) = self.take(packet)? {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    /// Cancelling it loses nothing.
    pub async fn fill(&mut self) -> Result<(), Refusal> {
        self.wire.fill().await
    }

    /// Whether the last read took all that the server had sent.
    pub fn was_drained(&self) -> bool {
        self.wire.was_drained
    }

    /// `None` at the end of the log.
    pub async fn next(&mut self) -> Result<Option<Step>, Refusal> {
        loop {
            match self.poll()? {
                None if !self.has_ended => self.fill().await?,
                step => return Ok(step),
            }
        }
    }

    #[inline]
    fn take(&mut self, packet: Packet) -> Result<Option<Step>, Refusal> {
        match checked(self.wire.bytes(packet))? {
            [0, event @ ..] => Ok(self.framer.take(event, self.skip_to)?),
            end if is_end(end) && self.until == Until::End => {
                self.has_ended = true;
                Ok(None)
            }
            end if is_end(end) => Err(lost("the server ended the stream, as it does to shut down").into()),
            _ => Err(Error::failure(format!(
                "the server sent something other than an event after {}",
                self.framer.point
            ))
            .into()),
        }
    }
}
