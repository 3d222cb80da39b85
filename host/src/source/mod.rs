//! What every source offers, and the parts that they share.

mod choice;
mod gauges;
mod kafka;
mod mysql;
mod outlet;
mod postgres;
mod retention;
mod roster;
mod snapshot;
mod tally;
mod undo;
mod unread;
mod url;
mod warn;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
pub use choice::choose;
pub use gauges::Gauges;
pub use kafka::ReadersJob;
#[cfg(any(test, feature = "fuzz"))]
pub use mysql::fuzz::{binlog, ddl};
pub use outlet::Outlet;
#[cfg(any(test, feature = "fuzz"))]
pub use postgres::fuzz::pgoutput;
pub use retention::Retention;
use serde::de::DeserializeOwned;
pub use snapshot::{TableReader, is_alike};
pub use tally::Tally;
use tokio::sync::watch;
pub use undo::undo_renames;
pub use url::split_password;
pub use warn::{repair, repeated_changes};

use crate::change::{Place, Position, Shape, TableId, Target};
use crate::checkpoint::{Checkpoint, Edit, Letter, Replay, Request, Requested, Saved, Share, Watermark};
use crate::config::{Config, Start};
use crate::error::{Error, Result};
use crate::format::Context;

const WAYS_OUT: &str = "Nothing was skipped. To read every table again, run `tailrace offsets reset --to initial`; \
    to go on from now without the missing changes, `tailrace offsets reset --to latest`";

/// What a look at the server found.
#[derive(Default)]
pub struct Survey {
    /// Its kind, version and address.
    pub server: String,
    /// The tables to capture, as they are now.
    pub shapes: Vec<Arc<Shape>>,
    /// The shapes that a move has put between the committed ones and those.
    pub moved: Vec<Arc<Shape>>,
    /// The committed tables that it has done away with.
    pub gone: BTreeSet<TableId>,
    pub faults: Vec<Error>,
    pub warnings: Vec<String>,
    /// A warning for each matching table that can't be captured. A source reports any others as it meets them.
    pub left_out: Vec<String>,
    /// The names of the tables that a first run refuses for what they are, whatever the grants.
    pub unfit: Vec<String>,
}

/// The newest mark that is on disk.
#[derive(Clone, Debug)]
pub struct Committed {
    pub sequence: u64,
    pub position: Position,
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
    /// Those of [`Survey::left_out`] that were logged just now.
    pub warned: Vec<String>,
    pub links: Links,
}

/// The requests that were stored since a session began, with their numbers.
pub type Arrivals = Vec<(u64, Request)>;

/// Gives the next few letters of a replay, after the one with this key, each with whether its row may be sent. It may
/// not if it has missed a transform that now hides values.
pub type Letters = Arc<dyn Fn(&Replay, &str) -> Result<Vec<(bool, Letter)>> + Send + Sync>;

/// Stores a dead letter of the source's own. It blocks until that is on disk.
pub type SetAside = Arc<dyn Fn(Letter) -> Result<()> + Send + Sync>;

/// What a reading source hears from the rest of the process, and shows to it.
#[derive(Clone)]
pub struct Links {
    pub committed: watch::Receiver<Committed>,
    pub arrivals: watch::Receiver<Arrivals>,
    pub letters: Letters,
    pub set_aside: Option<SetAside>,
    pub gauges: Arc<Gauges>,
}

/// Where a start or a move leads, and what else it changes in the state.
pub struct Landing {
    pub checkpoint: Checkpoint,
    pub edits: Vec<Edit>,
    pub warnings: Vec<String>,
}

/// A move within the log that the state is of.
#[derive(Clone, Copy)]
pub struct Jump<'a> {
    /// `None` for the end of the log.
    pub target: Option<&'a Target>,
    pub may_go_back: bool,
}

/// Every call may be cancelled at any point.
#[async_trait]
pub trait Source: Send {
    /// What plugins and formats are told of the database. Only a worker has to ask for that.
    async fn context(&mut self, config: &Config) -> Result<Context> {
        context(config)
    }

    /// Tests the server against the config and the saved state, and changes nothing.
    /// `start` counts for a state without a checkpoint.
    async fn survey(&mut self, saved: &Saved, start: &Start) -> Result<Survey>;

    /// After a survey, the record of what `establish` will make. It is committed first, so that nothing is ever made
    /// that the state does not know of.
    fn intent(&self) -> Edit;

    /// After a survey, takes a new place in the log, with the tables read afresh. They go on from those that the sinks
    /// know, if any. With `replace`, a snapshot begins with a `truncate`.
    async fn establish(&mut self, saved: &Saved, start: &Start, replace: bool) -> Result<Landing>;

