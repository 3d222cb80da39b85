//! A plugin's `test.toml`.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use serde_json::Value;
use toml::de::DeTable;

use super::section::{Document, Item, Section};
use super::{Config, Location, PluginConfig, Role, Settings, read_text};
use crate::error::{Error, Result};

/// The parts of a sink's life cycle.
#[derive(Clone, Copy, PartialEq)]
pub enum LifeCycle {
    EmptyFlushes,
    Reopening,
    Redelivery,
    Outage,
    SchemaChanges,
}

impl LifeCycle {
    pub const ALL: [(&str, Self); 5] = [
        ("empty-flushes", Self::EmptyFlushes),
        ("reopening", Self::Reopening),
        ("redelivery", Self::Redelivery),
        ("outage", Self::Outage),
        ("schema-changes", Self::SchemaChanges),
    ];
}

#[derive(Clone)]
pub struct Reply {
    pub at: Location,
    pub method: Option<Method>,
    /// A glob.
    pub url: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub times: Option<u64>,
}

pub struct TestConfig {
    /// One that is never run, for what a plugin can ask about its pipeline.
    pub pipeline: Config,
    pub plugin: PluginConfig,
    pub env: Vec<(String, String)>,
    pub dirs: Vec<String>,
    pub replies: Vec<Reply>,
    pub skipped: Vec<LifeCycle>,
}

impl TestConfig {
    /// Without a file, all keys have their defaults.
    pub fn load(file: Option<&Path>, role: Role, name: &str) -> Result<Self> {
        let read = |file: &Path| {
            read_text(file).map_err(|cause| Error::setup(format!("can't read {}: {cause}", file.display())))
        };
        let text = file.map(read).transpose()?.unwrap_or_default();
        let path = file.unwrap_or(Path::new("test.toml"));
        let document = Document::new(path, path.parent().unwrap_or(path), &text);
        let table = DeTable::parse(&text).map_err(|fault| document.syntax_error(&fault))?;
        if table.get_ref().contains_key("source") {
            let fault = "is a pipeline's config. A test's has the plugin's `config = { … }` at its top";
            return Err(Error::setup(format!("{} {fault}", path.display())));
        }
        let top = Section::top(&document, &table, &["config", "env", "dirs", "memory", "timeout", "skip", "http"])?;

        let pipeline = "name = 'test'\nsource.url = ''\ntransform.plugin = 'plugin'\nsink.plugin = 'plugin'";
        let pipeline = Config::parse(pipeline, path)?;
        let mut plugin = if role == Role::Sink { &pipeline.sinks[0] } else { &pipeline.transforms[0] }.clone();
        let nowhere = || Location(file.map_or("with no test.toml, the config is empty".into(), |_| top.location().0));
        plugin.name = name.into();
        plugin.settings = top.read("config", Settings::read)?.unwrap_or_else(|| Settings::empty(nowhere()));
        plugin.memory = top.read("memory", Item::size)?.unwrap_or(plugin.memory);
        plugin.timeout = top.read("timeout", Item::duration)?.unwrap_or(Duration::from_secs(60));
        let each = |key| top.get(key).map(|item| item.items()).unwrap_or_default();
        Ok(Self {
            pipeline,
            plugin,
            env: top.read("env", pairs)?.into_iter().flatten().map(|(name, value, _)| (name, value)).collect(),
            dirs: each("dirs").iter().map(Item::string).collect::<Result<_>>()?,
            replies: each("http").iter().map(Reply::read).collect::<Result<_>>()?,
            skipped: each("skip").iter().map(|item| item.keyword(&LifeCycle::ALL)).collect::<Result<_>>()?,
        })
    }
}

impl Reply {
    fn read(item: &Item<'_>) -> Result<Self> {
        let reply = item.section(&["method", "url", "status", "headers", "body", "times"])?;
        let method = reply.read("method", |method| {
            method.string()?.trim().to_uppercase().parse().map_err(|_| method.fault("must be one such as \"POST\""))
        })?;
        let status = reply.read("status", |status| {
            StatusCode::from_u16(status.number(200..=599)? as u16).map_err(|cause| status.fault(cause))
        })?;
        let mut headers = HeaderMap::new();
        for (name, value, at) in reply.read("headers", pairs)?.into_iter().flatten() {
            let header = HeaderName::try_from(&name).ok().zip(HeaderValue::try_from(value).ok());
            header
                .and_then(|(name, value)| headers.try_append(name, value).ok())
                .ok_or_else(|| at.fault(format!("`{name}` can't be sent as a header")))?;
        }
        let body = reply.read("body", |body| {
            if body.raw().is_str() {
                return body.string();
            }
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
            Ok(Settings::read_value(body)?.resolve(&Value::Null)?.json)
        })?;
        let url = reply.required("url")?;
        Ok(Self {
            at: item.location(),
            method,
            url: match url.string()? {
                glob if glob.starts_with(['h', '*']) => glob,
                _ => {
                    return Err(url.fault("must match a whole URL, as \"https://api.example.com/*\" or \"*/token\" do"));
                }
            },
            status: status.unwrap_or(StatusCode::OK),
            headers,
            body: body.unwrap_or_default().into(),
            times: reply.read("times", |times| times.number(1..=u32::MAX.into()))?,
        })
    }
}

/// A table of strings, where a whole number may be written without quotes.
fn pairs(table: &Item<'_>) -> Result<Vec<(String, String, Location)>> {
    if !table.raw().is_table() {
        return Err(table.fault("must be a table of names and values"));
    }
    let pair = |(name, item): (String, Item<'_>)| {
        Ok((name, item.integer().map_or_else(|| item.string(), |number| Ok(number.to_string()))?, item.location()))
    };
    table.fields().map(pair).collect()
}
