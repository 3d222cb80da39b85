//! What a running pipeline shows of itself, beyond what it has committed, and where commands reach it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::gate::Gate;
use super::sink::Search;
use crate::plugin::{Counters, Plugin};
use crate::source::{Arrivals, Gauges};
use crate::throttle::Throttle;

pub struct Live {
    pub source: Arc<Gauges>,
    pub transforms: Vec<Arc<StageLive>>,
    pub sinks: Vec<Arc<StageLive>>,
    pub gate: Gate,
    pub(super) arrivals: watch::Sender<Arrivals>,
}

/// It outlasts the sessions.
#[derive(Default)]
pub struct StageLive {
    pub name: String,
    pub counters: Counters,
    /// The commit time of a sink's oldest unflushed change, in microseconds since 1970; 0 if it has none.
    pub oldest_unflushed: AtomicI64,
    pub retries: AtomicU64,
    /// A sink has flushed all that comes before this [`Place::transaction`](crate::change::Place).
    pub delivered: AtomicU64,
    /// Asks a sink to flush, whatever its interval.
    pub hurry: Notify,
    /// For the host's own lines about it.
    pub(super) throttle: Throttle,
    /// The most rows for a transform's call, since a larger one met its `timeout`; 0 for no bound.
    most_rows: AtomicUsize,
    troubles: Mutex<BTreeMap<Caller, Trouble>>,
    search: Mutex<Option<Search>>,
}

/// What is being tried again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Caller {
    Opening,
    /// All that came after the checkpoint, until the stage gets further.
    Session,
    Worker(usize),
}

#[derive(Clone)]
pub struct Trouble {
    pub message: String,
    pub attempts: u64,
    pub since: Instant,
    pub next: Instant,
}

impl Live {
    pub(super) fn new(transforms: &[Arc<Plugin>], sinks: &[Arc<Plugin>]) -> Self {
        let stage = |plugin: &Arc<Plugin>| {
            let (name, counters) = (plugin.config.name.clone(), plugin.profile.counters.clone());
            Arc::new(StageLive { name, counters, ..StageLive::default() })
        };
        Self {
            source: Arc::default(),
            gate: Gate::default(),
            arrivals: watch::Sender::default(),
            transforms: transforms.iter().map(stage).collect(),
            sinks: sinks.iter().map(stage).collect(),
        }
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl StageLive {
    /// The one that has lasted longest.
    pub fn trouble(&self) -> Option<Trouble> {
        lock(&self.troubles).values().min_by_key(|trouble| trouble.since).cloned()
    }

    pub(super) fn failing_for(&self, caller: Caller) -> Duration {
        lock(&self.troubles).get(&caller).map(|trouble| trouble.since.elapsed()).unwrap_or_default()
    }

    pub(super) fn fail(&self, caller: Caller, message: String, delay: Duration) {
        let (now, mut troubles) = (Instant::now(), lock(&self.troubles));
        let (attempts, since) = troubles.get(&caller).map_or((0, now), |earlier| (earlier.attempts, earlier.since));
        troubles.insert(caller, Trouble { message, attempts: attempts + 1, since, next: now + delay });
        self.retries.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn recover(&self, caller: Caller) {
        lock(&self.troubles).remove(&caller);
    }

    pub(super) fn opened(&self) {
        self.recover(Caller::Opening);
    }

    /// It has flushed changes, or passed some on.
    pub(super) fn progressed(&self) {
        self.recover(Caller::Session);
        self.most_rows.update(Ordering::Relaxed, Ordering::Relaxed, |rows| rows.saturating_mul(2));
    }

    /// Else the next session would cut the same call again.
    pub(super) fn lost_call(&self, rows: usize) {
        self.most_rows.store(rows.min(self.most_rows()).div_ceil(4), Ordering::Relaxed);
    }

    pub(super) fn most_rows(&self) -> usize {
        Some(self.most_rows.load(Ordering::Relaxed)).filter(|&rows| rows > 0).unwrap_or(usize::MAX)
    }

    pub(super) fn search(&self) -> MutexGuard<'_, Option<Search>> {
        lock(&self.search)
    }
}
