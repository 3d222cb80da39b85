//! One session: from the checkpoint until something ends it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::commit::{self, Note, commit};
use super::gate::Halt;
use super::ledger::Ledger;
use super::sink::SinkStage;
use super::start::{self, epoch_after, first_record};
use super::transform::TransformStage;
use super::{Pipeline, orders};
use crate::checkpoint::{Checkpoint, Edit, PipelineRecord, Saved, SinkRecord, Watermark};
use crate::error::{Error, ErrorKind, Result};
use crate::queue;
use crate::source::{Committed, Landing, Links, Outlet, Reading, Relocation, undo_renames};
use crate::store::{Extent, Store};

/// Enough to keep the next stage busy.
const STAGE_QUEUE: usize = 1 << 20;
/// Enough to keep the source reading while a sink flushes.
const SINK_QUEUE: usize = 16 << 20;
const LAST_FLUSH: Duration = Duration::from_secs(20);

struct Opened {
    saved: Saved,
    record: PipelineRecord,
    checkpoint: Checkpoint,
    transforms: Vec<TransformStage>,
    sinks: Vec<SinkStage>,
}

impl Pipeline {
    /// Returns whether the source came to the end of its work, with all of it committed.
    pub(super) async fn session(&mut self, store: &Arc<Store>, until_caught_up: bool, halt: &Halt) -> Result<bool> {
        let stop = &halt.asked;
        // A request is stored before it arrives here, so the session either loads it or hears of it.
        self.live.arrivals.send_replace(Vec::new());
        let arrivals = self.live.arrivals.subscribe();
        let Some(Opened { saved, record, checkpoint, transforms, sinks }) = self.open(store, stop).await? else {
            return Ok(false);
        };
        let (notes, inbox) = mpsc::unbounded_channel();
        let (announce, committed) = watch::channel(Committed { sequence: 0, position: checkpoint.position.clone() });
        let ledger = Ledger::new(sinks.iter().map(|sink| (sink.name().into(), sink.record.clone())));
        let mut committer = JoinSet::new();
        committer.spawn(commit::serve(ledger, inbox, store.clone(), announce, halt.dropped.clone()));

        let furthest = sinks.iter().map(|sink| sink.record.watermark.place).fold(checkpoint.place, Ord::max);
        let (ending, mut stages) = (CancellationToken::new(), JoinSet::new());
        let (first, mut input) = queue::bounded(STAGE_QUEUE);
        let mut outlet = Outlet::new(first, &record, checkpoint.clone());
        for sink in sinks.iter().filter(|sink| sink.record.watermark.place <= checkpoint.place) {
            undo_renames(sink.name(), &sink.record.ahead, (&saved, &checkpoint), &mut outlet)?;
        }
        for transform in transforms {
            let (output, next) = queue::bounded(STAGE_QUEUE);
            stages.spawn(transform.run(std::mem::replace(&mut input, next), output, stop.clone()));
        }
        let mut outputs = Vec::new();
        for (index, sink) in sinks.into_iter().enumerate() {
            let (output, input) = queue::bounded(SINK_QUEUE);
            stages.spawn(sink.run(index, input, notes.clone(), ending.clone(), halt.dropped.clone()));
            outputs.push(output);
        }
        stages.spawn(fan_out(input, outputs, notes, ending.clone()));

        let links = Links { committed, arrivals, gauges: self.live.source.clone() };
        let until_caught_up = until_caught_up || start::is_snapshot_only(&saved);
        let reading = Reading { saved, outlet, furthest, until_caught_up, links };
        let (mut outcomes, mut read, mut done) = (Vec::new(), Ok(()), false);
        // Dropping the source's outlet closes each queue in turn, and each sink then flushes.
        tokio::select! {
            outcome = self.source.read(reading) => (done, read) = (outcome.is_ok(), outcome),
            () = stop.cancelled() => {}
            Some(Ok(outcome)) = stages.join_next() => outcomes.push(outcome),
            Some(Ok(outcome)) = committer.join_next() => outcomes.push(outcome),
        }
        // A finished source waits for its sinks without end, unless one fails or the user stops it.
        while done && !stages.is_empty() {
            let outcome = stop.run_until_cancelled(stages.join_next()).await.flatten().and_then(Result::ok);
            done = matches!(outcome, Some(Ok(())));
            outcomes.extend(outcome);
        }
        // What came before a fault in the log is delivered, since the command that gets past it would drop that too.
        if let Err(fault @ Error { kind: ErrorKind::Failure, .. }) = &mut read {
            let drain = async {
                while let Some(Ok(outcome)) = stages.join_next().await {
                    if outcome.is_err() {
                        return outcomes.push(outcome);
                    }
                }
            };
            stop.run_until_cancelled(tokio::time::timeout(LAST_FLUSH, drain)).await;
            if !stages.is_empty() || !outcomes.is_empty() {
                *fault = fault
                    .clone()
                    .followed_by("Earlier changes are still to be delivered, so run again before any move");
            }
        }
        ending.cancel();
        let wind_down = async {
            while let Some(Ok(outcome)) = stages.join_next().await {
                outcomes.push(outcome);
            }
        };
        if let Some(Err(_)) = halt.dropped.run_until_cancelled(tokio::time::timeout(LAST_FLUSH, wind_down)).await {
            outcomes.push(Err(Error::transient("a sink could not flush within 20 s")));
        }
        stages.shutdown().await;
        outcomes.extend(committer.join_all().await);
        match gravest(outcomes) {
            Err(error) if error.kind == ErrorKind::Transient && halt.is_stop() => {
                Err(Error::failure(format!("{error}. Nothing is lost: the next run sends its changes again")))
            }
            outcome => gravest(vec![read, outcome]).map(|()| done),
        }
    }

