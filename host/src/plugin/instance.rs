//! One running copy of a plugin, with its limits on time and memory.

use std::sync::Arc;

use wasmtime::component::{Resource, ResourceTable};
use wasmtime::{ResourceLimiter, Store, WasmBacktrace, bail, ensure};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::http::Sender;
use super::output::Voice;
use super::report::{Counters, Failure, Fault};
use super::{Plugin, grants};
use crate::change::Batch;
use crate::config::{Allow, PluginConfig, Resolved};
use crate::error::{Error, Result};
use crate::format::Encoder;

/// What the host's functions work on.
pub struct State {
    pub table: ResourceTable,
    pub voice: Voice,
    pub counters: Counters,
    pub encoder: Encoder,
    /// The first row that was rejected, and why.
    pub rejection: Option<String>,
    /// The batch of the current call, for the report of a trap.
    pub subject: Option<Arc<Batch>>,
    /// What the host holds for the plugin's open handles.
    pub batches: Held,
    pub encodings: Held,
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
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, hooks: &mut self.sender, table: &mut self.table }
    }
}

/// Bounds the host's memory behind a plugin's handles. One more is always allowed below the bound, however large, so
/// that a row need not fit the plugin's own limit.
pub struct Held {
    bytes: usize,
    most: usize,
}

impl Held {
    fn new(most: usize) -> Self {
        Self { bytes: 0, most }
    }

    pub fn add(&mut self, bytes: usize) -> wasmtime::Result<()> {
        ensure!(self.bytes <= self.most, "it keeps handles on more than its `memory` limit");
        self.bytes += bytes;
        Ok(())
    }

    pub fn remove(&mut self, bytes: usize) {
        self.bytes -= bytes;
    }
}

/// One budget for all of a component's memories and tables.
struct MemoryLimit {
    used: usize,
    most: usize,
}

impl MemoryLimit {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > self.most {
            bail!("it needs more than its `memory` limit of {}", bytesize::ByteSize(self.most as u64));
        }
        Ok(true)
    }
}

impl ResourceLimiter for MemoryLimit {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }
}

pub struct Instance {
    pub store: Store<State>,
    pub config: PluginConfig,
}

impl Instance {
    pub async fn new(
        plugin: &Plugin,
        granted: &Allow,
        settings: Resolved,
    ) -> Result<(Self, wasmtime::component::Instance)> {
        let config = plugin.config.clone();
        let voice = Voice::new(&config.name, &settings.secrets);
        let state = State {
            wasi: grants::wasi(granted, &plugin.folder, &voice).map_err(|error| error.within(&config))?,
            http: WasiHttpCtx::new(),
            sender: Sender::new(&granted.http),
            table: ResourceTable::new(),
            counters: plugin.counters.clone(),
            encoder: Encoder::default(),
            rejection: None,
            subject: None,
            batches: Held::new(config.memory.saturating_add(config.flush.bytes)),
            encodings: Held::new(config.memory),
            memory: MemoryLimit { used: 0, most: config.memory },
            voice,
        };
        let mut store = Store::new(plugin.component.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_hostcall_fuel(config.memory.saturating_mul(2));
        store.set_epoch_deadline(1);
        store.epoch_deadline_async_yield_and_update(1);
        let mut instance = Self { store, config };
        let exports = instance.call(async |store| plugin.component.instantiate_async(store).await.map(Ok)).await;
        Ok((instance, exports.map_err(Fault::into_error)?))
    }

    /// Makes a call within the plugin's timeout, and says what went wrong in the user's terms.
    pub async fn call<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<State>) -> wasmtime::Result<Result<T, Resource<Failure>>>,
    ) -> Result<T, Fault> {
        let Ok(reply) = tokio::time::timeout(self.config.timeout, call(&mut self.store)).await else {
            let timeout = humantime::format_duration(self.config.timeout);
            return Err(Fault::Lost(format!("{}: a call took longer than its `timeout` of {timeout}", self.config)));
        };
        let reply = reply.map_err(|trap| self.trapped(&trap))?;
        self.store.data_mut().subject = None;
        if let Some(rejection) = self.store.data_mut().rejection.take() {
            return Err(Error::failure(rejection).within(&self.config).into());
        }
        let failure = match reply {
            Ok(value) => return Ok(value),
            Err(failure) => self.take_back(failure)?,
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

    pub fn lend<T: Send + 'static>(&mut self, value: T) -> Result<Resource<T>> {
        self.store.data_mut().table.push(value).map_err(|cause| self.trapped(&cause.into()))
    }

    pub fn take_back<T: 'static>(&mut self, resource: Resource<T>) -> Result<T> {
        self.store.data_mut().table.delete(resource).map_err(|cause| self.trapped(&cause.into()))
    }

    pub fn trapped(&self, trap: &wasmtime::Error) -> Error {
        let backtrace = trap.downcast_ref::<WasmBacktrace>().map(|frames| format!("\n{frames}")).unwrap_or_default();
        let report = self.store.data().voice.clean(&format!("{}{backtrace}", trap.root_cause()));
        let batch = self.store.data().subject.as_ref();
        let subject = batch.map(|batch| format!(" on {}", batch.summary())).unwrap_or_default();
        let way_past = batch.and_then(|batch| Some(format!("\n{}", batch.way_past(batch.events.last()?))));
        Error::failure(format!("{} trapped{subject}: {report}{}", self.config, way_past.unwrap_or_default()))
    }
}
