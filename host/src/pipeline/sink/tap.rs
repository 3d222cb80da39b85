//! Lets others watch what a sink is given.
//!
//! The sink never waits for a watcher. Each has a backlog that is bounded in bytes, and misses what does not fit.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;

use crate::change::Batch;
use crate::config::Selection;
use crate::mutex::lock;

const MOST_WATCHERS: usize = 8;
const BACKLOG_BYTES: usize = 16 << 20;
/// What a batch takes beside its changes.
const OVERHEAD: usize = 1024;

#[derive(Default)]
pub struct Tap(Mutex<Vec<Weak<Watcher>>>);

pub enum Seen {
    /// It may hold other tables too.
    Batch(Arc<Batch>),
    /// So many events of the watched tables.
    Missed(u64),
}

/// It watches until it is dropped.
pub struct Watcher {
    tables: Selection,
    backlog: Mutex<Backlog>,
    news: Notify,
}

#[derive(Default)]
struct Backlog {
    waiting: VecDeque<Seen>,
    bytes: usize,
    has_ended: bool,
}

impl Tap {
    pub fn watch(&self, tables: Selection) -> Result<Arc<Watcher>, String> {
        let mut watchers = lock(&self.0);
        watchers.retain(|watcher| watcher.strong_count() > 0);
        if watchers.len() >= MOST_WATCHERS {
            return Err(format!("has {MOST_WATCHERS} watchers, which is the limit; end one of them"));
        }
        let watcher = Arc::new(Watcher { tables, backlog: Mutex::default(), news: Notify::new() });
        watchers.push(Arc::downgrade(&watcher));
        Ok(watcher)
    }

    pub(super) fn show(&self, batch: &Arc<Batch>) {
        lock(&self.0).iter().filter_map(Weak::upgrade).for_each(|watcher| watcher.offer(batch));
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        for watcher in lock(&self.0).iter().filter_map(Weak::upgrade) {
            lock(&watcher.backlog).has_ended = true;
            watcher.news.notify_one();
        }
    }
}

impl Watcher {
    /// For each of the batch's shapes, whether its table is watched.
    pub fn chosen(&self, batch: &Batch) -> Vec<bool> {
        batch.shapes.iter().map(|shape| self.tables.matches(&shape.to_string())).collect()
    }

    fn offer(&self, batch: &Arc<Batch>) {
        let chosen = self.chosen(batch);
        let events = batch.events.iter().filter(|event| chosen[event.shape as usize]).count() as u64;
        if events == 0 {
            return;
        }
        let mut backlog = lock(&self.backlog);
        if backlog.bytes + weight(batch) <= BACKLOG_BYTES {
            backlog.bytes += weight(batch);
            backlog.waiting.push_back(Seen::Batch(batch.clone()));
        } else if let Some(Seen::Missed(missed)) = backlog.waiting.back_mut() {
            *missed += events;
        } else {
            backlog.waiting.push_back(Seen::Missed(events));
        }
        self.news.notify_one();
    }

    /// `None` once the sink is gone from the pipeline.
    pub async fn next(&self) -> Option<Seen> {
        loop {
            {
                let mut backlog = lock(&self.backlog);
                let seen = backlog.waiting.pop_front();
                if let Some(Seen::Batch(batch)) = &seen {
                    backlog.bytes -= weight(batch);
                }
                if seen.is_some() || backlog.has_ended {
                    return seen;
                }
            }
            self.news.notified().await;
        }
    }
}

fn weight(batch: &Batch) -> usize {
    batch.size() + OVERHEAD
}
