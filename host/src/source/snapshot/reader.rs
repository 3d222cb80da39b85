//! Reads a table as a snapshot does, but apart from any stream: one range at a time, on one connection.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::read::{Report, literals};
use super::{Outcome, PAUSE, Part, Rows, Scan, Task};
use crate::change::{Audience, Batch, Column, Shape};
use crate::checkpoint::{Key, Range};
use crate::config::SnapshotConfig;
use crate::error::{Error, Result};

/// How long a locked table is waited for.
const PATIENCE: Duration = Duration::from_secs(30);

/// A key's values are as [`Kind::to_text`](crate::change::Kind) gives them.
#[async_trait]
pub trait TableReader: Send {
    /// Whether a row with this key would be found by it.
    fn can_find(&self, key: &[String]) -> bool;

    /// Sends the rows that have these few keys, or else all rows. It ends early if the receiver does.
    async fn read(&mut self, keys: Option<&[Vec<String>]>, rows: mpsc::Sender<Batch>) -> Result<()>;

    /// The next read connects again.
    async fn hang_up(&mut self);
}

/// Whether the two have the same name, columns and key, whatever their ids.
pub fn is_alike(one: &Shape, other: &Shape) -> bool {
    let is_same = |(one, other): (&Column, &Column)| one.name == other.name && one.kind == other.kind;
    one.is_named(&other.schema, &other.name)
        && one.columns.len() == other.columns.len()
        && one.columns.iter().zip(&other.columns).all(is_same)
        && one.key_indexes() == other.key_indexes()
}

pub fn table_changed(shape: &Shape) -> Error {
    Error::failure(format!("{shape} was altered or dropped meanwhile"))
}

pub struct Scanner<S: Scan> {
    scan: S,
    shape: Arc<Shape>,
    config: SnapshotConfig,
    connection: Option<S::Connection>,
    /// When `max-rate` allows the next batch.
    paced_until: Instant,
}

impl<S: Scan> Scanner<S> {
    /// `scan` is for the table as it is `now`. Its rows are given in `shape`.
    pub fn open(scan: S, shape: &Arc<Shape>, now: &Shape, config: SnapshotConfig) -> Result<Box<dyn TableReader>> {
        if !is_alike(shape, now) {
            return Err(table_changed(shape));
        }
        Ok(Box::new(Self { scan, shape: shape.clone(), config, connection: None, paced_until: Instant::now() }))
    }

    /// Returns the key at which a range was cut short.
    async fn read_part(&mut self, part: Part, rows: &mpsc::Sender<Batch>) -> Result<Option<Key>> {
        let began = Instant::now();
        loop {
            match self.try_part(part.clone(), rows).await? {
                (Outcome::Read { .. }, last) => return Ok(last),
                (Outcome::Locked, _) if began.elapsed() < PATIENCE => {}
                (Outcome::Locked, _) => return Err(Error::failure(format!("{} is locked", self.shape))),
                _ => return Err(table_changed(&self.shape)),
            }
            tokio::time::sleep(4 * PAUSE).await;
        }
    }

    async fn try_part(&mut self, part: Part, rows: &mpsc::Sender<Batch>) -> Result<(Outcome<S::Cut>, Option<Key>)> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.scan.connect().await?,
        };
        let (rate, (reports, mut inbox)) = (self.config.max_rate, mpsc::channel(1));
        let mut task = Task {
            shape: self.shape.clone(),
            part,
            // A slow rate gets small ranges, so that transactions stay short.
            most_rows: self.config.chunk_rows.min(rate.map_or(u64::MAX, |rate| (rate / 4).max(1))),
            filter: None,
            is_searching: false,
            needs_cut: false,
            rows: Rows::default(),
            sought: Vec::new(),
            audience: Audience::All,
            reports,
            follows: None,
        };
        let (scan, wire, paced_until) = (&self.scan, &mut connection, &mut self.paced_until);
        let read = async move {
            let outcome = scan.read(&mut task, wire).await;
            task.send_last_rows().await;
            drop(task);
            outcome
        };
        let forward = async move {
            let mut last = None;
            while let Some(report) = inbox.recv().await {
                match report {
                    Report::Begun(_, _, key) => last = key,
                    Report::Rows(_) if rows.is_closed() => {}
                    Report::Rows(batch) => {
                        if let Some(rate) = rate {
                            tokio::time::sleep_until(*paced_until).await;
                            *paced_until =
                                Instant::now() + Duration::from_secs_f64(batch.events.len() as f64 / rate as f64);
                        }
                        rows.send(batch).await.ok();
                    }
                }
            }
            last
        };
        let (outcome, last) = tokio::join!(read, forward);
        let outcome = outcome?;
        self.connection = Some(connection);
        Ok((outcome, last))
    }
}

#[async_trait]
impl<S: Scan> TableReader for Scanner<S> {
    fn can_find(&self, key: &[String]) -> bool {
        !key.is_empty() && literals(key, &self.shape, &self.scan).is_some()
    }

    async fn read(&mut self, keys: Option<&[Vec<String>]>, rows: mpsc::Sender<Batch>) -> Result<()> {
        if let Some(values) = keys {
            let mut keys = Vec::new();
            for key in values {
                keys.extend(literals(key, &self.shape, &self.scan));
            }
            if !keys.is_empty() {
                self.read_part(Part::Keys(keys), &rows).await?;
            }
            return Ok(());
        }
        let mut after = None;
        loop {
            after = self.read_part(Part::Range(Range { after, through: None }), &rows).await?;
            if after.is_none() || rows.is_closed() {
                return Ok(());
            }
        }
    }

    async fn hang_up(&mut self) {
        if let Some(connection) = self.connection.take() {
            S::hang_up(connection).await;
        }
    }
}
