//! Calls into the `transform` world.

use std::sync::Arc;

use wasmtime::component::Resource;

use super::batch::BatchHandle;
use super::bindings::transform::Transform;
use super::bindings::transform_host::{Host, HostTransformSetup};
use super::edits::Edits;
use super::instance::{Instance, State};
use super::shape::{self, ShapeHandle};
use super::{Fault, Plugin};
use crate::change::{Batch, Shape};

pub struct TransformSetup {
    config: String,
    tables: Vec<Arc<Shape>>,
}

pub struct TransformInstance {
    instance: Instance,
    world: Transform,
}

impl TransformInstance {
    /// `tables` are the shapes to check the config against, oldest first.
    pub async fn open(plugin: &Plugin, tables: &[Arc<Shape>]) -> Result<Self, Fault> {
        let settings = plugin.settings()?;
        let setup = TransformSetup { config: settings.json.clone(), tables: tables.into() };
        let (mut instance, exports) = Instance::new(plugin, &plugin.granted, settings).await?;
        let world = Transform::new(&mut instance.store, &exports).map_err(|cause| instance.trapped(&cause))?;
        let setup = instance.lend(setup)?;
        let (guest, borrowed) = (world.tailrace_plugin_transform_plugin(), Resource::new_borrow(setup.rep()));
        instance.call(async |store| guest.call_open(store, borrowed).await).await?;
        instance.take_back(setup)?;
        Ok(Self { instance, world })
    }

    pub async fn map_shape(&mut self, input: &Arc<Shape>) -> Result<Vec<Arc<Shape>>, Fault> {
        let (instance, guest) = (&mut self.instance, self.world.tailrace_plugin_transform_plugin());
        let handle = instance.lend(ShapeHandle(input.clone()))?;
        let mut outputs: Vec<Arc<Shape>> = Vec::new();
        for handle in instance.call(async |store| guest.call_map_shape(store, handle).await).await? {
            let ShapeHandle(output) = instance.take_back(handle)?;
            shape::check(&output).map_err(|cause| instance.trapped(&cause))?;
            if outputs.iter().any(|other| other.id == output.id) {
                return Err(instance.trapped(&wasmtime::format_err!("it mapped {input} to one table twice")).into());
            }
            outputs.push(output);
        }
        Ok(outputs)
    }

    /// `outputs` has the output shapes of each of the batch's shapes. After a failure, `batch` is as it was.
    pub async fn apply(&mut self, batch: &mut Arc<Batch>, outputs: Vec<Vec<Arc<Shape>>>) -> Result<(), Fault> {
        let (instance, guest) = (&mut self.instance, self.world.tailrace_plugin_transform_plugin());
        instance.store.data_mut().subject = Some(batch.clone());
        let edits = Some(Edits::new(outputs, instance.config.memory.saturating_add(batch.size())));
        let handle = instance.lend(BatchHandle { batch: batch.clone(), edits })?;
        let borrowed = Resource::new_borrow(handle.rep());
        let applied = instance.call(async |store| guest.call_apply(store, borrowed).await).await;
        let edits = instance.take_back(handle)?.edits;
        applied?;
        if let Some(edits) = edits {
            *batch = edits.finish(std::mem::take(batch)).map_err(|cause| instance.trapped(&cause))?;
        }
        Ok(())
    }
}

impl Host for State {}

impl HostTransformSetup for State {
    fn config(&mut self, this: Resource<TransformSetup>) -> wasmtime::Result<String> {
        Ok(self.table.get(&this)?.config.clone())
    }

    fn tables(&mut self, this: Resource<TransformSetup>) -> wasmtime::Result<Vec<Resource<ShapeHandle>>> {
        let tables = self.table.get(&this)?.tables.clone();
        tables.into_iter().map(|shape| Ok(self.table.push(ShapeHandle(shape))?)).collect()
    }

    fn drop(&mut self, this: Resource<TransformSetup>) -> wasmtime::Result<()> {
        self.release(this)
    }
}
