//! One running copy of a plugin, with its limits on time and memory.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime::{Store, WasmBacktrace};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::budget::{Budget, MemoryLimit};
use super::component::Component;
use super::files::Unsynced;
use super::http::Sender;
use super::output::Voice;
use super::report::{Counters, Failure, FailureHandle};
use super::trust::Trust;
use super::{Fault, KeyValues, Letterbox, Trap, grants, specimen};
use crate::change::TableId;
use crate::config::{Allow, PluginConfig, Resolved};
use crate::error::Error;
use crate::format::{Context, Encoder};

/// Files, streams and the parts of HTTP messages. With their limit of 128 KiB, it also bounds headers.
const MOST_WASI_HANDLES: usize = 2048;

/// What the host's functions work on.
pub struct State {
    pub table: ResourceTable,
    pub voice: Voice,
    pub counters: Counters,
    pub context: Arc<Context>,
    pub encoder: Encoder,
    pub key_values: Option<KeyValues>,
    pub letterbox: Option<Arc<dyn Letterbox>>,
    /// The tables that it has named in `add-output`.
    pub made_tables: FxHashSet<TableId>,
    pub unsynced: Unsynced,
    pub is_flushing: bool,
    /// Its `allow.net`.
    pub reachable: Vec<String>,
    pub may_use_aws: bool,
    pub trust: Trust,
    pub most_memory: usize,
    /// What the host holds for the plugin's open handles.
    pub batches: Budget,
    pub connections: Budget,
    pub handles: Budget,
    wasi_table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    sender: Sender,
    memory: MemoryLimit,
}

impl State {
    pub fn release<T: 'static>(&mut self, resource: Resource<T>) -> wasmtime::Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }

    /// A plugin is given a fault as a handle, which it can ask about.
    pub fn reply<T, F: Send + 'static>(&mut self, outcome: Result<T, F>) -> wasmtime::Result<Result<T, Resource<F>>> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(fault) => Ok(Err(self.table.push(fault)?)),
        }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.wasi_table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, hooks: &mut self.sender, table: &mut self.wasi_table }
    }
}

pub struct Instance {
    pub store: Store<State>,
    pub config: Arc<PluginConfig>,
}

impl Instance {
    pub async fn new(
        plugin: &Component,
        granted: &Allow,
        settings: Resolved,
    ) -> Result<(Self, wasmtime::component::Instance), Error> {
        let config = plugin.config.clone();
        let mut voice = Voice::new(&config.name, &settings.secrets, plugin.throttle.clone()).at_level(config.log_level);
        voice.surroundings.clone_from(&plugin.surroundings);
        let wasi = match &plugin.surroundings {
            Some(surroundings) => specimen::wasi(surroundings, granted, &voice),
            None => grants::wasi(granted, &plugin.folders, &voice),
        };
        let trust = Trust::new(plugin.tls.clone());
        let mut state = State {
            wasi: wasi.map_err(|error| error.within(&config))?,
            wasi_table: ResourceTable::new(),
            http: WasiHttpCtx::new(),
            sender: Sender::new(&granted.http, trust.clone(), voice.clone()),
            table: ResourceTable::new(),
            counters: plugin.counters.clone(),
            context: plugin.context.clone(),
            encoder: Encoder::new(plugin.context.clone()),
            key_values: None,
            letterbox: None,
            made_tables: FxHashSet::default(),
            unsynced: Unsynced::default(),
            is_flushing: false,
            reachable: granted.net.clone(),
            may_use_aws: granted.aws,
            most_memory: config.memory,
            batches: Budget::new(config.memory.saturating_add(config.flush.bytes)),
            connections: Budget::new(0),
            handles: Budget::new(config.memory),
            memory: MemoryLimit::new(config.memory, plugin.counters.memory.clone()),
            trust,
            voice,
        };
        state.wasi_table.set_max_capacity(MOST_WASI_HANDLES);
        let mut store = Store::new(plugin.linked.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(config.memory.saturating_mul(2));
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        let mut instance = Self { store, config };
        let exports = instance.call(async |store| plugin.linked.instantiate_async(store).await.map(Ok)).await;
        Ok((instance, exports.map_err(Fault::into_error)?))
    }

    /// Makes a call within the plugin's timeout, and says what went wrong in the user's terms.
    pub async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<Result<T, Resource<FailureHandle>>>,
    ) -> Result<T, Fault> {
        let _busy = self.store.data().counters.calls.start();
        let reply = tokio::time::timeout(self.config.timeout, call(&mut self.store)).await;
        let reply = reply.map_err(|_| overdue(&self.config, "a call"))?;
        let failure = match reply.map_err(|trap| self.trapped(&trap))? {
            Ok(value) => return Ok(value),
            Err(failure) => self.take_back(failure)?.failure,
        };
        let config = &self.config;
        Err(match failure {
            Failure::Retry(message, delay) => Fault::Retry { message: format!("{config}: {message}"), delay },
            Failure::BufferLost(message) => Fault::Lost(format!("{config}: {message}")),
            Failure::BadConfig { key, message } => {
                let subject = if key.is_empty() { String::new() } else { format!("`{key}`: ") };
                config.settings.locate(&key).fault(format!("{config}: {subject}{message}")).into()
            }
            Failure::Fatal(message) => Error::failure(message).within(config).into(),
        })
    }

    pub fn lend<T: Send + 'static>(&mut self, value: T) -> Result<Resource<T>, Fault> {
        self.store.data_mut().table.push(value).map_err(|cause| self.trapped(&cause.into()))
    }

    pub fn take_back<T: 'static>(&mut self, resource: Resource<T>) -> Result<T, Fault> {
        self.store.data_mut().table.delete(resource).map_err(|cause| self.trapped(&cause.into()))
    }

    /// A host function that fails with an [`Error`] stops the run. Any other failure is the plugin's own.
    pub fn trapped(&self, trap: &wasmtime::Error) -> Fault {
        if let Some(error) = trap.downcast_ref::<Error>() {
            return error.clone().within(&self.config).into();
        }
        let backtrace = trap.downcast_ref::<WasmBacktrace>().map(|frames| format!("\n{frames}")).unwrap_or_default();
        let cause = match trap.root_cause().to_string() {
            cause if cause.contains("fuel") => "it passed the host more than its `memory` limit at once".into(),
            cause => cause,
        };
        let voice = &self.store.data().voice;
        let report = voice.clean(&voice.last_words.report(&backtrace).unwrap_or(format!("{cause}{backtrace}")));
        Fault::Trap(Trap { plugin: self.config.to_string(), report })
    }
}

pub fn overdue(config: &PluginConfig, what: &str) -> Fault {
    let timeout = humantime::format_duration(config.timeout);
    Fault::Lost(format!("{config}: {what} took longer than its `timeout` of {timeout}"))
}
