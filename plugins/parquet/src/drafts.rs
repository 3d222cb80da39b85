//! All files in the making, within a budget of memory that does not depend on the tables or on `flush.bytes`.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::NaiveDate;
use parquet::basic::Compression;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};

use crate::draft::{Draft, Pieces};
use crate::names::PARTITION;
use crate::row::Row;
use crate::tables::Version;

/// Above this, files are finished ahead of the flush. The rest of the memory is for a batch and for encoding.
const FULL: usize = 96 << 20;
const ROOMY: usize = 80 << 20;

pub struct File {
    /// `SCHEMA/TABLE/PARTITION`
    pub folder: String,
    pub content: Pieces,
}

/// A version's serial number, and a day since 1970.
type Key = (u64, i64);

pub struct Drafts {
    open: BTreeMap<Key, (String, Draft)>,
    /// Those to finish next, from the end. Adding a row voids it.
    ranking: Vec<Key>,
    weight: usize,
    properties: WriterPropertiesPtr,
}

impl Drafts {
    pub fn new(compression: Compression) -> Self {
        // Indexes of pages would stay in memory until the footer is written.
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_column_dictionary_enabled("_id".into(), false);
        Self { open: BTreeMap::new(), ranking: Vec::new(), weight: 0, properties: Arc::new(properties.build()) }
    }

    pub fn is_full(&self) -> bool {
        self.weight > FULL
    }

    pub fn is_roomy(&self) -> bool {
        self.weight <= ROOMY
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn add(&mut self, version: &Version, day: i64, row: Row) -> Result<()> {
        let (_, draft) = self.open.entry((version.serial, day)).or_insert_with(|| {
            let date = NaiveDate::from_epoch_days(day as i32).unwrap_or_default();
            let folder = format!("{}/{PARTITION}={date}", version.layout.folder);
            (folder, Draft::new(version.layout.clone(), self.properties.clone()))
        });
        self.ranking.clear();
        self.weight -= draft.weight();
        draft.add(row)?;
        self.weight += draft.weight();
        Ok(())
    }

    pub fn finish_heaviest(&mut self) -> Result<Option<File>> {
        if self.ranking.is_empty() {
            self.ranking.extend(self.open.keys());
            self.ranking.sort_by_key(|key| self.open[key].1.weight());
        }
        let Some((folder, draft)) = self.ranking.pop().and_then(|key| self.open.remove(&key)) else { return Ok(None) };
        self.weight -= draft.weight();
        Ok(Some(File { folder, content: draft.finish()? }))
    }
}
