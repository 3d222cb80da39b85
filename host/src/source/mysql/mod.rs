//! The MySQL and MariaDB source: the row-based binlog, read as a replica reads it, and snapshots by `SELECT`.
//!
//! It relies on this of the server: the binlog holds every committed transaction, whole and in commit order, and a
//! statement that changes a table is logged before any row of the new shape. The server keeps nothing for us, so each
//! session first makes sure that the log is still the one that the checkpoint lies in. If it is not, the stream goes on
//! only where GTIDs show that nothing is missing.

mod ahead;
mod binlog;
mod catalog;
mod charset;
mod connection;
mod cursor;
mod ddl;
mod establish;
mod gtid;
mod identify;
mod jump;
mod kinship;
mod locate;
mod lookout;
mod past;
mod preflight;
mod record;
mod resume;
mod retention;
mod review;
mod schema;
mod snapshot;
mod sql;
mod stream;
mod value;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
#[cfg(any(test, feature = "fuzz"))]
pub use stream::fuzz;

use self::binlog::{Dump, From, Interest, Point, Until};
use self::catalog::Catalog;
pub use self::connection::locate;
use self::connection::{Connector, Refusal, Wire};
use self::lookout::Lookout;
use self::record::Record;
use self::stream::Reader;
use super::{Jump, Landing, Reading, Relocation, Retention, Source, Survey, TableReader};
use crate::change::Shape;
use crate::checkpoint::{Edit, Requested, Saved, Watermark};
use crate::config::{Config, SourceConfig, Start};
use crate::error::{Error, Result};

pub struct Mysql {
    config: SourceConfig,
    has_transforms: bool,
    connector: Connector,
    spool_folder: Arc<Path>,
    catalog: Option<Arc<Catalog>>,
    /// The stream, once it is known to go on from the checkpoint.
    dump: Option<Dump>,
    /// The binlog after the checkpoint's, and when it was begun.
    next_file: Option<(Point, u32)>,
}

/// One session's way to the server.
#[derive(Clone)]
struct Access {
    catalog: Arc<Catalog>,
    connector: Connector,
    interest: Interest,
    /// They must be told which column is which, whatever that costs.
    has_transforms: bool,
}

impl Access {
    async fn stream(&self, from: From<'_>, until: Until) -> Result<Dump, Refusal> {
        Dump::start(&self.connector, from, until, self.interest.clone()).await
    }

    /// A connection for queries that may take long. A name may come to lead to another server while the stream still
    /// reads the old one, so it is checked to be to the same.
    async fn watched_wire(&self) -> Result<Wire> {
        let (mut wire, server) = (self.connector.wire().await?, &self.catalog.server);
        let own = wire.query(&format!("SELECT CONNECTION_ID(), @@{}", server.identifier())).await?.concat();
        let Some(thread) = own
            .first()
            .and_then(|id| id.parse::<u64>().ok())
            .filter(|_| own.last().is_some_and(|last| last == server.identity()))
        else {
            return Err(Error::transient("`source.url` now leads to another server"));
        };
        let catalog = Arc::downgrade(&self.catalog);
        wire.is_at_work = Some(Box::new(move || {
            let catalog = catalog.upgrade();
            Box::pin(async move { if let Some(catalog) = catalog { catalog.is_at_work(thread).await } else { false } })
        }));
        wire.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED").await?;
        Ok(wire)
    }

    /// Reads the log to its end without keeping any row.
    async fn scan(&self, from: From<'_>) -> Result<Dump, Refusal> {
        Dump::start(&self.connector, from, Until::End, Interest { tables: None, ..self.interest.clone() }).await
    }
}

impl Mysql {
    pub fn new(whole: &Config) -> Result<Self> {
        let (mut config, connector) = (whole.source.clone(), Connector::new(&whole.source)?);
        for (key, value) in [("publication", &config.publication), ("slot", &config.slot)] {
            if value.is_some() {
                return Err(config.url.at.fault(format!("`{key}` is only for PostgreSQL; leave it out for MySQL")));
            }
        }
        if let Some(database) = connector.database()? {
            config.tables = config.tables.or_within(&database);
        }
        let spool_folder = match whole.state.parent().filter(|_| !config.ephemeral) {
            Some(folder) => Path::new(".").join(folder),
            None => std::env::temp_dir(),
        };
        Ok(Self {
            config,
            has_transforms: !whole.transforms.is_empty(),
            connector,
            spool_folder: spool_folder.into(),
            catalog: None,
            dump: None,
            next_file: None,
        })
    }

