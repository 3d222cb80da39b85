//! Calls into `read-back`, which a sink may export.

use std::sync::Arc;

use async_trait::async_trait;
use wasmtime::component::Resource;

use self::world::{Verifiable, VerifiablePre};
use super::bindings::data::Value;
use super::component::Component;
use super::instance::Instance;
use super::shape::ShapeHandle;
use super::sink::SinkSetup;
use super::{Fault, ReadBack, SinkStart, value};
use crate::change::{Batch, Cell, ColumnId, Event, EventId, Op, Shape};

pub mod world {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "verifiable",
        imports: { default: trappable },
        exports: { default: async },
        with: { "tailrace:plugin": crate::plugin::bindings::tailrace::plugin },
    });
}

pub struct ReadBackInstance {
    instance: Instance,
    world: Verifiable,
    /// The one that was last chosen.
    table: Arc<Shape>,
}

impl ReadBackInstance {
    /// `None` if the plugin lacks the export.
    pub async fn connect(plugin: &Component, start: SinkStart) -> Result<Option<Self>, Fault> {
        if VerifiablePre::new(plugin.linked.clone()).is_err() {
            return Ok(None);
        }
        let settings = plugin.settings()?;
        let setup = SinkSetup::new(plugin, &start, &settings);
        let (mut instance, exports) = Instance::new(plugin, &plugin.granted, settings).await?;
        let world = Verifiable::new(&mut instance.store, &exports).map_err(|cause| instance.trapped(&cause))?;
        let setup = instance.lend(setup)?;
        let (guest, borrowed) = (world.tailrace_plugin_read_back(), Resource::new_borrow(setup.rep()));
        instance.call(async |store| guest.call_connect(store, borrowed).await).await?;
        instance.take_back(setup)?;
        Ok(Some(Self { instance, world, table: Arc::default() }))
    }
}

fn key_values(table: &Shape, key: &[String]) -> Vec<Value> {
    let load = |(at, text): (usize, &String)| {
        let kind = table.columns[at].kind;
        let bytes = kind.to_bytes(text);
        value::load(kind, Cell::spanning(0..bytes.len()), &bytes)
    };
    table.key_indexes().into_iter().zip(key).map(load).collect()
}

#[async_trait]
impl ReadBack for ReadBackInstance {
    async fn choose(&mut self, table: &Arc<Shape>) -> Result<Vec<ColumnId>, Fault> {
        self.table = table.clone();
        let (guest, table) = (self.world.tailrace_plugin_read_back(), self.instance.lend(ShapeHandle::lent(table))?);
        self.instance.call(async |store| guest.call_choose(store, table).await).await
    }

    async fn seek(&mut self, keys: &[Vec<String>]) -> Result<(), Fault> {
        let guest = self.world.tailrace_plugin_read_back();
        let keys: Vec<Vec<Value>> = keys.iter().map(|key| key_values(&self.table, key)).collect();
        self.instance.call(async |store| guest.call_seek(store, &keys).await).await
    }

    async fn next_rows(&mut self) -> Result<Batch, Fault> {
        let guest = self.world.tailrace_plugin_read_back();
        let rows = self.instance.call(async |store| guest.call_next_rows(store).await).await?;
        let (table, mut batch) = (&self.table, Batch { shapes: vec![self.table.clone()], ..Batch::default() });
        for values in rows {
            if values.len() != table.columns.len() {
                let (given, wanted) = (values.len(), table.columns.len());
                let cause = wasmtime::format_err!("it gave {given} values for the {wanted} columns of {table}");
                return Err(self.instance.trapped(&cause));
            }
            let after = Some(batch.next_image());
            for (column, value) in table.columns.iter().zip(values) {
                batch.cells.push(value::store_unchecked(column.kind, value, &mut batch.data));
            }
            batch.events.push(Event { op: Op::Read, id: EventId::NONE, shape: 0, transaction: 0, before: None, after });
        }
        match batch.overflows() {
            true => Err(self.instance.trapped(&wasmtime::format_err!("it gave more than 3 GiB of rows at once"))),
            false => Ok(batch),
        }
    }
}
