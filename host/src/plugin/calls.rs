//! What the pipeline asks of a plugin, and the ways in which that fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::KeyValues;
use super::edits::Edits;
use crate::change::{Batch, ColumnId, Shape};
use crate::checkpoint::Watermark;
use crate::error::{Error, Result};

/// Makes a plugin's instances. The pipeline's simulation has its own.
#[async_trait]
pub trait Code: Send + Sync {
    async fn open_transform(&self, start: TransformStart) -> Result<Box<dyn Transform>, Fault>;

    async fn open_sink(&self, start: SinkStart) -> Result<(Box<dyn Sink>, SinkOpening), Fault>;

    /// Connects to a sink's destination. `None` if the sink has no way to read it.
    async fn read_back(&self, _start: SinkStart) -> Result<Option<Box<dyn ReadBack>>, Fault> {
        Ok(None)
    }

    /// While they are held, a new instance gets the config of the last one, and no secret file is read again.
    fn hold_settings(&self, _is_held: bool) {}

    /// Whether it may use the network, so that a call may have effects, and may not give the same answer twice.
    fn reaches_out(&self) -> bool {
        false
    }
}

#[async_trait]
pub trait Transform: Send {
    async fn map_shape(&mut self, input: &Arc<Shape>) -> Result<Vec<Output>, Fault>;

    /// `outputs` has those of each of the batch's shapes. After a failure, `batch` has its changes as they were.
    async fn apply(&mut self, batch: &mut Arc<Batch>, outputs: Vec<Vec<Output>>) -> Result<(), Fault>;

    /// Puts the rows in their output shapes without showing them to the plugin.
    fn bypass(&self, batch: &mut Arc<Batch>, outputs: Vec<Vec<Output>>) -> Result<()> {
        Edits::new(outputs, usize::MAX).finish(batch).map_err(|cause| Error::failure(cause.to_string()))
    }
}

#[async_trait]
pub trait Sink: Send {
    async fn learn(&mut self, shape: &Arc<Shape>) -> Result<(), Fault>;

    /// `before` is the watermark for all that has been written so far.
    async fn write(&mut self, batch: &Arc<Batch>, before: &Watermark) -> Result<(), Fault>;

    /// Whether it keeps so many batches that it must be flushed, however small they are.
    fn is_laden(&self) -> bool;

    async fn flush(&mut self, watermark: &Watermark) -> Result<Flushed, Fault>;

    async fn close(&mut self) -> Result<(), Fault>;
}

/// What a sink's destination holds.
#[async_trait]
pub trait ReadBack: Send {
    /// Starts on all the rows of a table. Returns those of its columns that the destination has.
    async fn choose(&mut self, table: &Arc<Shape>) -> Result<Vec<ColumnId>, Fault>;

    /// Starts over with the rows that have these keys, as [`Kind::to_text`](crate::change::Kind) gives their values.
    async fn seek(&mut self, keys: &[Vec<String>]) -> Result<(), Fault>;

    /// Empty at the end. Its values may not be of their columns' kinds, so it is not for an encoder or a plugin.
    async fn next_rows(&mut self) -> Result<Batch, Fault>;
}

/// Where a plugin's rejected rows go, if the user keeps them.
#[async_trait]
pub trait Letterbox: Send + Sync {
    /// Takes reasons by the indexes of their rows, and returns once the letters are on disk.
    async fn keep(&self, batch: &Batch, reasons: BTreeMap<usize, String>) -> Result<()>;
}

#[derive(Clone, Default)]
pub struct TransformStart {
    /// The shapes to check the config against, oldest first.
    pub tables: Arc<[Arc<Shape>]>,
    pub state: KeyValues,
    pub letterbox: Option<Arc<dyn Letterbox>>,
}

pub struct SinkStart {
    pub state: Option<Vec<u8>>,
    pub epoch: u64,
    pub letterbox: Option<Arc<dyn Letterbox>>,
    /// A worker's.
    pub partitions: Option<Vec<Arc<str>>>,
}

/// A table that a transform makes of one of its inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    pub shape: Arc<Shape>,
    /// Other inputs feed it too, so none of them may empty it.
    pub is_shared: bool,
}

/// What a sink answered when it was opened.
#[derive(Default)]
pub struct SinkOpening {
    /// To commit before the first write.
    pub state: Option<Vec<u8>>,
    /// What its destination remembers.
    pub watermark: Option<Watermark>,
    pub interval: Option<Duration>,
    pub least_interval: Duration,
    pub whole_transactions: bool,
}

/// What a sink answered to a flush.
pub struct Flushed {
    pub state: Vec<u8>,
    /// The flush is an acknowledgement only once this has succeeded. The sink may be written to meanwhile.
    pub syncing: Option<Syncing>,
}

pub type Syncing = BoxFuture<'static, Result<(), Fault>>;

/// Why a call to a plugin failed. The messages name the plugin.
#[derive(Debug)]
pub enum Fault {
    /// The same call may be made again.
    Retry {
        message: String,
        delay: Option<Duration>,
    },
    /// The instance is of no more use, but a new one may be.
    Lost(String),
    /// So it is after a trap, which a row may have caused.
    Trap(Trap),
    Stop(Error),
}

#[derive(Clone, Debug)]
pub struct Trap {
    pub plugin: String,
    /// The cause, and the backtrace.
    pub report: String,
}

impl Trap {
    pub fn on(&self, batch: &Batch) -> Error {
        let way_past = batch.events.last().map(|last| format!("\n{}", batch.way_past(last))).unwrap_or_default();
        Error::failure(format!("{} trapped on {}: {}{way_past}", self.plugin, batch.summary(), self.report))
    }

    /// For a dead letter.
    pub fn reason(&self) -> String {
        format!("it trapped: {}", self.report)
    }
}

/// The error for a rejected change that can't become a dead letter.
pub fn refusal(batch: &Batch, index: usize, reason: &str) -> Error {
    let event = &batch.events[index];
    Error::failure(format!("rejected {}: {reason}\n{}", batch.name(event), batch.way_past(event)))
}

impl Fault {
    /// For when nothing will be tried again.
    pub fn into_error(self) -> Error {
        match self {
            Self::Retry { message, .. } | Self::Lost(message) => Error::failure(message),
            Self::Trap(Trap { plugin, report }) => Error::failure(format!("{plugin} trapped: {report}")),
            Self::Stop(error) => error,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Stop(error)
    }
}
