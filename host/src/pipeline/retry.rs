//! What to do when a plugin's call fails.

use std::sync::Arc;
use std::time::Duration;

use super::live::{Caller, StageLive};
use crate::config::{OnError, PluginConfig};
use crate::error::Error;
use crate::plugin::Fault;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(10);
/// The bounds of a delay that a plugin asks for.
const ASKED_DELAYS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_secs(86_400));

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
    may_retry: bool,
    patience: Duration,
    /// While a call is being repeated.
    backoff: Option<Backoff>,
    live: Arc<StageLive>,
    caller: Caller,
}

impl Retry {
    pub fn new(config: &PluginConfig, live: Arc<StageLive>, worker: usize) -> Self {
        let (may_retry, patience) = (config.on_error != OnError::Stop, config.retry_for.unwrap_or(Duration::MAX));
        Self { may_retry, patience, backoff: None, live, caller: Caller::Worker(worker) }
    }

    /// Gives a call's value; or waits, and gives `None` for the call to be made again; or gives up. A trap is left to
    /// the caller, and any other fault has become [`Fault::Stop`].
    pub async fn settle<T>(&mut self, outcome: Result<T, Fault>) -> Result<Option<T>, Fault> {
        let Err(Fault::Retry { message, delay: asked }) = outcome else {
            self.recover();
            return outcome.map(Some).map_err(|fault| self.judge(fault));
        };
        if !self.may_retry {
            return Err(stopped(&message).into());
        }
        let left = self.patience.saturating_sub(self.live.failing_for(self.caller));
        let own = self.backoff.get_or_insert_default().next_delay().min(left);
        let delay = asked.map_or(own, |asked| asked.clamp(ASKED_DELAYS.0, ASKED_DELAYS.1));
        if left.is_zero() || delay > left {
            return Err(self.out_of_patience(&message).into());
        }
        if self.live.throttle.admits(&self.live.name) {
            tracing::warn!("{message}; trying again in {:.1} s", delay.as_secs_f32());
        }
        self.live.fail(self.caller, message, delay);
        tokio::time::sleep(delay).await;
        Ok(None)
    }

    /// What comes of a fault after which no call is made again.
    pub fn judge(&self, fault: Fault) -> Fault {
        match fault {
            Fault::Lost(message) => self.start_anew(Caller::Session, message).into(),
            other => other,
        }
    }

    /// For opening and closing, which are not repeated on one instance.
    pub fn give_up(&self, fault: Fault) -> Error {
        match fault {
            Fault::Retry { message, .. } | Fault::Lost(message) => self.start_anew(Caller::Opening, message),
            other => other.into_error(),
        }
    }

    /// Ends the session. Another follows if the user allows that.
    fn start_anew(&self, caller: Caller, message: String) -> Error {
        if !self.may_retry {
            return stopped(&message);
        }
        if self.live.failing_for(caller) >= self.patience {
            return self.out_of_patience(&message);
        }
        self.live.fail(caller, message.clone(), Duration::ZERO);
        Error::transient(message)
    }

    fn out_of_patience(&self, message: &str) -> Error {
        let patience = humantime::format_duration(self.patience);
        Error::failure(format!("{message}; giving up, as its `retry-for` is {patience}. Nothing is lost"))
    }

    fn recover(&mut self) {
        if self.backoff.take().is_some() {
            self.live.recover(self.caller);
        }
    }
}

impl Drop for Retry {
    fn drop(&mut self) {
        self.recover();
    }
}

fn stopped(message: &str) -> Error {
    Error::failure(format!("{message}. Nothing is lost; with `on-error = \"retry\"` it would be tried again"))
}
