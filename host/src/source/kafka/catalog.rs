//! The shapes that the reader has described. No I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::client::Record;
use crate::change::{Shape, Stamp, TableId};
use crate::config::{Located, Selection};
use crate::format::Context;
use crate::format::workers::{Digest, Table};
use crate::source::Survey;

struct Entry {
    /// When it was last described, which is all that compaction keeps.
    stamp: Stamp,
    shape: Arc<Shape>,
    is_dropped: bool,
}

#[derive(Default)]
pub struct Catalog {
    entries: FxHashMap<Digest, Entry>,
    latest: Option<(Stamp, Table)>,
}

impl Catalog {
    /// `None` for a message that is no shape.
    pub fn add(&mut self, record: &Record) -> Option<()> {
        let digest = Digest::from_str_radix(str::from_utf8(&record.key).ok()?, 16).ok()?;
        let (stamp, table) = (record.stamp.ok()?, serde_json::from_slice::<Table>(&record.value).ok()?);
        self.entries.insert(digest, Entry { stamp, shape: table.shape(), is_dropped: table.is_dropped });
        self.latest = Some((stamp, table));
        Some(())
    }

    pub fn shape(&self, digest: Digest) -> Option<Arc<Shape>> {
        self.entries.get(&digest).map(|entry| entry.shape.clone())
    }

    /// The reader's latest. `None` until it has described a table.
    pub fn epoch(&self) -> Option<u64> {
        self.latest.as_ref().map(|(stamp, _)| stamp.epoch)
    }

    /// The reader's source, with the tables that it is known to capture.
    pub fn context(&self, pipeline: &str) -> Option<Context> {
        let (_, Table { is_postgres, place, database, .. }) = self.latest.as_ref()?;
        let name = |entry: &Entry| Located { value: entry.shape.to_string(), ..Located::default() };
        let tables = Selection::new(&Vec::from_iter(self.entries.values().map(name)), &[]);
        let (pipeline, place, database) = (pipeline.into(), place.clone(), database.clone());
        Some(Context { pipeline, place, database, tables, is_postgres: *is_postgres })
    }

    /// Each table as it was when the group passed this stamp, and as it has been since.
    pub fn survey(&self, passed: Stamp) -> Survey {
        let mut histories: BTreeMap<TableId, Vec<&Entry>> = BTreeMap::new();
        for entry in self.entries.values().filter(|entry| !entry.shape.interim) {
            histories.entry(entry.shape.id).or_default().push(entry);
        }
        let mut survey = Survey::default();
        for mut history in histories.into_values() {
            history.sort_by_key(|entry| entry.stamp);
            let first = history.partition_point(|entry| entry.stamp <= passed).saturating_sub(1);
            let Some((last, earlier)) = history[first..].split_last() else { continue };
            survey.moved.extend(earlier.iter().map(|entry| entry.shape.clone()));
            match last.is_dropped {
                true => survey.moved.extend((last.stamp > passed).then(|| last.shape.clone())),
                false => survey.shapes.push(last.shape.clone()),
            }
        }
        survey
    }
}