    async fn access(&mut self) -> Result<Access> {
        let catalog = match &self.catalog {
            Some(catalog) => catalog.clone(),
            None => self.catalog.insert(Catalog::connect(&self.connector).await?.into()).clone(),
        };
        if catalog.server.folds_case() {
            self.config.tables = self.config.tables.respelt(schema::fold);
        }
        let (tables, folds_case) = (Some(self.config.tables.clone()), catalog.server.folds_case());
        let interest = Interest { tables, folds_case, spool_folder: self.spool_folder.clone() };
        Ok(Access { catalog, connector: self.connector.clone(), interest, has_transforms: self.has_transforms })
    }
}

#[async_trait]
impl Source for Mysql {
    async fn survey(&mut self, saved: &Saved, start: &Start) -> Result<Survey> {
        self.access().await?.survey(&self.config, saved, start).await
    }

    fn intent(&self) -> Edit {
        Record::default().edit()
    }

    async fn establish(&mut self, saved: &Saved, start: &Start, replace: bool) -> Result<Landing> {
        self.access().await?.establish(&self.config, saved, start, replace).await
    }

    async fn check_jump(&mut self, saved: &Saved, jump: Jump<'_>) -> Result<()> {
        self.access().await?.find_jump(saved, jump).await.map(drop)
    }

    async fn jump(&mut self, saved: &Saved, jump: Jump<'_>) -> Result<Landing> {
        self.access().await?.jump(&self.config, saved, jump).await
    }

    async fn review(&mut self, globs: &[String], filter: Option<&str>) -> Result<Vec<Requested>> {
        self.access().await?.review(&self.config.tables, globs, filter).await
    }

    async fn table_reader(&mut self, shape: &Arc<Shape>) -> Result<Box<dyn TableReader>> {
        self.access().await?.review_reader(shape, self.config.snapshot).await
    }

    async fn head(&mut self) -> Result<u64> {
        let access = self.access().await?;
        Ok(access.catalog.head().await?.order())
    }

    async fn relocate(&mut self, saved: &Saved, watermarks: &[Watermark]) -> Result<Option<Relocation>> {
        if saved.checkpoint.is_none() {
            return Ok(None);
        }
        let access = self.access().await?;
        self.dump = access.attach(saved, Until::Forever).await?;
        if self.dump.is_some() {
            return Ok(None);
        }
        let (relocation, warnings) = access.relocate(saved, watermarks).await?;
        warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(Some(relocation))
    }

    async fn reused_names(&mut self, saved: &Saved) -> Result<BTreeSet<String>> {
        self.access().await?.reused_names(saved, &self.config.tables).await
    }

    async fn retention(&mut self, saved: &Saved) -> Result<Option<Retention>> {
        self.look_at_retention(saved).await
    }

    async fn read(&mut self, reading: Reading) -> Result<()> {
        let access = self.access().await?;
        let dump = match self.dump.take() {
            Some(dump) => dump,
            None => access
                .attach(&reading.saved, Until::Forever)
                .await?
                .ok_or_else(|| Error::transient("the server has changed"))?,
        };
        let lookout = Lookout::start(access.catalog.clone(), reading.links.gauges.clone()).await?;
        // The reader notices nothing while a sink holds it up.
        let failure = lookout.failure();
        let reader = Reader::new(&self.config, access, lookout, reading)?;
        tokio::select! {
            biased;
            outcome = reader.run(dump) => outcome,
            error = failure => Err(error),
        }
    }

    async fn close(&mut self) {
        self.dump = None;
        // The lookout lets go of it as its task ends.
        tokio::task::yield_now().await;
        if let Some(catalog) = self.catalog.take().and_then(Arc::into_inner) {
            tokio::time::timeout(Duration::from_secs(1), catalog.hang_up()).await.ok();
        }
    }

    /// Nothing is ever made on the server.
    async fn teardown(&mut self, saved: &Saved) -> Result<Vec<String>> {
        super::stored_record::<Record>(saved).map(|_| Vec::new())
    }
}
