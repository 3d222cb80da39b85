//! When to flush. A plain state machine that is given the time.

use std::time::Duration;

use tokio::time::Instant;

use crate::checkpoint::Mark;
use crate::config::FlushConfig;
use crate::plugin::SinkOpening;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(15 * 60);
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 86_400);

pub struct FlushPolicy {
    interval: Duration,
    most_bytes: usize,
    whole_transactions: bool,
    /// When the oldest unflushed change was written.
    since: Option<Instant>,
    bytes: usize,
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
            whole_transactions: sink.whole_transactions,
            since: None,
            bytes: 0,
            wanted: false,
            inside_transaction: false,
        }
    }

    pub fn written(&mut self, bytes: usize, now: Instant) {
        self.since.get_or_insert(now);
        self.bytes += bytes;
    }

    pub fn reached(&mut self, mark: &Mark) {
        self.inside_transaction = !mark.between_transactions;
        self.wanted |= mark.urgent && self.has_unflushed();
    }

    pub fn has_unflushed(&self) -> bool {
        self.since.is_some()
    }

    /// When the timer fires. Later changes don't push it back.
    pub fn deadline(&self) -> Option<Instant> {
        self.since.filter(|_| !self.wanted).map(|since| since + self.interval)
    }

    /// Asks for a flush at the first point where the sink allows one.
    pub fn want(&mut self) {
        self.wanted = self.has_unflushed();
    }

    pub fn is_due(&self) -> bool {
        (self.wanted || self.bytes >= self.most_bytes) && !(self.whole_transactions && self.inside_transaction)
    }

    pub fn flushed(&mut self) {
        (self.since, self.bytes, self.wanted) = (None, 0, false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Lsn;
    use crate::checkpoint::Checkpoint;

    fn policy(config: Option<u64>, variable: Option<u64>, sink: SinkOpening) -> FlushPolicy {
        let (interval, fallback_interval) = (config.map(Duration::from_secs), variable.map(Duration::from_secs));
        FlushPolicy::new(FlushConfig { interval, fallback_interval, bytes: 100 }, &sink)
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
        policy.written(1, start);
        policy.written(1, start + Duration::from_secs(2));
        assert_eq!(policy.deadline(), Some(start + Duration::from_secs(3)));
    }

    #[test]
    fn a_sink_that_wants_whole_transactions_is_flushed_at_the_next_commit() {
        let mut policy = policy(None, None, SinkOpening { whole_transactions: true, ..SinkOpening::default() });
        policy.written(500, Instant::now());
        policy.reached(&mark(false));
        assert!(!policy.is_due());
        policy.reached(&mark(true));
        assert!(policy.is_due());
    }
}
