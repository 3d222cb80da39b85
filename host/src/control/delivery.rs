//! How far one sink of a running pipeline has come. That can be well past the checkpoint, which waits for all of them.

use std::sync::atomic::Ordering;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::checkpoint::Saved;
use crate::error::{Error, Result};
use crate::pipeline::Live;

#[derive(Serialize, Deserialize)]
pub struct Delivery {
    /// It has flushed all that comes before this [`Place::transaction`](crate::change::Place).
    pub order: u64,
    /// Why it is being retried, and for how long it has been.
    pub trouble: Option<(String, Duration)>,
}

impl Delivery {
    /// Also has the sink flush, whatever its interval.
    pub(super) fn hurry(name: &str, saved: &Saved, live: &Live) -> Result<Self> {
        let stages = live.stages();
        let sink = stages.sinks.iter().find(|sink| sink.name == name).ok_or_else(|| {
            Error::setup(format!(
                "the running pipeline has no sink `{name}`; `tailrace reload` makes it take up a new one"
            ))
        })?;
        sink.hurry.notify_one();
        let committed = saved.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.place.transaction);
        Ok(Self {
            order: sink.delivered.load(Ordering::Relaxed).max(committed),
            trouble: sink.trouble().map(|trouble| (trouble.message, trouble.since.elapsed())),
        })
    }
}
