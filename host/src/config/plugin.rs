//! The `[[transform]]` and `[[sink]]` entries.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tracing::Level;

use super::section::{Item, Section, parse_duration};
use super::{Located, Remote, Settings, sha256};
use crate::change::Stage;
use crate::error::{Error, Result};

const MOST_WORKERS: u64 = 1024;
const LEVELS: [(&str, Level); 5] = [
    ("error", Level::ERROR),
    ("warn", Level::WARN),
    ("info", Level::INFO),
    ("debug", Level::DEBUG),
    ("trace", Level::TRACE),
];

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
    DeadLetter,
}

/// What a plugin may reach.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allow {
    pub dirs: Vec<String>,
    pub http: Vec<String>,
    pub net: Vec<String>,
    pub env: Vec<String>,
    pub stdout: bool,
    /// The process's AWS credentials.
    pub aws: bool,
}

/// The files for a plugin's connections.
#[derive(Clone, Debug, Default)]
pub struct TlsFiles {
    /// In place of the system's roots.
    pub ca: Option<PathBuf>,
    /// A certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct FlushConfig {
    pub interval: Option<Duration>,
    /// From `TAILRACE_FLUSH_INTERVAL`.
    pub fallback_interval: Option<Duration>,
    pub bytes: usize,
    pub max_rows: Option<usize>,
    /// Rows a second.
    pub rate: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct PluginConfig {
    pub role: Role,
    /// The key of its saved state and its dead letters.
    pub name: String,
    /// A bundled name, a path, or a URL less its secrets.
    pub plugin: Located<String>,
    pub remote: Option<Remote>,
    /// In lower case. One that is no digest is empty, and so is answered with the right one, as any wrong one is.
    pub sha256: Option<Located<String>>,
    /// In place of the process's, for the plugin's own lines.
    pub log_level: Option<Level>,
    pub settings: Settings,
    pub allow: Located<Allow>,
    pub memory: usize,
    pub timeout: Duration,
    pub on_error: OnError,
    pub retry_for: Option<Duration>,
    pub tls: Option<Located<TlsFiles>>,
    pub workers: Located<usize>,
    /// The most calls of a transform that are under way, or wait for an earlier one.
    pub capacity: usize,
    pub flush: FlushConfig,
    /// The globs of the tables that a sink gets. Empty for all.
    pub tables: Vec<Located<String>>,
}

impl PluginConfig {
    pub(super) fn read_all(top: &Section<'_>, role: Role, folder: &Path) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for item in top.get(role.name()).map(|entries| entries.items()).unwrap_or_default() {
            let entry = Self::read(&item, role, folder)?;
            if role == Role::Sink && all.iter().any(|other| other.name == entry.name) {
                let fault = format!("two sinks are named `{}`; give this one its own `name`", entry.name);
                return Err(item.location().fault(fault));
            }
            all.push(entry);
        }
        Ok(all)
    }

    pub fn stage(&self) -> Stage {
        match self.role {
            Role::Transform => Stage::Transform(self.name.as_str().into()),
            Role::Sink => Stage::Sink(self.name.as_str().into()),
        }
    }

    fn read(item: &Item<'_>, role: Role, folder: &Path) -> Result<Self> {
        let mut keys =
            vec!["plugin", "name", "config", "sha256", "allow", "tls", "memory", "timeout", "on-error", "retry-for"];
        keys.push("log-level");
        keys.extend(match role {
            Role::Transform => ["workers", "capacity"].as_slice(),
            Role::Sink => &["flush", "tables", "max-rows", "rate"],
        });
        let entry = item.section(&keys)?;
        let (plugin, remote) = read_plugin(&entry.required("plugin")?)?;
        let pin = entry.read("sha256", |item| Ok(item.locate(sha256(&item.string()?).unwrap_or_default())))?;
        // Every project builds a plugin.wasm, so that goes by its folder.
        let path = Path::new(&plugin.value);
        let project = path.parent().and_then(Path::file_name).filter(|_| path.ends_with("plugin.wasm"));
        let stem = project.or(path.file_stem()).unwrap_or_default().to_string_lossy();
        let own_name = if plugin.value.contains(['/', '.']) { stem.into_owned() } else { stem.to_lowercase() };
        let timeout = entry.read("timeout", |timeout| match timeout.duration()? {
            Duration::ZERO => Err(timeout.fault("must be above zero")),
            duration => Ok(duration),
        })?;
        let policies = [("retry", OnError::Retry), ("stop", OnError::Stop), ("dead-letter", OnError::DeadLetter)];
        let usual = if role == Role::Sink { OnError::Retry } else { OnError::Stop };
        let on_error = entry.read("on-error", |item| item.keyword(&policies))?.unwrap_or(usual);
        let retry_for = entry.read("retry-for", |item| match on_error {
            OnError::Stop => Err(item.fault("needs `on-error = \"retry\"` or `\"dead-letter\"`")),
            _ => item.duration(),
        })?;
        let workers = entry.read("workers", |item| Ok(item.locate(item.number(1..=MOST_WORKERS)? as usize)))?;
        let workers = workers.unwrap_or_else(|| item.locate(1));
        let capacity = entry.read("capacity", |item| item.number(workers.value as u64..=64 * MOST_WORKERS))?;
        let tables = entry.read("tables", |item| match item.strings()? {
            none if none.is_empty() => Err(item.fault("is empty; leave it out to send every table")),
            globs => Ok(globs),
        })?;
        Ok(Self {
            role,
            name: entry.read("name", Item::string)?.or(remote.as_ref().map(Remote::name)).unwrap_or(own_name),
            remote,
            sha256: pin,
            log_level: entry.read("log-level", |item| item.keyword(&LEVELS))?,
            settings: entry.read("config", Settings::read)?.unwrap_or_else(|| Settings::empty(plugin.at.clone())),
            allow: entry.read("allow", Allow::read)?.unwrap_or_else(|| item.locate(Allow::default())),
            memory: entry.read("memory", Item::size)?.unwrap_or(256 << 20),
            timeout: timeout.unwrap_or(Duration::from_secs(300)),
            on_error,
            retry_for,
            tls: entry.read("tls", |item| TlsFiles::read(item, folder))?,
            capacity: capacity.map_or(2 * workers.value, |capacity| capacity as usize),
            workers,
            flush: FlushConfig::read(&entry)?,
            tables: tables.unwrap_or_default(),
            plugin,
        })
    }
}

