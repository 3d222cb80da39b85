//! One session: from the checkpoint until something ends it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::commit::{self, Note};
use super::gate::Halt;
use super::ledger::Ledger;
use super::opening::Opened;
use super::{Pipeline, start};
use crate::error::{Error, ErrorKind, Result};
use crate::queue;
use crate::source::{Committed, Links, Outlet, Reading, undo_renames};
use crate::store::Store;

/// Enough to keep the next stage busy.
const STAGE_QUEUE: usize = 1 << 20;
/// Enough to keep the source reading while a sink flushes.
const SINK_QUEUE: usize = 12 << 20;
const LAST_FLUSH: Duration = Duration::from_secs(20);
const LAST_CALLS: Duration = Duration::from_secs(5);
const UNDELIVERED: &str = "Earlier changes are still to be delivered, so run again before any move";

impl Pipeline {
    /// Returns whether the source came to the end of its work, with all of it committed.
    pub(super) async fn session(&mut self, store: &Arc<Store>, until_caught_up: bool, halt: &Halt) -> Result<bool> {
        let stop = &halt.asked;
        // A request is stored before it arrives here, so the session either loads it or hears of it.
        self.live.arrivals.send_replace(Vec::new());
        let arrivals = self.live.arrivals.subscribe();
        let (notes, inbox) = mpsc::unbounded_channel();
        let Some(Opened { saved, record, checkpoint, transforms, sinks }) =
            self.open_newest(store, &notes, stop).await?
        else {
            return Ok(false);
        };
        let (announce, committed) = watch::channel(Committed { sequence: 0, position: checkpoint.position.clone() });
        let ledger = Ledger::new(sinks.iter().map(|sink| (sink.name().into(), sink.record.clone())));
        let mut committer = JoinSet::new();
        committer.spawn(commit::serve(ledger, inbox, store.clone(), announce, halt.dropped.clone()));

        let furthest = sinks.iter().map(|sink| sink.record.watermark.place).fold(checkpoint.place, Ord::max);
        let (ending, mut stages) = (CancellationToken::new(), JoinSet::new());
        let (first, mut input) = queue::bounded(STAGE_QUEUE);
        let mut outlet = Outlet::new(first, &record, checkpoint.clone());
        outlet.report_to(self.live.source.clone());
        for sink in sinks.iter().filter(|sink| sink.record.watermark.place <= checkpoint.place) {
            undo_renames(sink.name(), &sink.record.ahead, (&saved, &checkpoint), &mut outlet)?;
        }
        for (transform, live) in transforms.into_iter().zip(&self.cast.stages.transforms) {
            input.report_to(&live.meter);
            let (output, next) = queue::bounded(STAGE_QUEUE);
            let work = transform.run(std::mem::replace(&mut input, next), output);
            stages.spawn(until_cut_short(work, stop.clone(), ending.clone()));
        }
        let mut outputs = Vec::new();
        for (sink, live) in sinks.into_iter().zip(&self.cast.stages.sinks) {
            let (output, input) = queue::bounded(SINK_QUEUE);
            input.report_to(&live.meter);
            stages.spawn(sink.run(input, ending.clone(), halt.dropped.clone(), self.config.source.snapshot));
            outputs.push(output);
        }
        stages.spawn(fan_out(input, outputs, notes, ending.clone()));

        let (letters, set_aside) = (self.letters(store), self.set_aside(store));
        let links = Links { committed, arrivals, letters, set_aside, gauges: self.live.source.clone() };
        let until_caught_up = until_caught_up || start::is_snapshot_only(&saved);
        let warned = std::mem::take(&mut self.left_out);
        let reading = Reading { saved, outlet, furthest, until_caught_up, warned, links };
        let (mut outcomes, mut read, mut done) = (Vec::new(), Ok(()), false);
        // Dropping the source's outlet closes each queue in turn, and each sink then flushes.
        tokio::select! {
            outcome = self.source.read(reading) => (done, read) = (outcome.is_ok() && !self.source.goes_on(), outcome),
            () = stop.cancelled() => {}
            Some(Ok(outcome)) = stages.join_next() => outcomes.push(outcome),
            Some(Ok(outcome)) = committer.join_next() => outcomes.push(outcome),
        }
        // A finished source waits for its sinks without end, unless one fails or the user stops it.
        done = done && stop.run_until_cancelled(drain(&mut stages, &mut outcomes)).await == Some(true);
        // What came before a fault in the log is delivered, since the command that gets past it would drop that too.
        if read.as_ref().is_err_and(|fault| fault.kind == ErrorKind::Failure) {
            let drained = tokio::time::timeout(LAST_FLUSH, drain(&mut stages, &mut outcomes));
            if stop.run_until_cancelled(drained).await != Some(Ok(true)) {
                read = read.map_err(|fault| fault.followed_by(UNDELIVERED));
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
}

/// A slow transform must not keep the sinks from their last flush. What it was given is read again.
async fn until_cut_short(
    work: impl Future<Output = Result<()>>,
    stop: CancellationToken,
    ending: CancellationToken,
) -> Result<()> {
    let overdue = async {
        ending.cancelled().await;
        tokio::time::sleep(LAST_CALLS).await;
    };
    tokio::select! {
        outcome = work => outcome,
        () = stop.cancelled() => Ok(()),
        () = overdue => Ok(()),
    }
}

/// Waits until every stage has passed on all that it was given. False if one fails first.
async fn drain(stages: &mut JoinSet<Result<()>>, outcomes: &mut Vec<Result<()>>) -> bool {
    while let Some(joined) = stages.join_next().await {
        if !matches!(joined, Ok(Ok(()))) {
            outcomes.extend(joined);
            return false;
        }
    }
    true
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
