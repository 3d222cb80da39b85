//! What stands in for everything outside a plugin, and keeps a journal of what the plugin does to it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use hyper::header::CONTENT_ENCODING;
use hyper::{HeaderMap, Method, Request, Response, StatusCode};

use super::folder::Folder;
use super::script::{Script, plain_url};
use super::trace::{Words, words};
use crate::change::Batch;
use crate::config::TestConfig;
use crate::error::Result;
use crate::mutex::lock;
use crate::plugin::{Channel, Letterbox, Surroundings};

const LARGEST_JOURNAL: usize = 1 << 30;
/// What an act takes beside its text.
const OVERHEAD: usize = 200;

pub enum Act {
    Emitted(Arc<Batch>),
    Requested(Box<Exchange>),
    /// One message, or lines of a stream.
    Said(Channel, Vec<u8>),
}

pub struct Exchange {
    pub method: Method,
    pub url: String,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub status: StatusCode,
}

pub struct Journal {
    pub acts: Vec<Act>,
    /// Each as a batch of its own and with the reason, by its id.
    pub rejected: BTreeMap<String, (Batch, String)>,
    pub script: Script,
    /// Why the first request that got no answer got none.
    pub unanswered: Option<String>,
    /// The servers that it has asked, as `host:port`.
    pub servers: BTreeSet<String>,
    /// How many requests have succeeded.
    pub accepted: usize,
    /// The next request that has one of these words fails.
    pub outage: Option<Words>,
    /// The time that the plugin was spared waiting.
    pub skipped: Duration,
    /// False while the plugin is timed.
    pub is_kept: bool,
    size: usize,
    /// The act that ends in an unfinished line, for each stream.
    unfinished: Vec<(Channel, usize)>,
}

impl Journal {
    pub fn record(&mut self, act: Act) {
        let size = match &act {
            Act::Emitted(batch) => batch.size(),
            Act::Requested(exchange) => exchange.body.len(),
            Act::Said(_, text) => text.len(),
        };
        if self.admits(size + OVERHEAD) {
            self.acts.push(act);
        }
    }

    fn admits(&mut self, size: usize) -> bool {
        self.size += if self.is_kept { size } else { 0 };
        self.is_kept && !self.overflows()
    }

    pub fn overflows(&self) -> bool {
        self.size > LARGEST_JOURNAL
    }

    /// An instance has ended, so the next begins new lines.
    pub fn end_lines(&mut self) {
        self.unfinished.clear();
    }
}

pub struct World {
    pub folder: Folder,
    env: Vec<(String, String)>,
    journal: Mutex<Journal>,
}

impl World {
    pub fn new(config: &TestConfig, folder: Folder, script: Script) -> Self {
        let journal = Journal {
            acts: Vec::new(),
            rejected: BTreeMap::new(),
            script,
            unanswered: None,
            servers: BTreeSet::new(),
            accepted: 0,
            outage: None,
            skipped: Duration::ZERO,
            is_kept: true,
            size: 0,
            unfinished: Vec::new(),
        };
        Self { folder, env: config.env.clone(), journal: journal.into() }
    }

    pub fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.journal)
    }
}

impl Surroundings for World {
    fn folder(&self, dir: &str) -> std::io::Result<std::path::PathBuf> {
        self.folder.provide(dir)
    }

    fn env(&self) -> &[(String, String)] {
        &self.env
    }

    fn skipped(&self) -> Duration {
        self.journal().skipped
    }

    fn answer(&self, request: Request<Bytes>) -> Option<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let (url, body) = (plain_url(&head.uri), unzip(&head.headers, &body).unwrap_or(body));
        let (mut journal, mut response) = (self.journal(), Response::new(Bytes::new()));
        let has_one = |wanted: &mut Words| words(url.as_bytes()).chain(words(&body)).any(|word| wanted.contains(word));
        if journal.outage.take_if(has_one).is_some() {
            *response.status_mut() = StatusCode::SERVICE_UNAVAILABLE;
        } else if let Some(reply) = journal.script.answer(&head.method, &url) {
            *response.status_mut() = reply.status;
            response.headers_mut().clone_from(&reply.headers);
            response.body_mut().clone_from(&reply.body);
        } else {
            let complaint = journal.script.complaint(&head.method, &url);
            journal.unanswered.get_or_insert(complaint);
            return None;
        }
        let exchange = Exchange { method: head.method, url, headers: head.headers, body, status: response.status() };
        let port = head.uri.port_u16().unwrap_or(if head.uri.scheme_str() == Some("http") { 80 } else { 443 });
        journal.servers.insert(format!("{}:{port}", head.uri.host().unwrap_or_default()));
        journal.accepted += usize::from(exchange.status.is_success());
        journal.record(Act::Requested(exchange.into()));
        Some(response)
    }

    fn hear(&self, channel: Channel, text: &[u8]) {
        let journal = &mut *self.journal();
        if text.is_empty() || !journal.admits(text.len()) {
            return;
        }
        let begun = journal.unfinished.extract_if(.., |(own, _)| *own == channel).next();
        let index = begun.map_or(journal.acts.len(), |(_, index)| index);
        match journal.acts.get_mut(index) {
            Some(Act::Said(_, earlier)) => earlier.extend_from_slice(text),
            _ => journal.record(Act::Said(channel, text.into())),
        }
        if !text.ends_with(b"\n") && !matches!(channel, Channel::Log(_)) {
            journal.unfinished.push((channel, index));
        }
    }
}

fn unzip(headers: &HeaderMap, body: &[u8]) -> Option<Bytes> {
    headers.get(CONTENT_ENCODING).filter(|encoding| *encoding == "gzip")?;
    let mut plain = Vec::new();
    flate2::read::MultiGzDecoder::new(body).take(LARGEST_JOURNAL as u64).read_to_end(&mut plain).ok()?;
    Some(plain.into())
}

#[async_trait]
impl Letterbox for World {
    async fn keep(&self, batch: &Batch, reasons: BTreeMap<usize, String>) -> Result<()> {
        let letter = |(index, reason)| (batch.id(&batch.events[index]), (batch.picked([index].into_iter()), reason));
        self.journal().rejected.extend(reasons.into_iter().map(letter));
        Ok(())
    }
}
