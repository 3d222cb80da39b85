//! The reader: one task that takes turns between the log, the census and snapshots, so that all have one order.

mod decoder;
mod feedback;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod lookahead;
mod numbering;
mod pgoutput;
mod reconcile;
mod relation;
mod reselect;
mod rows;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use feedback::Feedback;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use self::decoder::Decoder;
use self::lookahead::Lookahead;
use self::pgoutput::{Message, Relation};
use self::reconcile::Reconciler;
use self::reselect::Reselector;

use super::catalog::{Catalog, Oid};
use super::census::Watcher;
use super::codec::Codec;
use super::connection::{Connector, Inbox, Wire};
use super::snapshot::Snapshots;
use super::tracked::Tracked;
use crate::change::{Lsn, Place};
use crate::config::SourceConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::source::roster::Roster;
use crate::source::{Outlet, Reading, WAYS_OUT};

/// A transaction that reaches us this long after its commit is part of a backlog, in microseconds.
const BACKLOG_AGE: i64 = 50_000;
/// The longest that whole transactions wait while more of a backlog, or of a slow transaction, arrives.
const LONGEST_HOLD: Duration = Duration::from_millis(50);
/// How often a position with no changes is passed on.
const IDLE_MARKS: Duration = Duration::from_millis(200);
/// After this long without a word, the connection is tested.
const SILENCE: Duration = Duration::from_secs(25);

/// The slot, and the server process that reads it for us.
type Hold<'a> = (&'a str, Option<i32>);

/// What the stream has come to, and where its events go.
pub struct Log {
    pub catalog: Arc<Catalog>,
    pub connector: Connector,
    pub roster: Roster<Tracked>,
    pub outlet: Outlet,
    pub watcher: Watcher,
    lookahead: Lookahead,
    /// The end of the last whole transaction, or of the log that held none.
    pub position: Lsn,
    sent_at: Instant,
}

impl Log {
    pub async fn send(&mut self, urgent: bool) {
        self.outlet.send(self.roster.take_edits(), urgent).await;
        self.sent_at = Instant::now();
    }

    fn reach(&mut self, position: Lsn) {
        self.position = self.position.max(position);
        self.outlet.reach(self.position.into(), self.position.0);
    }
}

pub struct Reader {
    log: Log,
    relations: FxHashMap<Oid, Relation>,
    /// Made at a table's first row after each `Relation`, or after its shape was changed in another way.
    decoders: FxHashMap<Oid, Decoder>,
    /// Tables in the log that have been looked at, and are not captured.
    strangers: FxHashSet<Oid>,
    /// The names and codecs of types as the log gave them, for those that have since been dropped.
    logged_types: FxHashMap<Oid, (String, Codec)>,
    reconciler: Reconciler,
    snapshots: Snapshots,
    reselector: Reselector,
    reselects_updates: bool,
    xid: u32,
    in_backlog: bool,
    heard_at: Instant,
    furthest: Place,
    until_caught_up: bool,
}

impl Reader {
    pub async fn new(
        config: &SourceConfig,
        connector: &Connector,
        catalog: Arc<Catalog>,
        watcher: Watcher,
        reading: Reading,
    ) -> Result<Self> {
        let Reading { saved, outlet, furthest, until_caught_up, warned, links } = reading;
        let position = links.committed.borrow().position.lsn();
        let charset = catalog.charset.clone();
        let mut log = Log {
            catalog,
            connector: connector.clone(),
            roster: Roster::new(saved)?,
            outlet,
            watcher,
            lookahead: Lookahead::default(),
            position,
            sent_at: Instant::now(),
        };
        log.reach(position);
        reconcile::retire_deselected(&mut log).await?;
        links.gauges.connected.store(true, Ordering::Relaxed);
        Ok(Self {
            snapshots: Snapshots::new(config.snapshot, links, &log),
            log,
            relations: FxHashMap::default(),
            decoders: FxHashMap::default(),
            strangers: FxHashSet::default(),
            logged_types: FxHashMap::default(),
            reconciler: Reconciler::new(warned),
            reselector: Reselector::new(connector.clone(), charset),
            reselects_updates: config.reselect,
            xid: 0,
            in_backlog: false,
            heard_at: Instant::now(),
            furthest,
            until_caught_up,
        })
    }

    pub async fn run(mut self, connection: &mut Feedback, hold: Hold<'_>) -> Result<()> {
        let outcome = self.read(connection, hold).await;
        // What came before a fault is still delivered.
        if outcome.as_ref().is_err_and(|error| error.kind != ErrorKind::Transient) {
            self.log.send(true).await;
        }
        outcome
    }

    async fn read(&mut self, connection: &mut Feedback, hold: Hold<'_>) -> Result<()> {
        // Other work gets its chance at the first commit after each read, and before each wait.
        let mut attend = true;
        loop {
            if self.log.outlet.between_transactions() && (attend || !connection.inbox.has_message()) {
                attend = false;
                if self.attend().await? {
                    return Ok(());
                }
            }
            match connection.inbox.next() {
                Some((b'd', body)) => match pgoutput::parse(body, &self.log.catalog.charset)? {
                    Message::Keepalive { sent, wants_answer } => {
                        if self.log.outlet.between_transactions() {
                            self.log.reach(sent);
                        }
                        if wants_answer {
                            connection.answer();
                        }
                    }
                    message => self.take(message).await?,
                },
                Some((b'E', body)) => return Err(self.explain(Wire::refusal(body).into())),
                Some((b'c' | b'C', _)) => {
                    return Err(Error::transient("PostgreSQL ended the stream, as it does to shut down"));
                }
                Some(_) => {}
                None => {
                    self.wait(&mut connection.inbox, hold).await?;
                    attend = true;
                }
            }
        }
    }

