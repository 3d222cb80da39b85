//! The reader: one task that takes turns between the log, the audit and snapshots, so that all have one order.

mod audit;
mod decoder;
mod fit;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod labels;
mod log;
mod moves;
mod prepared;
mod realign;
mod rows;
mod statement;
mod tables;
mod writes;

use std::sync::atomic::Ordering;
use std::time::Duration;

pub use log::Log;

pub use statement::{Read, read_statement};
pub use tables::cascade_warning;
use tokio::time::Instant;

use self::prepared::Prepared;
use self::rows::Routes;
use self::writes::Writes;
use super::binlog::{Dump, Ending, Framer, Group, Item, Point, Step};
use super::connection::{Refusal, SILENCE, Wire, silent};
use super::gtid::GtidSet;
use super::locate::Spot;
use super::lookout::{Lookout, Sighting};
use super::schema::Name;
use super::snapshot::TableScan;
use super::{Access, resume};
use crate::config::SourceConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::source::Reading;
use crate::source::snapshot::Turns;

/// The longest that whole transactions wait while more of a backlog arrives.
const LONGEST_HOLD: Duration = Duration::from_millis(50);
/// How long a backlog is left to gather in the kernel. Waking for each packet costs both sides more than decoding it.
const GATHERING: Duration = Duration::from_millis(1);
/// How often a position with no changes is passed on.
const IDLE_MARKS: Duration = Duration::from_millis(200);

pub struct Reader {
    log: Log,
    routes: Routes,
    prepared: Prepared,
    turns: Turns<TableScan>,
    lookout: Lookout,
    /// To check for a gap, once the stream has come to its head.
    sighting: Option<Sighting>,
    /// The GTIDs at a point ahead, for a stream that began before the server had any.
    first_gtids: Option<(Point, GtidSet)>,
    writes: Writes,
    /// For `reselect`, if that is on.
    reselector: Option<Option<Wire>>,
    has_begun: bool,
    until_caught_up: bool,
}

impl Reader {
    pub(super) fn new(config: &SourceConfig, access: Access, lookout: Lookout, reading: Reading) -> Result<Self> {
        let Reading { saved, outlet, furthest, until_caught_up, links, .. } = reading;
        let log = Log::new(config.tables.clone(), access, saved, outlet, furthest, links.committed.clone())?;
        links.gauges.connected.store(true, Ordering::Relaxed);
        Ok(Self {
            prepared: Prepared::new(log.point.clone()),
            turns: Turns::new(config.snapshot, links, &log),
            log,
            routes: Routes::default(),
            sighting: Some(lookout.first.clone()),
            lookout,
            first_gtids: None,
            writes: Writes::default(),
            reselector: config.reselect.then_some(None),
            has_begun: false,
            until_caught_up,
        })
    }

    pub async fn run(mut self, mut dump: Dump) -> Result<()> {
        let outcome = self.read(&mut dump).await;
        // What came before a fault is still delivered, unless a statement was left half followed.
        if outcome.as_ref().is_err_and(|error| error.kind != ErrorKind::Transient)
            && self.log.outlet.statement.is_none()
        {
            self.log.send(true).await;
        }
        outcome
    }

    async fn read(&mut self, dump: &mut Dump) -> Result<()> {
        if self.log.gtids.is_none() && self.log.access.catalog.server.has_gtids() {
            let Spot { point, gtids, .. } = self.log.access.exact_head().await?;
            self.first_gtids = gtids.map(|set| (point, set));
        }
        self.log.realign().await;
        // Tables that the config has gained are taken up before any of their changes.
        self.attend().await?;
        let (mut silent_since, mut stuck_at) = (None, None);
        loop {
            while let Some(step) = dump.poll().map_err(|refusal| self.explain(refusal))? {
                self.take(step, &dump.framer.point).await?;
            }
            self.check_alive(dump, &mut stuck_at)?;
            if self.attend().await? {
                return Ok(());
            }
            if self.wait(dump, &mut silent_since).await? {
                silent_since = None;
            }
        }
    }

