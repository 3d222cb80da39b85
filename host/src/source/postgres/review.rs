//! Checks a request for a snapshot against the catalog.

use super::catalog::Entry;
use super::snapshot::Plan;
use super::{Postgres, fitness};
use crate::checkpoint::Requested;
use crate::error::{Error, ErrorKind, Result};
use crate::source::choice::{bad_filter, choose, filter_trials, keyless_filter};
use crate::source::postgres::connection::Refusal;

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
            let thinned = || entry.thinned.then(|| fitness::thinned(&entry.quoted));
            if let Some(fault) = obstacle(&entry).or_else(|| fitness::unreadable(&entry)).or_else(thinned) {
                return Err(Error::setup(fault));
            }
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
