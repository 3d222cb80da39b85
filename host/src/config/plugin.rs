//! The `[[transform]]` and `[[sink]]` entries.

use std::fmt;
use std::time::Duration;

use super::section::{Item, Section, parse_duration};
use super::{Located, Settings};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Transform,
    Sink,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Transform => "transform",
            Self::Sink => "sink",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    Retry,
    Stop,
}

/// What a plugin may reach.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allow {
    pub dirs: Vec<String>,
    pub http: Vec<String>,
    pub env: Vec<String>,
    pub stdout: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct FlushConfig {
    pub interval: Option<Duration>,
    /// From `TAILRACE_FLUSH_INTERVAL`.
    pub fallback_interval: Option<Duration>,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub struct PluginConfig {
    pub role: Role,
    /// For a sink, the key of its saved state.
    pub name: String,
    /// A bundled name or a path.
    pub plugin: Located<String>,
    pub sha256: Option<Located<String>>,
    pub settings: Settings,
    pub allow: Located<Allow>,
    pub memory: usize,
    pub timeout: Duration,
    pub on_error: OnError,
    pub flush: FlushConfig,
}

impl PluginConfig {
    pub(super) fn read_all(top: &Section<'_>, role: Role) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for item in top.get(role.name()).map(|entries| entries.items()).unwrap_or_default() {
            let entry = Self::read(&item, role)?;
            if role == Role::Sink && all.iter().any(|other| other.name == entry.name) {
                let fault = format!("two sinks are named `{}`; give this one its own `name`", entry.name);
                return Err(item.location().fault(fault));
            }
            all.push(entry);
        }
        Ok(all)
    }

    fn read(item: &Item<'_>, role: Role) -> Result<Self> {
        let mut keys = vec!["plugin", "name", "config", "sha256", "allow", "memory", "timeout", "on-error"];
        keys.extend((role == Role::Sink).then_some("flush"));
        let entry = item.section(&keys)?;
        let string = |item: &Item<'_>| Ok(item.locate(item.string()?));
        let plugin = string(&entry.required("plugin")?)?;
        let stem = std::path::Path::new(&plugin.value).file_stem().unwrap_or_default().to_string_lossy();
        let own_name = if plugin.value.contains(['/', '.']) { stem.into_owned() } else { stem.to_lowercase() };
        let timeout = entry.read("timeout", |timeout| match timeout.duration()? {
            Duration::ZERO => Err(timeout.fault("must be above zero")),
            duration => Ok(duration),
        })?;
        Ok(Self {
            role,
            name: entry.read("name", Item::string)?.unwrap_or(own_name),
            sha256: entry.read("sha256", string)?,
            settings: entry.read("config", Settings::read)?.unwrap_or_else(|| Settings::empty(plugin.at.clone())),
            allow: entry.read("allow", Allow::read)?.unwrap_or_else(|| item.locate(Allow::default())),
            memory: entry.read("memory", Item::size)?.unwrap_or(256 << 20),
            timeout: timeout.unwrap_or(Duration::from_secs(300)),
            on_error: entry
                .read("on-error", |item| item.keyword(&[("retry", OnError::Retry), ("stop", OnError::Stop)]))?
                .unwrap_or(if role == Role::Sink { OnError::Retry } else { OnError::Stop }),
            flush: FlushConfig::read(entry.read("flush", |flush| flush.section(&["interval", "bytes"]))?)?,
            plugin,
        })
    }
}

impl fmt::Display for PluginConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.role.name(), self.name)
    }
}

impl Allow {
    fn read(item: &Item<'_>) -> Result<Located<Self>> {
        let allow = item.section(&["dirs", "http", "env", "stdout"])?;
        let list = |key| -> Result<Vec<String>> {
            Ok(allow.read(key, Item::strings)?.into_iter().flatten().map(|each| each.value).collect())
        };
        let stdout = allow.read("stdout", Item::switch)?.unwrap_or(false);
        Ok(item.locate(Self { dirs: list("dirs")?, http: list("http")?, env: list("env")?, stdout }))
    }
}

/// As it is written in the file.
impl fmt::Display for Allow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("dirs", &self.dirs), ("http", &self.http), ("env", &self.env)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty());
        let mut fields: Vec<String> = lists.map(|(key, list)| format!("{key} = {}", serde_json::json!(list))).collect();
        fields.extend(self.stdout.then(|| "stdout = true".into()));
        write!(f, "allow = {{ {} }}", fields.join(", "))
    }
}

impl FlushConfig {
    fn read(flush: Option<Section<'_>>) -> Result<Self> {
        const VARIABLE: &str = "TAILRACE_FLUSH_INTERVAL";
        let get = |key| flush.as_ref().and_then(|flush| flush.get(key));
        let fallback = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty());
        Ok(Self {
            interval: get("interval").map(|item| item.duration()).transpose()?,
            fallback_interval: fallback
                .map(|text| parse_duration(&text).map_err(|fault| Error::setup(format!("{VARIABLE} {fault}"))))
                .transpose()?,
            bytes: get("bytes").map_or(Ok(64 << 20), |item| item.size())?,
        })
    }
}
