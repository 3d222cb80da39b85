//! How much to write, and when to flush. A plain state machine that is given the time.

use std::ops::Range;
use std::time::Duration;

use tokio::time::Instant;

use crate::change::Batch;
use crate::checkpoint::Mark;
use crate::config::FlushConfig;
use crate::plugin::SinkOpening;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15 * 60);
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 86_400);
/// How long after its time a flush still waits for the next mark, unless `rate` holds the rows back.
const GRACE: Duration = Duration::from_secs(1);
/// The timer's least distance between flushes that are synced behind. Their sink is written to meanwhile, and a sync
/// and a commit for each change of a steady stream would take most of a core.
const BETWEEN_SYNCS: Duration = Duration::from_millis(10);
/// `rate` lets rows go in this many writes a second.
const WRITES_A_SECOND: usize = 10;
/// The time that is made up for, since a timer can't fire sooner than a millisecond.
const SLACK: Duration = Duration::from_millis(20);

/// An event's transaction and count, and whether it is the stream's and not a snapshot's.
type Spot = (u64, u64, bool);

fn spot(batch: &Batch, index: usize) -> Spot {
    let event = &batch.events[index];
    match &batch.transaction(event).relay {
        // A worker's watermarks are its marks', so each parcel counts as a transaction.
        Some(relay) => (0, relay.stamp.sequence, true),
        None => (batch.transaction(event).order, event.id.count, event.id.serial == 0),
    }
}

pub struct FlushPolicy {
    interval: Duration,
    most_bytes: usize,
    most_rows: usize,
    rate: Option<usize>,
    whole_transactions: bool,
    /// When the oldest unflushed change was written.
    since: Option<Instant>,
    bytes: usize,
    rows: usize,
    last: Option<Spot>,
    /// When `rate` allows the next write.
    paced_until: Option<Instant>,
    /// The timer fires no sooner.
    rests_until: Option<Instant>,
    wanted: bool,
    inside_transaction: bool,
}

impl FlushPolicy {
    pub fn new(config: FlushConfig, sink: &SinkOpening) -> Self {
        let unconfigured =
            config.fallback_interval.or(sink.interval).unwrap_or(DEFAULT_INTERVAL).max(sink.least_interval);
        Self {
            interval: config.interval.unwrap_or(unconfigured).min(LONGEST_INTERVAL),
            most_bytes: config.bytes,
            most_rows: config.max_rows.unwrap_or(usize::MAX),
            rate: config.rate,
            whole_transactions: sink.whole_transactions,
            since: None,
            bytes: 0,
            rows: 0,
            last: None,
            paced_until: None,
            rests_until: None,
            wanted: false,
            inside_transaction: false,
        }
    }

    /// Whether a flush between these events leaves whole what the sink needs whole: transactions, or else changes.
    fn is_boundary(&self, (transaction, count, is_streamed): Spot, next: Spot) -> bool {
        !is_streamed || !next.2 || transaction != next.0 || !self.whole_transactions && (count != next.1 || count == 0)
    }

    pub fn may_flush_before(&self, batch: &Batch, index: usize) -> bool {
        self.last.is_none_or(|last| self.is_boundary(last, spot(batch, index)))
    }

    /// How many of these events to write at once. None, if a flush must come first.
    pub fn next_write(&self, batch: &Batch, range: Range<usize>, now: Instant) -> usize {
        let may_flush = self.has_unflushed() && self.may_flush_before(batch, range.start);
        let grace = if self.rate.is_some() { Duration::ZERO } else { GRACE };
        if may_flush && self.since.is_some_and(|since| since + self.interval + grace <= now) {
            return 0;
        }
        let room = self.most_rows.saturating_sub(self.rows);
        let is_cut =
            |&rows: &usize| self.is_boundary(spot(batch, range.start + rows - 1), spot(batch, range.start + rows));
        let rows = match room < range.len() {
            false => range.len(),
            true => match (1..=room).rev().find(is_cut) {
                Some(rows) => rows,
                None if may_flush => 0,
                None if self.whole_transactions => (room + 1..range.len()).find(is_cut).unwrap_or(range.len()),
                None => room,
            },
        };
        rows.min(self.rate.map_or(usize::MAX, |rate| rate.div_ceil(WRITES_A_SECOND)))
    }

    /// The time to wait for before so many rows are written.
    pub fn pace(&mut self, rows: usize, now: Instant) -> Option<Instant> {
        let (rate, earliest) = (self.rate?, now.checked_sub(SLACK).unwrap_or(now));
        let turn = self.paced_until.map_or(now, |until| until.max(earliest));
        self.paced_until = Some(turn + Duration::from_secs_f64(rows as f64 / rate as f64));
        Some(turn).filter(|&turn| turn > now)
    }

