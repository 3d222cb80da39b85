//! A new place in the log, with the schema as of that place, and without a lock.
//!
//! The catalog is read between two points of the log, and then the log between them is read. A table that no statement
//! there names is as the catalog gave it. The others are read again, up to a later point.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Access;
use super::binlog::{From, Step};
use super::catalog::Found;

use super::kinship::{likeness, stored_shapes};
use super::locate::Spot;
use super::record::{Record, Tracked};
use super::schema::{Entry, Name, Schema};

use crate::change::Place;
use crate::checkpoint::{Edit, Job, Mode, Saved};
use crate::config::{SourceConfig, Start};
use crate::error::Result;
use crate::source::roster::Table;
use crate::source::{Landing, jobs_after_reset};

/// A table that changes in each of these rounds is left for the stream to take up.
const ROUNDS: usize = 10;

/// MySQL 8's answer to an account without `XA_RECOVER_ADMIN`.
const XA_DENIED: u16 = 1401;

pub struct Afresh {
    pub schema: Schema,
    pub spot: Spot,
    /// See [`Record::is_guessed`].
    pub is_guessed: bool,
}

impl Access {
    pub(super) async fn establish(
        &self,
        config: &SourceConfig,
        saved: &Saved,
        start: &Start,
        replace: bool,
    ) -> Result<Landing> {
        let given = self.locate_start(start, saved).await?;
        if !config.ephemeral && given.is_none() {
            self.outwait_prepared().await?;
        }
        let Afresh { schema, spot, is_guessed } = self.schema_at(config, saved, given.as_ref()).await?;
        let listing = if start.takes_snapshot() { self.catalog.tables(true).await? } else { Vec::new() };
        let mut record = Record {
            selection: config.tables.to_string(),
            history_from: spot.point.clone(),
            is_guessed,
            ..Record::default()
        };
        let mut edits = jobs_after_reset(saved, start);
        edits.push(Edit::Forget(Place::default()..Place::LAST));
        for (name, definition) in schema.selected(&config.tables) {
            let (id, table) =
                (definition.id, Table { shape: definition.shape(name), captured: true, detail: Tracked::default() });
            let rows = listing.binary_search_by(|each| each.name.cmp(name)).map_or(0, |at| listing[at].estimated_rows);
            let job = || Job::new(name.to_string(), Mode::Initial, rows, replace);
            edits.extend(saved.tables.is_empty().then(|| Edit::Table(id, Some(table.record()))));
            edits.extend(start.takes_snapshot().then(|| Edit::Job(id, Some(job()))));
        }
        record.arrivals =
            (!saved.tables.is_empty()).then(|| schema.selected(&config.tables).map(|(_, table)| table.id).collect());
        self.land(saved, &spot, &schema, record, edits).await
    }

    /// The schema at a spot, or else at the end of the log, by the server alone. Only ids come from the state.
    pub(super) async fn schema_at(&self, config: &SourceConfig, saved: &Saved, spot: Option<&Spot>) -> Result<Afresh> {
        let ((mut now, head), stored) = (self.schema_now(config).await?, stored_shapes(saved));
        // A reset to the end of the log is often an escape from a long backlog, which it then should not read.
        let is_plain =
            stored.is_empty() || spot.is_none() && !self.has_transforms && likeness(&now, &stored) == stored.len();
        let followed = if is_plain { Some(stored.clone()) } else { self.descendants(saved, &head.point).await? };
        let is_guessed = followed.is_none();
        now.number_tables(followed.as_ref().unwrap_or(&stored), &stored);
        let Some(spot) = spot else { return Ok(Afresh { schema: now, spot: head, is_guessed }) };
        let mut schema = self.unwind(&now, (&spot.point, &head.point), &config.tables).await?;
        // The sinks were left before the spot if the log since is purged, but on another server that is not known.
        if is_guessed && likeness(&schema, &stored) >= likeness(&now, &stored) {
            schema.number_tables(&stored, &stored);
        }
        Ok(Afresh { schema, spot: spot.clone(), is_guessed })
    }

