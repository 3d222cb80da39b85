//! Turns requests into jobs, one request at a time.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::{Scan, Stream, Turns};
use crate::change::TableId;
use crate::checkpoint::{Job, Requested};
use crate::source::roster::Roster;

/// How long a stream that has caught up waits to hear of a table that it does not know.
const GRACE: Duration = Duration::from_secs(3);

pub struct Queue {
    /// A request can be both among those that the session loaded and among the arrivals.
    last_number: u64,
    missing_since: Option<Instant>,
}

impl Queue {
    pub fn new<D: Serialize + DeserializeOwned>(roster: &Roster<D>) -> Self {
        Self { last_number: roster.requests().keys().max().copied().unwrap_or(0), missing_since: None }
    }
}

fn captured<D: Serialize + DeserializeOwned>(roster: &Roster<D>, table: &Requested) -> Option<TableId> {
    roster.holder(&table.schema, &table.name).filter(|&id| roster.captured(id).is_some())
}

impl<S: Scan> Turns<S> {
    /// Returns once there is a new request.
    pub async fn requested(&self) {
        if self.links.arrivals.clone().changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Starts the first request once the one before it has ended and its tables have no job. Returns those tables.
    pub async fn start_request<T: Stream>(&mut self, stream: &mut T, has_caught_up: bool) -> Vec<TableId> {
        let (roster, outlet) = stream.parts();
        if self.links.arrivals.has_changed().unwrap_or(false) {
            for (number, request) in self.links.arrivals.borrow_and_update().iter() {
                if *number > self.queue.last_number {
                    self.queue.last_number = *number;
                    roster.queue_request(*number, request.clone());
                }
            }
        }
        let Some(request) = self.is_ready(roster, has_caught_up).then(|| roster.take_request()).flatten() else {
            return Vec::new();
        };
        let mut started = Vec::new();
        for table in &request.tables {
            let Some((id, known)) = captured(roster, table).and_then(|id| Some((id, roster.table_mut(id)?))) else {
                tracing::warn!("the requested snapshot of {table} is cancelled, since that table is not captured");
                continue;
            };
            tracing::info!("taking the requested snapshot of {table}");
            T::set_cut(&mut known.detail, None);
            let mut job = Job::requested(table.to_string(), table.estimated_rows, &request.manner);
            if known.shape.key.is_empty() {
                job.start_over();
            }
            roster.set_job(id, Some(job));
            self.job_added(id, outlet.next_sequence());
            started.push(id);
        }
        stream.send(true).await;
        started
    }

    fn is_ready<D: Serialize + DeserializeOwned>(&mut self, roster: &Roster<D>, has_caught_up: bool) -> bool {
        let Some((_, request)) = roster.requests().first_key_value() else { return false };
        let mut ids = request.tables.iter().map(|table| captured(roster, table));
        if roster.jobs().values().any(|job| job.is_requested && !job.is_cancelled)
            || ids.clone().flatten().any(|id| roster.jobs().contains_key(&id))
        {
            return false;
        }
        let (is_known, since) = (ids.all(|id| id.is_some()), self.queue.missing_since.take());
        self.queue.missing_since = (!is_known && has_caught_up).then(|| since.unwrap_or_else(Instant::now));
        is_known || self.queue.missing_since.take_if(|since| since.elapsed() > GRACE).is_some()
    }
}
