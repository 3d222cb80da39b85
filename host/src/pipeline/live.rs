//! What a running pipeline shows of itself, beyond what it has committed, and where commands reach it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use super::gate::Gate;
use super::reload::Offer;
use super::sink::{Search, Tap};
use crate::clock::micros_now;
use crate::config::{Config, PluginConfig};
use crate::error::Error;
use crate::meter::Meter;
use crate::mutex::lock;
use crate::plugin::Counters;
use crate::source::{Arrivals, Gauges};
use crate::stopwatch::Stopwatch;
use crate::throttle::Throttle;

pub struct Live {
    pub source: Arc<Gauges>,
    pub gate: Gate,
    /// How many sessions have failed.
    pub restarts: AtomicU64,
    last_failure: Mutex<Option<Mishap>>,
    /// The last one has.
    is_down: AtomicBool,
    /// All that was committed before this time had been delivered when the last session ended; 0 before the first.
    delivered_until: AtomicI64,
    pub(super) arrivals: watch::Sender<Arrivals>,
    stages: Mutex<Arc<Stages>>,
    offer: Mutex<Option<Offer>>,
}

/// As they are until the next reload.
pub struct Stages {
    pub config: Config,
    pub transforms: Vec<Arc<StageLive>>,
    pub sinks: Vec<Arc<StageLive>>,
}

/// It outlasts the sessions, and the reloads that keep its name.
#[derive(Default)]
pub struct StageLive {
    pub name: String,
    pub counters: Counters,
    /// The commit time of a sink's oldest unflushed change, in microseconds since 1970; 0 if it has none.
    pub oldest_unflushed: AtomicI64,
    /// The same for its last flush, until that is durable.
    pub oldest_unsynced: AtomicI64,
    /// Runs during the syncs behind its flushes.
    pub syncs: Stopwatch,
    pub retries: AtomicU64,
    /// Those that it was given.
    pub rows: AtomicU64,
    pub flushes: AtomicU64,
    pub letters: AtomicU64,
    pub meter: Arc<Meter>,
    last_failure: Mutex<Option<Mishap>>,
    /// A sink has flushed all that comes before this [`Place::transaction`](crate::change::Place).
    pub delivered: AtomicU64,
    /// Asks a sink to flush, whatever its interval.
    pub hurry: Notify,
    pub tap: Tap,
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
    at: Instant,
    pub next: Instant,
}

#[derive(Clone)]
pub struct Mishap {
    pub message: String,
    pub at: Instant,
}

impl Live {
    /// It takes only the config, so that a run can show itself and take commands before its plugins are loaded.
    pub fn new(config: Config) -> Self {
        Self::after(config, None)
    }

    /// Each stage goes on counting where its namesake among the `running` ones has come to.
    pub(super) fn after(config: Config, running: Option<&Stages>) -> Self {
        Self {
            source: Arc::default(),
            gate: Gate::default(),
            restarts: AtomicU64::default(),
            last_failure: Mutex::default(),
            is_down: AtomicBool::default(),
            delivered_until: AtomicI64::default(),
            arrivals: watch::Sender::default(),
            stages: Mutex::new(Arc::new(Stages::new(config, running))),
            offer: Mutex::default(),
        }
    }

    pub fn stages(&self) -> Arc<Stages> {
        lock(&self.stages).clone()
    }

    /// The age of the oldest change that a sink has not flushed, wherever it waits. Between sessions, it is the oldest
    /// that such a change can be, so that it rises through an outage. `None` before the first session.
    pub fn lag(&self) -> Option<Duration> {
        let now = micros_now();
        let earlier = Some(self.delivered_until.load(Ordering::Relaxed)).filter(|&time| time != 0);
        self.oldest_undelivered(now).or(earlier).map(|time| Duration::from_micros(now.abs_diff(time.min(now))))
    }

    /// A commit time, or `now` if all is delivered. `None` between sessions.
    fn oldest_undelivered(&self, now: i64) -> Option<i64> {
        let stages = self.stages();
        let waiting = stages.transforms.iter().chain(&stages.sinks).filter_map(|stage| stage.meter.oldest());
        let unflushed = stages.sinks.iter().flat_map(|sink| sink.oldest_in_doubt());
        let times = self.source.unread_since().into_iter().chain(waiting).chain(unflushed);
        let oldest = times.filter(|&time| time != 0).fold(now, i64::min);
        self.source.connected.load(Ordering::Relaxed).then_some(oldest)
    }

    /// What ended the last session that failed.
    pub fn last_failure(&self) -> Option<Mishap> {
        lock(&self.last_failure).clone()
    }

