//! One turn: the stream is held while workers read, and their rows go out in the order that they arrive here.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::read::Report;
use super::{Outcome, PAUSE, Pace, Part, Rows, Scan, Stream, Task, Turns, is_blocking};
use crate::change::{Batch, TableId};
use crate::checkpoint::{Job, Key, Mode};
use crate::error::{Error, ErrorKind, Result};
use crate::source::warn;

const LONG_TURN: Duration = Duration::from_secs(2);
const KEYS_A_READ: usize = 200;
/// The rows of these are held until the read ends.
const CORRECTIONS_A_READ: usize = 50;
/// Waiting for a lock holds the stream up, so a locked table is left alone for a while.
const LOCKED_PAUSE: Duration = Duration::from_secs(2);
/// Rows that wait so long for room show that the sinks are the limit. A table's ranges then go out one after another,
/// since a database takes rows faster in the order of their keys. The next is asked for early, so the server goes on.
const HELD_UP: Duration = Duration::from_millis(5);
const IN_ORDER_FOR: Duration = Duration::from_millis(250);

/// The parts that are being read.
type Busy = Vec<(TableId, Part)>;

/// The jobs that a turn reads.
struct Open {
    /// Those of the tables before this have no reads left, and there can be thousands.
    from: TableId,
    only_blocking: bool,
}

enum Ending<S: Scan> {
    Read(Outcome<S::Cut>, S::Connection),
    Unconnected(Error),
    Failed(Error),
}

