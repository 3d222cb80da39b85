//! What every source offers, and the parts that they share.

mod mysql;
mod outlet;
mod postgres;
mod roster;
mod snapshot;
mod tls;
mod url;
mod warn;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
#[cfg(any(test, feature = "fuzz"))]
pub use mysql::fuzz::{binlog, ddl};
pub use outlet::Outlet;
#[cfg(any(test, feature = "fuzz"))]
pub use postgres::fuzz::pgoutput;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::change::{Place, Position, Shape};
use crate::checkpoint::{Checkpoint, Edit, Saved, Watermark};
use crate::config::Config;
use crate::error::{Error, Result};

const WAYS_OUT: &str = "Nothing was skipped. To read every table again, run `tailrace offsets reset --to initial`; \
    to go on from now without the missing changes, `tailrace offsets reset --to latest`";

/// What a look at the server found.
#[derive(Default)]
pub struct Survey {
    /// Its kind, version and address.
    pub server: String,
    /// The tables to capture, as they are now.
    pub shapes: Vec<Arc<Shape>>,
    pub faults: Vec<Error>,
    pub warnings: Vec<String>,
    /// Matching tables that can't be captured, and why. A run reports these as it meets them.
    pub left_out: Vec<String>,
}

/// The newest mark that is on disk.
#[derive(Clone, Debug)]
pub struct Committed {
    pub sequence: u64,
    pub position: Position,
}

/// What a source shows of itself while it runs.
#[derive(Default)]
pub struct Gauges {
    pub connected: AtomicBool,
    /// Where each stretch of the server's log begins and ends, in the units of [`Place::transaction`].
    log: Mutex<Vec<(u64, u64)>>,
    pub snapshot_rows: AtomicU64,
    /// An estimate; 0 while no snapshot is being read.
    pub snapshot_total: AtomicU64,
}

impl Gauges {
    fn set_log(&self, stretches: impl Into<Vec<(u64, u64)>>) {
        if let Ok(mut log) = self.log.lock() {
            *log = stretches.into();
        }
    }

    pub fn bytes_after(&self, point: u64) -> u64 {
        let after = |&(start, end): &(u64, u64)| end.saturating_sub(start.max(point));
        self.log.lock().map_or(0, |log| log.iter().map(after).sum())
    }
}

/// The same point of the stream in another log, as after a failover.
pub struct Relocation {
    pub checkpoint: Checkpoint,
    /// One for each watermark that was asked about.
    pub places: Vec<Place>,
    /// What else must change with the checkpoint.
    pub edits: Vec<Edit>,
}

/// One session's orders for the source.
pub struct Reading {
    pub saved: Saved,
    pub outlet: Outlet,
    /// The furthest that any sink has come. Events that are not in the log wait until the stream has passed it.
    pub furthest: Place,
    /// Return once every snapshot is done and all that was committed before the session has been sent.
    pub until_caught_up: bool,
    pub committed: watch::Receiver<Committed>,
    pub gauges: Arc<Gauges>,
}

/// Every call may be cancelled at any point.
#[async_trait]
pub trait Source: Send {
    /// Tests the server against the config and the saved state, and changes nothing.
    async fn survey(&mut self, saved: &Saved) -> Result<Survey>;

    /// After a survey, the record of what `establish` will make. It is committed first, so that nothing is ever made
    /// that the state does not know of.
    fn intent(&self) -> Edit;

    /// Takes a place in the log for an empty state, and returns the first checkpoint, tables and jobs.
    async fn establish(&mut self) -> Result<Vec<Edit>>;

    /// Called before each session. A source that can go on from a log other than the checkpoint's says
    /// here where that checkpoint and these watermarks lie in it.
    async fn relocate(&mut self, _saved: &Saved, _watermarks: &[Watermark]) -> Result<Option<Relocation>> {
        Ok(None)
    }

    /// Sends changes from the checkpoint on.
    async fn read(&mut self, reading: Reading) -> Result<()>;

    /// Ends a session: tells the server what is committed, and hangs up.
    async fn close(&mut self);

    /// Removes what this pipeline has on the server, and says what that was.
    async fn teardown(&mut self, saved: &Saved) -> Result<Vec<String>>;
}

/// Checks the URL, but does not connect.
pub fn for_config(config: &Config) -> Result<Box<dyn Source>> {
    match url::scheme(&config.source)?.as_str() {
        "postgres" | "postgresql" => Ok(Box::new(postgres::Postgres::new(config)?)),
        "mysql" | "mariadb" => Ok(Box::new(mysql::Mysql::new(config)?)),
        _ => {
            Err(config.source.url.at.fault("`url` must begin with postgres://, postgresql://, mysql:// or mariadb://"))
        }
    }
}

/// What the state says of its source.
fn stored_record<R: DeserializeOwned>(saved: &Saved) -> Result<Option<R>> {
    let record = saved.source.clone().map(serde_json::from_value).transpose();
    record.map_err(|_| {
        Error::setup("the state file belongs to another kind of source; give this pipeline its own `state`")
    })
}
