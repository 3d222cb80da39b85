//! The config file: what it may hold, and a message with its line for all that it may not.

mod http;
mod plugin;
mod remote;
mod schema;
mod section;
mod selection;
mod settings;
mod source;
mod test;
mod text;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

pub use plugin::{Allow, FlushConfig, OnError, PluginConfig, Role, TlsFiles};
pub use remote::{Artifact, Remote, is_local, sha256};
use rustc_hash::FxBuildHasher;
pub use schema::{Bundled, schema};
pub use section::{Located, Location};
pub use selection::Selection;
pub use settings::{Resolved, Settings};
pub use source::{SnapshotConfig, SourceConfig, Start};
pub use test::{LifeCycle, Reply, TestConfig};
pub use text::Text;
use toml::de::DeTable;

use self::section::{Document, Item, Section};
use crate::change::Stage;
use crate::error::{Error, Result};

pub const NO_TILDE: &str = "write ${HOME} in place of ~, which only a shell expands";
const LARGEST_FILE: u64 = 1 << 20;
/// PostgreSQL's 63 bytes, less `tailrace_`.
const LONGEST_NAME: usize = 54;

#[derive(Clone, Debug)]
pub struct Config {
    pub name: String,
    pub file: PathBuf,
    /// Where relative paths start.
    pub folder: PathBuf,
    pub state: PathBuf,
    pub source: SourceConfig,
    pub transforms: Vec<PluginConfig>,
    pub sinks: Vec<PluginConfig>,
    /// The most that all dead letters may take in the state file.
    pub dead_letter_bytes: u64,
    /// Where the page and the metrics are served.
    pub listen: Option<Located<SocketAddr>>,
    /// A digest of each top-level value that a reload can't change, by its key.
    settled: BTreeMap<String, u64>,
}

impl Config {
    pub fn load(file: &Path) -> Result<Self> {
        let text = read_text(file).map_err(|cause| {
            let hint = if file.exists() { "" } else { "; write one, or name another with -c FILE" };
            Error::setup(format!("can't read the config {}: {cause}{hint}", file.display()))
        })?;
        Self::parse(&text, file)
    }

    pub fn parse(text: &str, file: &Path) -> Result<Self> {
        let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let document = Document::new(file, folder, text);
        let table = DeTable::parse(text).map_err(|fault| document.syntax_error(&fault))?;
        let top =
            Section::top(&document, &table, &["name", "state", "source", "transform", "sink", "dead-letters", "http"])?;

        let name = top.required("name")?.string()?;
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-');
        if name.is_empty() || name.len() > LONGEST_NAME || !name.chars().all(is_allowed) {
            return Err(top
                .required("name")?
                .fault(format!("must be 1 to {LONGEST_NAME} letters, digits, `_` or `-`")));
        }
        let state = top
            .read("state", |state| match state.string()? {
                path if Path::new(&path).starts_with("~") => Err(state.fault(format!("has a ~; {NO_TILDE}"))),
                path => Ok(path),
            })?
            .unwrap_or_else(|| format!("{name}.redb"));
        let source = SourceConfig::read(&top.required("source")?, folder)?;
        let transforms = PluginConfig::read_all(&top, Role::Transform, folder)?;
        let sinks = PluginConfig::read_all(&top, Role::Sink, folder)?;
        let letters =
            top.read("dead-letters", |letters| letters.section(&["max-size"])?.read("max-size", Item::size))?;
        if sinks.is_empty() {
            return Err(top.location().fault("there is no sink; add one, such as\n[[sink]]\nplugin = \"stdout\""));
        }
        Ok(Self {
            name,
            file: file.into(),
            folder: folder.into(),
            state: folder.join(state),
            source,
            transforms,
            sinks,
            listen: top.read("http", http::listen)?,
            dead_letter_bytes: letters.flatten().unwrap_or(256 << 20) as u64,
            settled: settled(text),
        })
    }

    /// The first key whose change a running pipeline can't take up.
    pub fn needs_restart_after<'a>(&'a self, running: &'a Self) -> Option<&'a String> {
        self.settled
            .keys()
            .chain(running.settled.keys())
            .find(|key| self.settled.get(*key) != running.settled.get(*key))
    }

    pub fn plugins(&self) -> impl Iterator<Item = &PluginConfig> {
        self.transforms.iter().chain(&self.sinks)
    }

    pub fn has(&self, stage: &Stage) -> bool {
        self.plugins().any(|plugin| plugin.stage() == *stage)
    }

    /// The last plugin after the first that keeps dead letters. A transform before it may have changed their keys.
    pub fn later_keeper(&self) -> Option<&PluginConfig> {
        self.plugins().skip(1).filter(|plugin| plugin.on_error == OnError::DeadLetter).last()
    }

    /// The socket on which a running pipeline answers.
    pub fn socket(&self) -> PathBuf {
        self.state.with_added_extension("sock")
    }
}

/// Layout, comments and the order of keys change nothing.
fn settled(text: &str) -> BTreeMap<String, u64> {
    let mut values: BTreeMap<String, serde_json::Value> = toml::from_str(text).unwrap_or_default();
    values.retain(|key, _| !["transform", "sink", "dead-letters"].contains(&key.as_str()));
    values.into_iter().map(|(key, value)| (key, FxBuildHasher.hash_one(value))).collect()
}

/// A small text file as editors save it: UTF-8, or with a byte-order mark UTF-8 or UTF-16.
fn read_text(path: &Path) -> std::io::Result<String> {
    read_text_from(std::fs::File::open(path)?, LARGEST_FILE)
}

/// `most_bytes` is a whole number of MiB.
pub fn read_text_from(source: impl Read, most_bytes: u64) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    source.take(most_bytes + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_bytes {
        return Err(std::io::Error::other(format!("it is larger than the limit of {} MiB", most_bytes >> 20)));
    }
    let utf16 = |units: &[u8], decode: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = units.as_chunks().0.iter().copied().map(decode).collect();
        String::from_utf16(&units).map_err(std::io::Error::other)
    };
    match bytes.as_slice() {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, bytes @ ..] | bytes => str::from_utf8(bytes).map(String::from).map_err(|fault| {
            let line = 1 + memchr::memchr_iter(b'\n', &bytes[..fault.valid_up_to()]).count();
            std::io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
        }),
    }
}
