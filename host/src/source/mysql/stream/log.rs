//! What the stream has come to, and where its events go.

use std::sync::Arc;

use tokio::sync::watch;
use tokio::time::Instant;

use super::audit::Audit;
use crate::change::{Place, Position, TableId};
use crate::checkpoint::{Edit, Saved};
use crate::config::Selection;
use crate::error::Result;
use crate::source::mysql::binlog::{Group, Point};
use crate::source::mysql::gtid::GtidSet;
use crate::source::mysql::record::{Record, Tracked};
use crate::source::mysql::schema::{Name, Schema};
use crate::source::mysql::{Access, resume};
use crate::source::roster::Roster;
use crate::source::{Committed, Outlet};

pub struct Log {
    pub(in crate::source::mysql) access: Access,
    pub selection: Selection,
    pub schema: Schema,
    pub roster: Roster<Tracked>,
    pub outlet: Outlet,
    pub audit: Audit,

    pub record: Record,
    record_changed: bool,
    /// Changes to the schema, each with its place.
    schema_edits: Vec<Edit>,
    /// The end of the last whole transaction, or of the log that held none.
    pub point: Point,

    /// While a transaction is being sent, these already hold it.
    pub gtids: Option<GtidSet>,
    pub gtid_text: Option<Arc<str>>,
    /// The tables whose jobs the snapshots have not heard of yet.
    pub new_jobs: Vec<TableId>,
    /// The next turn can't tell whether all that the stream has passed is visible.
    pub must_lock: bool,
    pub sent_at: Instant,
    pub committed: watch::Receiver<Committed>,
    /// The furthest that any sink has come.
    pub furthest: Place,
}

impl Log {
    pub(super) fn new(
        selection: Selection,
        access: Access,
        saved: Saved,
        outlet: Outlet,
        furthest: Place,
        committed: watch::Receiver<Committed>,
    ) -> Result<Self> {
        let (record, checkpoint) = resume::stored(&saved)?;
        let (gtid_text, (point, gtids)) = (checkpoint.position.gtid().cloned(), Point::of(&checkpoint.position)?);
        let mut log = Self {
            schema: Schema::load(&saved.definitions, access.catalog.server.folds_case())?,
            roster: Roster::new(saved)?,
            access,
            selection,
            outlet,
            audit: Audit::default(),

            record,
            record_changed: false,
            schema_edits: Vec::new(),
            point: point.clone(),
            gtid_text,
            gtids,
            new_jobs: Vec::new(),
            must_lock: false,
            sent_at: Instant::now(),
            committed,
            furthest,
        };
        log.reach(&point);
        let captured = log.roster.tables().iter().filter(|(_, table)| !Name::of(&table.shape).is_in(&log.selection));
        captured.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| log.roster.retire(id));
        Ok(log)
    }

    pub fn record_mut(&mut self) -> &mut Record {
        self.record_changed = true;
        &mut self.record
    }

    /// Events that are not in the log wait for this, since a sink that is further on would take them for older ones.
    pub fn is_past_sinks(&self) -> bool {
        self.outlet.place() >= self.furthest
    }

    pub fn has_edits(&self) -> bool {
        self.record_changed || self.roster.has_edits() || self.schema.has_edits() || !self.schema_edits.is_empty()
    }

    /// Called after each change to the schema, before the stream moves on.
    pub fn date_changes(&mut self) {
        self.schema_edits.extend(self.schema.take_edits(Some(self.outlet.place())));
    }

    /// No move can go back before the oldest binlog.
    pub async fn compact_history(&mut self) -> Result<()> {
        let oldest = self.access.oldest().await?.order().min(self.point.order());
        self.schema_edits.push(Edit::Forget(Place::default()..Place::before(oldest)));
        Ok(())
    }

    pub async fn send(&mut self, urgent: bool) {
        let mut edits = self.roster.take_edits();
        self.date_changes();
        edits.append(&mut self.schema_edits);
        edits.extend(std::mem::take(&mut self.record_changed).then(|| self.record.edit()));
        self.outlet.send(edits, urgent).await;
        self.sent_at = Instant::now();
    }

    /// Counts a transaction as executed. Returns false if another server's log has given it already.
    pub fn pass(&mut self, group: &Group) -> bool {
        let mut gtids = self.gtids.take().zip(group.gtid.as_ref());
        let is_known =
            |(set, gtid): &(GtidSet, &_)| group.end.order() <= self.record.repeats_until && set.contains(gtid);
        let is_new = !gtids.as_ref().is_some_and(is_known);
        gtids.iter_mut().filter(|_| is_new).for_each(|(set, gtid)| set.add(gtid));
        // A transaction without a GTID ends their use: no other server could tell whether it has that one.
        self.set_gtids(gtids.map(|(set, _)| set));
        is_new
    }

    pub fn set_gtids(&mut self, gtids: Option<GtidSet>) {
        (self.gtid_text, self.gtids) = (gtids.as_ref().map(|set| set.to_string().into()), gtids);
    }

    pub fn position_at(&self, point: &Point) -> Position {
        point.position(self.gtid_text.clone())
    }

    pub fn reach(&mut self, point: &Point) {
        if point.order() > self.point.order() {
            self.point = point.clone();
        }
        self.outlet.reach(self.position_at(&self.point), self.point.order());
    }
}