    async fn schema_now(&self, config: &SourceConfig) -> Result<(Schema, Spot)> {
        let Spot { mut point, mut gtids, .. } = self.exact_head().await?;
        let mut listing = self.catalog.tables(false).await?;
        listing.retain(|each| !each.name.is_system() || each.name.is_in(&config.tables));

        let mut schema = Schema::new(self.catalog.server.folds_case());
        listing.iter().filter(|each| !each.is_table).for_each(|each| drop(schema.set(&each.name, Some(Entry::Other))));
        let mut unsure: BTreeSet<Name> =
            listing.iter().filter(|each| each.is_table).map(|each| each.name.clone()).collect();
        for _ in 0..ROUNDS {
            unsure = self.read_catalog(&mut schema, unsure).await?;
            let ahead = self.named_ahead(&point, |gtid| gtids.iter_mut().for_each(|set| set.add(gtid))).await?;
            unsure.extend(
                schema.names().filter(|name| ahead.databases.contains(&name.database)).cloned().chain(ahead.tables),
            );
            ahead.databases.iter().for_each(|name| schema.set_database(name, None));
            point = ahead.end;
            if unsure.is_empty() && ahead.databases.is_empty() {
                break;
            }
        }
        for name in &unsure {
            schema.set(name, Some(Entry::Unknown("it was being changed when the pipeline began".into())));
        }

        Ok((schema, Spot::new(point, gtids)))
    }

    /// The end of the log, and the GTIDs of exactly the transactions before it.
    pub(super) async fn exact_head(&self) -> Result<Spot> {
        let (catalog, server) = (&*self.catalog, &self.catalog.server);
        if !server.has_gtids() {
            return Ok(Spot::new(catalog.head().await?, None));
        }
        // A transaction is logged before it counts as executed, so the log may hold a few more.
        let (mut set, head) = (catalog.executed().await?, catalog.head().await?);
        let is_quiet = server.dialect.mariadb || server.is_quiet(&mut { catalog }).await?;
        if is_quiet && catalog.executed().await? == set {
            return Ok(Spot::new(head, Some(set)));
        }
        let (mut scan, mut end) =
            (self.scan(From::After { set: &set, mariadb: server.dialect.mariadb }).await?, head.clone());
        while let Some(step) = scan.next().await? {
            let Step::Transaction(group) = step else { continue };
            group.gtid.iter().for_each(|gtid| set.add(gtid));
            if group.end.order() >= head.order() {
                end = group.end;
                break;
            }
        }
        Ok(Spot::new(end, Some(set)))
    }

    /// The rows of a prepared transaction lie before our place, in a binlog that may be purged before it commits.
    async fn outwait_prepared(&self) -> Result<()> {
        let mut waiting = None::<Vec<_>>;
        loop {
            let mut prepared = match self.catalog.query("XA RECOVER").await {
                Err(refusal) if refusal.is_denied() || refusal.code == XA_DENIED => return Ok(()),
                prepared => prepared?,
            };
            prepared.retain(|each| waiting.as_ref().is_none_or(|waiting| waiting.contains(each)));
            if prepared.is_empty() {
                return Ok(());
            }
            if waiting.replace(prepared).is_none() {
                tracing::info!("waiting for the prepared XA transactions that `XA RECOVER` lists to end");
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// Returns the tables that were locked.
    async fn read_catalog(&self, schema: &mut Schema, names: BTreeSet<Name>) -> Result<BTreeSet<Name>> {
        for (name, charset) in self.catalog.databases().await? {
            schema.set_database(&name, charset);
        }
        let mut locked = BTreeSet::new();
        for name in names {
            match self.catalog.find(&name).await? {
                Found::Entry(entry) => drop(schema.set(&name, Some(entry))),
                Found::Missing => drop(schema.set(&name, None)),
                Found::Denied => drop(schema.set(&name, Some(Entry::Unknown("the account may not read it".into())))),
                Found::Locked => drop(locked.insert(name)),
            }
        }
        Ok(locked)
    }
}
