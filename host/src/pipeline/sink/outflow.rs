//! A sink's instance, with its calls repeated as its config allows.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, Op, Shape, TableId};
use crate::checkpoint::{Share, SinkRecord, Watermark};
use crate::error::{Error, Result};
use crate::pipeline::live::StageLive;
use crate::pipeline::retry::Retry;
use crate::plugin::{Fault, Flushed, Letterbox, Plugin, Sink, SinkOpening, SinkStart};

pub struct Outflow {
    instance: Box<dyn Sink>,
    retry: Retry,
    learnt: FxHashMap<TableId, Arc<Shape>>,
    /// A worker's.
    pub share: Option<Arc<Share>>,
}

impl Outflow {
    /// Brings the record up to what the sink says of its destination.
    pub async fn open(
        plugin: &Plugin,
        (record, share): (&mut SinkRecord, Option<Arc<Share>>),
        letterbox: Option<Arc<dyn Letterbox>>,
        live: &Arc<StageLive>,
    ) -> Result<(Self, SinkOpening)> {
        let (retry, epoch) = (Retry::new(&plugin.config, live.clone(), 0), record.watermark.epoch);
        let partitions = share.as_ref().map(|share| share.partitions.clone());
        let start = SinkStart { state: record.state.clone(), epoch, letterbox, partitions };
        let (instance, opening) = plugin.code.open_sink(start).await.map_err(|fault| retry.give_up(fault))?;
        if let Some(share) = &share {
            share.adopt(&mut record.watermark);
            // Other workers write there too, so it can only add to what this one knows.
            if let Some(mut held) = opening.watermark.clone() {
                share.adopt(&mut held);
                record.watermark.join(&held);
            }
        } else if opening.watermark.is_some() && opening.watermark < record.flushed {
            return Err(Error::failure(format!(
                "{}: its destination has lost changes that it acknowledged, as after a restore. To go on, run \
                 `tailrace offsets set \"$(tailrace offsets show)\"`, and to fill it again, `tailrace snapshot start \
                 '*.*' --sink {} --replace`",
                plugin.config, plugin.config.name
            )));
        } else if let Some(held) =
            opening.watermark.clone().filter(|held| held.epoch == epoch && *held > record.watermark)
        {
            record.watermark = held;
        }
        record.state = opening.state.clone().or(record.state.take());
        live.opened();
        Ok((Self { instance, retry, learnt: FxHashMap::default(), share }, opening))
    }

    /// Comes before each call that can reach the destination, and so also after each back-off.
    fn check_lease(&self) -> Result<()> {
        match self.share.as_ref().is_none_or(|share| share.is_held()) {
            true => Ok(()),
            false => {
                Err(Error::transient("its partitions may be another worker's by now, so it writes no more of them"))
            }
        }
    }

    pub async fn write(&mut self, batch: &Arc<Batch>, before: &Watermark) -> Result<(), Fault> {
        for shape in batch.reshape.iter().map(|reshape| &reshape.previous).chain(&batch.shapes) {
            self.learn(shape).await.map_err(Fault::into_error)?;
        }
        self.check_lease()?;
        while self.retry.settle(self.instance.write(batch, before).await).await?.is_none() {
            self.check_lease()?;
        }
        for dropped in batch.events.iter().filter(|event| event.op == Op::Drop) {
            self.learnt.remove(&batch.shape(dropped).id);
        }
        Ok(())
    }

    async fn learn(&mut self, shape: &Arc<Shape>) -> Result<(), Fault> {
        let is_new = self.learnt.insert(shape.id, shape.clone()).is_none_or(|known| known != *shape);
        while is_new && self.retry.settle(self.instance.learn(shape).await).await?.is_none() {}
        Ok(())
    }

    pub fn is_laden(&self) -> bool {
        self.instance.is_laden()
    }

    pub async fn flush(&mut self, watermark: &Watermark) -> Result<Flushed, Fault> {
        loop {
            self.check_lease()?;
            if let Some(flushed) = self.retry.settle(self.instance.flush(watermark).await).await? {
                return Ok(flushed);
            }
        }
    }

    /// A sync that fails behind its flush counts as that flush's failure.
    pub fn failed_behind(&self, fault: Fault) -> Fault {
        self.retry.judge(fault)
    }

    pub async fn close(&mut self) -> Result<()> {
        self.instance.close().await.map_err(|fault| self.retry.give_up(fault))
    }
}
