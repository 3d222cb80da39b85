//! What a pipeline remembers, and the marks that carry it from the source to the store. Plain data, with no I/O.

mod job;
mod letter;
mod request;
mod share;

use std::collections::BTreeMap;
use std::ops;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

pub use job::{Job, Key, Mode, Range};
pub use letter::{Letter, LetterChoice, LetterTally, Replay};
pub use request::{Corrections, Manner, Request, Requested};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
pub use share::{Share, Turn};

use crate::change::{Batch, Event, Place, Position, Shape, Stamp, TableId, partition_name};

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

/// How far a sink has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Watermark {
    pub epoch: u64,
    pub place: Place,
    /// The GTIDs before the place, and the one that it lies within. They find it again on another server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gtid: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<Within>,
    /// A worker's events don't come in the order of their places. It has the last stamp of each partition instead.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub partitions: BTreeMap<Arc<str>, Stamp>,
    /// The id of the worker's [`Turn`] in which it has come so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<u64>,
}

impl Watermark {
    pub fn at(epoch: u64, checkpoint: &Checkpoint) -> Self {
        let gtid = checkpoint.position.gtid().cloned();
        let (partitions, turn) = match &checkpoint.position {
            Position::Kafka { topic, offsets } => (
                offsets.iter().map(|at| (partition_name(topic, at.partition), at.progress.passed)).collect(),
                offsets.first().map(|at| at.progress.turn),
            ),
            _ => (BTreeMap::new(), None),
        };
        let within = gtid.as_ref().and(checkpoint.within.clone());
        Self { epoch, place: checkpoint.place, within, gtid, partitions, turn }
    }

    /// Whether the sink has had this event.
    pub fn covers(&self, batch: &Batch, event: &Event) -> bool {
        match &batch.transaction(event).relay {
            Some(relay) => self.partitions.get(&relay.partition).is_some_and(|&passed| relay.stamp <= passed),
            None => batch.place(event).is_some_and(|place| place <= self.place),
        }
    }

    /// Takes up the stamps of the partitions in which the other is further.
    pub fn join(&mut self, other: &Self) {
        self.turn = self.turn.or(other.turn);
        for (partition, &stamp) in &other.partitions {
            let own = self.partitions.entry(partition.clone()).or_default();
            *own = stamp.max(*own);
        }
    }

