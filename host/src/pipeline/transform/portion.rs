//! How many rows go into one call: few enough that every worker has some, and that a slow plugin stays well within its
//! `timeout`.

use std::time::Duration;

const FIRST_ROWS: usize = 16;
const GROWTH: usize = 8;

pub struct Portion {
    /// How long a call should take at most.
    aim: Duration,
    workers: usize,
    most_rows: usize,
}

impl Portion {
    pub fn new(timeout: Duration, workers: usize) -> Self {
        Self { aim: timeout / 8, workers, most_rows: FIRST_ROWS }
    }

    pub fn rows(&self, batch_rows: usize) -> usize {
        batch_rows.div_ceil(self.workers).min(self.most_rows)
    }

    /// A call has succeeded.
    pub fn note(&mut self, rows: usize, took: Duration) {
        let fitting = rows as f64 * self.aim.div_duration_f64(took.max(Duration::from_nanos(1)));
        self.most_rows = (fitting as usize).clamp(1, self.most_rows.max(GROWTH * rows));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_grow_to_a_workers_share_and_shrink_to_what_fits_the_timeout() {
        let mut portion = Portion::new(Duration::from_secs(8), 4);
        let sizes = [1, 1, 1, 1, 10_000, 10_000, 5_000_000, 1, 1].map(|micros_a_row| {
            let rows = portion.rows(4000);
            portion.note(rows, Duration::from_micros(micros_a_row * rows as u64));
            rows
        });
        assert_eq!(sizes, [16, 128, 1000, 1000, 1000, 100, 100, 1, 8]);
        assert_eq!(portion.rows(6), 2);
    }
}