fn read_plugin(item: &Item<'_>) -> Result<(Located<String>, Option<Remote>)> {
    let mut secrets = Vec::new();
    let text = item.text()?.resolve_noting(&mut secrets).map_err(|fault| item.fault(fault))?;
    let remote = Remote::parse(&text).map_err(|fault| item.fault(fault))?.map(|remote| remote.hiding(&secrets));
    Ok((item.locate(remote.as_ref().map_or(text, Remote::to_string)), remote))
}

impl fmt::Display for PluginConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stage().fmt(f)
    }
}

impl Allow {
    fn read(item: &Item<'_>) -> Result<Located<Self>> {
        let allow = item.section(&["dirs", "http", "net", "env", "stdout", "aws"])?;
        let list = |key| -> Result<Vec<String>> {
            Ok(allow.read(key, Item::strings)?.into_iter().flatten().map(|each| each.value).collect())
        };
        let switch = |key| allow.read(key, Item::switch).map(|on| on.unwrap_or(false));
        let (stdout, aws) = (switch("stdout")?, switch("aws")?);
        let (http, net) = (places(&allow, "http", false)?, places(&allow, "net", true)?);
        Ok(item.locate(Self { dirs: list("dirs")?, http, net, env: list("env")?, stdout, aws }))
    }
}

fn places(allow: &Section<'_>, key: &str, needs_port: bool) -> Result<Vec<String>> {
    let place = |Located { value, at }: Located<String>| {
        let place = value.trim();
        let parts = place.rsplit_once(':').filter(|_| !place.ends_with(']'));
        let (host, port) = parts.map_or((place, None), |(host, port)| (host, Some(port)));
        // A cluster's servers name one another, so a byte stream's grant can be for a domain, or for any port.
        let is_host = host.split_once('*').map_or(!host.is_empty(), |(_, rest)| needs_port && is_domain(rest));
        let is_port = port.map_or(!needs_port, |port| port.parse::<u16>().is_ok() || needs_port && port == "*");
        if !is_host || !is_port || host.contains(['/', '@', '?', ' ']) {
            let wildcards = if needs_port {
                ", \"*.domain:port\" or \"host:*\", with no scheme or path"
            } else {
                ", with no scheme, path or wildcard"
            };
            return Err(at.fault(format!("`allow.{key}` lists servers as \"host:port\"{wildcards}")));
        }
        Ok(place.into())
    };
    allow.read(key, Item::strings)?.into_iter().flatten().map(place).collect()
}

/// Like `.example.com`. One that ends in a number would let a wildcard match addresses.
fn is_domain(text: &str) -> bool {
    let last = text.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    text.starts_with('.') && !text.contains(['*', ':']) && last.starts_with(|first: char| first.is_ascii_alphabetic())
}

/// As it is written in the file.
impl fmt::Display for Allow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = [("dirs", &self.dirs), ("http", &self.http), ("net", &self.net), ("env", &self.env)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty());
        let mut fields: Vec<String> = lists.map(|(key, list)| format!("{key} = {}", serde_json::json!(list))).collect();
        fields.extend(self.stdout.then(|| "stdout = true".into()));
        fields.extend(self.aws.then(|| "aws = true".into()));
        write!(f, "allow = {{ {} }}", fields.join(", "))
    }
}

impl TlsFiles {
    fn read(item: &Item<'_>, folder: &Path) -> Result<Located<Self>> {
        let tls = item.section(&["ca", "cert", "key"])?;
        let path = |key| tls.read(key, |path| Ok(folder.join(path.string()?)));
        let identity = match (path("cert")?, path("key")?) {
            (Some(_), None) | (None, Some(_)) => return Err(item.fault("needs `cert` and `key` together")),
            (cert, key) => cert.zip(key),
        };
        Ok(item.locate(Self { ca: path("ca")?, identity }))
    }
}

impl FlushConfig {
    fn read(entry: &Section<'_>) -> Result<Self> {
        const VARIABLE: &str = "TAILRACE_FLUSH_INTERVAL";
        let flush = entry.read("flush", |flush| flush.section(&["interval", "bytes", "max-rows", "rate"]))?;
        let get = |key| flush.as_ref().and_then(|flush| flush.get(key));
        let rows = |key| match (entry.get(key), get(key)) {
            (Some(item), Some(_)) => Err(item.fault("is also set inside `flush`; keep one")),
            (outer, inner) => outer.or(inner).map(|item| Ok(item.number(1..=u32::MAX.into())? as usize)).transpose(),
        };
        let fallback = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty());
        Ok(Self {
            interval: get("interval").map(|item| item.duration()).transpose()?,
            fallback_interval: fallback
                .map(|text| parse_duration(&text).map_err(|fault| Error::setup(format!("{VARIABLE} {fault}"))))
                .transpose()?,
            bytes: get("bytes").map_or(Ok(64 << 20), |item| item.size())?,
            max_rows: rows("max-rows")?,
            rate: rows("rate")?,
        })
    }
}
