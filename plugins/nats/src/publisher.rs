//! Publishes in rounds: a window of messages goes out at once, and then all its replies are read.
//!
//! Each message of a round but the first names the one before it, and the stream stores it only right after that one. So
//! a failure fails all that follow it, and none overtakes another. The next round begins with the message that failed,
//! now without a condition, so only a first message's refusal needs to be understood. Whatever is sent twice, the stream
//! knows by its id.
//!
//! On nats-server 2.15, one such failure ends all writes to a stream that has replicas. There a round is one message.

use std::collections::VecDeque;
use std::rc::Rc;

use serde::Deserialize;
use tailrace_sdk::{Failure, Result};

use crate::client::Client;
use crate::config::Login;
use crate::outgoing::Outgoing;
use crate::stream::{Refusal, Stream};

const WIDEST_WINDOW: usize = 1024;
const ROUND_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Receipt {
    error: Option<Refusal>,
    /// A cluster gives 0 for the repeat of a message that it has not stored yet.
    #[serde(default)]
    seq: u64,
}

pub struct Publisher {
    login: Login,
    client: Client,
    pub stream: Stream,
    queue: VecDeque<Outgoing>,
    /// Of the values that were queued since it was last empty.
    bytes: usize,
    /// It narrows after a failure, so that little is sent in vain where others publish to the stream too.
    window: usize,
    pipelining: Option<bool>,
}

impl Publisher {
    pub fn connect(login: Login, stream: &str, pattern: &str, pipelining: Option<bool>) -> Result<Self> {
        let mut client = Client::connect(&login)?;
        let stream = Stream::find_or_create(&mut client, stream, pattern)?;
        Ok(Self { login, client, stream, queue: VecDeque::new(), bytes: 0, window: WIDEST_WINDOW, pipelining })
    }

    pub fn push(&mut self, message: Outgoing) {
        self.bytes += message.value.len();
        self.queue.push_back(message);
    }

    pub fn is_full(&self) -> bool {
        self.queue.len() >= WIDEST_WINDOW || self.bytes >= ROUND_BYTES
    }

    /// Returns once all is acknowledged or rejected. After a `Retry` it goes on where it was.
    pub fn drain(&mut self) -> Result<()> {
        let mut was_idle = true;
        while !self.queue.is_empty() {
            match self.round() {
                // Between calls nothing answers the server's pings, so it closes a connection that is idle for long.
                Err(Failure::BufferLost(_)) if was_idle => self.client = Client::connect(&self.login)?,
                outcome => outcome?,
            }
            was_idle = false;
        }
        self.bytes = 0;
        Ok(())
    }

    /// In a cluster, a stream can be given replicas at any time.
    fn may_chain(&self) -> bool {
        self.stream.num_replicas <= 1 && self.pipelining.unwrap_or(!self.client.is_clustered)
    }

    fn round(&mut self) -> Result<()> {
        let limit = self.client.max_payload.min(self.stream.largest_message());
        let (mut previous, mut sent) = (None, 0);
        let window = if self.may_chain() { self.window } else { 1 };
        for message in self.queue.iter().take(window) {
            let headers = message.headers(previous);
            if headers.len() + message.value.len() > limit {
                break;
            }
            self.client.ask(&message.subject, &headers, &message.value);
            (previous, sent) = (Some(message.id.as_str()), sent + 1);
            if message.id.is_empty() || self.client.unsent() >= ROUND_BYTES {
                break;
            }
        }
        if sent == 0 {
            let setting =
                if limit == self.client.max_payload { "server's max_payload" } else { "stream's max_msg_size" };
            self.reject_first(&format!("its message is larger than the {setting} of {limit} bytes"));
            return Ok(());
        }

        let receipts = self.client.replies::<Receipt>()?;
        let is_stored = |receipt: &Receipt| receipt.error.is_none() && receipt.seq > 0;
        let stored = receipts.iter().take_while(|receipt| receipt.as_ref().is_some_and(is_stored)).count();
        self.queue.drain(..stored);
        self.window = if stored == sent { (self.window * 2).min(WIDEST_WINDOW) } else { stored.max(1) };
        if stored > 0 { Ok(()) } else { self.judge(receipts.into_iter().next().flatten()) }
    }

    /// Acts on why the first message was not stored.
    fn judge(&mut self, receipt: Option<Receipt>) -> Result<()> {
        let stream = format!("the stream {} at {}", self.stream.name, self.client.place());
        let retry = |message| Err(Failure::Retry { message, delay: None });
        match receipt.map(|receipt| receipt.error) {
            None => Err(Failure::BufferLost(format!("{stream} does not answer; it is gone, or has no leader"))),
            Some(None) => retry(format!("{stream} has not stored a message yet")),
            Some(Some(refusal)) if refusal.is_too_large() => {
                self.reject_first(&format!("{stream} refused it: {}", refusal.description));
                Ok(())
            }
            Some(Some(refusal)) if refusal.may_pass() => {
                retry(format!("{stream} is full or unavailable: {}", refusal.description))
            }
            Some(Some(refusal)) => Err(Failure::Fatal(format!("{stream} refused a message: {}", refusal.description))),
        }
    }

    fn reject_first(&mut self, reason: &str) {
        let Some(first) = self.queue.pop_front() else { return };
        first.batch.reject(first.origin, reason);
        let is_of_same_change = |next: &Outgoing| Rc::ptr_eq(&next.batch, &first.batch) && next.origin == first.origin;
        while self.queue.front().is_some_and(is_of_same_change) {
            self.queue.pop_front();
        }
    }
}
