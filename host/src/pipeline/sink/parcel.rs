//! Writes one parcel to a sink, with the flushes that can't wait for its mark.
//!
//! Such a flush is given the place of the last change that is written whole. It is committed too, unless it has taken a
//! part of the next change, or only some of the parcel's changes of shape, whose edits come together with the mark. The
//! sink's next flush commits it then.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::time::Instant;

use super::intake::Pending;
use super::outflow::Outflow;
use super::{Ending, SinkStage};
use crate::change::Batch;
use crate::checkpoint::{Parcel, Watermark};
use crate::error::Error;
use crate::pipeline::letters;
use crate::plugin::{Fault, Trap};

/// How far the writes of a parcel have come.
#[derive(Clone, Default)]
struct Written {
    /// Past the last logged change, of whose events some may be left.
    last: Option<Watermark>,
    /// Past the change before it.
    previous: Option<Watermark>,
    has_reshaped: bool,
}

struct Progress {
    pending: Pending,
    written: Written,
    /// That of the parcel's mark.
    sequence: u64,
}

impl Progress {
    fn pass(&mut self, batch: &Batch) {
        let (written, mut events) = (&mut self.written, batch.events.iter().rev());
        written.has_reshaped |= batch.reshape.is_some();
        let Some(last) = events.next().and_then(|last| Watermark::after(batch, last)) else { return };
        let own = events.find(|event| batch.place(event) != Some(last.place));
        let earlier = written.last.take().filter(|earlier| earlier.place != last.place);
        written.previous = own.and_then(|own| Watermark::after(batch, own)).or(earlier).or(written.previous.take());
        written.last = Some(last);
    }

    fn is_between_changes(&self) -> bool {
        let next = self.pending.iter().find_map(|(batch, range)| batch.place(&batch.events[range.start]));
        self.written.last.as_ref().is_none_or(|last| Some(last.place) != next)
    }

    /// Past the last change that is written whole.
    fn watermark(&self) -> Option<Watermark> {
        if self.is_between_changes() { self.written.last.clone() } else { self.written.previous.clone() }
    }

    fn can_commit(&self) -> bool {
        let will_reshape = || self.pending.iter().any(|(batch, _)| batch.reshape.is_some());
        self.is_between_changes() && !(self.written.has_reshaped && will_reshape())
    }
}

impl SinkStage {
    /// Breaks off where the session is ending and the rest would take long.
    pub(super) async fn take(&mut self, parcel: Parcel, ending: &mut Ending) -> Result<ControlFlow<()>, Fault> {
        let pending = self.intake.admit(parcel.batches, &parcel.mark, &self.record.watermark);
        for letter in std::mem::take(&mut self.intake.misfits) {
            letters::send_back(&letter, self.letterbox.as_ref(), &self.plugin.config).await?;
        }
        let mut progress = Progress { pending, written: Written::default(), sequence: parcel.mark.sequence };
        while let Some((batch, range)) = progress.pending.front().cloned() {
            let may_flush = self.policy.may_flush_before(&batch, range.start);
            if ending.is_overdue() && may_flush && progress.can_commit() {
                return self.flush_within(&progress).await.map(ControlFlow::Break);
            }
            if ending.is_long_overdue() {
                let fault = "it could not be flushed in time, inside a transaction or a change of shape";
                return Err(Error::transient(fault).within(&self.plugin.config).into());
            }
            let rows = self.policy.next_write(&batch, range.clone(), Instant::now());
            if rows == 0 {
                self.flush_within(&progress).await?;
                continue;
            }
            progress.pending[0].1.start += rows;
            progress.pending.pop_front_if(|(_, rest)| rest.start == rest.end);
            if let Some(time) = self.policy.pace(rows, Instant::now()) {
                tokio::time::sleep_until(time).await;
            }
            let part = batch.slice(range.start..range.start + rows);
            match self.search.is_some() {
                true => self.write_searching(part, &mut progress).await?,
                false => self.write(&part, &progress).await.map(|()| progress.pass(&part))?,
            }
        }
        self.live.meter.finished(parcel.mark.sequence);
        self.policy.reached(&parcel.mark);
        self.shapes_through = (parcel.mark.checkpoint.place >= self.resumed).then_some(parcel.mark.sequence);
        self.given = Some(parcel.mark);
        if !self.policy.has_unflushed() {
            self.acknowledge(false);
        }
        if self.courier.is_laden() {
            self.settle().await?;
        }
        self.flush_if_due().await.map(ControlFlow::Continue)
    }