    /// Refuses a move that can't be made, and changes nothing.
    async fn check_jump(&mut self, saved: &Saved, jump: Jump<'_>) -> Result<()>;

    /// Makes the same checks, and works the move out. `saved` has its earlier definitions.
    async fn jump(&mut self, saved: &Saved, jump: Jump<'_>) -> Result<Landing>;

    /// The captured tables that these globs name, unless a snapshot can't read them with this filter.
    async fn review(&mut self, globs: &[String], filter: Option<&str>) -> Result<Vec<Requested>>;

    /// Reads one of a survey's tables apart from any stream, or says why it can't.
    async fn table_reader(&mut self, shape: &Arc<Shape>) -> Result<Box<dyn TableReader>>;

    /// A [`Place::transaction`] that a stream will reach, and that every commit so far lies before.
    async fn head(&mut self) -> Result<u64>;

    /// Called before each session. A source that can go on from a log other than the checkpoint's says
    /// here where that checkpoint and these watermarks lie in it.
    async fn relocate(&mut self, _saved: &Saved, _watermarks: &[Watermark]) -> Result<Option<Relocation>> {
        Ok(None)
    }

    /// For a restored state. A source whose server was told of its progress says where that makes it go on.
    async fn rejoin(&mut self, _saved: &Saved) -> Result<Option<Landing>> {
        Ok(None)
    }

    /// The captured names that have come to mean other tables since the checkpoint, where a survey can't tell that.
    async fn reused_names(&mut self, _saved: &Saved) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }

    /// How near the server is to removing the log after the checkpoint. `None` where that can't be told.
    async fn retention(&mut self, _saved: &Saved) -> Result<Option<Retention>> {
        Ok(None)
    }

    /// Called before each session's plugins are opened. A worker waits here for its partitions.
    async fn share(&mut self) -> Result<Option<Arc<Share>>> {
        Ok(None)
    }

    /// Sends changes from the checkpoint on.
    async fn read(&mut self, reading: Reading) -> Result<()>;

    /// Whether `read` has returned only because it needs a new session.
    fn goes_on(&self) -> bool {
        false
    }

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
        "kafka" => Ok(Box::new(kafka::Kafka::new(config)?)),
        _ => {
            let fault =
                "`url` must begin with postgres://, postgresql://, mysql:// or mariadb://; a worker's with kafka://";
            Err(config.source.url.at.fault(fault))
        }
    }
}

/// Returns at once unless the pipeline is a worker whose reader has not begun.
pub async fn wait_for_reader(config: &Config) -> Result<()> {
    if config.source.is_worker() { kafka::Kafka::new(config)?.wait_for_reader().await } else { Ok(()) }
}

/// The scheme of its URL, unless that is something else, which might be a secret.
pub fn kind(config: &Config) -> String {
    let scheme = url::scheme(&config.source).unwrap_or_default();
    ["postgres", "mysql", "mariadb", "kafka"]
        .into_iter()
        .find(|kind| scheme.starts_with(kind))
        .unwrap_or_default()
        .into()
}

/// What plugins and formats are told of the source.
pub fn context(config: &Config) -> Result<Context> {
    if config.source.is_worker() {
        return Err(Error::setup(kafka::NO_DATABASE));
    }
    let (source, is_postgres) = (&config.source, url::scheme(&config.source)?.starts_with("postgres"));
    let (place, database) = if is_postgres { postgres::locate(source)? } else { mysql::locate(source)? };
    let tables = match is_postgres || database.is_empty() {
        true => source.tables.clone(),
        false => source.tables.clone().or_within(&database),
    };
    Ok(Context { pipeline: config.name.clone(), place, database, tables, is_postgres })
}

/// For the jobs that go on in another log, where their high marks and cuts mean nothing. `now` is in the old one.
fn jobs_in_another_log(saved: &Saved, now: u64) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (&id, job) in &saved.jobs {
        let (mut job, mut table) = (job.clone(), saved.tables.get(&id).cloned());
        job.log_changed(now);
        // The stream has passed a cut, or else the table is read again.
        table.iter_mut().for_each(|table| table.set_detail("cut", serde_json::Value::Null));
        edits.extend([Edit::Job(id, Some(job)), Edit::Table(id, table)]);
    }
    edits
}

/// What a reset does to the jobs: its own snapshot takes their place, and otherwise they go on.
fn jobs_after_reset(saved: &Saved, start: &Start) -> Vec<Edit> {
    let mut edits = jobs_in_another_log(saved, saved.checkpoint.as_ref().map_or(0, |old| old.place.transaction));
    edits.extend(saved.jobs.keys().filter(|_| start.takes_snapshot()).map(|&id| Edit::Job(id, None)));
    edits
}

fn behind(position: &Position) -> Error {
    Error::setup(format!("the pipeline is past that already, at {position}; `skip-to` only goes forward"))
}

/// What the state says of its source.
fn stored_record<R: DeserializeOwned>(saved: &Saved) -> Result<Option<R>> {
    let record = saved.source.clone().map(serde_json::from_value).transpose();
    record.map_err(|_| {
        Error::setup("the state file belongs to another kind of source; give this pipeline its own `state`")
    })
}