    async fn take(&mut self, step: Step, point: &Point) -> Result<()> {
        self.learn_gtids();
        match step {
            Step::File { stamp, after_restart, is_abrupt } => {
                if is_abrupt {
                    self.log.access.check_unreset(&self.log.point, self.log.record.stamp).await?;
                }
                self.log.access.check_file(point, self.log.gtids.as_ref()).await?;
                self.log.compact_history().await?;
                let record = self.log.record_mut();
                record.stamp = stamp;
                record.temporary.retain(|_| !after_restart);
            }
            Step::Idle => {}
            Step::Transaction(group) => self.transaction(*group).await?,
        }
        self.log.reach(point);
        if self.log.outlet.is_full() {
            self.log.send(false).await;
        }
        Ok(())
    }

    async fn transaction(&mut self, mut group: Group) -> Result<()> {
        let is_new = self.log.pass(&group);
        match std::mem::replace(&mut group.ending, Ending::Commit) {
            Ending::Commit if is_new => self.deliver(group).await?,
            Ending::Commit => {}
            Ending::Prepare(name) => self.prepared.hold(name, group),
            Ending::CommitPrepared(name) if is_new => {
                let after = self.log.position_at(&group.end);
                let prepared = Box::pin(self.prepared.take(&name, &self.log.access, &after)).await?;

                // MariaDB's views do not tell when such a commit has become visible.
                self.log.must_lock = group.dialect.mariadb;
                Box::pin(self.deliver(group.completing(prepared))).await?;
            }
            Ending::CommitPrepared(name) | Ending::RollBackPrepared(name) => self.prepared.forget(&name),
        }
        Ok(())
    }

    async fn deliver(&mut self, group: Group) -> Result<()> {
        // If a statement can't be followed, what came before it has gone out.
        if !group.is_block && self.log.outlet.has_events() {
            self.log.send(false).await;
        }
        let id = group.gtid.as_ref().map_or_else(|| group.start.to_string(), ToString::to_string);
        let position = self.log.position_at(&group.end);
        self.log.outlet.uncaptured_rows = group.skipped;
        self.log.outlet.begin(group.start.order(), id.as_bytes(), group.time.unwrap_or_default(), position.clone());
        let (start, mut contents) = (group.start.clone(), group.contents()?);
        let place = Place { start: &start, after: &position };
        while let Some(item) = contents.next()? {
            match item {
                Item::Rows { kind, map, body } => self.rows(kind, map, body, place).await?,
                Item::Skipped(rows) => self.log.outlet.skip_changes(rows),
                Item::Statement(logged) => Box::pin(self.statement(&logged, place)).await?,
            }
        }
        Ok(())
    }

    /// After a reset the server goes on sending heartbeats for a file that is gone. A stream that has nothing else for
    /// two of them must be at the log's head.
    fn check_alive(&self, dump: &Dump, stuck_at: &mut Option<u32>) -> Result<()> {
        let Framer { beats, point, .. } = &dump.framer;
        *stuck_at =
            (*beats > 0 && self.lookout.head().is_some_and(|head| head != *point)).then(|| stuck_at.unwrap_or(*beats));
        match stuck_at.is_some_and(|first| first < *beats) {
            true => Err(Error::transient("the server has stopped sending its log")),
            false => Ok(()),
        }
    }

    fn learn_gtids(&mut self) {
        if let Some((_, set)) = self.first_gtids.take_if(|(point, _)| *point == self.log.point) {
            self.log.set_gtids(Some(set));
            self.log.reach(&self.log.point.clone());
        }
    }

