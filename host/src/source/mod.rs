//! What every source offers, and the parts that they share.

mod outlet;
mod postgres;
mod roster;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use async_trait::async_trait;
pub use outlet::Outlet;
use tokio::sync::watch;

use crate::change::{Place, Position, Shape};
use crate::checkpoint::{Edit, Saved};
use crate::config::Config;
use crate::error::{Error, Result};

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
    /// The end of the server's log, in the units of [`Place::transaction`].
    pub head: AtomicU64,
    pub snapshot_rows: AtomicU64,
    /// An estimate; 0 while no snapshot is being read.
    pub snapshot_total: AtomicU64,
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

    /// Sends changes from the checkpoint on.
    async fn read(&mut self, reading: Reading) -> Result<()>;

    /// Ends a session: tells the server what is committed, and hangs up.
    async fn close(&mut self);

    /// Removes what this pipeline has on the server, and says what that was.
    async fn teardown(&mut self, saved: &Saved) -> Result<Vec<String>>;
}

/// Checks the URL, but does not connect.
pub fn for_config(config: &Config) -> Result<Box<dyn Source>> {
    Ok(Box::new(postgres::Postgres::new(config)?))
}
