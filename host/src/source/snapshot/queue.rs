//! Turns requests into jobs, one request at a time.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::replay::keys_of;
use super::{Scan, Stream, Turns};
use crate::change::TableId;
use crate::checkpoint::{Corrections, Job, Requested};
use crate::error::Result;
use crate::source::roster::{Roster, Table};

/// How long a stream that has caught up waits for a table to become as the request found it.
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
    table.id.into_iter().chain(roster.holder(&table.schema, &table.name)).find(|&id| roster.captured(id).is_some())
}

/// The first request's keys and their table, if it is a repair.
fn first_repair<D: Serialize + DeserializeOwned>(roster: &Roster<D>) -> Option<(&Corrections, &Table<D>)> {
    let request = roster.requests().values().next()?;
    Some((request.corrections.as_ref()?, roster.captured(captured(roster, request.tables.first()?)?)?))
}

impl<S: Scan> Turns<S> {
    /// Returns once there is a new request.
    pub async fn requested(&self) {
        if self.links.arrivals.clone().changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Starts the first request once the one before it has ended and its tables have no job. Returns those tables.
    pub async fn start_request<T: Stream>(&mut self, stream: &mut T, has_caught_up: bool) -> Result<Vec<TableId>> {
        let (roster, outlet) = stream.parts();
        if self.links.arrivals.has_changed().unwrap_or(false) {
            for (number, request) in self.links.arrivals.borrow_and_update().iter() {
                if *number > self.queue.last_number {
                    self.queue.last_number = *number;
                    roster.queue_request(*number, request.clone());
                }
            }
        }
        if roster.requests().first_key_value().is_some_and(|(_, request)| request.replay.is_some()) {
            return self.replay(stream, has_caught_up).await;
        }
        if !self.is_ready(roster, outlet.place().transaction, has_caught_up) {
            return Ok(Vec::new());
        }
        let mut keys = None;
        if let Some((corrections, table)) = first_repair(stream.roster()) {
            let Some(scan) = stream.scan(table) else { return Ok(Vec::new()) };
            keys = keys_of(&corrections.keys, &table.shape, &scan).filter(|_| corrections.fits(&table.shape));
        }
        let (roster, outlet) = stream.parts();
        let Some(request) = roster.take_request() else { return Ok(Vec::new()) };
        let mut started = Vec::new();
        for table in &request.tables {
            let Some((id, known)) = captured(roster, table).and_then(|id| Some((id, roster.table_mut(id)?))) else {
                tracing::warn!("the requested snapshot of {table} is cancelled, since that table is not captured");
                continue;
            };
            if known.shape.key.is_empty() && request.manner.filter.is_some() {
                tracing::warn!(
                    "the requested snapshot of {table} is cancelled, since it has lost the key that --where needs"
                );
                continue;
            }
            T::set_cut(&mut known.detail, None);
            let job = match keys.take() {
                Some(keys) => {
                    tracing::info!(keys = keys.len(), "repairing {table}");
                    Job::correcting(known.shape.to_string(), keys, request.manner.sink.clone())
                }
                None => {
                    tracing::info!("taking the requested snapshot of {table}");
                    Job::requested(known.shape.to_string(), table.estimated_rows, &request.manner)
                }
            };
            roster.set_job(id, Some(job));
            self.job_added(id, outlet.next_sequence());
            started.push(id);
        }
        stream.send(true).await;
        Ok(started)
    }

    fn is_ready<D: Serialize + DeserializeOwned>(&mut self, roster: &Roster<D>, now: u64, has_caught_up: bool) -> bool {
        let Some((_, request)) = roster.requests().first_key_value() else { return false };
        let mut ids = request.tables.iter().filter_map(|table| captured(roster, table));
        if roster.jobs().values().any(|job| job.is_requested && !job.is_cancelled)
            || ids.any(|id| roster.jobs().contains_key(&id))
        {
            return false;
        }
        let is_as_requested = |table: &Requested| {
            let Some(shape) = captured(roster, table).and_then(|id| Some(&roster.captured(id)?.shape)) else {
                return false;
            };
            now >= table.named_from
                && table.id.is_none_or(|id| id == shape.id)
                && (request.manner.filter.is_none() || !shape.key.is_empty())
        };
        let (is_known, since) = (request.tables.iter().all(is_as_requested), self.queue.missing_since.take());
        self.queue.missing_since = (!is_known && has_caught_up).then(|| since.unwrap_or_else(Instant::now));
        is_known || self.queue.missing_since.take_if(|since| since.elapsed() > GRACE).is_some()
    }
}
