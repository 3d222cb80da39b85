//! A connection that lends each packet from one buffer.

use std::ops::Range;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::{Refusal, Row, SILENCE, lost, silent};
use crate::error::{Error, Result};
use crate::source::mysql::cursor::Cursor;

const BUFFER: usize = 256 << 10;
const HEADER: usize = 4;
/// A packet of this size goes on in the next.
const FULL: usize = 0xff_ffff;
/// The server's own limit, and room for what it adds to a row.
const LARGEST: usize = (1 << 30) + (64 << 20);

const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
const PREPARE: u8 = 0x16;
const EXECUTE: u8 = 0x17;
const CLOSE: u8 = 0x19;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for S {}

/// Asks the server, by another way, whether it is still working on this connection's query.
pub type Inquiry = Box<dyn Fn() -> Pin<Box<dyn Future<Output = bool> + Send>> + Send + Sync>;

/// Where a packet lies in the buffer, until the next [`Wire::fill`].
pub type Packet = Range<usize>;

pub struct Wire {
    pub(super) stream: Box<dyn Stream>,
    buffer: Vec<u8>,
    start: usize,
    /// The room that the next packet is known to need.
    needed: usize,
    pub(super) sequence: u8,
    /// The last read left room in the buffer.
    pub was_drained: bool,
    /// Without it, a minute's silence ends the connection.
    pub is_at_work: Option<Inquiry>,
}

