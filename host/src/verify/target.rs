//! A table as a sink is given it: which columns can be compared, and what is noted of a row. No I/O.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::chain::{Descent, Lane};
use super::{Halt, canonical};
use crate::change::{Batch, Cell, ColumnId, Kind, Op, Shape, json};

/// An extra row of a merged table is looked for in every shard, unless there are more than this.
const MOST_SHARDS: usize = 64;
/// Of a value that is shown for a row without a key, in characters.
const LONGEST_SHOWN: usize = 100;

/// The index of a lane, and the values of a key of its input, as [`Kind::to_text`] gives them.
pub type SourceKey = (usize, Vec<String>);

#[derive(Clone)]
pub struct Target {
    pub shape: Arc<Shape>,
    pub lanes: Vec<Lane>,
    /// Indexes of columns.
    key: Vec<usize>,
    compared: Vec<usize>,
}

/// A row of either side.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    batch: &'a Batch,
    index: usize,
    cells: &'a [Cell],
}

impl<'a> Row<'a> {
    fn value(self, at: usize) -> Option<&'a [u8]> {
        self.cells[at].bytes(&self.batch.data)
    }
}

#[derive(Clone, Copy)]
pub struct Print {
    /// Of its key, or without one of all that is compared.
    pub identity: u128,
    pub digest: u128,
}

/// What finds a row again.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Clue {
    /// In the copy.
    pub key: Option<Vec<String>>,
    origin: Option<SourceKey>,
}

impl Target {
    pub fn all(lanes: &[Lane]) -> Vec<Self> {
        let mut lanes = lanes.to_vec();
        lanes.sort_by_cached_key(|lane| (lane.output.to_string(), lane.output.id));
        lanes.chunk_by(|one, other| one.output == other.output).map(Self::new).collect()
    }

    fn new(lanes: &[Lane]) -> Self {
        let shape = lanes[0].output.clone();
        let is_comparable = |&at: &usize| {
            lanes.iter().all(|lane| lane.columns[at] != Descent::Transformed)
                && lanes.iter().any(|lane| lane.columns[at] != Descent::Lacking)
        };
        let compared = (0..shape.columns.len()).filter(is_comparable).collect();
        Self { key: shape.key_indexes(), compared, shape, lanes: lanes.to_vec() }
    }

    pub fn is_merged(&self) -> bool {
        self.lanes.len() > 1 || self.lanes.iter().any(|lane| lane.is_shared)
    }

    /// The names of the columns that are neither compared nor in the key.
    pub fn uncompared(&self) -> Vec<String> {
        let columns = self.shape.columns.iter().enumerate();
        let others = columns.filter(|(at, _)| !self.compared.contains(at) && !self.key.contains(at));
        others.map(|(_, column)| column.name.clone()).collect()
    }

    pub fn compare_only(&mut self, columns: &[ColumnId]) {
        self.compared.retain(|&at| columns.contains(&self.shape.columns[at].id));
    }

    /// Those of a batch's rows that are this table's.
    pub fn rows<'a>(&self, batch: &'a Batch) -> Result<Vec<Row<'a>>, Halt> {
        if batch.shapes.iter().any(|shape| shape.id == self.shape.id && shape.columns != self.shape.columns) {
            return Err(Halt::Skip("a transform changes its shape as rows come".into()));
        }
        let mut rows = Vec::new();
        for (index, event) in batch.events.iter().enumerate() {
            let is_own = batch.shape(event).id == self.shape.id && event.op != Op::Delete;
            let Some(cells) = batch.image(event, event.after).filter(|_| is_own) else { continue };
            if self.key.iter().any(|&at| cells[at] == Cell::ABSENT) {
                return Err(Halt::Skip("its key is not known without a transform that uses the network".into()));
            }
            rows.push(Row { batch, index, cells });
        }
        Ok(rows)
    }

    pub fn print(&self, row: Row<'_>) -> Print {
        let digest_of = |columns: &[usize]| {
            let mut digest = Sha256::new();
            columns.iter().for_each(|&at| canonical::add(&mut digest, self.shape.columns[at].kind, row.value(at)));
            digest.finalize().iter().take(16).fold(0_u128, |number, &byte| number << 8 | u128::from(byte))
        };
        let digest = digest_of(&self.compared);
        Print { identity: if self.key.is_empty() { digest } else { digest_of(&self.key) }, digest }
    }

    /// `lane` is given for a row of the source.
    pub fn clue(&self, row: Row<'_>, lane: Option<usize>) -> Clue {
        if self.key.is_empty() {
            return Clue::default();
        }
        let key = self.key.iter().map(|&at| Some(self.shape.columns[at].kind.to_text(row.value(at)?))).collect();
        Clue { key, origin: lane.and_then(|lane| Some((lane, row.batch.origin(row.index).keys.pop()?))) }
    }

    /// The keys under which the source may have a row. `None` if they can't be known, as from a hashed key.
    pub fn source_keys(&self, clue: &Clue) -> Option<Vec<SourceKey>> {
        if let Some(origin) = &clue.origin {
            return Some(vec![origin.clone()]);
        }
        let key = clue.key.as_ref().filter(|_| self.lanes.len() <= MOST_SHARDS)?;
        let in_lane = |(index, lane): (usize, &Lane)| {
            let value = |column: usize| {
                let place = self.key.iter().position(|&at| lane.columns[at] == Descent::Source(column))?;
                native(lane.input.columns[column].kind, key.get(place)?)
            };
            Some((index, lane.input.key_indexes().into_iter().map(value).collect::<Option<Vec<String>>>()?))
        };
        self.lanes.iter().enumerate().map(in_lane).collect()
    }

    /// The key as a JSON object, or without one the columns that are compared.
    pub fn label(&self, row: Row<'_>) -> String {
        let mut out = vec![b'{'];
        for &at in if self.key.is_empty() { &self.compared } else { &self.key } {
            let column = &self.shape.columns[at];
            out.extend((out.len() > 1).then_some(b','));
            json::write_string(&mut out, column.name.as_bytes());
            out.push(b':');
            let Some(mut text) = row.value(at).map(|value| column.kind.to_text(value)) else {
                out.extend_from_slice(b"null");
                continue;
            };
            if let Some((end, _)) = text.char_indices().nth(LONGEST_SHOWN).filter(|_| self.key.is_empty()) {
                text.replace_range(end.., "…");
            }
            let is_bare = matches!(column.kind, Kind::Boolean | Kind::Integer | Kind::Unsigned);
            match native(column.kind, &text).filter(|_| is_bare) {
                Some(bare) => out.extend_from_slice(bare.as_bytes()),
                None => json::write_string(&mut out, text.as_bytes()),
            }
        }
        out.push(b'}');
        String::from_utf8_lossy(&out).into_owned()
    }
}

/// A value of the copy's as a batch may hold it. A repair sends such keys through the plugins.
fn native(kind: Kind, text: &str) -> Option<String> {
    match kind {
        Kind::Boolean => canonical::truth(text).map(|truth| truth.to_string()),
        Kind::Integer => text.parse::<i64>().ok().map(|number| number.to_string()),
        Kind::Unsigned => text.parse::<u64>().ok().map(|number| number.to_string()),
        Kind::Float32 | Kind::Float64 | Kind::Decimal => text.parse::<f64>().ok().map(|_| text.into()),
        Kind::Json | Kind::Array => None,
        _ => (!text.contains('\0')).then(|| text.into()),
    }
}
