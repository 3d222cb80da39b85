//! One sink's stage: it writes, flushes, and acknowledges.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::commit::Note;
use super::flush::FlushPolicy;
use super::ledger::Acknowledgement;
use super::live::StageLive;
use super::retry::Retry;
use crate::change::{Batch, Event, EventId, Op, Shape, TableId};
use crate::checkpoint::{Mark, Parcel, SinkRecord, Watermark};
use crate::error::{Error, Result};
use crate::plugin::{Plugin, SinkInstance};
use crate::queue;

/// The longest that a sink goes on with its queue once a flush is due. A slow one must still commit.
const DRAIN: Duration = Duration::from_millis(500);

pub struct SinkStage {
    instance: SinkInstance,
    /// As of its last acknowledgement.
    pub record: SinkRecord,
    policy: FlushPolicy,
    retry: Retry,
    live: Arc<StageLive>,
    /// The shapes that this instance has learnt.
    known: FxHashMap<TableId, Arc<Shape>>,
    /// The last mark that it was given.
    given: Option<Mark>,
    /// Closed once the last flush is committed.
    storing: Option<oneshot::Receiver<()>>,
}

/// Where acknowledgements go, and the sink's number there.
struct Committer(usize, mpsc::UnboundedSender<Note>);

impl SinkStage {
    pub async fn open(plugin: &Plugin, mut record: SinkRecord, epoch: u64, live: Arc<StageLive>) -> Result<Self> {
        let retry = Retry::new(plugin.config.on_error, live.clone());
        let (instance, opening) =
            SinkInstance::open(plugin, record.state.clone(), epoch).await.map_err(|fault| retry.give_up(fault))?;
        if record.watermark.epoch != epoch {
            (record.watermark, record.flushed) = (Watermark { epoch, ..Watermark::default() }, None);
        }
        if opening.watermark.is_some() && opening.watermark < record.flushed {
            return Err(Error::failure(format!(
                "{}: its destination has lost changes that it acknowledged, as after a restore. To go on, run \
                 `tailrace offsets set \"$(tailrace offsets show)\"`, and to fill it again, `tailrace snapshot start \
                 '*.*' --sink {} --replace`",
                plugin.config, plugin.config.name
            )));
        }
        let held = opening.watermark.clone().filter(|held| held.epoch == epoch);
        record.watermark = held.unwrap_or_default().max(record.watermark);
        let policy = FlushPolicy::new(plugin.config.flush, &opening);
        record.state = opening.state.or(record.state);
        live.oldest_unflushed.store(0, Ordering::Relaxed);
        live.set_error(None);
        Ok(Self { instance, record, policy, retry, live, known: FxHashMap::default(), given: None, storing: None })
    }

    pub fn name(&self) -> &str {
        &self.live.name
    }

    pub async fn run(
        mut self,
        index: usize,
        mut input: queue::Receiver,
        notes: mpsc::UnboundedSender<Note>,
        ending: CancellationToken,
        dropped: CancellationToken,
    ) -> Result<()> {
        let (committer, mut last_call) = (Committer(index, notes), None);
        while !ending.is_cancelled() || *last_call.get_or_insert_with(|| Instant::now() + DRAIN) > Instant::now() {
            let due = timer(self.policy.deadline(), &mut self.storing);
            tokio::select! {
                biased;
                () = due => self.flush_with_waiting(&mut input, &committer).await?,
                parcel = input.next() => match parcel {
                    Some(parcel) => self.take(parcel, &committer).await?,
                    None => break,
                },
            }
        }
        if dropped.is_cancelled() {
            return Ok(());
        }
        self.policy.want();
        self.flush_if_due(&committer).await?;
        self.instance.close().await.map_err(|fault| self.retry.give_up(fault))
    }

    /// What is already waiting shares the flush, so that batches grow by themselves under load.
    async fn flush_with_waiting(&mut self, input: &mut queue::Receiver, committer: &Committer) -> Result<()> {
        let until = Instant::now() + DRAIN;
        for _ in (0..input.waiting()).take_while(|_| Instant::now() < until) {
            let Some(parcel) = input.next().await else { break };
            self.take(parcel, committer).await?;
        }
        self.policy.want();
        self.flush_if_due(committer).await
    }