    async fn write(&mut self, batch: &Arc<Batch>, progress: &Progress) -> Result<(), Fault> {
        if let Some(time) = batch.commit_times().next() {
            self.live.oldest_unflushed.compare_exchange(0, time, Ordering::Relaxed, Ordering::Relaxed).ok();
        }
        self.live.rows.fetch_add(batch.rows(), Ordering::Relaxed);
        self.policy.written(batch, Instant::now());
        self.unflushed.add(batch);
        self.live.tap.show(batch);
        self.outflow.write(batch, &self.watermark_before(batch, progress)).await?;
        if self.outflow.is_laden() {
            self.policy.want();
        }
        Ok(())
    }

    /// `progress` has not passed the batch yet, but no longer counts it as pending.
    fn watermark_before(&self, batch: &Batch, progress: &Progress) -> Watermark {
        let Written { last, previous, .. } = &progress.written;
        let goes_on = last.as_ref().is_some_and(|last| batch.place(&batch.events[0]) == Some(last.place));
        if goes_on { previous } else { last }.clone().unwrap_or_default().max(self.next_watermark())
    }

    async fn flush_within(&mut self, progress: &Progress) -> Result<(), Fault> {
        if !self.policy.has_unflushed() {
            return Ok(());
        }
        self.flush(progress.watermark().unwrap_or_default().max(self.next_watermark())).await?;
        self.is_committable = progress.can_commit();
        if self.is_committable {
            self.shapes_through = self.shapes_through.max(progress.written.has_reshaped.then_some(progress.sequence));
            self.acknowledge(true);
        }
        Ok(())
    }

    async fn write_searching(&mut self, part: Arc<Batch>, progress: &mut Progress) -> Result<(), Fault> {
        let before = progress.written.clone();
        let attempt = async {
            self.write(&part, progress).await?;
            progress.pass(&part);
            self.flush_within(progress).await
        };
        let trap = match attempt.await {
            Err(Fault::Trap(trap)) => trap,
            outcome => return outcome,
        };
        progress.written = before;
        if let ([only], letterbox) = (&part.events[..], &self.letterbox)
            && (letterbox.is_none() || !only.op.has_row())
        {
            return Err(trap.on(&part).into());
        }
        self.reopen().await?;
        self.narrow(&trap, part, progress).await
    }

    async fn narrow(&mut self, trap: &Trap, part: Arc<Batch>, progress: &mut Progress) -> Result<(), Fault> {
        // The trap may have come after the destination's own commit.
        let start = part.events.iter().take_while(|event| self.record.watermark.covers(&part, event)).count();
        let (end, letterbox) = (part.events.len(), self.letterbox.as_ref());
        if let Some(letterbox) = letterbox.filter(|_| (start, end) == (0, 1)) {
            letterbox.keep(&part, [(0, trap.reason())].into()).await.map_err(|error| error.within(&trap.plugin))?;
            progress.pass(&part);
            return Ok(());
        }
        let middle = start.midpoint(end);
        for half in [middle..end, start..middle].into_iter().filter(|half| !half.is_empty()) {
            progress.pending.push_front((part.clone(), half));
        }
        Ok(())
    }

    async fn reopen(&mut self) -> Result<(), Fault> {
        self.settle().await?;
        super::stored(&mut self.storing).await;
        let state = self.record.state.clone();
        let (letterbox, share) = (self.letterbox.clone(), self.outflow.share.clone());
        (self.outflow, _) = Outflow::open(&self.plugin, (&mut self.record, share), letterbox, &self.live).await?;
        self.policy.flushed();
        self.unflushed = Default::default();
        self.search.iter_mut().for_each(|search| search.renew());
        if self.record.state != state && self.is_committable {
            self.acknowledge(true);
            super::stored(&mut self.storing).await;
        }
        Ok(())
    }
}
