use std::path::{Path, PathBuf};

use super::section::Item;
use super::{Located, Selection, Text};
use crate::error::Result;

/// What a pipeline does with an empty state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Initial,
    Snapshot,
    Latest,
}

impl Start {
    pub fn name(self) -> &'static str {
        match self {
            Self::Initial => "initial",
            Self::Snapshot => "snapshot",
            Self::Latest => "latest",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SnapshotConfig {
    pub workers: usize,
    pub chunk_rows: u64,
    /// Rows a second.
    pub max_rate: Option<u64>,
}

impl Default for SnapshotConfig {
    fn default() -> Self {
        Self { workers: 2, chunk_rows: 50_000, max_rate: None }
    }
}

#[derive(Clone, Debug, Default)]
pub struct SourceConfig {
    /// Where the paths in the URL start.
    pub folder: PathBuf,
    pub url: Located<Text>,
    pub password: Option<Located<Text>>,
    pub tables: Selection,
    pub start: Located<Start>,
    pub snapshot: SnapshotConfig,
    /// Someone else's publication, to use as it is.
    pub publication: Option<String>,
    /// An existing slot to adopt.
    pub slot: Option<String>,
    pub reselect: bool,
    /// What is made on the server must not outlive the process.
    pub ephemeral: bool,
}

impl SourceConfig {
    pub(super) fn read(item: &Item<'_>, folder: &Path) -> Result<Self> {
        let keys = ["url", "password", "tables", "exclude", "start", "snapshot", "publication", "slot", "reselect"];
        let source = item.section(&keys)?;
        let text = |item: &Item<'_>| Ok(item.locate(item.text()?));
        let tables = source.read("tables", |tables| match tables.strings()? {
            none if none.is_empty() => Err(tables.fault("is empty; leave it out to capture every table")),
            globs => Ok(globs),
        })?;
        let excluded = source.read("exclude", Item::strings)?.unwrap_or_default();
        let starts = [Start::Initial, Start::Snapshot, Start::Latest].map(|start| (start.name(), start));
        Ok(Self {
            folder: folder.into(),
            url: text(&source.required("url")?)?,
            password: source.read("password", text)?,
            tables: Selection::new(&tables.unwrap_or_default(), &excluded),
            start: source
                .read("start", |start| Ok(start.locate(start.keyword(&starts)?)))?
                .unwrap_or_else(|| item.locate(Start::default())),
            snapshot: source.read("snapshot", SnapshotConfig::read)?.unwrap_or_default(),
            publication: source.read("publication", Item::string)?,
            slot: source.read("slot", Item::string)?,
            reselect: source.read("reselect", Item::switch)?.unwrap_or(false),
            ephemeral: false,
        })
    }
}

impl SnapshotConfig {
    fn read(item: &Item<'_>) -> Result<Self> {
        let (snapshot, default) = (item.section(&["workers", "chunk-rows", "max-rate"])?, Self::default());
        let number = |key, most| snapshot.read(key, |item| item.number(1..=most));
        Ok(Self {
            workers: number("workers", 64)?.map_or(default.workers, |workers| workers as usize),
            chunk_rows: number("chunk-rows", 1_000_000_000)?.unwrap_or(default.chunk_rows),
            max_rate: number("max-rate", 1_000_000_000)?,
        })
    }
}
