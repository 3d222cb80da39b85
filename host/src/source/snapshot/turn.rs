//! One turn: the stream is held while workers read, and their rows go out in the order that they arrive here.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::read::Report;
use super::{Outcome, PAUSE, Part, Rows, Scan, Stream, Task, Turns};
use crate::change::{Batch, Op, TableId};
use crate::checkpoint::{Job, Key};
use crate::error::{Error, ErrorKind, Result};
use crate::source::warn;

const KEYS_A_READ: usize = 200;
/// Waiting for a lock holds the stream up, so a locked table is left alone for a while.
const LOCKED_PAUSE: Duration = Duration::from_secs(2);

/// The parts that are being read.
type Busy = Vec<(TableId, Part)>;

enum Ending<S: Scan> {
    Read(Outcome<S::Cut>, S::Connection),
    Unconnected(Error),
    Failed(Error),
}

async fn work<S: Scan>(scan: S, mut task: Task, connection: Option<S::Connection>) -> (Task, Ending<S>) {
    let mut connection = match connection {
        Some(connection) => connection,
        None => match scan.connect().await {
            Ok(connection) => connection,
            Err(error) => return (task, Ending::Unconnected(error)),
        },
    };
    match scan.read(&mut task, &mut connection).await {
        Ok(outcome) => {
            task.send_rows().await;
            (task, Ending::Read(outcome, connection))
        }
        Err(error) => (task, Ending::Failed(error)),
    }
}

impl<S: Scan> Turns<S> {
    /// Starts reads for the length of a turn, and waits for them. Returns whether anything was read.
    pub async fn take(
        &mut self,
        stream: &mut impl Stream<Scan = S>,
        is_ready: impl Fn(TableId) -> bool,
    ) -> Result<bool> {
        let deadline = Instant::now() + Self::turn_length(stream);
        let left: u64 =
            stream.roster().jobs().values().map(|job| job.rows_expected.saturating_sub(job.rows_read)).sum();
        let total = self.gauges.snapshot_rows.load(Ordering::Relaxed) + left.max(1);
        self.gauges.snapshot_total.store(total, Ordering::Relaxed);

        let (sender, mut reports) = mpsc::channel(self.config.workers);
        let (mut workers, mut busy, mut has_read) = (JoinSet::new(), Busy::new(), false);
        loop {
            while busy.len() < self.config.workers
                && Instant::now() < deadline
                && let Some((scan, task)) = self.next_task(stream, &busy, &is_ready, &sender)
            {
                busy.push((task.shape.id, task.part.clone()));
                let connection = self.idle.pop();
                workers.spawn(work(scan, task, connection));
            }
            if busy.is_empty() {
                return Ok(has_read);
            }
            let joined = tokio::select! {
                biased;
                Some(joined) = workers.join_next() => joined.map_err(|cause| Error::failure(cause.to_string()))?,
                Some(report) = reports.recv() => {
                    self.take_report(stream, &mut busy, report).await;
                    continue;
                }
            };
            // Its last rows may still be queued, and must go out before the mark that says that they are read.
            for _ in 0..reports.len() {
                let Some(report) = reports.recv().await else { break };
                self.take_report(stream, &mut busy, report).await;
            }
            let (task, ending) = joined;
            busy.retain(|(table, part)| (*table, part) != (task.shape.id, &task.part));
            match ending {
                Ending::Read(outcome, connection) => {
                    self.idle.push(connection);
                    has_read |= self.end(stream, &task, outcome);
                }
                // The server may have no more connections to give. One of those that are open or opening will do.
                Ending::Unconnected(error)
                    if error.kind == ErrorKind::Transient && busy.len() + self.idle.len() > 0 =>
                {
                    self.config.workers = busy.len() + self.idle.len();
                    tracing::warn!("{error}; the snapshot goes on with fewer workers");
                }
                Ending::Unconnected(error) | Ending::Failed(error) => {
                    return Err(error.within(format!("the snapshot of {}", task.shape)));
                }
            }
            stream.send(false).await;
        }
    }

