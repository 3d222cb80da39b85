//! The `host` interface: a plugin's logs, counters, failures and description.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::bindings::host::{Host, HostDescription, HostFailure, Level};
use super::budget::Charge;
use super::instance::State;
use crate::config::Allow;
use crate::stopwatch::Stopwatch;

const MOST_COUNTERS: usize = 100;
const LONGEST_NAME: usize = 200;
const MOST_NEEDS: usize = 1000;
const LONGEST_NEED: usize = 4 << 10;
const LONGEST_SCHEMA: usize = 1 << 20;

/// A failure as the plugin stated it.
pub enum Failure {
    Retry(String, Option<Duration>),
    BufferLost(String),
    BadConfig { key: String, message: String },
    Fatal(String),
}

pub struct FailureHandle {
    pub failure: Failure,
    _charge: Charge,
}

#[derive(Default)]
pub struct Description {
    pub config: Option<String>,
    pub identity: String,
    pub schema: serde_json::Value,
    pub needs: Allow,
    pub files: Vec<String>,
    /// `ca`, `cert` and `key`.
    pub tls: [Option<String>; 3],
    pub keeps_state: bool,
    pub makes_tables: bool,
    pub hides_values: bool,
}

#[derive(Clone, Default)]
pub struct Counters {
    /// The plugin's own.
    named: Arc<Mutex<BTreeMap<String, u64>>>,
    /// These are of all its instances.
    pub calls: Stopwatch,
    pub memory: Arc<AtomicUsize>,
}

impl Counters {
    pub fn read(&self) -> BTreeMap<String, u64> {
        self.named.lock().map(|counters| counters.clone()).unwrap_or_default()
    }
}

impl Host for State {
    fn log(&mut self, level: Level, message: String) -> Result<()> {
        self.voice.log(level, &message);
        Ok(())
    }

    fn count(&mut self, name: String, amount: u64) -> Result<()> {
        ensure!(name.len() <= LONGEST_NAME, "a counter's name is longer than {LONGEST_NAME} bytes");
        let (name, Ok(mut counters)) = (self.voice.clean(&name), self.counters.named.lock()) else { return Ok(()) };
        ensure!(counters.len() < MOST_COUNTERS || counters.contains_key(&name), "it has over {MOST_COUNTERS} counters");
        let counter = counters.entry(name).or_default();
        *counter = counter.saturating_add(amount);
        Ok(())
    }
}

impl State {
    fn fail(&mut self, message: &str, failure: impl FnOnce(String) -> Failure) -> Result<Resource<FailureHandle>> {
        let message = self.voice.clean(message);
        let charge = self.handles.charge(message.len())?;
        Ok(self.table.push(FailureHandle { failure: failure(message), _charge: charge })?)
    }

    fn need(
        &mut self,
        this: &Resource<Description>,
        what: String,
        list: impl FnOnce(&mut Description) -> &mut Vec<String>,
    ) -> Result<()> {
        let list = list(self.table.get_mut(this)?);
        ensure!(list.len() < MOST_NEEDS && what.len() <= LONGEST_NEED, "it states too many needs, or too long a one");
        if !list.contains(&what) {
            list.push(what);
        }
        Ok(())
    }
}

impl HostFailure for State {
    fn retry(&mut self, message: String, delay_ms: Option<u64>) -> Result<Resource<FailureHandle>> {
        self.fail(&message, |message| Failure::Retry(message, delay_ms.map(Duration::from_millis)))
    }

    fn buffer_lost(&mut self, message: String) -> Result<Resource<FailureHandle>> {
        self.fail(&message, Failure::BufferLost)
    }

    fn bad_config(&mut self, key: String, message: String) -> Result<Resource<FailureHandle>> {
        let key = self.voice.clean(&key).chars().take(LONGEST_NAME).collect();
        self.fail(&message, |message| Failure::BadConfig { key, message })
    }

    fn fatal(&mut self, message: String) -> Result<Resource<FailureHandle>> {
        self.fail(&message, Failure::Fatal)
    }

    fn drop(&mut self, this: Resource<FailureHandle>) -> Result<()> {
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
        ensure!(schema.len() <= LONGEST_SCHEMA, "its config's schema is larger than the limit of 1 MiB");
        self.table.get_mut(&this)?.schema = serde_json::from_str(&schema)?;
        Ok(())
    }

    fn needs_dir(&mut self, this: Resource<Description>, path: String) -> Result<()> {
        self.need(&this, path, |about| &mut about.needs.dirs)
    }

    fn needs_file(&mut self, this: Resource<Description>, path: String) -> Result<()> {
        let folder = Path::new(&path).parent().and_then(Path::to_str).filter(|folder| !folder.is_empty());
        self.need(&this, folder.unwrap_or(".").into(), |about| &mut about.needs.dirs)?;
        self.need(&this, path, |about| &mut about.files)
    }

    fn needs_http(&mut self, this: Resource<Description>, place: String) -> Result<()> {
        self.need(&this, place, |about| &mut about.needs.http)
    }

    fn needs_net(&mut self, this: Resource<Description>, place: String) -> Result<()> {
        self.need(&this, place, |about| &mut about.needs.net)
    }

    fn needs_tls(
        &mut self,
        this: Resource<Description>,
        ca: Option<String>,
        certificate: Option<String>,
        key: Option<String>,
    ) -> Result<()> {
        let files = [ca, certificate, key];
        ensure!(files.iter().flatten().all(|path| path.len() <= LONGEST_NEED), "it states too long a path");
        self.table.get_mut(&this)?.tls = files;
        Ok(())
    }

    fn needs_aws(&mut self, this: Resource<Description>) -> Result<()> {
        self.table.get_mut(&this)?.needs.aws = true;
        Ok(())
    }

    fn needs_env(&mut self, this: Resource<Description>, name: String) -> Result<()> {
        self.need(&this, name, |about| &mut about.needs.env)
    }

    fn keeps_state(&mut self, this: Resource<Description>) -> Result<()> {
        self.table.get_mut(&this)?.keeps_state = true;
        Ok(())
    }

    fn makes_tables(&mut self, this: Resource<Description>) -> Result<()> {
        self.table.get_mut(&this)?.makes_tables = true;
        Ok(())
    }

    fn hides_values(&mut self, this: Resource<Description>) -> Result<()> {
        self.table.get_mut(&this)?.hides_values = true;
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
