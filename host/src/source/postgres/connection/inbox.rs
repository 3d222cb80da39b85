//! The reading half of a connection: messages, lent from one buffer.

use std::os::fd::{AsRawFd, OwnedFd};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncReadExt, ReadHalf};

use super::refusal::lost;
use super::transport::Transport;
use crate::error::{Error, Result};

const BUFFER: usize = 256 << 10;
const HEADER: usize = 5;
/// The server's own limit.
const LARGEST_MESSAGE: usize = 1 << 30;
const BULK: libc::c_int = 96 << 10;
const BULK_WAIT: Duration = Duration::from_millis(2);

const LOCAL_WINDOW: usize = 64 << 10;
const LOCAL_PAUSE: Duration = Duration::from_millis(15);

pub struct Inbox {
    reader: ReadHalf<Transport>,
    socket: Option<OwnedFd>,
    buffer: Vec<u8>,
    start: usize,
    in_bulk: bool,
    /// Set for a stream from this same machine: whether the last read took all that the server had.
    drained: Option<bool>,
}

impl Inbox {
    pub(super) fn new(reader: ReadHalf<Transport>, socket: Option<OwnedFd>) -> Self {
        Self { reader, socket, buffer: Vec::new(), start: 0, in_bulk: false, drained: None }
    }

    /// Prepares for a stream of small messages. On one machine, the server pays for both ends of each packet, which is
    /// about half of its time. With a small window and pauses that fill it, its kernel packs a backlog into large ones.
    pub fn expect_small_messages(&mut self) {
        let Some(socket) = self.socket.as_ref().map(SockRef::from) else { return };
        let is_local =
            socket.peer_addr().ok().and_then(|peer| peer.as_socket()).is_some_and(|peer| peer.ip().is_loopback());
        if is_local && socket.set_recv_buffer_size(LOCAL_WINDOW).is_ok() {
            self.drained = Some(false);
        }
    }

    /// The size of the next message with its header, once that is known.
    #[inline]
    fn next_size(&self) -> Option<usize> {
        let [_, length @ ..] = *self.buffer[self.start..].first_chunk::<HEADER>()?;
        Some((u32::from_be_bytes(length) as usize + 1).max(HEADER))
    }

    pub fn has_message(&self) -> bool {
        self.next_size().is_some_and(|size| size <= self.buffer.len() - self.start)
    }

    /// The tag and body of the next message, if all of it has arrived.
    #[inline]
    pub fn next(&mut self) -> Option<(u8, &[u8])> {
        let message = self.buffer.get(self.start..self.start + self.next_size()?)?;
        self.start += message.len();
        Some((message[0], &message[HEADER..]))
    }

    pub async fn receive(&mut self) -> Result<(u8, &[u8])> {
        while !self.has_message() {
            self.fill().await?;
        }
        Ok(self.next().unwrap_or_default())
    }

    /// Waits for more bytes. Cancelling it loses none.
    pub async fn fill(&mut self) -> Result<()> {
        self.wake_in_bulk(false);
        self.read().await
    }

    /// For when much more is known to be coming: lets it gather in the kernel for a moment. The server sends each
    /// change by itself, and waking for each would cost both sides more than decoding it. False if little came.
    pub async fn fill_in_bulk(&mut self) -> Result<bool> {
        let pauses = self.drained == Some(true);
        self.wake_in_bulk(pauses || self.drained.is_none());
        if pauses {
            tokio::time::sleep(LOCAL_PAUSE).await;
            self.wake_in_bulk(false);
        }
        tokio::time::timeout(BULK_WAIT, self.read()).await.map_or(Ok(false), |read| read.map(|()| true))
    }

    async fn read(&mut self) -> Result<()> {
        let size = self.next_size().unwrap_or(0);
        if size > LARGEST_MESSAGE + HEADER {
            return Err(Error::failure(
                "PostgreSQL sent a message over the limit of 1 GiB; check that the URL is right",
            ));
        }
        self.buffer.drain(..std::mem::take(&mut self.start));
        let room = size.max(self.buffer.len() + 1).max(BUFFER);
        if self.buffer.capacity() > 16 * room {
            self.buffer.shrink_to(room);
        }
        self.buffer.reserve_exact(room - self.buffer.len());
        let before = self.buffer.len();
        if self.reader.read_buf(&mut self.buffer).await.map_err(lost)? == 0 {
            return Err(lost("the server closed it"));
        }
        // TLS gives a few records at a time. An end or an error that is met here is met again by the next read.
        let mut at_once = Context::from_waker(Waker::noop());
        while self.buffer.len() < room
            && matches!(pin!(self.reader.read_buf(&mut self.buffer)).poll(&mut at_once), Poll::Ready(Ok(1..)))
        {}
        self.drained = self.drained.map(|_| self.buffer.len() < room.min(before + LOCAL_WINDOW / 8));
        Ok(())
    }

    fn wake_in_bulk(&mut self, bulk: bool) {
        let Some(socket) = self.socket.as_ref().filter(|_| self.in_bulk != bulk) else { return };
        self.in_bulk = bulk;
        let least: libc::c_int = if bulk { BULK } else { 1 };
        let (value, size) = ((&raw const least).cast(), size_of_val(&least) as libc::socklen_t);
        // SAFETY: the socket is open, and `value` points at `size` bytes. A failure only costs speed.
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, value, size) };
    }
}
