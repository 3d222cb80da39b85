//! Checks a request for a snapshot against the catalog.

use std::sync::Arc;

use super::catalog::{Catalog, Entry, Oid, Publication};
use super::snapshot::{Plan, TableScan};
use super::tracked::Table;
use super::{Postgres, fitness};
use crate::change::Shape;
use crate::checkpoint::Requested;
use crate::error::{Error, ErrorKind, Result};
use crate::source::choice::{bad_filter, choose, filter_trials, keyless_filter};
use crate::source::postgres::connection::Refusal;
use crate::source::snapshot::{Scanner, TableReader, table_changed};

fn check_readable(entry: &Entry, catalog: &Catalog, publication: &Publication) -> Result<()> {
    let obstacle = fitness::obstacle(entry, catalog, publication).map(|(_, reason)| reason);
    let thinned = || entry.thinned.then(|| fitness::thinned(&entry.quoted));
    obstacle.or_else(|| fitness::unreadable(entry)).or_else(thinned).map_or(Ok(()), |fault| Err(Error::setup(fault)))
}

impl Postgres {
    pub(super) async fn review_request(&mut self, globs: &[String], filter: Option<&str>) -> Result<Vec<Requested>> {
        let catalog = self.catalog().await?;
        let publication = catalog.publication().await?.unwrap_or_default();
        let obstacle = |entry: &Entry| fitness::obstacle(entry, &catalog, &publication).map(|(_, reason)| reason);
        let mut entries = catalog.selected().await?;
        // A wildcard passes over the tables that the pipeline leaves out.
        entries.retain(|entry| globs.contains(&entry.listed.full_name()) || obstacle(entry).is_none());
        let mut tables = Vec::new();
        for entry in choose(globs, entries, |entry| entry.listed.full_name())? {
            check_readable(&entry, &catalog, &publication)?;
            if let Some(filter) = filter {
                self.try_filter(&entry, filter).await?;
            }
            let Entry { listed, estimated_rows, .. } = entry;
            let estimated_rows = if filter.is_some() { 0 } else { estimated_rows };
            tables.push(Requested {
                schema: listed.schema,
                name: listed.name,
                estimated_rows,
                id: Some(listed.oid.into()),
                named_from: 0,
            });
        }
        Ok(tables)
    }

    pub(super) async fn review_reader(&mut self, shape: &Arc<Shape>) -> Result<Box<dyn TableReader>> {
        let catalog = self.catalog().await?;
        let publication = catalog.publication().await?.unwrap_or_default();
        let entry = catalog.entries(&[shape.id as Oid]).await?.pop().ok_or_else(|| table_changed(shape))?;
        check_readable(&entry, &catalog, &publication)?;
        let scan = TableScan {
            connector: self.connector.clone(),
            codecs: entry.columns().map(|column| column.info.codec.clone()).collect(),
            charset: catalog.charset.clone(),
            plan: Plan::new(&entry),
        };
        Scanner::open(scan, shape, &Table::from(&entry).shape, self.config.snapshot)
    }

    /// On a connection like a snapshot's own, so that names mean the same.
    async fn try_filter(&self, entry: &Entry, filter: &str) -> Result<()> {
        let table = entry.listed.full_name();
        if entry.key().is_empty() {
            return Err(keyless_filter(table));
        }
        let (mut wire, trials) = (self.connector.wire(false).await?, filter_trials(filter));
        let [bracketed, bare] = trials.map(|condition| Plan::new(entry).trial(&condition));
        let attempt = async {
            wire.query("BEGIN READ ONLY; SET LOCAL lock_timeout = '5s'").await?;
            wire.parse(&bracketed).await?;
            wire.parse(&bare).await?;
            // Only now is it known to be one statement.
            wire.query(&bracketed).await
        };
        let outcome = attempt.await;
        wire.outbox.hang_up().await;
        match outcome {
            Err(Refusal { error, .. }) if error.kind != ErrorKind::Transient => Err(bad_filter(table, error)),
            outcome => Ok(outcome.map(drop)?),
        }
    }
}
