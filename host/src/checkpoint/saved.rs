//! The records of the stored state, and the edits that change them.

use std::collections::BTreeMap;
use std::ops;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Checkpoint, Job, LetterTally, Request, Watermark};
use crate::change::{Place, Position, Shape, TableId};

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableRecord {
    pub shape: Arc<Shape>,
    /// False for a table that was captured once, so that the sinks hold rows that may be stale.
    pub captured: bool,
    /// What else the source knows of it. It stays text, which takes a tenth of the memory of a parsed document.
    pub detail: Arc<RawValue>,
}

impl TableRecord {
    /// A detail that is no object is left as it is, for its source to refuse.
    pub fn set_detail(&mut self, field: &str, value: serde_json::Value) {
        if let Ok(mut fields) = serde_json::from_str::<serde_json::Map<_, _>>(self.detail.get()) {
            fields.insert(field.into(), value);
            self.detail = serde_json::value::to_raw_value(&fields).expect("a document is plain data").into();
        }
    }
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
    /// A run was seen to move the checkpoint on, so what it tells the server may be ahead of this reading.
    #[serde(skip)]
    pub is_advancing: bool,
}

impl Saved {
    pub fn is_finished(&self) -> bool {
        self.pipeline.as_ref().is_some_and(|record| record.finished)
    }

    /// What a first start, a move, a failover or the end of the work changes, and streaming does not.
    pub fn footing(&self) -> impl PartialEq + use<> {
        let pipeline = self.pipeline.as_ref().map(|record| (record.epoch, record.finished));
        (self.source.is_some(), self.checkpoint.is_some(), pipeline)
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
