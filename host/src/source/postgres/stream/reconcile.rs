//! Applying a census to the stream.
//!
//! A census shows the catalog at one moment, and the stream is at another. So it waits until the stream has passed that
//! moment, and each difference is then read again with the stream held. What is the same on both sides of the stream's
//! place is taken to hold there; the rest waits for the next census.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Log;
use crate::change::TableId;
use crate::checkpoint::{Job, Mode};
use crate::error::Result;
use crate::source::postgres::catalog::{Entry, Oid, Publication};
use crate::source::postgres::census::Census;
use crate::source::postgres::fitness;
use crate::source::postgres::snapshot::Snapshots;
use crate::source::postgres::tracked::{Table, warn_of_rewrites};

pub struct Reconciler {
    waiting: Option<Arc<Census>>,
    settled: bool,
    /// What has been logged in this session, or by the start before it.
    warned: Vec<String>,
}

#[derive(PartialEq)]
enum Standing {
    /// Dropped, or not one of the config's tables.
    Outside,
    LeftOut(String),
    Wanted(Box<Table>),
}

impl Reconciler {
    pub fn new(warned: Vec<String>) -> Self {
        Self { waiting: None, settled: false, warned }
    }

    /// A census from this session has been applied in full.
    pub fn is_settled(&self) -> bool {
        self.settled
    }

    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    pub fn request(&mut self, log: &Log) {
        self.settled = false;
        log.watcher.request();
    }

    /// Returns whether any table may have changed.
    pub async fn attend(&mut self, log: &mut Log, snapshots: &mut Snapshots) -> Result<bool> {
        let mut changed = false;
        loop {
            if self.waiting.is_none() {
                self.waiting = log.watcher.take()?;
            }
            let Some(census) = self.waiting.take_if(|census| census.head <= log.position) else { return Ok(changed) };
            changed |= self.apply(&census, log, snapshots).await?;
        }
    }

    async fn apply(&mut self, census: &Census, log: &mut Log, snapshots: &mut Snapshots) -> Result<bool> {
        if !log.lookahead.is_abreast(&log.catalog).await? {
            self.request(log);
            return Ok(false);
        }
        let judge = |entry: &Entry| standing(entry, &census.publication, log);
        let mut standings: BTreeMap<Oid, Standing> =
            log.roster.tables().keys().map(|&id| (id as Oid, Standing::Outside)).collect();
        standings.extend(census.entries.iter().map(|entry| (entry.listed.oid, judge(entry))));
        let warnings = standings.values().filter_map(|standing| match standing {
            Standing::LeftOut(reason) => Some(fitness::left_out(reason)),
            _ => None,
        });
        let warnings: Vec<String> = warnings.collect();

        standings.retain(|&oid, standing| match (standing, log.roster.captured(oid.into())) {
            (Standing::Wanted(wanted), Some(table)) => **wanted != *table,
            (Standing::LeftOut(_), None) => false,
            _ => true,
        });
        let oids: Vec<Oid> = standings.keys().copied().collect();
        let entries = if oids.is_empty() { Vec::new() } else { log.catalog.entries(&oids).await? };
        let entries: BTreeMap<Oid, Entry> = entries.into_iter().map(|entry| (entry.listed.oid, entry)).collect();
        standings.retain(|oid, standing| *standing == entries.get(oid).map_or(Standing::Outside, judge));
        self.settled = census.complete;
        if standings.len() < oids.len() {
            self.request(log);
        }
        self.warn(warnings, log);

        // Tables leave first, so that their names are free.
        for (&oid, standing) in &standings {
            match standing {
                Standing::Outside => leave(log, oid.into(), entries.contains_key(&oid)),
                Standing::LeftOut(_) => log.roster.retire(oid.into()),
                Standing::Wanted(_) => {}
            }
        }
        let mut has_new_jobs = false;
        for (oid, standing) in standings {
            if let (Standing::Wanted(table), Some(entry)) = (standing, entries.get(&oid))
                && self.enter(log, *table, entry).await?
            {
                snapshots.job_added(oid.into(), log.outlet.next_sequence());
                has_new_jobs = true;
            }
        }
        if log.roster.has_edits() {
            log.send(has_new_jobs).await;
        }
        Ok(!oids.is_empty())
    }