    /// Does the work that belongs between two transactions. Returns true once the session's goal is met.
    async fn attend(&mut self) -> Result<bool> {
        self.learn_gtids();
        self.sighting = self.sighting.take().or_else(|| self.lookout.take());
        if let Some(Sighting { purged, .. }) = self.sighting.take_if(|seen| seen.head.order() <= self.log.point.order())
        {
            self.log.gtids.iter().try_for_each(|set| resume::check_gap(&purged, set))?;
        }
        if !self.log.is_past_sinks() {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.has_begun, true) {
            self.log.take_up_config().await?;
            self.routes.clear();
        }
        if self.log.attend_audit().await? {
            self.routes.clear();
        }
        let is_at_head = self.lookout.head().is_some_and(|head| head.order() <= self.log.point.order());
        self.log.attend_snapshots(&mut self.turns, is_at_head && self.log.audit.is_idle()).await?;
        let has_caught_up = self.lookout.first.head.order() <= self.log.point.order() && self.log.audit.is_idle();
        let done = self.until_caught_up && has_caught_up && !self.log.roster.has_work();
        if done {
            self.log.send(true).await;
        }
        Ok(done)
    }

    /// Passes on what has gathered, and waits for the server or for other work. Returns whether the server spoke.
    async fn wait(&mut self, dump: &mut Dump, silent_since: &mut Option<Instant>) -> Result<bool> {
        let log = &mut self.log;
        let is_behind =
            self.sighting.as_ref().is_some_and(|seen| dump.framer.point.order() + (1 << 20) < seen.head.order());
        let send_at = match log.outlet.has_events() || log.has_edits() {
            true => Some(log.sent_at + if is_behind { LONGEST_HOLD } else { Duration::ZERO }),
            false => log.outlet.has_moved().then(|| log.sent_at + IDLE_MARKS),
        };
        let send_at = match send_at {
            Some(time) if time <= Instant::now() => {
                log.send(false).await;
                None
            }
            later => later,
        };
        if is_behind && dump.was_drained() {
            tokio::time::sleep(GATHERING).await;
        }
        let work = [self.turns.next(log, log.point.order()), log.audit.next()]
            .map(|time| time.filter(|_| log.is_past_sinks()));
        let deadline = *silent_since.get_or_insert_with(Instant::now) + SILENCE;
        let wake_at = work.into_iter().chain([send_at]).flatten().fold(deadline, Instant::min);
        let filled = tokio::select! {
        biased;
        filled = tokio::time::timeout_at(wake_at, dump.fill()) => filled,
        () = self.turns.requested(), if log.is_past_sinks() => return Ok(false),
        };
        match filled {
            Ok(filled) => Ok(filled.map(|()| true)?),
            Err(_) if Instant::now() < deadline => Ok(false),
            Err(_) => Err(silent()),
        }
    }

    /// A fault without a number is not the server's: it was found in an event.
    fn explain(&self, refusal: Refusal) -> Error {
        match (refusal.code, refusal.error.kind) {
            (0, ErrorKind::Failure) => resume::lost_changes(refusal.error),
            _ => resume::explain(refusal, &self.log.point),
        }
    }
}

/// Where a transaction lies, for a message.
#[derive(Clone, Copy)]
struct Place<'a> {
    start: &'a Point,
    after: &'a crate::change::Position,
}

impl Place<'_> {
    /// For a fault that the transaction alone has.
    fn skippable(self, table: &Name, fault: Error) -> Error {
        if fault.kind == ErrorKind::Transient {
            return fault;
        }
        Error::failure(format!(
            "can't read a change to {table} at {}: {fault}. To go on without its transaction, run `tailrace offsets \
             skip-to '{}'`",
            self.start, self.after
        ))
    }

    /// For a fault after which the table's definition is not known.
    fn unknowable(self, table: &Name, what: impl std::fmt::Display) -> Error {
        Error::failure(format!(
            "can't follow {table} at {}: {what}. Nothing was skipped. To read the definitions and the tables afresh, \
             run `tailrace offsets reset --to initial`; to go on from now without the changes so far, `tailrace \
             offsets skip-to latest`; to go on without this table, add it to `exclude`",
            self.start
        ))
    }
}
