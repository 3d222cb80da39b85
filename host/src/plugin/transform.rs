//! Calls into the `transform` world.

use std::sync::Arc;

use async_trait::async_trait;
use wasmtime::component::Resource;

use super::batch::BatchHandle;
use super::bindings::transform::Transform as World;
use super::bindings::transform_host::{Host, HostTransformSetup};
use super::component::Component;
use super::edits::Edits;
use super::instance::{Instance, State};
use super::shape::ShapeHandle;
use super::{Fault, Output, Transform, TransformStart};
use crate::change::{Batch, Shape};

pub struct TransformSetup {
    config: String,
    tables: Arc<[Arc<Shape>]>,
}

pub struct TransformInstance {
    instance: Instance,
    world: World,
}

impl TransformInstance {
    pub async fn open(plugin: &Component, start: TransformStart) -> Result<Self, Fault> {
        let settings = plugin.settings()?;
        let setup = TransformSetup { config: settings.json.clone(), tables: start.tables };
        let (mut instance, exports) = Instance::new(plugin, &plugin.granted, settings).await?;
        let state = instance.store.data_mut();
        (state.key_values, state.letterbox) = (plugin.keeps_state.then_some(start.state), start.letterbox);
        let world = World::new(&mut instance.store, &exports).map_err(|cause| instance.trapped(&cause))?;
        let setup = instance.lend(setup)?;
        let (guest, borrowed) = (world.tailrace_plugin_transform_plugin(), Resource::new_borrow(setup.rep()));
        instance.call(async |store| guest.call_open(store, borrowed).await).await?;
        instance.take_back(setup)?;
        Ok(Self { instance, world })
    }
}

#[async_trait]
impl Transform for TransformInstance {
    async fn map_shape(&mut self, input: &Arc<Shape>) -> Result<Vec<Output>, Fault> {
        let (instance, guest) = (&mut self.instance, self.world.tailrace_plugin_transform_plugin());
        let handle = instance.lend(ShapeHandle::lent(input))?;
        let mut outputs: Vec<Output> = Vec::new();
        for handle in instance.call(async |store| guest.call_map_shape(store, handle).await).await? {
            let output = instance.take_back(handle)?.output().map_err(|cause| instance.trapped(&cause))?;
            if outputs.iter().any(|other| other.shape.id == output.shape.id) {
                return Err(instance.trapped(&wasmtime::format_err!("it mapped {input} to one table twice")));
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    async fn apply(&mut self, batch: &mut Arc<Batch>, outputs: Vec<Vec<Output>>) -> Result<(), Fault> {
        let (instance, guest) = (&mut self.instance, self.world.tailrace_plugin_transform_plugin());
        let edits = Edits::new(outputs, instance.config.memory.saturating_add(batch.size()));
        let handle = instance.lend(BatchHandle::editable(batch, edits))?;
        let borrowed = Resource::new_borrow(handle.rep());
        let applied = instance.call(async |store| guest.call_apply(store, borrowed).await).await;
        let edits = instance.take_back(handle).map(BatchHandle::into_edits);
        let Some(edits) = applied.and(edits)? else { return Ok(()) };
        if let Some(letterbox) = instance.store.data().letterbox.clone().filter(|_| !edits.rejected.is_empty()) {
            letterbox.keep(batch, edits.rejected.clone()).await.map_err(|error| error.within(&instance.config))?;
        }
        edits.finish(batch).map_err(|cause| instance.trapped(&cause))
    }
}

impl Host for State {}

impl HostTransformSetup for State {
    fn config(&mut self, this: Resource<TransformSetup>) -> wasmtime::Result<String> {
        Ok(self.table.get(&this)?.config.clone())
    }

    fn tables(&mut self, this: Resource<TransformSetup>) -> wasmtime::Result<Vec<Resource<ShapeHandle>>> {
        let tables = self.table.get(&this)?.tables.clone();
        tables.iter().map(|shape| Ok(self.table.push(ShapeHandle::lent(shape))?)).collect()
    }

    fn drop(&mut self, this: Resource<TransformSetup>) -> wasmtime::Result<()> {
        self.release(this)
    }
}
