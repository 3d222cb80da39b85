//! Takes a sink's acknowledgements to the committer, each only once the files of the flushes before it are synced.
//!
//! The sink writes on meanwhile. After a sync fails, no later acknowledgement of its session is delivered.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::pipeline::commit::Note;
use crate::pipeline::live::StageLive;
use crate::plugin::{Fault, Syncing};

enum Errand {
    /// With whether the flush took any changes.
    Flush(Option<Syncing>, bool),
    /// With the order of the last transaction that the sink has.
    Note(Note, u64),
    /// Answered once all before it is done.
    Receipt(oneshot::Sender<()>),
}

pub struct Courier {
    errands: mpsc::UnboundedSender<Errand>,
    /// One task, which ends only with a fault, or with the stage.
    task: JoinSet<Result<(), Fault>>,
}

impl Courier {
    pub fn new(live: Arc<StageLive>, committer: mpsc::UnboundedSender<Note>) -> Self {
        let ((errands, inbox), mut task) = (mpsc::unbounded_channel(), JoinSet::new());
        task.spawn(run(inbox, live, committer));
        Self { errands, task }
    }

    pub fn flushed(&self, syncing: Option<Syncing>, has_changes: bool) {
        self.errands.send(Errand::Flush(syncing, has_changes)).ok();
    }

    pub fn deliver(&self, note: Note, transaction: u64) {
        self.errands.send(Errand::Note(note, transaction)).ok();
    }

    /// Returns only if a sync fails.
    pub async fn failure(&mut self) -> Fault {
        match self.task.join_next().await {
            Some(Ok(Err(fault))) => fault,
            _ => std::future::pending().await,
        }
    }

    /// Returns once every flush so far is durable and its acknowledgement delivered, or none ever will be.
    pub async fn settle(&mut self) -> Result<(), Fault> {
        let (receipt, received) = oneshot::channel();
        self.errands.send(Errand::Receipt(receipt)).ok();
        match received.await {
            Ok(()) => Ok(()),
            Err(_) => self.task.join_next().await.and_then(Result::ok).unwrap_or(Ok(())),
        }
    }
}

async fn run(
    mut errands: mpsc::UnboundedReceiver<Errand>,
    live: Arc<StageLive>,
    committer: mpsc::UnboundedSender<Note>,
) -> Result<(), Fault> {
    while let Some(errand) = errands.recv().await {
        match errand {
            Errand::Flush(syncing, has_changes) => {
                if let Some(syncing) = syncing {
                    syncing.await?;
                }
                live.flushes.fetch_add(1, Ordering::Relaxed);
                live.oldest_unsynced.store(0, Ordering::Relaxed);
                if has_changes {
                    live.progressed();
                }
            }
            Errand::Note(note, transaction) => {
                live.delivered.store(transaction, Ordering::Relaxed);
                // If the committer has failed, its error ends the session.
                committer.send(note).ok();
            }
            Errand::Receipt(receipt) => _ = receipt.send(()),
        }
    }
    Ok(())
}
