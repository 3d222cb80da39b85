//! Measures how much of the time something is under way.

use std::sync::{Arc, Mutex};
use std::time::Instant;

/// In seconds. What lies this far back counts for about a third as much in [`Stopwatch::recently`].
const MEMORY: f64 = 2.0;

/// It costs nothing between its laps, and a lap that never ends counts as it goes.
#[derive(Clone, Default)]
pub struct Stopwatch(Arc<Mutex<Dial>>);

#[derive(Clone, Copy, Default)]
struct Dial {
    as_of: Option<Instant>,
    laps: f64,
    seconds: f64,
    recently: f64,
}

/// Counts until it is dropped.
pub struct Lap(Stopwatch);

impl Dial {
    fn advance(&mut self, now: Instant) {
        let passed = self.as_of.replace(now).map_or(0.0, |then| (now - then).as_secs_f64());
        self.seconds += self.laps * passed;
        self.recently = self.laps + (self.recently - self.laps) * (-passed / MEMORY).exp();
    }
}

impl Stopwatch {
    pub fn start(&self) -> Lap {
        self.turn(1.0);
        Lap(self.clone())
    }

    /// The sum of all laps.
    pub fn seconds(&self) -> f64 {
        self.turn(0.0).seconds
    }

    /// How many laps were under way at once, on average over the last few seconds.
    pub fn recently(&self) -> f64 {
        self.turn(0.0).recently
    }

    fn turn(&self, more_laps: f64) -> Dial {
        let Ok(mut dial) = self.0.lock() else { return Dial::default() };
        dial.advance(Instant::now());
        dial.laps += more_laps;
        *dial
    }
}

impl Drop for Lap {
    fn drop(&mut self) {
        self.0.turn(-1.0);
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::Dial;

    #[test]
    fn the_sum_keeps_all_laps_and_the_average_forgets_them() {
        let (mut dial, start) = (Dial::default(), Instant::now());
        let mut at = |seconds, laps| {
            dial.advance(start + Duration::from_secs(seconds));
            dial.laps = laps;
            (dial.seconds, (dial.recently * 100.0).round() / 100.0)
        };
        let readings = [at(0, 3.0), at(20, 0.0), at(22, 0.0), at(60, 0.0)];
        assert_eq!(readings, [(0.0, 0.0), (60.0, 3.0), (60.0, 1.1), (60.0, 0.0)]);
    }
}
