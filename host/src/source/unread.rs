//! How old the log is that the source has not read yet. No I/O.
//!
//! A change tells its time only once it is read. But it is no older than the last one that was read, nor than the
//! moment at which the log ended at a point that the stream has passed. Times are in microseconds since 1970, and
//! points are given as [`Place::transaction`](crate::change::Place).

use std::collections::VecDeque;

/// A source that keeps up passes on its position well within this.
const GRACE: i64 = 700_000;
const MOST_SIGHTINGS: usize = 1000;
/// PostgreSQL writes whole pages of an open transaction, so such an end may lie inside a record, out of reach.
const PAGE: u64 = 8192;

#[derive(Default)]
pub struct Unread {
    reached: u64,
    /// All that was committed before this has been read.
    read_until: Option<i64>,
    /// The ends that the log has had beyond `reached`, each with when it was seen.
    ahead: VecDeque<(u64, i64)>,
}

impl Unread {
    pub fn sighted(&mut self, end: u64, now: i64) {
        if end <= self.reached || !end.is_multiple_of(PAGE) {
            self.ahead.truncate(MOST_SIGHTINGS);
            self.ahead.push_back((end, now));
            self.passed(self.reached, None);
        }
    }

    pub fn passed(&mut self, point: u64, last_commit: Option<i64>) {
        (self.reached, self.read_until) = (point, self.read_until.max(last_commit));
        while let Some((_, seen)) = self.ahead.pop_front_if(|(end, _)| *end <= point) {
            self.read_until = self.read_until.max(Some(seen));
        }
    }

    /// `None` while the source keeps up.
    pub fn since(&self, now: i64) -> Option<i64> {
        let &(_, seen) = self.ahead.front().filter(|(_, seen)| seen + GRACE < now)?;
        Some(self.read_until.map_or(seen, |time| time.min(seen)))
    }
}

#[cfg(test)]
mod tests {
    use super::Unread;

    const SECOND: i64 = 1_000_000;

    #[test]
    fn a_backlog_is_as_old_as_the_last_change_that_was_read_of_it() {
        let mut unread = Unread::default();
        unread.sighted(900, 5000 * SECOND);
        unread.passed(100, Some(20 * SECOND));
        assert_eq!(unread.since(5001 * SECOND), Some(20 * SECOND));
        unread.passed(900, Some(70 * SECOND));
        assert_eq!(unread.since(5002 * SECOND), None);
    }

    #[test]
    fn a_write_after_a_quiet_hour_is_not_an_hour_old() {
        let mut unread = Unread::default();
        unread.passed(100, Some(0));
        unread.sighted(100, 3600 * SECOND);
        unread.sighted(200, 3601 * SECOND);
        assert_eq!([3601, 3610].map(|now| unread.since(now * SECOND)), [None, Some(3600 * SECOND)]);
    }

    #[test]
    fn an_end_that_may_lie_inside_a_record_is_not_waited_for() {
        let mut unread = Unread::default();
        unread.passed(8100, None);
        unread.sighted(8192, 0);
        assert_eq!(unread.since(10 * SECOND), None);
    }
}