    /// The same, if no session has got going since.
    pub fn outage(&self) -> Option<Mishap> {
        let is_down = self.is_down.load(Ordering::Relaxed) && !self.source.connected.load(Ordering::Relaxed);
        self.last_failure().filter(|_| is_down)
    }

    /// With its error, if another session is to follow because of one.
    pub(super) fn session_ended(&self, failure: Option<&Error>) {
        self.oldest_undelivered(micros_now()).inspect(|&time| self.delivered_until.store(time, Ordering::Relaxed));
        if let Some(error) = failure {
            *lock(&self.last_failure) = Some(Mishap { message: error.message.clone(), at: Instant::now() });
            self.restarts.fetch_add(1, Ordering::Relaxed);
        }
        self.is_down.store(failure.is_some(), Ordering::Relaxed);
    }

    pub(super) fn show(&self, stages: Arc<Stages>) {
        *lock(&self.stages) = stages;
    }

    pub(super) fn offer(&self) -> MutexGuard<'_, Option<Offer>> {
        lock(&self.offer)
    }
}

impl Stages {
    fn new(config: Config, running: Option<&Self>) -> Self {
        let stage = |entry: &PluginConfig| match running.and_then(|running| running.namesake(entry, &config)) {
            Some(namesake) => namesake.clone(),
            None => Arc::new(StageLive { name: entry.name.clone(), ..StageLive::default() }),
        };
        let stages = |entries: &[PluginConfig]| entries.iter().map(&stage).collect();
        let (transforms, sinks) = (stages(&config.transforms), stages(&config.sinks));
        Self { config, transforms, sinks }
    }

    /// The stage that an entry of a later config goes on from. Transforms that share a name are paired in order.
    fn namesake(&self, entry: &PluginConfig, later: &Config) -> Option<&Arc<StageLive>> {
        let is_alike = |other: &PluginConfig| other.stage() == entry.stage();
        let nth = later.plugins().filter(|other| is_alike(other)).position(|other| std::ptr::eq(other, entry))?;
        let own = self.config.plugins().zip(self.transforms.iter().chain(&self.sinks));
        own.filter(|(other, _)| is_alike(other)).nth(nth).map(|(_, live)| live)
    }

    /// What one plugin has done wrong must not count against the one that takes its place.
    pub(super) fn forget_failures(&self) {
        for stage in self.transforms.iter().chain(&self.sinks) {
            lock(&stage.troubles).clear();
            stage.search().take();
        }
    }
}

impl StageLive {
    /// All of them as one: it began with the first, and has the cause of the latest.
    pub fn trouble(&self) -> Option<Trouble> {
        lock(&self.troubles).values().cloned().reduce(|one, other| {
            let (since, attempts) = (one.since.min(other.since), one.attempts.max(other.attempts));
            Trouble { since, attempts, ..std::cmp::max_by_key(one, other, |trouble| trouble.at) }
        })
    }

    /// Of a sink, as far as logged changes go.
    pub(super) fn has_unflushed(&self) -> bool {
        self.oldest_in_doubt() != [0, 0]
    }

    fn oldest_in_doubt(&self) -> [i64; 2] {
        [&self.oldest_unflushed, &self.oldest_unsynced].map(|time| time.load(Ordering::Relaxed))
    }

    pub fn last_failure(&self) -> Option<Mishap> {
        lock(&self.last_failure).clone()
    }

    pub(super) fn failing_for(&self, caller: Caller) -> Duration {
        lock(&self.troubles).get(&caller).map(|trouble| trouble.since.elapsed()).unwrap_or_default()
    }

    pub(super) fn fail(&self, caller: Caller, message: String, delay: Duration) {
        let (now, mut troubles) = (Instant::now(), lock(&self.troubles));
        let (attempts, since) = troubles.get(&caller).map_or((0, now), |earlier| (earlier.attempts, earlier.since));
        *lock(&self.last_failure) = Some(Mishap { message: message.clone(), at: now });
        troubles.insert(caller, Trouble { message, attempts: attempts + 1, since, at: now, next: now + delay });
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

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_stage_that_fails_to_open_again_shows_that_cause_and_the_whole_outage() {
        let (stage, began) = (StageLive::default(), Instant::now());
        stage.fail(Caller::Session, "closed".into(), Duration::ZERO);
        for _ in 0..2 {
            tokio::time::advance(Duration::from_secs(1)).await;
            stage.fail(Caller::Opening, "refused".into(), Duration::ZERO);
        }
        let trouble = stage.trouble().unwrap();
        assert_eq!((trouble.message.as_str(), trouble.attempts, trouble.since), ("refused", 2, began));
    }
}