    /// Opens the plugins before anything is made on the server, so that a refusal leaves nothing there.
    async fn open(&mut self, store: &Arc<Store>, stop: &CancellationToken) -> Result<Option<Opened>> {
        let mut saved = store.load(Extent::Whole)?;
        let mut record = saved.pipeline.clone().unwrap_or_else(|| first_record(&self.config.source));
        record.session += 1;

        let opening = async {
            if saved.pipeline.is_some() && self.inspected != Some(record.epoch) {
                Error::all(self.inspect(&saved).await.faults)?;
            }
            loop {
                let (transforms, sinks) = self.open_plugins(&saved, record.epoch).await?;
                // The plugins know the epoch, so they are opened again in a new one.
                if !self.relocate(store, &mut saved, &mut record, &sinks).await? {
                    return Ok::<_, Error>((transforms, sinks));
                }
            }
        };
        let Some((transforms, sinks)) = stop.run_until_cancelled(opening).await.transpose()? else { return Ok(None) };
        let removed = saved.sinks.keys().filter(|name| sinks.iter().all(|sink| sink.name() != *name));
        let mut edits: Vec<Edit> = removed.map(|name| Edit::Sink(name.clone(), None)).collect();
        edits.extend(sinks.iter().map(|sink| Edit::Sink(sink.name().into(), Some(sink.record.clone()))));
        edits.push(Edit::Pipeline(record.clone()));
        let orphans = orders::cancel_orphans(&saved, &self.config.sinks);
        orphans.iter().cloned().for_each(|edit| saved.apply(edit));
        edits.extend(orphans);
        if saved.checkpoint.is_some() {
            commit(store, edits).await?;
        } else {
            let start = &self.config.source.start.value;
            let complete = |Landing { checkpoint, edits: first, warnings }| {
                warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                edits.into_iter().chain(first).chain([Edit::Checkpoint(checkpoint)]).collect()
            };
            let edits = start::establish((&mut *self.source, store), (start, false), stop, complete).await?;
            // From the past, the transforms must first be told which of today's columns the log's rows belong to.
            let Some(edits) = edits.filter(|_| !start.is_in_the_past()) else { return Ok(None) };
            edits.into_iter().for_each(|edit| saved.apply(edit));
        }
        self.inspected = Some(record.epoch);
        Ok(saved.checkpoint.clone().map(|checkpoint| Opened { saved, record, checkpoint, transforms, sinks }))
    }

