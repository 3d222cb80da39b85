//! How near the server is to removing log that the pipeline still needs.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Retention {
    /// The log that the server keeps: for the slot, or all binlogs.
    pub bytes: u64,
    /// `None` where there is no such limit.
    pub bytes_left: Option<u64>,
    pub seconds_left: Option<u64>,
    /// Set once over half of a limit is used.
    pub warning: Option<String>,
}

impl Retention {
    /// Takes a limit on time, of which `used` has passed. `warning` is given what is left, in words.
    pub(super) fn limit_time(&mut self, limit: f64, used: f64, warning: impl FnOnce(String) -> String) {
        let left = (limit - used.max(0.0)) as u64;
        self.seconds_left = Some(left);
        if used > limit / 2.0 {
            let rounded = if left > 600 { left / 60 * 60 } else { left };
            let words = humantime::format_duration(Duration::from_secs(rounded)).to_string();
            self.warning.get_or_insert(warning(if left == 0 { "at any moment".into() } else { format!("in {words}") }));
        }
    }
}
