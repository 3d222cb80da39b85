//! What a pipeline remembers, and the marks that carry it from the source to the store. Plain data, with no I/O.

mod job;
mod letter;
mod request;
mod saved;
mod share;
mod watermark;

use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub use job::{Job, Key, Mode, Range};
pub use letter::{Letter, LetterChoice, LetterTally, Replay};
pub use request::{Corrections, Manner, Request, Requested};
pub use saved::{Edit, MoveRecord, PipelineRecord, Saved, SinkRecord, TableRecord, ValueEdits};
use serde::{Deserialize, Serialize};
pub use share::{Share, Turn};
pub use watermark::Watermark;

use crate::change::{Batch, Place, Position};

/// Where a restart begins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The end of the last whole transaction.
    pub position: Position,
    /// The last change, which may lie inside a later transaction.
    pub place: Place,
    /// That transaction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Within>,
}

/// What tells the transaction that a place lies within, on another server too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Within {
    pub id: String,
    /// These count among its changes, and a replica may have filtered them out.
    pub uncaptured_rows: u64,
}

impl Checkpoint {
    /// Every later transaction must have at least this `order`.
    pub fn between(position: Position, order: u64) -> Self {
        Self { position, place: Place::before(order), within: None }
    }
}

/// A point that a run can start again from, once every sink has acknowledged it.
#[derive(Clone, Debug, PartialEq)]
pub struct Mark {
    /// Rises by one with each mark of a session.
    pub sequence: u64,
    pub checkpoint: Checkpoint,
    pub between_transactions: bool,
    /// Something waits for this mark to be committed, so sinks flush whatever their interval.
    pub urgent: bool,
}

/// The unit that moves through the pipeline. A stage passes on all of a parcel or none of it.
#[derive(Clone)]
pub struct Parcel {
    pub batches: Vec<Arc<Batch>>,
    pub mark: Mark,
    /// What to store once the mark is acknowledged.
    pub edits: Vec<Edit>,
    /// The size of the transforms' state among those. It counts until the sinks have the parcel.
    pub state_bytes: usize,
    #[expect(dead_code, reason = "it acts by being dropped")]
    pub receipt: Option<Arc<Receipt>>,
}

/// Notes the time at which the last sink has taken a parcel.
pub struct Receipt(pub Arc<OnceLock<Instant>>);

impl Drop for Receipt {
    fn drop(&mut self) {
        self.0.get_or_init(Instant::now);
    }
}

impl Parcel {
    pub fn size(&self) -> usize {
        self.batches.iter().map(|batch| batch.size()).sum::<usize>() + self.state_bytes
    }
}