    async fn take(&mut self, message: Message<'_>) -> Result<()> {
        match message {
            Message::Begin { commit, time, xid, sent_at } => {
                (self.xid, self.in_backlog) = (xid, sent_at.saturating_sub(time) > BACKLOG_AGE);
                // The server skips every transaction whose commit record begins before the starting point.
                let after = Lsn(commit.0 + 1).into();
                self.log.outlet.begin(commit.0, itoa::Buffer::new().format(xid).as_bytes(), time, after);
            }
            Message::Commit { end } => {
                self.snapshots.passed(self.xid, &self.log);
                self.log.reach(end);
                if self.log.outlet.is_full() {
                    self.log.send(false).await;
                }
            }
            Message::Row { op, table, tuples } => {
                if self.admit(table).await? {
                    self.row(op, table, tuples).await?;
                }
            }
            Message::Truncate(tables) => {
                for table in tables {
                    if self.admit(table).await? {
                        self.truncate(table);
                    }
                }
            }
            Message::Relation(relation) => {
                self.decoders.remove(&relation.oid);
                self.relations.insert(relation.oid, *relation);
            }
            Message::Type { oid, builtin, name } => {
                let unknown = if name.starts_with('_') { "_text" } else { "text" };
                let codec = Codec::builtin(if builtin { &name } else { unknown });
                self.logged_types.insert(oid, (name, codec));
            }
            Message::Keepalive { .. } | Message::Ignored => {}
        }
        Ok(())
    }

    /// Does the work that belongs between two transactions. Returns true once the session's goal is met.
    async fn attend(&mut self) -> Result<bool> {
        if self.log.outlet.place() < self.furthest {
            return Ok(false);
        }
        if self.reconciler.attend(&mut self.log, &mut self.snapshots).await? {
            self.drop_stale_decoders();
        }
        self.snapshots.attend(&mut self.log, self.reconciler.is_settled() && !self.reconciler.is_waiting()).await?;
        let done = self.until_caught_up && self.reconciler.is_settled() && !self.log.roster.has_work();
        if done {
            self.log.send(true).await;
        }
        Ok(done)
    }

    /// The server fails at the same point of the log each time.
    fn explain(&self, error: Error) -> Error {
        match error.kind {
            ErrorKind::Transient => error,
            _ => Error::failure(format!("can't read the log after {}: {error}. {WAYS_OUT}", self.log.position)),
        }
    }

    fn drop_stale_decoders(&mut self) {
        let roster = &self.log.roster;
        self.decoders.retain(|&oid, decoder| {
            roster
                .captured(oid.into())
                .is_some_and(|table| Arc::ptr_eq(&table.shape, &decoder.shape) && table.detail.leaves.is_none())
        });
    }

    /// Passes on what has gathered, and waits for the server or for other work.
    async fn wait(&mut self, inbox: &mut Inbox, (slot, process): Hold<'_>) -> Result<()> {
        let log = &mut self.log;
        let between = log.outlet.between_transactions();
        let in_large_transaction = log.outlet.place().count > 200;
        if (self.in_backlog || in_large_transaction) && inbox.fill_in_bulk().await? {
            self.heard_at = Instant::now();
            if log.outlet.has_moved() && log.sent_at + LONGEST_HOLD < self.heard_at {
                log.send(false).await;
            }
            return Ok(());
        }
        let send_at = match between {
            true if log.outlet.has_events() || log.roster.has_edits() => Some(log.sent_at),
            true => log.outlet.has_moved().then(|| log.sent_at + IDLE_MARKS),
            false => log.outlet.holds_a_whole_transaction().then(|| self.heard_at + LONGEST_HOLD),
        };
        if send_at.is_some_and(|time| time <= Instant::now()) {
            log.send(false).await;
            return Ok(());
        }
        let is_free = between && log.outlet.place() >= self.furthest;
        let turn_at = self.snapshots.next_turn(log).filter(|_| is_free);
        let wake_at = [send_at, turn_at].into_iter().flatten().fold(self.heard_at + SILENCE, Instant::min);
        tokio::select! {
            biased;
            filled = inbox.fill() => {
                self.heard_at = Instant::now();
                return filled;
            }
            () = log.watcher.changed(), if is_free && !self.reconciler.is_waiting() => {}
            () = self.snapshots.requested(), if is_free => {}
            () = tokio::time::sleep_until(wake_at) => {}
        }
        // A busy server can be silent for long, so ask it whether it still has our connection.
        if self.heard_at.elapsed() >= SILENCE {
            let found = tokio::time::timeout(SILENCE, log.catalog.slot(slot)).await.unwrap_or(Ok(None))?;
            if found.and_then(|slot| slot.reader).is_none_or(|reader| Some(reader) != process) {
                return Err(Error::transient("lost the connection to PostgreSQL: it has gone silent"));
            }
            self.heard_at = Instant::now();
        }
        Ok(())
    }
}
