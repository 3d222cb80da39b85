//! Puts a transform's results back together, in order, into whole parcels.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};

use super::worker::Kit;
use crate::change::Batch;
use crate::checkpoint::{Edit, Parcel, ValueEdits};
use crate::error::{Error, Result};
use crate::queue;

/// Changes to the state wait in memory for the sinks, so after this much they are flushed, whatever their interval.
const MOST_UNCOMMITTED_STATE: usize = 16 << 20;

#[derive(Default)]
pub struct Made {
    pub batches: Vec<Arc<Batch>>,
    /// With its size.
    pub state: (ValueEdits, usize),
}

pub enum Step {
    /// A parcel of this size.
    Begin(usize),
    /// It takes up a part of `capacity` until it is collected.
    Call(oneshot::Receiver<Result<Made>>, OwnedSemaphorePermit),
    Done(Result<Made>),
    /// The parcel, without its batches.
    End(Parcel),
}

pub async fn collect(kit: &Kit, mut steps: mpsc::Receiver<Step>, output: queue::Sender) -> Result<()> {
    let (config, mut all, mut room, mut uncommitted) = (&kit.plugin.config, Made::default(), 0, 0);
    while let Some(step) = steps.recv().await {
        let Made { batches, state: (edits, state_bytes) } = match step {
            Step::Begin(size) => {
                room = config.memory.saturating_add(2 * size);
                continue;
            }
            Step::Call(made, _slot) => made.await.map_err(|cause| Error::failure(cause.to_string()))??,
            Step::Done(made) => made?,
            Step::End(mut parcel) => {
                let Made { batches, state: (edits, state_bytes) } = std::mem::take(&mut all);
                if !batches.is_empty() {
                    kit.live.progressed();
                }
                parcel.batches.extend(batches.into_iter().filter(|batch| !batch.events.is_empty()));
                parcel.edits.extend((!edits.is_empty()).then(|| Edit::Values(config.name.clone(), edits)));
                parcel.state_bytes += state_bytes;
                uncommitted += state_bytes;
                if uncommitted > MOST_UNCOMMITTED_STATE {
                    (parcel.mark.urgent, uncommitted) = (true, 0);
                }
                kit.live.meter.finished(parcel.mark.sequence);
                match output.send(parcel).await {
                    true => continue,
                    false => break,
                }
            }
        };
        let over = || Error::failure("its output for one batch is over its `memory` limit; raise that").within(config);
        room = room.checked_sub(batches.iter().map(|batch| batch.size()).sum()).ok_or_else(over)?;
        all.batches.extend(batches);
        all.state.0.extend(edits);
        all.state.1 += state_bytes;
    }
    Ok(())
}
