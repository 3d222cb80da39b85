use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::section::{Item, Section};
use super::{Located, Selection, Text};
use crate::change::Target;
use crate::error::{Error, Result};

/// What a pipeline does with an empty state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    #[default]
    Initial,
    Snapshot,
    Latest,
    Earliest,
    At(Target),
}

impl Start {
    pub fn takes_snapshot(&self) -> bool {
        matches!(self, Self::Initial | Self::Snapshot)
    }

    pub fn is_in_the_past(&self) -> bool {
        matches!(self, Self::Earliest | Self::At(_))
    }

    fn read(item: &Item<'_>) -> Result<Self> {
        let field = |(key, field): (String, Item<'_>)| {
            Ok((key, field.integer().map_or_else(|| field.string().map(Into::into), |number| Ok(number.into()))?))
        };
        let text = if item.raw().is_str() { item.string()? } else { String::new() };
        let target = match item.raw().is_table() {
            true => Target::from_fields(item.fields().map(field).collect::<Result<_>>()?),
            false if text.contains(['{', '/']) => Target::parse(&text),
            false => {
                let words = [
                    ("initial", &Self::Initial),
                    ("snapshot", &Self::Snapshot),
                    ("latest", &Self::Latest),
                    ("earliest", &Self::Earliest),
                ];
                let or_position = |fault: Error| Error::setup(format!("{fault}; or else a position"));
                return item.keyword(&words).cloned().map_err(or_position);
            }
        };
        target.map(Self::At).map_err(|fault| item.fault(format!("is not a valid position: {fault}")))
    }
}

impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(target) => target.fmt(f),
            word => f.write_str(&format!("{word:?}").to_lowercase()),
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
    pub reset_version: u64,
    pub snapshot: SnapshotConfig,
    /// Someone else's publication, to use as it is.
    pub publication: Option<String>,
    /// An existing slot to adopt.
    pub slot: Option<String>,
    pub reselect: bool,
    /// A message that a worker can't read is a dead letter.
    pub keeps_letters: bool,
    /// What is made on the server must not outlive the process.
    pub ephemeral: bool,
}

impl SourceConfig {
    pub(super) fn read(item: &Item<'_>, folder: &Path) -> Result<Self> {
        let keys = [
            "url",
            "password",
            "tables",
            "exclude",
            "start",
            "reset-version",
            "snapshot",
            "publication",
            "slot",
            "reselect",
            "on-error",
        ];
        let source = item.section(&keys)?;
        let text = |item: &Item<'_>| Ok(item.locate(item.text()?));
        let tables = source.read("tables", |tables| match tables.strings()? {
            none if none.is_empty() => Err(tables.fault("is empty; leave it out to capture every table")),
            globs => Ok(globs),
        })?;
        let excluded = source.read("exclude", Item::strings)?.unwrap_or_default();

        let policies = [("stop", false), ("dead-letter", true)];
        let config = Self {
            folder: folder.into(),
            url: text(&source.required("url")?)?,
            password: source.read("password", text)?,
            tables: Selection::new(&tables.unwrap_or_default(), &excluded),
            start: source
                .read("start", |start| Ok(start.locate(Start::read(start)?)))?
                .unwrap_or_else(|| item.locate(Start::default())),
            reset_version: source.read("reset-version", |item| item.number(0..=i64::MAX as u64))?.unwrap_or(0),
            snapshot: source.read("snapshot", SnapshotConfig::read)?.unwrap_or_default(),
            publication: source.read("publication", Item::string)?,
            slot: source.read("slot", Item::string)?,
            reselect: source.read("reselect", Item::switch)?.unwrap_or(false),
            keeps_letters: source.read("on-error", |item| item.keyword(&policies))?.unwrap_or(false),
            ephemeral: false,
        };
        config.refuse_misfits(&source).map(|()| config)
    }

    /// Whether it reads the topic that another pipeline fills.
    pub fn is_worker(&self) -> bool {
        self.url.value.resolve().is_ok_and(|url| url.trim().to_lowercase().starts_with("kafka://"))
    }

    /// The keys that mean nothing to this kind of source.
    fn refuse_misfits(&self, source: &Section<'_>) -> Result<()> {
        let refuse = |keys: &[&str], fault: &str| {
            keys.iter().find_map(|key| source.get(key)).map_or(Ok(()), |item| Err(item.fault(fault)))
        };
        if !self.is_worker() {
            return refuse(&["on-error"], "is for a worker, whose `url` begins with kafka://, or for a plugin");
        }
        refuse(&["tables", "exclude"], "is for the reader's config; a worker can give each of its sinks `tables`")?;
        refuse(&["reset-version", "snapshot", "publication", "slot", "reselect"], "is for the reader's config")?;
        match self.start.value {
            Start::Initial | Start::Earliest => Ok(()),
            _ => {
                refuse(&["start"], "can only be `initial` or `earliest` for a worker, which goes on where its group is")
            }
        }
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
