//! Calls into the `sink` world.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use wasmtime::component::Resource;

use super::batch::BatchHandle;
use super::bindings::sink::Sink as World;
use super::bindings::sink_host::{Host, HostSinkSetup};
use super::component::Component;
use super::instance::{Instance, State};
use super::shape::ShapeHandle;
use super::{Fault, Flushed, Sink, SinkOpening, SinkStart};
use crate::change::{Batch, Shape};
use crate::checkpoint::Watermark;
use crate::config::Resolved;

/// A component can have 100,000 handles, and may keep several for each batch.
const MOST_KEPT: usize = 20_000;

pub struct SinkSetup {
    config: String,
    saved: Option<Vec<u8>>,
    answer: SinkOpening,
    epoch: u64,
    name: String,
    partitions: Option<Vec<Arc<str>>>,
}

impl SinkSetup {
    pub fn new(plugin: &Component, start: &SinkStart, settings: &Resolved) -> Self {
        Self {
            config: settings.json.clone(),
            saved: start.state.clone(),
            answer: SinkOpening::default(),
            epoch: start.epoch,
            name: plugin.config.name.clone(),
            partitions: start.partitions.clone(),
        }
    }
}

pub struct SinkInstance {
    instance: Instance,
    world: World,
}

impl SinkInstance {
    pub async fn open(plugin: &Component, start: SinkStart) -> Result<(Self, SinkOpening), Fault> {
        let settings = plugin.settings()?;
        let setup = SinkSetup::new(plugin, &start, &settings);
        let (mut instance, exports) = Instance::new(plugin, &plugin.granted, settings).await?;
        instance.store.data_mut().letterbox = start.letterbox;
        let world = World::new(&mut instance.store, &exports).map_err(|cause| instance.trapped(&cause))?;
        let setup = instance.lend(setup)?;
        let (guest, borrowed) = (world.tailrace_plugin_sink_plugin(), Resource::new_borrow(setup.rep()));
        instance.call(async |store| guest.call_open(store, borrowed).await).await?;
        let answer = instance.take_back(setup)?.answer;
        Ok((Self { instance, world }, answer))
    }
}

#[async_trait]
impl Sink for SinkInstance {
    async fn learn(&mut self, shape: &Arc<Shape>) -> Result<(), Fault> {
        let (guest, shape) = (self.world.tailrace_plugin_sink_plugin(), self.instance.lend(ShapeHandle::lent(shape))?);
        self.instance.call(async |store| guest.call_learn(store, shape).await).await
    }

    async fn write(&mut self, batch: &Arc<Batch>, before: &Watermark) -> Result<(), Fault> {
        let (guest, charge) =
            (self.world.tailrace_plugin_sink_plugin(), self.instance.store.data().batches.charge(batch.size()));
        let charge = charge.map_err(|cause| self.instance.trapped(&cause))?;
        let batch = self.instance.lend(BatchHandle::keepable(batch, before, charge))?;
        self.instance.call(async |store| guest.call_write(store, batch).await).await
    }

    fn is_laden(&self) -> bool {
        let state = self.instance.store.data();
        state.batches.open_charges().max(state.handles.open_charges()) >= MOST_KEPT
    }

    async fn flush(&mut self, watermark: &Watermark) -> Result<Flushed, Fault> {
        let guest = self.world.tailrace_plugin_sink_plugin();
        let opaque = watermark.to_bytes();
        self.instance.store.data_mut().is_flushing = true;
        let state = self.instance.call(async |store| guest.call_flush(store, &opaque).await).await;
        self.instance.store.data_mut().is_flushing = false;
        // A call that fails leaves its files to the retry.
        let state = state?;
        let unsynced = std::mem::take(&mut self.instance.store.data_mut().unsynced);
        Ok(Flushed { state, syncing: unsynced.into_syncing(self.instance.config.clone()) })
    }

    async fn close(&mut self) -> Result<(), Fault> {
        let guest = self.world.tailrace_plugin_sink_plugin();
        self.instance.call(async |store| guest.call_close(store).await.map(Ok)).await
    }
}

impl State {
    fn answer(&mut self, this: &Resource<SinkSetup>, give: impl FnOnce(&mut SinkOpening)) -> wasmtime::Result<()> {
        give(&mut self.table.get_mut(this)?.answer);
        Ok(())
    }
}

impl Host for State {
    fn captures(&mut self, place: String, database: String, schema: String, table: String) -> wasmtime::Result<bool> {
        let plain =
            |place: &str| place.to_lowercase().replace("127.0.0.1:", "localhost:").replace("[::1]:", "localhost:");
        let source = &self.context;
        let is_there = plain(&place) == plain(&source.place) && (!source.is_postgres || database == source.database);
        Ok(is_there && source.tables.matches(&format!("{schema}.{table}")))
    }
}

impl HostSinkSetup for State {
    fn config(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(self.table.get(&this)?.config.clone())
    }

    fn state(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<Option<Vec<u8>>> {
        Ok(self.table.get(&this)?.saved.clone())
    }

    fn pipeline(&mut self, _: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(self.context.pipeline.clone())
    }

    fn name(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(self.table.get(&this)?.name.clone())
    }

    fn source(&mut self, _: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(if self.context.is_postgres { "postgres" } else { "mysql" }.into())
    }

    fn id_prefix(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(Batch::id_prefix(self.table.get(&this)?.epoch))
    }

    fn partitions(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<Option<Vec<String>>> {
        Ok(self.table.get(&this)?.partitions.as_ref().map(|names| names.iter().map(ToString::to_string).collect()))
    }

    fn set_state(&mut self, this: Resource<SinkSetup>, state: Vec<u8>) -> wasmtime::Result<()> {
        self.answer(&this, |answer| answer.state = Some(state))
    }

    fn resume_from(&mut self, this: Resource<SinkSetup>, watermark: Vec<u8>) -> wasmtime::Result<()> {
        let watermark =
            if watermark.is_empty() { Ok(Watermark::default()) } else { serde_json::from_slice(&watermark) };
        let watermark = watermark.map_err(|_| wasmtime::format_err!("its watermark is none that `flush` was given"))?;
        self.answer(&this, |answer| answer.watermark = Some(watermark))
    }

    fn prefer_interval(&mut self, this: Resource<SinkSetup>, ms: u64) -> wasmtime::Result<()> {
        self.answer(&this, |answer| answer.interval = Some(Duration::from_millis(ms)))
    }

    fn least_interval(&mut self, this: Resource<SinkSetup>, ms: u64) -> wasmtime::Result<()> {
        self.answer(&this, |answer| answer.least_interval = Duration::from_millis(ms))
    }

    fn whole_transactions(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<()> {
        self.answer(&this, |answer| answer.whole_transactions = true)
    }

    fn drop(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<()> {
        self.release(this)
    }
}