    /// As a sink is given it. Destinations store these, so every later version must read them.
    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a watermark is plain data")
    }

    /// Just past a logged event. A worker has them only at its marks.
    pub fn after(batch: &Batch, event: &Event) -> Option<Self> {
        let transaction = Some(batch.transaction(event)).filter(|transaction| transaction.relay.is_none())?;
        let gtid = transaction.earlier_gtids.clone();
        let within = gtid
            .as_ref()
            .and(transaction.id.bytes(&batch.data))
            .map(|id| Within { id: String::from_utf8_lossy(id).into(), uncaptured_rows: transaction.uncaptured_rows });
        Some(Self { epoch: batch.epoch, place: batch.place(event)?, gtid, within, ..Self::default() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PipelineRecord {
    /// The `name` that it last ran under, which tells whose a plain copy of the state is.
    #[serde(default)]
    pub name: Option<String>,
    /// The `start` and `reset-version` that were last applied.
    pub start: String,
    #[serde(default)]
    pub reset_version: u64,
    pub epoch: u64,
    /// Counts the sessions, so that no two give a snapshot's events the same ids.
    pub session: u64,
    /// `start = "snapshot"` has done its work.
    pub finished: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableRecord {
    pub shape: Arc<Shape>,
    /// False for a table that was captured once, so that the sinks hold rows that may be stale.
    pub captured: bool,
    /// What else the source knows of it.
    pub detail: serde_json::Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SinkRecord {
    /// The plugin's own.
    pub state: Option<Vec<u8>>,
    pub watermark: Watermark,
    /// The watermark that its last flush was given. The other one also moves while there is nothing to flush.
    pub flushed: Option<Watermark>,
    /// The shapes at its watermark of the tables that have changed since the checkpoint.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ahead: Vec<Arc<Shape>>,
    /// Its `tables`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
}

/// A deliberate move, as `offsets history` shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MoveRecord {
    pub time: String,
    pub from: Option<Position>,
    pub to: Position,
    pub cause: String,
}

/// A transform's keys, each with its new value.
pub type ValueEdits = BTreeMap<String, Option<Arc<[u8]>>>;

/// One change to the stored state. `None` removes a record.
#[derive(Clone, Debug)]
pub enum Edit {
    Pipeline(PipelineRecord),
    Source(serde_json::Value),
    Checkpoint(Checkpoint),
    Table(TableId, Option<TableRecord>),
    Job(TableId, Option<Job>),
    Definition(String, Option<Arc<RawValue>>),
    /// What a definition was before this place changed it. The first word on it stands.
    Earlier(Place, String, Option<Arc<RawValue>>),
    /// Removes the earlier definitions of these places.
    Forget(ops::Range<Place>),
    Request(u64, Option<Request>),
    Move(u64, MoveRecord),
    Sink(String, Option<SinkRecord>),
    Warnings(Vec<String>),
    /// To the state of the transform of this name.
    Values(String, ValueEdits),
    /// Removes the state of all transforms but these.
    KeepValues(Vec<String>),
    /// By its key.
    RemoveLetter(String),
    /// The changes of those whose keys come after `passed` will be refused again, and are then not stored.
    DropLetters {
        keys: Vec<String>,
        passed: String,
    },
}

/// The stored state, less the dead letters and the transforms' own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Saved {
    pub pipeline: Option<PipelineRecord>,
    /// What the source has made, or is about to make, on which server.
    pub source: Option<serde_json::Value>,
    /// `None` until the first run has a place in the log.
    pub checkpoint: Option<Checkpoint>,
    pub tables: BTreeMap<TableId, TableRecord>,
    pub jobs: BTreeMap<TableId, Job>,
    /// What a source whose log lacks them knows of the server's databases and tables, as of the checkpoint.
    pub definitions: BTreeMap<String, Arc<RawValue>>,
    /// Only a move needs these, and only a move loads them.
    #[serde(skip)]
    pub earlier: BTreeMap<(Place, String), Option<Arc<RawValue>>>,
    /// The queue, in its order.
    pub requests: BTreeMap<u64, Request>,
    pub moves: BTreeMap<u64, MoveRecord>,
    pub sinks: BTreeMap<String, SinkRecord>,
    /// Conditions that last until someone acts, such as a table that is left out.
    pub warnings: Vec<String>,
    pub letters: LetterTally,
}

impl Saved {
    pub fn is_finished(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|record| record.finished)
    }

    /// As a reset finds it: with all that the sinks know, and no place in the log.
    pub fn unplaced(&self) -> Self {
        Self { checkpoint: None, ..self.clone() }
    }

    pub fn apply(&mut self, edit: Edit) {
        fn set<K: Ord, V>(records: &mut BTreeMap<K, V>, key: K, record: Option<V>) {
            match record {
                Some(record) => records.insert(key, record),
                None => records.remove(&key),
            };
        }
        match edit {
            Edit::Pipeline(record) => self.pipeline = Some(record),
            Edit::Source(record) => self.source = Some(record).filter(|record| !record.is_null()),
            Edit::Checkpoint(record) => self.checkpoint = Some(record),
            Edit::Table(id, record) => set(&mut self.tables, id, record),
            Edit::Job(id, record) => set(&mut self.jobs, id, record),
            Edit::Definition(name, record) => set(&mut self.definitions, name, record),
            Edit::Earlier(place, name, record) => drop(self.earlier.entry((place, name)).or_insert(record)),
            Edit::Forget(places) => self.earlier.retain(|(place, _), _| !places.contains(place)),
            Edit::Request(number, record) => set(&mut self.requests, number, record),
            Edit::Move(number, record) => drop(self.moves.insert(number, record)),
            Edit::Sink(name, record) => set(&mut self.sinks, name, record),
            Edit::Warnings(warnings) => self.warnings = warnings,
            Edit::Values(..) | Edit::KeepValues(_) | Edit::RemoveLetter(_) | Edit::DropLetters { .. } => {}
        }
    }
}
