//! One turn: the stream is held while workers read, and their rows go out in the order that they arrive here.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::worker::{self, Outcome, Part, Report, Task};
use super::{PAUSE, Snapshots};
use crate::change::{Batch, Op, TableId};
use crate::checkpoint::{Job, Key};
use crate::error::Result;
use crate::source::postgres::codec::Codec;
use crate::source::postgres::stream::Log;

const KEYS_A_READ: usize = 200;
/// Waiting for a lock holds the stream up, so a locked table is left alone for a while.
const LOCKED_PAUSE: Duration = Duration::from_secs(2);

/// The parts that are being read.
type Busy = Vec<(TableId, Part)>;

impl Snapshots {
    /// Starts reads until the deadline, and waits for them. Returns whether anything was read.
    pub(super) async fn take_turn(&mut self, log: &mut Log, deadline: Instant) -> Result<bool> {
        let left: u64 = log.roster.jobs().values().map(|job| job.rows_expected.saturating_sub(job.rows_read)).sum();
        self.gauges
            .snapshot_total
            .store(self.gauges.snapshot_rows.load(Ordering::Relaxed) + left.max(1), Ordering::Relaxed);

        let (sender, mut reports) = mpsc::channel(self.config.workers);
        let (mut workers, mut busy, mut has_read) = (JoinSet::new(), Busy::new(), false);
        loop {
            while busy.len() < self.config.workers
                && Instant::now() < deadline
                && let Some(task) = self.next_task(log, &busy)
            {
                busy.push((task.shape.id, task.part.clone()));
                workers.spawn(worker::work(task, self.idle_wires.pop(), self.connector.clone(), sender.clone()));
            }
            if busy.is_empty() {
                return Ok(has_read);
            }
            match reports.recv().await.expect("this holds a sender") {
                Report::Begun(id, part, split) => self.begin(log, &mut busy, (id, part), split),
                Report::Rows(batch) => self.send_rows(log, batch).await,
                Report::Ended(id, part, outcome, wire) => {
                    while workers.try_join_next().is_some() {}
                    self.idle_wires.push(wire);
                    busy.retain(|(table, each)| (*table, each) != (id, &part));
                    has_read |= self.end(log, id, &part, outcome);
                    log.send(false).await;
                }
                Report::Failed(error) => return Err(error),
            }
        }
    }

    fn next_task(&self, log: &Log, busy: &Busy) -> Option<Task> {
        let (now, committed) = (Instant::now(), self.committed.borrow().sequence);
        let task = |(&id, job): (&TableId, &Job)| {
            let is_waiting = self.stored_by.get(&id).is_some_and(|&mark| mark > committed)
                || self.put_off.get(&id).is_some_and(|&until| until > now)
                || self.visibility.has_writers(id);
            let table = log.roster.captured(id).filter(|_| !is_waiting)?;
            let own = || busy.iter().filter(|(table, _)| *table == id).map(|(_, part)| part);
            let keys: Vec<Key> = job.unread_keys().take(KEYS_A_READ).cloned().collect();
            let part = match keys.is_empty() || own().any(|part| matches!(part, Part::Keys(_))) {
                true => job.ranges().iter().cloned().map(Part::Range).find(|part| own().all(|taken| taken != part))?,
                false => Part::Keys(keys),
            };
            // A slow rate gets small ranges, so that the stream still has its turns.
            let paced = self.config.max_rate.map_or(u64::MAX, |rate| (rate / 4 / self.config.workers as u64).max(1));
            let codecs = table.detail.types.iter().map(|each| each.codec.clone()).collect();
            let plan = table.detail.plan.clone()?;
            Some(Task {
                shape: table.shape.clone(),
                codecs,
                charset: log.catalog.charset.clone(),
                plan,
                part,
                rows: self.config.chunk_rows.min(paced),
            })
        };
        log.roster.jobs().iter().filter(|(_, job)| job.has_reads_left()).find_map(task)
    }

    fn begin(&mut self, log: &mut Log, busy: &mut Busy, read: (TableId, Part), split: Option<Key>) {
        let Some(shape) = log.roster.captured(read.0).map(|table| table.shape.clone()) else { return };
        let Some(job) = log.roster.job_mut(read.0) else { return };
        if self.announced.insert(read.0) {
            log.outlet.announce(&shape);
        }
        if job.begin_read(shape.key.is_empty()) {
            log.outlet.table_event(Op::Truncate, &shape, None);
        }
        if let (Part::Range(range), Some(key), Some(taken)) =
            (&read.1, split, busy.iter_mut().find(|taken| **taken == read))
        {
            taken.1 = Part::Range(job.split(range, key));
        }
    }

    async fn send_rows(&mut self, log: &mut Log, batch: Batch) {
        let rows = batch.events.len() as u64;
        if let Some(rate) = self.config.max_rate {
            tokio::time::sleep_until(self.paced_until).await;
            let earliest = Instant::now().checked_sub(PAUSE).unwrap_or(self.paced_until);
            self.paced_until = self.paced_until.max(earliest) + Duration::from_secs_f64(rows as f64 / rate as f64);
        }
        self.gauges.snapshot_rows.fetch_add(rows, Ordering::Relaxed);
        log.outlet.unlogged(batch);
        log.send(false).await;
    }

    /// Returns whether the part was read.
    fn end(&mut self, log: &mut Log, id: TableId, part: &Part, outcome: Outcome) -> bool {
        let Outcome::Read { rows, head, view, lossy } = outcome else {
            match (&outcome, log.roster.job_mut(id)) {
                (Outcome::Changed, _) => log.watcher.request(),
                (Outcome::KeyInvalid, Some(job)) => job.start_over(),
                _ => {}
            }
            let pause = if matches!(outcome, Outcome::Locked) { LOCKED_PAUSE } else { 4 * PAUSE };
            self.put_off.insert(id, Instant::now() + pause);
            return false;
        };
        match (log.roster.job_mut(id), part) {
            (Some(job), Part::Range(range)) => job.range_read(range, rows, head.0),
            (Some(job), Part::Keys(keys)) => job.keys_read(keys, head.0),
            (None, _) => {}
        }
        let Some(shape) = log.roster.captured(id).map(|table| table.shape.clone()) else { return true };
        if lossy {
            Codec::warn_of_loss(&shape);
        }
        if shape.key.is_empty()
            && let Some(table) = log.roster.table_mut(id)
        {
            table.detail.cut = Some(view);
        }
        true
    }
}
