//! What to do when a plugin's call fails.

use std::sync::Arc;
use std::time::Duration;

use super::live::StageLive;
use crate::config::OnError;
use crate::error::{Error, Result};
use crate::plugin::Fault;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// Doubling delays, with jitter.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next_delay(&mut self) -> Duration {
        let ceiling = LONGEST_DELAY.min(FIRST_DELAY * (1 << self.failures));
        self.failures += u32::from(ceiling < LONGEST_DELAY);
        ceiling.mul_f32(0.5 + fastrand::f32() / 2.0)
    }
}

pub struct Retry {
    on_error: OnError,
    backoff: Backoff,
    live: Arc<StageLive>,
}

impl Retry {
    pub fn new(on_error: OnError, live: Arc<StageLive>) -> Self {
        Self { on_error, backoff: Backoff::default(), live }
    }

    /// Gives a call's value; or waits, and gives `None` for the call to be made again; or gives up.
    pub async fn settle<T>(&mut self, outcome: Result<T, Fault>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => {
                self.backoff = Backoff::default();
                self.live.set_error(None);
                Ok(Some(value))
            }
            Err(Fault::Retry { message, delay }) if self.on_error == OnError::Retry => {
                let delay = delay.unwrap_or_else(|| self.backoff.next_delay());
                tracing::warn!("{message}; trying again in {:.1} s", delay.as_secs_f32());
                self.live.set_error(Some(message));
                tokio::time::sleep(delay).await;
                Ok(None)
            }
            Err(fault) => Err(self.give_up(fault)),
        }
    }

    /// Ends the session; under `retry`, another follows unless the fault is fatal.
    pub fn give_up(&self, fault: Fault) -> Error {
        let is_curable = self.on_error == OnError::Retry && !matches!(fault, Fault::Stop(_));
        let error = fault.into_error();
        self.live.set_error(Some(error.message.clone()));
        if is_curable { Error::transient(error.message) } else { error }
    }
}