    fn next_task(
        &self,
        stream: &impl Stream<Scan = S>,
        busy: &Busy,
        is_ready: impl Fn(TableId) -> bool,
        reports: &mpsc::Sender<Report>,
    ) -> Option<(S, Task)> {
        let (now, committed) = (Instant::now(), self.committed.borrow().sequence);
        let task = |(&id, job): (&TableId, &Job)| {
            let is_waiting = self.stored_by.get(&id).is_some_and(|&mark| mark > committed)
                || self.put_off.get(&id).is_some_and(|&until| until > now)
                || !is_ready(id);
            let table = stream.roster().captured(id).filter(|_| !is_waiting)?;
            let own = || busy.iter().filter(|(table, _)| *table == id).map(|(_, part)| part);
            let keys: Vec<Key> = job.unread_keys().take(KEYS_A_READ).cloned().collect();
            let part = match keys.is_empty() || own().any(|part| matches!(part, Part::Keys(_))) {
                true => job.ranges().iter().cloned().map(Part::Range).find(|part| own().all(|taken| taken != part))?,
                false => Part::Keys(keys),
            };
            // A slow rate gets small ranges, so that the stream still has its turns.
            let paced = self.config.max_rate.map_or(u64::MAX, |rate| (rate / 4 / self.config.workers as u64).max(1));
            let (shape, most_rows) = (table.shape.clone(), self.config.chunk_rows.min(paced));
            Some((
                stream.scan(table)?,
                Task { shape, part, most_rows, rows: Rows::default(), reports: reports.clone() },
            ))
        };
        stream.roster().jobs().iter().filter(|(_, job)| job.has_reads_left()).find_map(task)
    }

    async fn take_report(&mut self, stream: &mut impl Stream, busy: &mut Busy, report: Report) {
        match report {
            Report::Begun(id, part, split) => self.begin(stream, busy, (id, part), split),
            Report::Rows(batch) => self.send_rows(stream, batch).await,
        }
    }

    fn begin(&mut self, stream: &mut impl Stream, busy: &mut Busy, read: (TableId, Part), split: Option<Key>) {
        let (roster, outlet) = stream.parts();
        let Some(shape) = roster.captured(read.0).map(|table| table.shape.clone()) else { return };
        let Some(job) = roster.job_mut(read.0) else { return };
        if self.announced.insert(read.0) {
            outlet.announce(&shape);
        }
        if job.begin_read(shape.key.is_empty()) {
            outlet.table_event(Op::Truncate, &shape, None);
        }
        if let (Part::Range(range), Some(key), Some(taken)) =
            (&read.1, split, busy.iter_mut().find(|taken| **taken == read))
        {
            taken.1 = Part::Range(job.split(range, key));
        }
    }

    async fn send_rows(&mut self, stream: &mut impl Stream, batch: Batch) {
        let rows = batch.events.len() as u64;
        if let Some(rate) = self.config.max_rate {
            tokio::time::sleep_until(self.paced_until).await;
            let earliest = Instant::now().checked_sub(PAUSE).unwrap_or(self.paced_until);
            self.paced_until = self.paced_until.max(earliest) + Duration::from_secs_f64(rows as f64 / rate as f64);
        }
        self.gauges.snapshot_rows.fetch_add(rows, Ordering::Relaxed);
        stream.parts().1.unlogged(batch);
        stream.send(false).await;
    }

    /// Returns whether the part was read.
    fn end<T: Stream<Scan = S>>(&mut self, stream: &mut T, task: &Task, outcome: Outcome<S::Cut>) -> bool {
        let id = task.shape.id;
        let Outcome::Read { head, cut } = outcome else {
            match (&outcome, stream.parts().0.job_mut(id)) {
                (Outcome::Changed, _) => stream.found_changed(id),
                (Outcome::KeyInvalid, Some(job)) => job.start_over(),
                _ => {}
            }
            let pause = if matches!(outcome, Outcome::Locked) { LOCKED_PAUSE } else { 4 * PAUSE };
            self.put_off.insert(id, Instant::now() + pause);
            return false;
        };
        let (roster, _) = stream.parts();
        match (roster.job_mut(id), &task.part) {
            (Some(job), Part::Range(range)) => job.range_read(range, task.rows.count, head),
            (Some(job), Part::Keys(keys)) => job.keys_read(keys, head),
            (None, _) => {}
        }
        if task.rows.lossy {
            warn::invalid_text(&task.shape);
        }
        if task.shape.key.is_empty()
            && let Some(table) = roster.table_mut(id)
        {
            T::set_cut(&mut table.detail, Some(cut));
        }
        true
    }
}