    async fn take(&mut self, parcel: Parcel, committer: &Committer) -> Result<()> {
        for batch in parcel.batches {
            if !batch.audience.includes(self.name()) {
                continue;
            }
            let is_new = |event: &Event| batch.place(event).is_none_or(|place| place > self.record.watermark.place);
            // Events are in order, so only a batch that begins with a repeat has any.
            let batch = if batch.events.first().is_none_or(is_new) { batch } else { Arc::new(batch.filtered(is_new)) };
            self.deliver(&batch).await?;
        }
        self.policy.reached(&parcel.mark);
        self.given = Some(parcel.mark);
        if !self.policy.has_unflushed() {
            self.acknowledge(committer, None);
        }
        self.flush_if_due(committer).await
    }

    async fn deliver(&mut self, batch: &Arc<Batch>) -> Result<()> {
        let Some(first) = batch.events.first() else { return Ok(()) };
        if batch.is_schema() {
            if let Some(reshape) = &batch.reshape {
                self.learn(&reshape.previous).await?;
            }
            let is_news = self.learn(batch.shape(first)).await? || batch.reshape.is_some();
            return if is_news { self.write(batch).await } else { Ok(()) };
        }
        for (index, shape) in batch.shapes.iter().enumerate() {
            let has_rows = |event: &Event| event.shape as usize == index && event.op != Op::Drop;
            if self.learn(shape).await? && batch.events.iter().any(has_rows) {
                self.write(&Arc::new(batch.beside(first, Op::Schema, EventId::NONE, shape.clone()))).await?;
            }
        }
        self.write(batch).await?;
        for dropped in batch.events.iter().filter(|event| event.op == Op::Drop) {
            self.known.remove(&batch.shape(dropped).id);
        }
        Ok(())
    }

    /// Returns whether the shape was new to the sink.
    async fn learn(&mut self, shape: &Arc<Shape>) -> Result<bool> {
        let is_new = self.known.insert(shape.id, shape.clone()).is_none_or(|known| known != *shape);
        while is_new && self.retry.settle(self.instance.learn(shape).await).await?.is_none() {}
        Ok(is_new)
    }

    async fn write(&mut self, batch: &Arc<Batch>) -> Result<()> {
        if let Some(time) = batch.transactions.first().and_then(|transaction| transaction.time) {
            self.live.oldest_unflushed.compare_exchange(0, time, Ordering::Relaxed, Ordering::Relaxed).ok();
        }
        self.policy.written(batch.size(), Instant::now());
        while self.retry.settle(self.instance.write(batch).await).await?.is_none() {}
        Ok(())
    }

    async fn flush_if_due(&mut self, committer: &Committer) -> Result<()> {
        let Some(watermark) = self.next_watermark().filter(|_| self.policy.is_due()) else { return Ok(()) };
        let state = loop {
            if let Some(state) = self.retry.settle(self.instance.flush(&watermark).await).await? {
                break state;
            }
        };
        (self.record.state, self.record.flushed) = (Some(state), Some(watermark));
        self.policy.flushed();
        self.live.oldest_unflushed.store(0, Ordering::Relaxed);
        let (stored, storing) = oneshot::channel();
        self.storing = Some(storing);
        self.acknowledge(committer, Some(stored));
        Ok(())
    }

    /// A sink that was ahead of the checkpoint stays so.
    fn next_watermark(&self) -> Option<Watermark> {
        let held = &self.record.watermark;
        let given = &self.given.as_ref()?.checkpoint;
        Some(if given.place >= held.place { Watermark::at(held.epoch, given) } else { held.clone() })
    }

    fn acknowledge(&mut self, Committer(sink, notes): &Committer, stored: Option<oneshot::Sender<()>>) {
        let (Some(watermark), Some(mark)) = (self.next_watermark(), self.given.clone()) else { return };
        self.record.watermark = watermark;
        // If the committer has failed, its error ends the session.
        notes
            .send(Note::Acknowledged(Acknowledgement { sink: *sink, mark, record: self.record.clone() }.into(), stored))
            .ok();
    }
}

/// Fires at the deadline, but not before the last flush is committed.
async fn timer(deadline: Option<Instant>, storing: &mut Option<oneshot::Receiver<()>>) {
    let Some(deadline) = deadline else { return std::future::pending().await };
    if let Some(stored) = storing {
        stored.await.ok();
        *storing = None;
    }
    if deadline > Instant::now() {
        tokio::time::sleep_until(deadline).await;
    }
}
