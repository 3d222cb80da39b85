//! Compares the tracked definitions with the catalog's, at the only points where the two must agree.
//!
//! The catalog is read, and then the log's head. If the stream comes to that head without meeting a statement about the
//! table, the reading holds at the stream's place. That finds what the log can't show: a table that was changed with
//! `sql_log_bin=0`, or that the account could not see before. Such a table takes the catalog's definition from there
//! on, and is read again, so the catalog is never used for rows from before the reading.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Log;
use crate::change::TableId;
use crate::error::{Error, Result};
use crate::source::WAYS_OUT;
use crate::source::mysql::catalog::Found;
use crate::source::mysql::schema::{Basis, Definition, Entry, Name};

/// Between two readings, so that a run of statements costs few of them.
const PAUSE: Duration = Duration::from_millis(100);

/// How long a table that is gone waits for an online schema tool's copy to take its name.
const CUT_OVER: Duration = Duration::from_secs(3);
/// A snapshot that finds a table changed this many times, where the audit finds no change, will never read it.
const MOST_DISPUTES: u32 = 20;

#[derive(Default)]
pub struct Audit {
    wanted: BTreeSet<Name>,
    readings: BTreeMap<Name, Found>,
    /// The order from which the readings hold.
    holds_from: u64,
    read_at: Option<Instant>,
    /// The tables that the config asks for and that can't be captured, and why.
    left_out: BTreeMap<Name, String>,
    missing_since: BTreeMap<Name, Instant>,
    disputes: BTreeMap<Name, u32>,
    /// The mark that stores that a table no longer waits for its copy.
    given_up_by: u64,
}

impl Audit {
    pub fn request(&mut self, name: Name) {
        if !self.readings.contains_key(&name) {
            self.wanted.insert(name);
        }
    }

    /// The stream has met a statement about the table.
    pub fn reopen(&mut self, name: Name) {
        self.readings.remove(&name);
        self.missing_since.remove(&name);
        self.disputes.remove(&name);
        self.wanted.insert(name);
    }

    /// A snapshot has found the table unlike its definition.
    pub fn dispute(&mut self, name: Name) {
        self.disputes.entry(name.clone()).or_default();
        self.request(name);
    }

    pub fn has_heard_of(&self, name: &Name) -> bool {
        self.wanted.contains(name) || self.readings.contains_key(name) || self.left_out.contains_key(name)
    }

    pub fn is_idle(&self) -> bool {
        self.wanted.is_empty() && self.readings.is_empty()
    }

    /// When the catalog is next to be read.
    pub fn next(&self) -> Option<Instant> {
        (!self.wanted.is_empty() && self.readings.is_empty())
            .then(|| self.read_at.map_or_else(Instant::now, |time| time + PAUSE))
    }
}

impl Log {
    /// Called between two transactions. Returns whether a definition may have changed.
    pub async fn attend_audit(&mut self) -> Result<bool> {
        if self.audit.next().is_some_and(|time| time <= Instant::now()) {
            for name in std::mem::take(&mut self.audit.wanted) {
                let found = match self.access.catalog.find(&name).await? {
                    Found::Entry(Entry::Table(_))
                        if self.captured(&name).is_none() && !self.access.catalog.may_read(&name).await? =>
                    {
                        Found::Denied
                    }
                    found => found,
                };
                self.audit.readings.insert(name, found);
            }
            (self.audit.holds_from, self.audit.read_at) =
                (self.access.catalog.head().await?.order(), Some(Instant::now()));
        }
        if self.audit.readings.is_empty() || self.point.order() < self.audit.holds_from {
            return Ok(false);
        }
        for (name, found) in std::mem::take(&mut self.audit.readings) {
            self.settle(name, found)?;
        }
        self.date_changes();
        self.roster.set_warnings(self.audit.left_out.values().cloned().collect());
        if self.audit.given_up_by == self.outlet.next_sequence() {
            self.send(true).await;
        }
        Ok(true)
    }