async fn work<S: Scan>(
    scan: S,
    mut task: Task,
    connection: Option<S::Connection>,
    _ended: DropGuard,
) -> (Task, Ending<S>) {
    let mut connection = match connection {
        Some(connection) => connection,
        None => match scan.connect().await {
            Ok(connection) => connection,
            Err(error) => return (task, Ending::Unconnected(error)),
        },
    };
    match scan.read(&mut task, &mut connection).await {
        Ok(outcome) => {
            task.send_last_rows().await;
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
        let (mode, began) = (Self::mode(stream), Instant::now());
        let is_paced = mode == Some(Mode::Incremental);
        let deadline = began + if is_paced { Pace::TURN } else { LONG_TURN };
        self.pace.begin_turn(is_paced, began.into_std());
        let left: u64 =
            stream.roster().jobs().values().map(|job| job.rows_expected.saturating_sub(job.rows_read)).sum();
        self.links.gauges.expect_rows(left);

        let (sender, mut reports) = mpsc::channel(self.config.workers);
        let (mut workers, mut busy, mut has_read) = (JoinSet::new(), Busy::new(), false);
        let (mut latest, mut open) = (None, Open { from: 0, only_blocking: mode == Some(Mode::Blocking) });
        loop {
            let is_in_order = !is_paced && Instant::now() < self.in_order_until;
            while busy.len() < self.config.workers.min(if is_in_order { 2 } else { usize::MAX })
                && Instant::now() < deadline
                && self.pace.has_room()
                && let Some((scan, mut task)) = self.next_task(stream, &mut open, &busy, &is_ready, &sender)
            {
                busy.push((task.shape.id, task.part.clone()));
                let (connection, ended) = (self.idle.pop(), CancellationToken::new());
                let earlier = latest.replace((task.shape.id, ended.clone()));
                task.follows = earlier.filter(|(table, _)| is_in_order && *table == task.shape.id).map(|(_, end)| end);
                workers.spawn(work(scan, task, connection, ended.drop_guard()));
            }
            if busy.is_empty() {
                if has_read && is_paced {
                    stream.parts().1.receipt = Some(self.pace.end_turn());
                    stream.send(false).await;
                }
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
        open: &mut Open,
        busy: &Busy,
        is_ready: impl Fn(TableId) -> bool,
        reports: &mpsc::Sender<Report>,
    ) -> Option<(S, Task)> {
        let (now, committed) = (Instant::now(), self.links.committed.borrow().sequence);
        let task = |(&id, job): (&TableId, &Job)| {
            let is_waiting = self.stored_by.get(&id).is_some_and(|&mark| mark > committed)
                || self.put_off.get(&id).is_some_and(|&(until, _)| until > now)
                || !is_ready(id);
            let table = stream.roster().captured(id).filter(|_| !is_waiting)?;
            let own = || busy.iter().filter(|(table, _)| *table == id).map(|(_, part)| part);
            let corrections = job.unread_corrections().take(CORRECTIONS_A_READ);
            let (mut keys, sought): (Vec<Key>, Vec<_>) =
                corrections.map(|(key, values)| (key.clone(), values.clone())).unzip();
            if keys.is_empty() {
                keys.extend(job.unread_keys().take(KEYS_A_READ).cloned());
            }
            let part = match keys.is_empty() || own().any(|part| matches!(part, Part::Keys(_))) {
                true => job.ranges().iter().cloned().map(Part::Range).find(|part| own().all(|taken| taken != part))?,
                false => Part::Keys(keys),
            };
            let filter = job.filter().filter(|_| matches!(part, Part::Range(_))).cloned();
            let task = Task {
                shape: table.shape.clone(),
                part,
                most_rows: self.most_rows(job, table.shape.key.is_empty() || self.swept.contains(&id)),
                is_searching: filter.is_some() && !self.swept.contains(&id),
                filter,
                needs_cut: table.shape.key.is_empty(),
                rows: Rows::default(),
                sought,
                audience: job.audience(),
                reports: reports.clone(),
                follows: None,
            };
            Some((stream.scan(table)?, task))
        };
        let is_open = |(_, job): &(_, &Job)| if open.only_blocking { is_blocking(job) } else { job.has_reads_left() };
        let mut jobs = stream.roster().jobs().range(open.from..).filter(is_open).peekable();
        open.from = *jobs.peek()?.0;
        jobs.find_map(task)
    }

    /// `is_unpaced` says that the rows of a range are not what its read takes time for.
    fn most_rows(&self, job: &Job, is_unpaced: bool) -> u64 {
        let workers = self.config.workers as u64;
        // A slow rate gets small ranges, so that the stream still has its turns.
        let by_rate = self.config.max_rate.map_or(u64::MAX, |rate| (rate / 4 / workers).max(1));
        let by_pace = if is_unpaced { u64::MAX } else { self.pace.range_rows(workers, job.rows_read) };
        self.config.chunk_rows.min(by_rate).min(by_pace)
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
            outlet.announce(&shape, job.audience());
        }
        if job.begin_read(shape.key.is_empty()) {
            outlet.empty(&shape, job.audience());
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
        self.links.gauges.count_rows(rows);
        self.pace.count_rows(rows);
        stream.parts().1.unlogged(batch);
        let offered = Instant::now();
        stream.send(false).await;
        if offered.elapsed() >= HELD_UP {
            self.in_order_until = Instant::now() + IN_ORDER_FOR;
        }
    }

    /// Returns whether the part was read.
    fn end<T: Stream<Scan = S>>(&mut self, stream: &mut T, task: &Task, outcome: Outcome<S::Cut>) -> bool {
        let id = task.shape.id;
        let Outcome::Read { head, cut } = outcome else {
            match (&outcome, stream.parts().0.job_mut(id)) {
                (Outcome::Changed, _) => stream.found_changed(id),
                (Outcome::KeyInvalid, Some(job)) => job.start_over(),
                (Outcome::Slow, _) => {
                    self.swept.insert(id);
                    return false;
                }
                (Outcome::Refused(code), Some(job)) => {
                    tracing::warn!(
                        "the snapshot of {} is cancelled: its --where failed on the server, with the error {code}",
                        job.table
                    );
                    job.cancel();
                }
                _ => {}
            }
            let pause = if matches!(outcome, Outcome::Locked) { LOCKED_PAUSE } else { 4 * PAUSE };
            self.put_off.insert(id, (Instant::now() + pause, matches!(outcome, Outcome::Changed)));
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
