//! Thins out a flood of log lines.

use std::sync::Mutex;
use std::time::{Duration, Instant};

const BURST: u32 = 200;
const SPACING: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Throttle(Mutex<Flow>);

#[derive(Default)]
struct Flow {
    /// When the lines so far would have been logged at the steady rate.
    drained_at: Option<Instant>,
    left_out: u64,
    reported_at: Option<Instant>,
}

impl Throttle {
    /// Whether to log one more line of this plugin's.
    pub fn admits(&self, plugin: &str) -> bool {
        let (now, Ok(mut flow)) = (Instant::now(), self.0.lock()) else { return false };
        let drained_at = flow.drained_at.unwrap_or(now).max(now);
        let has_room = drained_at < now + BURST * SPACING;
        match has_room {
            true => flow.drained_at = Some(drained_at + SPACING),
            false => flow.left_out += 1,
        }
        if flow.left_out > 0 && flow.reported_at.is_none_or(|time| now > time + BURST * SPACING) {
            tracing::warn!(plugin, count = flow.left_out, "it logs too much, so lines were left out");
            (flow.left_out, flow.reported_at) = (0, Some(now));
        }
        has_room
    }
}
