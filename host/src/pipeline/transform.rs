//! One transform's stage. It also turns a change of an input's shape into the `schema` events of its outputs.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio_util::sync::CancellationToken;

use super::live::StageLive;
use super::retry::Retry;
use crate::change::{Batch, Op, Reshape, Shape, TableId};
use crate::checkpoint::Saved;
use crate::error::Result;
use crate::plugin::{Fault, Plugin, TransformInstance};
use crate::queue;
use crate::source::Survey;

type Shapes = Vec<Arc<Shape>>;

/// Takes every table through the chain, first as it was committed, then as a move has left it, and last as it is now,
/// so that a fault shows before any row moves. Returns what each transform was given.
pub async fn rehearse(chain: &[Arc<Plugin>], saved: &Saved, survey: &Survey) -> Result<Vec<Shapes>> {
    let committed =
        |id| saved.tables.get(id).filter(|table| table.captured && !survey.gone.contains(id)).map(|table| &table.shape);
    let is_moved = |id| survey.moved.iter().any(|shape| shape.id == id);
    let current = survey.shapes.iter().filter(|shape| committed(&shape.id) != Some(shape) || is_moved(shape.id));
    let changed = survey.moved.iter().chain(current);
    let mut shapes: Shapes = saved.tables.keys().filter_map(committed).chain(changed).cloned().collect();
    let mut inputs = Vec::new();
    for plugin in chain {
        let (mut instance, mut outputs) =
            (TransformInstance::open(plugin, &shapes).await.map_err(Fault::into_error)?, Vec::new());
        for shape in &shapes {
            outputs.extend(instance.map_shape(shape).await.map_err(Fault::into_error)?);
        }
        inputs.push(std::mem::replace(&mut shapes, outputs));
    }
    Ok(inputs)
}

pub struct TransformStage {
    instance: TransformInstance,
    retry: Retry,
    /// Each input's latest shape, and what the plugin made of it.
    mapped: FxHashMap<TableId, (Arc<Shape>, Shapes)>,
}

impl TransformStage {
    pub async fn open(plugin: &Plugin, tables: &[Arc<Shape>], live: Arc<StageLive>) -> Result<Self> {
        let retry = Retry::new(plugin.config.on_error, live);
        let instance = TransformInstance::open(plugin, tables).await.map_err(|fault| retry.give_up(fault))?;
        Ok(Self { instance, retry, mapped: FxHashMap::default() })
    }

    /// A stop does not wait for a slow call; what it was given is read again.
    pub async fn run(
        mut self,
        mut input: queue::Receiver,
        output: queue::Sender,
        stop: CancellationToken,
    ) -> Result<()> {
        let work = async {
            while let Some(mut parcel) = input.next().await {
                for batch in std::mem::take(&mut parcel.batches) {
                    match batch.is_schema() {
                        true => parcel.batches.extend(self.schema_events(&batch).await?),
                        false => parcel.batches.push(self.apply(batch).await?),
                    }
                }
                if !output.send(parcel).await {
                    break;
                }
            }
            Ok(())
        };
        stop.run_until_cancelled(work).await.unwrap_or(Ok(()))
    }

    async fn outputs(&mut self, input: &Arc<Shape>) -> Result<Shapes> {
        if let Some((_, outputs)) = self.mapped.get(&input.id).filter(|(known, _)| known == input) {
            return Ok(outputs.clone());
        }
        loop {
            if let Some(outputs) = self.retry.settle(self.instance.map_shape(input).await).await? {
                self.mapped.insert(input.id, (input.clone(), outputs.clone()));
                return Ok(outputs);
            }
        }
    }

    async fn apply(&mut self, mut batch: Arc<Batch>) -> Result<Arc<Batch>> {
        if batch.events.is_empty() {
            return Ok(batch);
        }
        let mut outputs = Vec::with_capacity(batch.shapes.len());
        for shape in &batch.shapes {
            outputs.push(self.outputs(shape).await?);
        }
        let dropped: Vec<TableId> =
            batch.events.iter().filter(|event| event.op == Op::Drop).map(|event| batch.shape(event).id).collect();
        while self.retry.settle(self.instance.apply(&mut batch, outputs.clone()).await).await?.is_none() {}
        for id in dropped {
            self.mapped.remove(&id);
        }
        Ok(batch)
    }

    async fn schema_events(&mut self, batch: &Batch) -> Result<Vec<Arc<Batch>>> {
        let event = &batch.events[0];
        let before = match &batch.reshape {
            Some(reshape) => self.outputs(&reshape.previous).await?,
            None => Vec::new(),
        };
        let after = self.outputs(batch.shape(event)).await?;
        let find = |shapes: &Shapes, id| shapes.iter().find(|shape| shape.id == id).cloned();
        let gone = before.iter().filter(|shape| find(&after, shape.id).is_none()).map(|shape| (Op::Drop, shape, None));
        let changed = after
            .iter()
            .filter(|shape| !before.contains(shape))
            .map(|shape| (Op::Schema, shape, find(&before, shape.id)));
        let events: Vec<_> = gone.chain(changed).collect();

        let (is_split, mut batches) = (events.len() > 1, Vec::new());
        for (nth, (op, shape, previous)) in events.into_iter().enumerate() {
            let mut made = batch.beside(event, op, event.id, shape.clone());
            made.reshape = previous.map(|previous| Reshape { previous });
            made.ddl = batch.ddl.clone();
            if is_split {
                made.events[0].id = made.events[0].id.split(&mut made.data, nth);
            }
            batches.push(Arc::new(made));
        }
        Ok(batches)
    }
}