    pub fn written(&mut self, batch: &Batch, now: Instant) {
        self.since.get_or_insert(now);
        (self.bytes, self.rows) = (self.bytes + batch.size(), self.rows + batch.events.len());
        self.last = batch.events.len().checked_sub(1).map(|last| spot(batch, last));
    }

    pub fn reached(&mut self, mark: &Mark) {
        self.inside_transaction = !mark.between_transactions;
        self.last.take_if(|_| mark.between_transactions);
        self.wanted |= mark.urgent && self.has_unflushed();
    }

    pub fn has_unflushed(&self) -> bool {
        self.since.is_some()
    }

    /// When the timer fires. Later changes don't push it back.
    pub fn deadline(&self) -> Option<Instant> {
        let due = self.since.filter(|_| !self.wanted)? + self.interval;
        self.rests_until.max(Some(due))
    }

    /// Asks for a flush at the first point where the sink allows one.
    pub fn want(&mut self) {
        self.wanted = self.has_unflushed();
    }

    /// The same, if the timer has fired by now.
    pub fn want_by(&mut self, now: Instant) {
        self.wanted |= self.deadline().is_some_and(|deadline| deadline <= now);
    }

    pub fn is_due(&self) -> bool {
        let is_full = self.bytes >= self.most_bytes || self.rows >= self.most_rows;
        (self.wanted || is_full) && !(self.whole_transactions && self.inside_transaction)
    }

    pub fn synced_behind(&mut self, now: Instant) {
        self.rests_until = Some(now + BETWEEN_SYNCS);
    }

    pub fn flushed(&mut self) {
        (self.since, self.bytes, self.rows, self.wanted) = (None, 0, 0, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Lsn;
    use crate::checkpoint::Checkpoint;

    fn policy(config: Option<u64>, variable: Option<u64>, sink: SinkOpening) -> FlushPolicy {
        let (interval, fallback_interval) = (config.map(Duration::from_secs), variable.map(Duration::from_secs));
        FlushPolicy::new(FlushConfig { interval, fallback_interval, bytes: 100, ..FlushConfig::default() }, &sink)
    }

    fn mark(between_transactions: bool) -> Mark {
        let checkpoint = Checkpoint::between(Lsn(1).into(), 0);
        Mark { sequence: 1, checkpoint, between_transactions, urgent: false }
    }

    #[test]
    fn the_interval_is_the_configs_then_the_variables_then_the_sinks() {
        let sink = || SinkOpening {
            interval: Some(Duration::from_secs(30)),
            least_interval: Duration::from_secs(10),
            ..SinkOpening::default()
        };
        let policies = [
            policy(Some(1), Some(20), sink()),
            policy(None, Some(20), sink()),
            policy(None, Some(2), sink()),
            policy(None, None, sink()),
            policy(None, None, SinkOpening::default()),
        ];
        assert_eq!(policies.map(|policy| policy.interval.as_secs()), [1, 20, 10, 30, 900]);
    }

    #[test]
    fn the_timer_runs_from_the_oldest_change_and_only_while_there_is_one() {
        let (mut policy, start) = (policy(Some(3), None, SinkOpening::default()), Instant::now());
        policy.want();
        assert_eq!((policy.deadline(), policy.is_due()), (None, false));
        policy.written(&Batch::default(), start);
        policy.written(&Batch::default(), start + Duration::from_secs(2));
        assert_eq!(policy.deadline(), Some(start + Duration::from_secs(3)));
    }

    #[test]
    fn only_the_timer_rests_after_a_sync_behind_a_flush_and_only_for_a_moment() {
        let (mut policy, start) = (policy(Some(0), None, SinkOpening::default()), Instant::now());
        policy.synced_behind(start);
        policy.written(&Batch::default(), start);
        assert_eq!(policy.deadline(), Some(start + BETWEEN_SYNCS));
        policy.reached(&Mark { urgent: true, ..mark(true) });
        assert!(policy.is_due());
        policy.flushed();
        policy.written(&Batch::default(), start + 2 * BETWEEN_SYNCS);
        assert_eq!(policy.deadline(), Some(start + 2 * BETWEEN_SYNCS));
    }

    #[test]
    fn a_sink_that_wants_whole_transactions_is_flushed_at_the_next_commit() {
        let mut policy = policy(None, None, SinkOpening { whole_transactions: true, ..SinkOpening::default() });
        policy.written(&Batch { data: vec![0; 500], ..Batch::default() }, Instant::now());
        policy.reached(&mark(false));
        assert!(!policy.is_due());
        policy.reached(&mark(true));
        assert!(policy.is_due());
    }
}
