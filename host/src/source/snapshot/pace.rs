//! How many rows an incremental turn may send, so that a change never waits long behind them.
//!
//! A change waits for the reads, and then for the sinks to take the rows that are queued before it. So a turn is timed
//! until its last row is taken, the next begins only then, and its size follows from that time.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::checkpoint::Receipt;

/// With fewer, a sink whose every flush is slow would take for ever.
const LEAST_ROWS: u64 = 2000;
const GROWTH: u64 = 4;

pub struct Pace {
    budget: u64,
    /// `None` in a turn that is not paced.
    began: Option<Instant>,
    rows: u64,
    /// When the sinks had taken the last paced turn.
    taken: Option<Arc<OnceLock<Instant>>>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { budget: LEAST_ROWS, began: None, rows: 0, taken: None }
    }
}

impl Pace {
    pub const TURN: Duration = Duration::from_millis(200);

    pub fn begin_turn(&mut self, is_paced: bool, now: Instant) {
        if let Some((began, taken)) = self.began.zip(self.taken.take().and_then(|taken| taken.get().copied())) {
            let fitting = self.rows as f64 * Self::TURN.div_duration_f64(taken - began);
            self.budget = (fitting as u64).clamp(LEAST_ROWS, GROWTH * self.budget);
        }
        (self.began, self.rows) = (is_paced.then_some(now), 0);
    }

    pub fn has_room(&self) -> bool {
        self.began.is_none() || self.rows < self.budget
    }

    /// A table's first ranges are small, since its rows may be far wider than the last one's.
    pub fn range_rows(&self, workers: u64, read_so_far: u64) -> u64 {
        let rows = self.budget.min(LEAST_ROWS + GROWTH * read_so_far);
        self.began.map_or(u64::MAX, |_| rows.div_ceil(2 * workers))
    }

    pub fn count_rows(&mut self, rows: u64) {
        self.rows += rows;
    }

    pub fn end_turn(&mut self) -> Receipt {
        Receipt(self.taken.insert(Arc::default()).clone())
    }

    pub fn is_in_transit(&self) -> bool {
        self.taken.as_ref().is_some_and(|taken| taken.get().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes full turns through sinks of this speed, and returns the size of the last.
    fn settle(pace: &mut Pace, rows_a_second: u64, turns: usize) -> u64 {
        let now = Instant::now();
        for _ in 0..turns {
            pace.begin_turn(true, now);
            pace.count_rows(pace.budget);
            let receipt = pace.end_turn();
            assert!(pace.is_in_transit() && !pace.has_room());
            receipt.0.set(now + Duration::from_secs_f64(pace.budget as f64 / rows_a_second as f64)).unwrap();
        }
        pace.budget.next_multiple_of(100)
    }

    #[test]
    fn turns_grow_step_by_step_and_shrink_at_once_to_what_the_sinks_take() {
        let mut pace = Pace::default();
        let sizes =
            [(500_000, 2), (500_000, 5), (20_000, 2), (10, 2)].map(|(rate, turns)| settle(&mut pace, rate, turns));
        assert_eq!(sizes, [8000, 100_000, 4000, LEAST_ROWS]);
    }
}
