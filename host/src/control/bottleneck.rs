//! Which stage holds a pipeline back. No I/O.
//!
//! A slow stage fills every queue before it, so the one to blame is the last that shows signs of it. The source is to
//! blame only if it has more to read and nothing keeps it from that.

use std::time::Duration;

/// Less delay than this is no cause to blame anything.
const NOTICEABLE: Duration = Duration::from_secs(1);

/// What a transform or a sink has done in the last few seconds. Shares are from 0 to 1.
#[derive(Clone, Copy, Default)]
pub struct Load {
    pub is_retrying: bool,
    /// The share of its workers' time that they spent in calls, or that its files' syncs took if that is more.
    pub busy: f64,
    /// The share of the time for which its full queue kept the stage before it waiting.
    pub blocking: f64,
    /// How long the oldest of the changes that it has not dealt with has been with it.
    pub longest_wait: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bottleneck {
    Source,
    /// Counting the transforms, and then the sinks.
    Stage(usize),
}

/// `source_is_behind` says that it has a snapshot or a backlog to read, or has lost its server.
pub fn find(loads: &[Load], lag: Option<Duration>, source_is_behind: bool) -> Option<Bottleneck> {
    let last = |shows: fn(&Load) -> bool| loads.iter().rposition(shows).map(Bottleneck::Stage);
    let (retrying, source) = (last(|load| load.is_retrying), source_is_behind.then_some(Bottleneck::Source));
    // Without a session, the queues are those of the last one.
    let Some(lag) = lag else { return source.or(retrying) };
    retrying
        .or(last(|load| load.blocking > 0.5 || load.blocking > 0.05 && load.busy > 0.9))
        .or(last(|load| load.longest_wait > NOTICEABLE))
        .or(source)
        .or(last(|load| load.busy > 0.9).filter(|_| lag > NOTICEABLE))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Bottleneck::{Source, Stage};
    use super::{Load, find};

    const LATE: Option<Duration> = Some(Duration::from_secs(30));

    fn load(busy: f64, blocking: f64) -> Load {
        Load { busy, blocking, ..Load::default() }
    }

    #[test]
    fn of_the_stages_with_full_queues_the_last_is_to_blame() {
        assert_eq!(find(&[load(0.1, 0.9), load(1.0, 0.9), load(0.2, 0.0)], LATE, true), Some(Stage(1)));
        assert_eq!(find(&[load(0.1, 0.9), load(0.1, 0.9), load(0.0, 0.9)], LATE, true), Some(Stage(2)));
    }

    #[test]
    fn a_source_that_nothing_keeps_waiting_is_to_blame_for_its_backlog() {
        assert_eq!(find(&[load(0.3, 0.1), load(0.95, 0.0)], LATE, true), Some(Source));
    }

    #[test]
    fn a_stage_that_hangs_is_to_blame_before_its_queue_is_full() {
        let stuck = Load { longest_wait: Duration::from_secs(5), ..load(0.1, 0.0) };
        assert_eq!(find(&[stuck, load(0.0, 0.0)], LATE, false), Some(Stage(0)));
        assert_eq!(find(&[load(0.0, 0.0), load(1.0, 0.0)], LATE, false), Some(Stage(1)));
    }

    #[test]
    fn nothing_is_to_blame_for_a_sink_that_keeps_up_or_waits_for_its_interval() {
        assert_eq!(find(&[load(1.0, 0.0)], Some(Duration::from_millis(8)), false), None);
        assert_eq!(find(&[load(0.0, 0.0)], LATE, false), None);
    }

    #[test]
    fn between_sessions_only_a_failure_counts() {
        assert_eq!(find(&[load(0.0, 0.9)], None, true), Some(Source));
        assert_eq!(find(&[Load { is_retrying: true, ..Load::default() }], None, false), Some(Stage(0)));
        assert_eq!(find(&[load(0.0, 0.9)], None, false), None);
    }
}
