//! Writes in transactions that also store the watermark, so that each logged change is applied once.
//!
//! Each begins by watching the watermark's key, and comparing it with what this instance last left there. So a server
//! that has lost data, or has run a transaction that an earlier instance gave up on, is noticed before anything is
//! added. The sink is then opened anew, and the host judges what the key holds.

use std::collections::BTreeSet;
use std::mem;
use std::rc::Rc;

use redis_protocol::resp2::types::OwnedFrame;
use tailrace_sdk::{Failure, Result, ServerUrl};

use crate::client::{Client, Commands};

/// The server does nothing else while it runs a transaction, so one is ended at this size where it can be.
const LARGE: usize = 1 << 20;
/// Beyond this, commands wait in the server and not in the plugin's memory.
const MOST_KEPT: usize = 8 << 20;

pub struct Writer {
    url: ServerUrl,
    client: Client,
    key: String,
    /// What the key holds. Empty if there is none.
    pub watermark: Vec<u8>,
    pub largest_value: usize,
    unsent: Commands,
    /// Those that the commands add to.
    streams: BTreeSet<Rc<str>>,
    has_begun: bool,
}

impl Writer {
    pub fn connect(url: ServerUrl, key: String) -> Result<Self> {
        let client = Client::connect(&url)?;
        let watermark = match client.call(&[b"GET", key.as_bytes()])? {
            OwnedFrame::BulkString(watermark) => watermark,
            _ => Vec::new(),
        };
        let (largest_value, unsent) = (client.largest_value()?, Commands::default());
        Ok(Self { url, client, key, watermark, largest_value, unsent, streams: BTreeSet::new(), has_begun: false })
    }

    pub fn too_large(&self) -> String {
        format!("it has a value larger than the server's proto-max-bulk-len of {} bytes", self.largest_value)
    }

    pub fn is_large(&self) -> bool {
        self.has_begun || self.unsent.size() >= LARGE
    }

    pub fn expect_stream(&mut self, name: &Rc<str>) {
        self.streams.insert(name.clone());
    }

    pub fn push(&mut self, words: &[&[u8]]) -> Result<()> {
        self.unsent.push(words);
        if self.unsent.size() >= MOST_KEPT { self.send().map(drop) } else { Ok(()) }
    }

    pub fn commit(&mut self, watermark: &[u8]) -> Result<()> {
        self.unsent.push(&[b"SET", self.key.as_bytes(), watermark]);
        self.unsent.push(&[b"EXEC"]);
        let Some(OwnedFrame::Array(results)) = self.send()?.pop() else { return Err(self.disturbed()) };
        self.has_begun = false;
        if let Err(failure) = self.client.check(&results) {
            // The server has run the other commands all the same, and the watermark must not pass the one that failed.
            self.client.call(&[b"SET", self.key.as_bytes(), &self.watermark])?;
            return Err(failure);
        }
        self.watermark = watermark.into();
        Ok(())
    }

    fn send(&mut self) -> Result<Vec<OwnedFrame>> {
        if !self.has_begun {
            self.begin()?;
        }
        self.client.run(&mem::take(&mut self.unsent))
    }

    /// Waits for the replies, since commands after a refused `MULTI` would run one by one.
    fn begin(&mut self) -> Result<()> {
        let (mut commands, streams) = (Commands::default(), mem::take(&mut self.streams));
        commands.push(&[b"WATCH", self.key.as_bytes()]);
        commands.push(&[b"GET", self.key.as_bytes()]);
        for stream in &streams {
            commands.push(&[b"TYPE", stream.as_bytes()]);
        }
        commands.push(&[b"MULTI"]);
        let replies = match self.client.run(&commands) {
            // The server may have closed an idle connection.
            Err(Failure::BufferLost(_)) => {
                self.client = Client::connect(&self.url)?;
                self.client.run(&commands)?
            }
            outcome => outcome?,
        };
        let held = if let OwnedFrame::BulkString(held) = &replies[1] { held.as_slice() } else { &[] };
        if held != self.watermark {
            return Err(self.disturbed());
        }
        for (stream, reply) in streams.iter().zip(&replies[2..]) {
            if !matches!(reply, OwnedFrame::SimpleString(kind) if kind == b"stream" || kind == b"none") {
                return Err(Failure::Fatal(format!(
                    "the key {stream} at {} is not a stream (WRONGTYPE); delete it, or set another `stream`",
                    self.client.place
                )));
            }
        }
        self.has_begun = true;
        Ok(())
    }

    fn disturbed(&self) -> Failure {
        Failure::BufferLost(format!("the key {} at {} is not as this sink left it", self.key, self.client.place))
    }
}