    async fn open_plugins(&self, saved: &Saved, epoch: u64) -> Result<(Vec<TransformStage>, Vec<SinkStage>)> {
        let (mut transforms, mut sinks) = (Vec::new(), Vec::new());
        for ((plugin, inputs), live) in self.transforms.iter().zip(&self.transform_inputs).zip(&self.live.transforms) {
            transforms.push(TransformStage::open(plugin, inputs, live.clone()).await?);
        }
        for (plugin, live) in self.sinks.iter().zip(&self.live.sinks) {
            let name = &plugin.config.name;
            if !saved.sinks.is_empty() && !saved.sinks.contains_key(name) {
                tracing::warn!(
                    "the sink `{name}` is new, and starts here; to fill it, run `tailrace snapshot start --sink \
                     {name} TABLE…`"
                );
            }
            sinks.push(
                SinkStage::open(plugin, saved.sinks.get(name).cloned().unwrap_or_default(), epoch, live.clone())
                    .await?,
            );
        }
        Ok((transforms, sinks))
    }

    /// Restates the checkpoint and the watermarks, in a new epoch, if the source must go on in another log.
    async fn relocate(
        &mut self,
        store: &Arc<Store>,
        saved: &mut Saved,
        record: &mut PipelineRecord,
        sinks: &[SinkStage],
    ) -> Result<bool> {
        let watermarks: Vec<Watermark> = sinks.iter().map(|sink| sink.record.watermark.clone()).collect();
        let Some(Relocation { checkpoint, places, mut edits }) = self.source.relocate(saved, &watermarks).await? else {
            return Ok(false);
        };
        record.epoch = epoch_after(record.epoch);
        edits.extend([Edit::Pipeline(record.clone()), Edit::Checkpoint(checkpoint)]);
        for ((sink, watermark), place) in sinks.iter().zip(watermarks).zip(places) {
            let watermark = Watermark { epoch: record.epoch, place, ..watermark };
            edits.push(Edit::Sink(sink.name().into(), Some(SinkRecord { watermark, ..sink.record.clone() })));
        }
        commit(store, edits.clone()).await?;
        edits.into_iter().for_each(|edit| saved.apply(edit));
        Ok(true)
    }
}

/// Gives each parcel to every sink, and its edits to the committer first.
async fn fan_out(
    mut input: queue::Receiver,
    mut outputs: Vec<queue::Sender>,
    notes: mpsc::UnboundedSender<Note>,
    ending: CancellationToken,
) -> Result<()> {
    while let Some(mut parcel) = input.next().await {
        if !parcel.edits.is_empty() {
            // If the committer has failed, its error ends the session.
            notes.send(Note::Edits(parcel.mark.sequence, std::mem::take(&mut parcel.edits))).ok();
        }
        for output in std::mem::take(&mut outputs) {
            // At the end, a stalled sink must not keep the others from their last flush. It gets nothing after a gap.
            let taken = tokio::select! {
                biased;
                taken = output.send(parcel.clone()) => taken,
                () = ending.cancelled() => false,
            };
            outputs.extend(taken.then_some(output));
        }
    }
    Ok(())
}

/// The first error that a restart won't cure, or else the first one.
fn gravest(outcomes: Vec<Result<()>>) -> Result<()> {
    let errors = outcomes.into_iter().filter_map(Result::err);
    errors.min_by_key(|error| error.kind == ErrorKind::Transient).map_or(Ok(()), Err)
}