    fn settle(&mut self, name: Name, found: Found) -> Result<()> {
        let (captured, was_left_out) =
            (self.captured(&name).map(|table| table.shape.id), self.audit.left_out.remove(&name).is_some());
        if let (Found::Entry(Entry::Table(_)), Some(disputes)) = (&found, self.audit.disputes.get_mut(&name)) {
            *disputes += 1;
            if *disputes > MOST_DISPUTES {
                return Err(Error::failure(format!(
                    "can't take the snapshot of {name}: the server does not describe it the same way twice; add it to \
                     `exclude`"
                )));
            }
        }
        match (found, captured) {
            (Found::Entry(Entry::Table(definition)), _) => self.adopt(&name, definition),
            (Found::Locked, _) => self.audit.request(name),
            (Found::Entry(Entry::Other), None) => drop(self.schema.set(&name, Some(Entry::Other))),
            (Found::Missing, None) => drop(self.schema.set(&name, None)),
            (Found::Missing, Some(id)) if self.schema.entry(&name).is_none() => {
                self.await_copy(name, id);
            }
            (Found::Missing | Found::Entry(Entry::Other), Some(id)) => {
                tracing::warn!("{name} differs from the catalog, where it is gone, though the log shows no drop");
                self.schema.set(&name, None);
                self.roster.drop_table(id, &mut self.outlet);
            }
            (Found::Entry(Entry::Unknown(reason)), Some(id)) if self.roster.jobs().contains_key(&id) => {
                return Err(Error::failure(format!("can't take the snapshot of {name}: {reason}. {WAYS_OUT}")));
            }
            // The log alone is enough for a table whose rows are all in it.
            (Found::Denied | Found::Entry(Entry::Unknown(_)), Some(_)) => {}
            (Found::Denied, None) => {
                self.leave_out(name, "the account may not read it; grant it SELECT and restart", was_left_out)
            }
            (Found::Entry(Entry::Unknown(reason)), None) => self.leave_out(name, &reason, was_left_out),
        }
        Ok(())
    }

    /// The `drop` is not in the log, so it goes out only once a restart would come to it too: a sink that has it must
    /// not be told later that the table went on.
    fn await_copy(&mut self, name: Name, id: TableId) {
        let is_late = self.audit.missing_since.entry(name.clone()).or_insert_with(Instant::now).elapsed() > CUT_OVER;
        if is_late && self.schema.disinherit(id) {
            self.audit.given_up_by = self.outlet.next_sequence();
        }
        match is_late && self.committed.borrow().sequence >= self.audit.given_up_by {
            true => self.roster.drop_table(id, &mut self.outlet),
            false => self.audit.request(name),
        }
    }

    fn leave_out(&mut self, name: Name, reason: &str, was_told: bool) {
        if self.schema.selects(&self.selection, &name) {
            let warning = format!("{name} is left out: {reason}");
            if !was_told {
                tracing::warn!("{warning}");
            }
            self.audit.left_out.insert(name, warning);
        }
    }

    fn adopt(&mut self, name: &Name, mut definition: Arc<Definition>) {
        let tracked = self.schema.definition(name).cloned();
        match &tracked {
            Some(tracked) => Arc::make_mut(&mut definition).succeed(tracked),
            None => Arc::make_mut(&mut definition).id = name.new_id(self.point.order()),
        }
        self.schema.set(name, Some(Entry::Table(definition.clone())));
        let Some(tracked) = tracked.filter(|tracked| self.roster.captured(tracked.id).is_some()) else {
            return self.admit(name, true);
        };
        if tracked.basis != Basis::Statements {
            self.reshape(definition.shape(name));
        } else if !tracked.agrees_with(&definition) {
            // Rows since the change were read by the old definition, which matters unless it gives the same values.
            let is_stale = !tracked.reads_like(&definition);
            tracing::warn!(
                "{name} differs from the catalog, as after a change that was not logged. It takes the catalog's \
                 definition{}",
                if is_stale { ", and is read again" } else { "" }
            );
            self.reshape(definition.shape(name));
            if is_stale {
                self.read_again(definition.id, true);
            }
        }
    }
}