impl Wire {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, buffer: Vec::new(), start: 0, needed: 0, sequence: 0, was_drained: false, is_at_work: None }
    }

    #[inline]
    pub fn bytes(&self, packet: Packet) -> &[u8] {
        &self.buffer[packet]
    }

    /// The next packet, if all of it has arrived.
    #[inline]
    pub fn next(&mut self) -> Option<Packet> {
        let (mut end, mut pieces) = (self.start, 0);
        loop {
            let [a, b, c, sequence] = *self.buffer.get(end..)?.first_chunk::<HEADER>()?;
            let length = u32::from_le_bytes([a, b, c, 0]) as usize;
            (end, pieces) = (end + HEADER + length, pieces + 1);
            (self.needed, self.sequence) = (end - self.start, sequence.wrapping_add(1));
            if length < FULL {
                break;
            }
        }
        if end > self.buffer.len() {
            return None;
        }
        let first = std::mem::replace(&mut self.start, end) + HEADER;
        for piece in 1..pieces {
            let from = first + piece * (FULL + HEADER);
            self.buffer.copy_within(from..end.min(from + FULL), first + piece * FULL);
        }
        self.needed = 0;
        Some(first..end - (pieces - 1) * HEADER)
    }

    /// Waits for more bytes. Cancelling it loses none.
    pub async fn fill(&mut self) -> Result<(), Refusal> {
        if self.needed > LARGEST {
            return Err(Error::failure("the server sent a packet over the limit of 1 GiB").into());
        }
        self.buffer.drain(..std::mem::take(&mut self.start));
        let room = (self.needed + HEADER).max(self.buffer.len() + 1).max(BUFFER);
        if self.buffer.capacity() > 16 * room {
            self.buffer.shrink_to(room);
        }
        self.buffer.reserve_exact(room - self.buffer.len());
        if self.read().await? == 0 {
            return Err(lost("the server closed it").into());
        }
        // TLS gives a few records at a time. An end or an error that is met here is met again by the next read.
        let mut at_once = Context::from_waker(Waker::noop());
        while self.buffer.len() < room
            && matches!(pin!(self.stream.read_buf(&mut self.buffer)).poll(&mut at_once), Poll::Ready(Ok(1..)))
        {}
        self.was_drained = self.buffer.len() < room;
        Ok(())
    }

    /// Keep-alive probes do not find a connection that is half open behind a proxy.
    async fn read(&mut self) -> Result<usize, Refusal> {
        let (mut patience, mut is_last) =
            if self.is_at_work.is_some() { (SILENCE, false) } else { (4 * SILENCE, true) };
        loop {
            match (tokio::time::timeout(patience, self.stream.read_buf(&mut self.buffer)).await, &self.is_at_work) {
                (Ok(read), _) => return Ok(read?),
                (Err(_), Some(is_at_work)) if !is_last => {
                    // It may have finished just now.
                    if !is_at_work().await {
                        (patience, is_last) = (Duration::from_secs(2), true);
                    }
                }
                (Err(_), _) => return Err(silent().into()),
            }
        }
    }

    /// Fails on an error packet.
    pub async fn receive(&mut self) -> Result<&[u8], Refusal> {
        loop {
            match self.next() {
                Some(packet) => return checked(self.bytes(packet)),
                None => self.fill().await?,
            }
        }
    }

    /// `None` after the last row, or the last column's description.
    pub async fn receive_row(&mut self) -> Result<Option<&[u8]>, Refusal> {
        Ok(Some(self.receive().await?).filter(|packet| !is_end(packet)))
    }

    pub(super) async fn send(&mut self, payload: &[u8]) -> Result<(), Refusal> {
        let mut packets = Vec::with_capacity(payload.len() + HEADER);
        for piece in payload.chunks(FULL).chain(payload.len().is_multiple_of(FULL).then_some(&[][..])) {
            packets.extend_from_slice(&(piece.len() as u32).to_le_bytes()[..3]);
            packets.push(self.sequence);
            packets.extend_from_slice(piece);
            self.sequence = self.sequence.wrapping_add(1);
        }
        self.stream.write_all(&packets).await?;
        Ok(self.stream.flush().await?)
    }

    pub async fn command(&mut self, parts: &[&[u8]]) -> Result<(), Refusal> {
        self.sequence = 0;
        self.send(&parts.concat()).await
    }

    pub async fn query(&mut self, sql: &str) -> Result<Vec<Row>, Refusal> {
        self.command(&[&[QUERY], sql.as_bytes()]).await?;
        let (columns, mut rows) = (self.column_types().await?.len(), Vec::new());
        while columns > 0
            && let Some(packet) = self.receive_row().await?
        {
            let mut fields = Cursor::new(packet);
            let field = |_| match fields.rest().first() {
                Some(0xfb) => fields.u8().map(|_| String::new()),
                _ => fields.counted().map(|text| String::from_utf8_lossy(text).into()),
            };
            rows.push((0..columns).map(field).collect::<Result<_>>()?);
        }
        Ok(rows)
    }

    /// Runs a query whose rows then follow in the binary protocol, and returns the types of its columns.
    pub async fn start_rows(&mut self, sql: &str) -> Result<Vec<u8>, Refusal> {
        self.command(&[&[PREPARE], sql.as_bytes()]).await?;
        let mut prepared = Cursor::new(self.receive().await?);
        let (_, statement) = (prepared.u8()?, prepared.array::<4>()?);
        while self.receive_row().await?.is_some() {}
        self.command(&[&[EXECUTE], &statement, &[0, 1, 0, 0, 0]]).await?;
        // This has no answer, and waits its turn until the rows are sent.
        self.command(&[&[CLOSE], &statement]).await?;
        self.column_types().await
    }

    pub async fn hang_up(mut self) {
        self.command(&[&[QUIT]]).await.ok();
    }

    /// Empty for a statement that gives no rows.
    async fn column_types(&mut self) -> Result<Vec<u8>, Refusal> {
        let mut types = Vec::new();
        if self.receive().await?.first() == Some(&0) {
            return Ok(types);
        }
        while let Some(packet) = self.receive_row().await? {
            // The type is followed by the flags, the scale and a filler.
            types.push(packet.iter().rev().nth(5).copied().unwrap_or_default());
        }
        Ok(types)
    }
}

#[inline]
pub fn checked(packet: &[u8]) -> Result<&[u8], Refusal> {
    if packet.first() == Some(&0xff) { Err(Refusal::parse(packet)) } else { Ok(packet) }
}

#[inline]
pub fn is_end(packet: &[u8]) -> bool {
    packet.len() < 9 && packet.first() == Some(&0xfe)
}
