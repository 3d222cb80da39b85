//! Recent answers by their URL, bounded in number, age and bytes.

use std::time::{Duration, Instant};

use lru::LruCache;
use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Failure, Result};

use crate::service::Answer;

/// Each worker has a cache, inside its own `memory`.
const MOST_BYTES: usize = 16 << 20;
/// About what an entry takes beside its URL and its body.
const ENTRY_BYTES: usize = 128;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// How many answers to keep. Default: 10,000.
    size: Option<usize>,
    /// How long an answer is good for. Default: `5m`.
    ttl: Option<String>,
}

pub struct Cache {
    size: usize,
    ttl: Duration,
    entries: LruCache<String, Entry>,
    bytes: usize,
}

struct Entry {
    answer: Answer,
    given: Instant,
    bytes: usize,
}

impl Cache {
    pub fn new(config: &Config) -> Result<Self> {
        let size = config.size.unwrap_or(10_000);
        if size == 0 {
            return Err(Failure::bad_config("cache.size", "must be at least 1; for no cache, leave `cache` out"));
        }
        let ttl = humantime::parse_duration(config.ttl.as_deref().unwrap_or("5m")).ok().filter(|ttl| !ttl.is_zero());
        let ttl =
            ttl.ok_or_else(|| Failure::bad_config("cache.ttl", "must be a duration above zero, such as \"5m\""))?;
        Ok(Self { size, ttl, entries: LruCache::unbounded(), bytes: 0 })
    }

    pub fn get(&mut self, url: &str) -> Option<Answer> {
        let entry = self.entries.get(url)?;
        (entry.given.elapsed() < self.ttl).then(|| entry.answer.clone())
    }

    pub fn put(&mut self, url: &str, answer: &Answer) {
        let body = match answer {
            Answer::Found(text) => text.len(),
            Answer::Missing => 0,
            // A dead letter that is replayed must reach the service, which may have been mended.
            Answer::Refused(_) => return,
        };
        let bytes = ENTRY_BYTES + url.len() + body;
        let stale = self.entries.put(url.into(), Entry { answer: answer.clone(), given: Instant::now(), bytes });
        self.bytes = self.bytes + bytes - stale.map_or(0, |entry| entry.bytes);
        while (self.entries.len() > self.size || self.bytes > MOST_BYTES)
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= oldest.bytes;
        }
    }
}
