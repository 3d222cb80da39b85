//! Lets a command work on the state of a running pipeline, between two sessions.

use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard, watch};
use tokio_util::sync::CancellationToken;

/// How long a command lets the sinks flush before it drops what is in flight.
const GRACE: Duration = Duration::from_secs(2);

/// What becomes of the changes that the sinks have not acknowledged.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum InFlight {
    /// The sinks get as long for them as at a stop.
    Delivered,
    /// They get a moment to be flushed.
    #[default]
    Flushed,
    /// A flush could take the position past a move's target.
    Dropped,
}

#[derive(Default)]
pub struct Gate {
    /// It is fair, so a command that waits goes before the next session.
    lock: Mutex<()>,
    knocks: watch::Sender<InFlight>,
}

impl Gate {
    /// For a session. Nothing else moves the pipeline while the guard lasts.
    pub async fn enter(&self) -> MutexGuard<'_, ()> {
        self.lock.lock().await
    }

    /// Returns once a command waits.
    pub(super) async fn knocked(&self) -> InFlight {
        self.knocks.subscribe().changed().await.ok();
        *self.knocks.borrow()
    }

    /// Ends the session, and keeps the next from beginning while the guard lasts.
    pub async fn interrupt(&self, in_flight: InFlight) -> MutexGuard<'_, ()> {
        let mut entering = std::pin::pin!(self.lock.lock());
        loop {
            self.knocks.send_replace(in_flight);
            // A session that has only just entered may not be listening yet.
            if let Ok(guard) = tokio::time::timeout(Duration::from_millis(50), &mut entering).await {
                return guard;
            }
        }
    }
}

/// Why a session should end before its work is done.
pub(super) struct Halt {
    /// By the user or for a command.
    pub asked: CancellationToken,
    /// No more is flushed or committed.
    pub dropped: CancellationToken,
    stop: CancellationToken,
}

impl Halt {
    pub fn new(stop: &CancellationToken) -> Self {
        Self { asked: stop.child_token(), dropped: CancellationToken::new(), stop: stop.clone() }
    }

    pub fn is_stop(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub async fn interrupt(&self, in_flight: InFlight) -> Infallible {
        if in_flight == InFlight::Dropped {
            self.dropped.cancel();
        }
        self.asked.cancel();
        if in_flight == InFlight::Flushed {
            tokio::time::sleep(GRACE).await;
            self.dropped.cancel();
        }
        std::future::pending().await
    }
}