    /// Returns whether the table got a snapshot job.
    async fn enter(&mut self, log: &mut Log, table: Table, entry: &Entry) -> Result<bool> {
        let (id, name) = (table.shape.id, table.shape.to_string());
        let known = log.roster.tables().get(&id);
        let continued = known.filter(|known| known.captured && known.detail.membership == table.detail.membership);
        let (was_sent, needs_snapshot) = (known.is_some(), continued.is_none());
        let is_reordered = continued.is_some_and(|known| known.detail.key_order != table.detail.key_order);
        if let Some(known) = continued {
            warn_of_rewrites(known, &table, Some(entry));
        }
        if is_reordered && let Some(job) = log.roster.job_mut(id) {
            job.table_changed(true, log.position.0);
        }
        if put(log, table).await? {
            self.request(log);
        }
        if needs_snapshot {
            tracing::info!("taking a snapshot of {name}, as the log does not hold all its rows");
            log.roster.set_job(id, Some(Job::new(name, Mode::Incremental, entry.estimated_rows, was_sent)));
        }
        Ok(needs_snapshot)
    }

    fn warn(&mut self, warnings: Vec<String>, log: &mut Log) {
        for warning in warnings.iter().filter(|warning| !self.warned.contains(warning)) {
            tracing::warn!("{warning}");
        }
        self.warned.clone_from(&warnings);
        log.roster.set_warnings(warnings);
    }
}

fn standing(entry: &Entry, publication: &Publication, log: &Log) -> Standing {
    if !log.catalog.selects(&entry.listed) {
        return Standing::Outside;
    }
    let captured = log.roster.captured(entry.listed.oid.into());
    let obstacle = fitness::obstacle(entry, &log.catalog, publication).map(|(_, reason)| reason);
    let unreadable = || fitness::unreadable(entry).filter(|_| captured.is_none());
    let unpublished =
        || entry.membership.is_none().then(|| format!("{} is locked, and not yet published", entry.quoted));
    if let Some(reason) = obstacle.or_else(unreadable).or_else(unpublished) {
        return Standing::LeftOut(reason);
    }
    let mut table = Table::from(entry);
    table.detail.cut = captured.and_then(|known| known.detail.cut.clone()).filter(|_| table.shape.key.is_empty());
    Standing::Wanted(Box::new(table))
}

/// A table that the config no longer lists keeps its rows in the sinks. One that was dropped, renamed out of the set
/// or made a partition loses them.
fn leave(log: &mut Log, id: TableId, exists: bool) {
    let Some(table) = log.roster.tables().get(&id) else { return };
    if log.catalog.selection.matches(&table.shape.to_string()) {
        log.roster.drop_table(id, &mut log.outlet);
    } else if exists {
        log.roster.retire(id);
    } else {
        log.roster.forget(id);
    }
}

/// Adds or updates a table. Returns whether others had to be moved out of its name, which a census should confirm.
pub async fn put(log: &mut Log, table: Table) -> Result<bool> {
    let is_taken = log.roster.is_taken(&table.shape);
    if is_taken {
        let selected = log.catalog.list().await?.into_iter().filter(|listed| log.catalog.selects(listed));
        let now = selected.map(|listed| (listed.oid.into(), (listed.schema, listed.name))).collect();
        log.roster.free_name(&table.shape, &now, &mut log.outlet);
    }
    log.roster.put(table, &mut log.outlet);
    Ok(is_taken)
}

/// Stops capturing what the config no longer lists, before any of its backlog is read. A table that the config lists
/// under the name that it has now is only waiting for its rename.
pub async fn retire_deselected(log: &mut Log) -> Result<()> {
    let is_unlisted = |table: &&Table| table.captured && !log.catalog.selection.matches(&table.shape.to_string());
    let mut unlisted: Vec<TableId> =
        log.roster.tables().values().filter(is_unlisted).map(|table| table.shape.id).collect();
    if !unlisted.is_empty() {
        let now = log.catalog.list().await?;
        unlisted.retain(|&id| !now.iter().any(|listed| id == TableId::from(listed.oid) && log.catalog.selects(listed)));
    }
    unlisted.into_iter().for_each(|id| log.roster.retire(id));
    Ok(())
}
