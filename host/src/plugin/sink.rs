//! Calls into the `sink` world.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::component::Resource;

use super::batch::BatchHandle;
use super::bindings::sink::Sink;
use super::bindings::sink_host::{Host, HostSinkSetup};
use super::instance::{Instance, State};
use super::shape::ShapeHandle;
use super::{Fault, Plugin};
use crate::change::{Batch, Shape};
use crate::checkpoint::Watermark;

/// What a sink answered when it was opened.
#[derive(Default)]
pub struct SinkOpening {
    /// To commit before the first write.
    pub state: Option<Vec<u8>>,
    /// What its destination remembers.
    pub watermark: Option<Watermark>,
    pub interval: Option<Duration>,
    pub least_interval: Duration,
    pub whole_transactions: bool,
}

pub struct SinkSetup {
    config: String,
    saved: Option<Vec<u8>>,
    answer: SinkOpening,
    epoch: u64,
}

pub struct SinkInstance {
    instance: Instance,
    world: Sink,
}

impl SinkInstance {
    pub async fn open(plugin: &Plugin, saved: Option<Vec<u8>>, epoch: u64) -> Result<(Self, SinkOpening), Fault> {
        let settings = plugin.settings()?;
        let setup = SinkSetup { config: settings.json.clone(), saved, epoch, answer: SinkOpening::default() };
        let (mut instance, exports) = Instance::new(plugin, &plugin.granted, settings).await?;
        let world = Sink::new(&mut instance.store, &exports).map_err(|cause| instance.trapped(&cause))?;
        let setup = instance.lend(setup)?;
        let (guest, borrowed) = (world.tailrace_plugin_sink_plugin(), Resource::new_borrow(setup.rep()));
        instance.call(async |store| guest.call_open(store, borrowed).await).await?;
        let answer = instance.take_back(setup)?.answer;
        Ok((Self { instance, world }, answer))
    }

    pub async fn learn(&mut self, shape: &Arc<Shape>) -> Result<(), Fault> {
        let (guest, shape) =
            (self.world.tailrace_plugin_sink_plugin(), self.instance.lend(ShapeHandle(shape.clone()))?);
        self.instance.call(async |store| guest.call_learn(store, shape).await).await
    }

    pub async fn write(&mut self, batch: &Arc<Batch>) -> Result<(), Fault> {
        let guest = self.world.tailrace_plugin_sink_plugin();
        let state = self.instance.store.data_mut();
        state.subject = Some(batch.clone());
        state.batches.add(batch.size()).map_err(|cause| self.instance.trapped(&cause))?;
        let batch = self.instance.lend(BatchHandle { batch: batch.clone(), edits: None })?;
        self.instance.call(async |store| guest.call_write(store, batch).await).await
    }

    /// Returns the sink's new state.
    pub async fn flush(&mut self, watermark: &Watermark) -> Result<Vec<u8>, Fault> {
        let guest = self.world.tailrace_plugin_sink_plugin();
        let opaque = serde_json::to_vec(&watermark).expect("a watermark is plain data");
        self.instance.call(async |store| guest.call_flush(store, &opaque).await).await
    }

    pub async fn close(mut self) -> Result<(), Fault> {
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

impl Host for State {}

impl HostSinkSetup for State {
    fn config(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(self.table.get(&this)?.config.clone())
    }

    fn state(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<Option<Vec<u8>>> {
        Ok(self.table.get(&this)?.saved.clone())
    }

    fn id_prefix(&mut self, this: Resource<SinkSetup>) -> wasmtime::Result<String> {
        Ok(Batch::id_prefix(self.table.get(&this)?.epoch))
    }

    fn set_state(&mut self, this: Resource<SinkSetup>, state: Vec<u8>) -> wasmtime::Result<()> {
        self.answer(&this, |answer| answer.state = Some(state))
    }

    fn resume_from(&mut self, this: Resource<SinkSetup>, watermark: Vec<u8>) -> wasmtime::Result<()> {
        let watermark = serde_json::from_slice(&watermark);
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
