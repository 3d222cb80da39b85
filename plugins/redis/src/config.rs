use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Failure, Format, NameTemplate, Result, ServerUrl};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// `redis://user:password@host:port/database`, or `rediss://…` for TLS. All but the host is optional.
    #[schemars(extend("writeOnly" = true))]
    pub url: String,
    /// In place of one in the URL.
    #[schemars(extend("writeOnly" = true))]
    pub password: Option<String>,
    /// `stream` adds each change to a stream, and `cache` keeps each row as a hash.
    #[serde(default)]
    pub mode: Mode,
    /// Each table's stream. Default: `{pipeline}.{schema}.{table}`.
    pub stream: Option<String>,
    /// How many entries a stream keeps. Default: all.
    pub max_length: Option<NonZeroU64>,
    /// The format of a stream's entries. Default: `native`.
    pub format: Option<Format>,
    /// How the keys of a table's rows begin, in a cache. Default: `{pipeline}.{schema}.{table}`.
    pub key: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Stream,
    Cache,
}

impl Config {
    /// Its path is a database's number, or empty.
    pub fn server(&self) -> Result<ServerUrl> {
        let mut url = ServerUrl::parse("url", &self.url, &["redis", "rediss"], 6379)?;
        if !url.path.bytes().all(|byte| byte.is_ascii_digit()) || !url.parameters.is_empty() {
            return Err(Failure::bad_config("url", "can end only in a database's number, as in redis://host/2"));
        }
        url.password = self.password.clone().or(url.password);
        if url.user.is_some() && url.password.is_none() {
            return Err(Failure::bad_config("url", "has a user and no password; a password alone is :password@host"));
        }
        Ok(url)
    }

    /// The mode's template. The other mode's keys are refused.
    pub fn template(&self) -> Result<NameTemplate> {
        let keys = [
            ("stream", Mode::Stream, self.stream.is_some()),
            ("max-length", Mode::Stream, self.max_length.is_some()),
            ("format", Mode::Stream, self.format.is_some()),
            ("key", Mode::Cache, self.key.is_some()),
        ];
        if let Some((key, mode, _)) = keys.into_iter().find(|&(_, mode, is_set)| is_set && mode != self.mode) {
            let mode = if mode == Mode::Cache { "cache" } else { "stream" };
            return Err(Failure::bad_config(key, format!("applies only with mode = \"{mode}\"")));
        }
        match (&self.stream, &self.key) {
            (_, Some(key)) if !key.contains("{table}") => {
                Err(Failure::bad_config("key", "must have {table}, so that two tables' rows get different keys"))
            }
            (_, Some(key)) => NameTemplate::parse("key", key),
            (stream, None) => NameTemplate::parse("stream", stream.as_deref().unwrap_or(NameTemplate::DEFAULT)),
        }
    }
}
