//! Checks a request for a snapshot against the catalog.

use std::sync::Arc;

use super::Access;
use super::catalog::Found;
use super::schema::{Entry, Name, Schema};
use super::snapshot::{Plan, TableScan};
use super::sql;
use crate::change::Shape;
use crate::checkpoint::Requested;
use crate::config::{Selection, SnapshotConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::source::choice::{bad_filter, choose, filter_trials, keyless_filter};
use crate::source::snapshot::{Scanner, TableReader, table_changed};

impl Access {
    pub(super) async fn review(
        &self,
        tables: &Selection,
        globs: &[String],
        filter: Option<&str>,
    ) -> Result<Vec<Requested>> {
        let (mut listing, mut visible) =
            (self.catalog.tables(true).await?, Schema::new(self.catalog.server.folds_case()));
        listing.retain(|listed| listed.is_table);
        listing.iter().for_each(|listed| drop(visible.set(&listed.name, Some(Entry::Unknown(String::new())))));
        listing.retain(|listed| visible.selects(tables, &listed.name));
        let globs: Vec<String> = globs.iter().map(|glob| visible.fold_database(glob)).collect();

        let (mut chosen, named_from) = (Vec::new(), self.catalog.head().await?.order());
        for listed in choose(&globs, listing, |listed| listed.name.to_string())? {
            let name = listed.name;
            match (self.catalog.find(&name).await?, filter) {
                (Found::Entry(Entry::Table(table)), Some(_)) if table.key().is_empty() => {
                    return Err(keyless_filter(name));
                }
                (Found::Denied, _) => return Err(Error::setup(format!("the account may not read {name}"))),
                (Found::Entry(Entry::Unknown(reason)), _) => {
                    return Err(Error::setup(format!("{name} can't be read: {reason}")));
                }
                (_, Some(filter)) => self.try_filter(&name, filter).await?,
                (_, None) => {}
            }
            let estimated_rows = if filter.is_some() { 0 } else { listed.estimated_rows };
            chosen.push(Requested { schema: name.database, name: name.table, estimated_rows, id: None, named_from });
        }
        Ok(chosen)
    }

    pub(super) async fn review_reader(
        &self,
        shape: &Arc<Shape>,
        config: SnapshotConfig,
    ) -> Result<Box<dyn TableReader>> {
        let name = Name::of(shape);
        let definition = match self.catalog.find(&name).await? {
            Found::Entry(Entry::Table(definition)) => definition,
            Found::Denied => return Err(Error::setup(format!("the account may not read {name}"))),
            Found::Locked => return Err(Error::failure(format!("{name} is locked"))),
            _ => return Err(table_changed(shape)),
        };
        let now = definition.shape(&name);
        let scan = TableScan { access: self.clone(), plan: Plan::new(name, definition), locking: false };
        Scanner::open(scan, shape, &now, config)
    }

    /// On a connection like a snapshot's own, which takes one statement at a time. `PREPARE` runs nothing.
    async fn try_filter(&self, name: &Name, filter: &str) -> Result<()> {
        let mut wire = self.connector.wire().await?;
        let [bracketed, bare] =
            filter_trials(filter).map(|condition| format!("SELECT 1 FROM {} WHERE {condition} LIMIT 0", name.quoted()));
        let attempt = async {
            wire.query(&name.entering()).await?;
            wire.query("START TRANSACTION READ ONLY").await?;
            for trial in [&bracketed, &bare] {
                wire.query(&format!("SET @trial = {}", sql::text(trial))).await?;
                wire.query("PREPARE trial FROM @trial").await?;
            }
            // This refuses a parameter.
            wire.query(&bracketed).await
        };
        let outcome = attempt.await;
        wire.hang_up().await;
        match outcome {
            Err(refusal) if refusal.error.kind != ErrorKind::Transient => Err(bad_filter(name, refusal.error)),
            outcome => Ok(outcome.map(drop)?),
        }
    }
}
