//! The `host` interface: a plugin's logs, counters, failures and description.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::bindings::host::{Host, HostDescription, HostFailure, Level};
use super::instance::State;
use crate::config::Allow;
use crate::error::Error;

const MOST_COUNTERS: usize = 100;
const LONGEST_COUNTER_NAME: usize = 200;

/// Why a call to a plugin failed. The messages name the plugin.
#[derive(Debug)]
pub enum Fault {
    /// The same call may be made again.
    Retry {
        message: String,
        delay: Option<Duration>,
    },
    /// The instance is of no more use, but a new one may be.
    Lost(String),
    Stop(Error),
}

impl Fault {
    /// For when nothing will be tried again.
    pub fn into_error(self) -> Error {
        match self {
            Self::Retry { message, .. } | Self::Lost(message) => Error::failure(message),
            Self::Stop(error) => error,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Stop(error)
    }
}

/// A failure as the plugin stated it.
pub enum Failure {
    Retry(String, Option<Duration>),
    BufferLost(String),
    BadConfig { key: String, message: String },
    Fatal(String),
}

#[derive(Default)]
pub struct Description {
    pub config: Option<String>,
    pub identity: String,
    pub schema: serde_json::Value,
    pub needs: Allow,
    pub files: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Counters(Arc<Mutex<BTreeMap<String, u64>>>);

impl Counters {
    pub fn read(&self) -> BTreeMap<String, u64> {
        self.0.lock().map(|counters| counters.clone()).unwrap_or_default()
    }
}

impl Host for State {
    fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.voice.log(level, &message);
        Ok(())
    }

    fn count(&mut self, name: String, amount: u64) -> Result<()> {
        ensure!(name.len() <= LONGEST_COUNTER_NAME, "a counter's name is longer than {LONGEST_COUNTER_NAME} bytes");
        let (name, Ok(mut counters)) = (self.voice.clean(&name), self.counters.0.lock()) else { return Ok(()) };
        ensure!(counters.len() < MOST_COUNTERS || counters.contains_key(&name), "it has over {MOST_COUNTERS} counters");
        let counter = counters.entry(name).or_default();
        *counter = counter.saturating_add(amount);
        Ok(())
    }
}

impl HostFailure for State {
    fn retry(&mut self, message: String, delay_ms: Option<u64>) -> Result<Resource<Failure>> {
        Ok(self.table.push(Failure::Retry(self.voice.clean(&message), delay_ms.map(Duration::from_millis)))?)
    }

    fn buffer_lost(&mut self, message: String) -> Result<Resource<Failure>> {
        Ok(self.table.push(Failure::BufferLost(self.voice.clean(&message)))?)
    }

    fn bad_config(&mut self, key: String, message: String) -> Result<Resource<Failure>> {
        Ok(self.table.push(Failure::BadConfig { key: self.voice.clean(&key), message: self.voice.clean(&message) })?)
    }

    fn fatal(&mut self, message: String) -> Result<Resource<Failure>> {
        Ok(self.table.push(Failure::Fatal(self.voice.clean(&message)))?)
    }

    fn drop(&mut self, this: Resource<Failure>) -> Result<()> {
        self.release(this)
    }
}

impl HostDescription for State {
    fn config(&mut self, this: Resource<Description>) -> Result<Option<String>> {
        Ok(self.table.get(&this)?.config.clone())
    }

    fn set_name(&mut self, this: Resource<Description>, name: String, version: String) -> Result<()> {
        self.table.get_mut(&this)?.identity = self.voice.clean(&format!("{name} {version}"));
        Ok(())
    }

    fn set_config_schema(&mut self, this: Resource<Description>, schema: String) -> Result<()> {
        self.table.get_mut(&this)?.schema = serde_json::from_str(&schema)?;
        Ok(())
    }

    fn needs_dir(&mut self, this: Resource<Description>, path: String) -> Result<()> {
        self.table.get_mut(&this)?.needs.dirs.push(path);
        Ok(())
    }

    fn needs_file(&mut self, this: Resource<Description>, path: String) -> Result<()> {
        let folder = Path::new(&path).parent().and_then(Path::to_str).filter(|folder| !folder.is_empty());
        let description = self.table.get_mut(&this)?;
        description.needs.dirs.push(folder.unwrap_or(".").into());
        description.files.push(path);
        Ok(())
    }

    fn needs_http(&mut self, this: Resource<Description>, place: String) -> Result<()> {
        self.table.get_mut(&this)?.needs.http.push(place);
        Ok(())
    }

    fn needs_env(&mut self, this: Resource<Description>, name: String) -> Result<()> {
        self.table.get_mut(&this)?.needs.env.push(name);
        Ok(())
    }

    fn needs_stdout(&mut self, this: Resource<Description>) -> Result<()> {
        self.table.get_mut(&this)?.needs.stdout = true;
        Ok(())
    }

    fn drop(&mut self, this: Resource<Description>) -> Result<()> {
        self.release(this)
    }
}
