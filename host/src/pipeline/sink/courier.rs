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

/// Each holds the sink's state, so a stage waits rather than send more behind a sync that hangs.
const MOST_NOTES: usize = 64;

enum Errand {
    Sync(Syncing, Flush),
    /// With the order of the last transaction that the sink has.
    Note(Note, u64),
    /// Answered once all before it is done.
    Receipt(oneshot::Sender<()>),
}

struct Flush {
    has_changes: bool,
    /// The sink's failures until then. A later one is not mended by this flush.
    retries: u64,
}

impl Flush {
    fn count_as_durable(self, live: &StageLive) {
        live.flushes.fetch_add(1, Ordering::Relaxed);
        live.oldest_unsynced.store(0, Ordering::Relaxed);
        if self.has_changes && self.retries == live.retries.load(Ordering::Relaxed) {
            live.progressed();
        }
    }
}

pub struct Courier {
    live: Arc<StageLive>,
    errands: mpsc::UnboundedSender<Errand>,
    /// Since it last settled.
    notes: usize,
    /// One task, which ends only with a fault, or with the stage.
    task: JoinSet<Result<(), Fault>>,
}

impl Courier {
    pub fn new(live: Arc<StageLive>, committer: mpsc::UnboundedSender<Note>) -> Self {
        let ((errands, inbox), mut task) = (mpsc::unbounded_channel(), JoinSet::new());
        task.spawn(run(inbox, live.clone(), committer));
        Self { live, errands, notes: 0, task }
    }

    /// The flushes before this one are settled.
    pub fn flushed(&self, syncing: Option<Syncing>, has_changes: bool) {
        let live = &self.live;
        live.oldest_unsynced.store(live.oldest_unflushed.load(Ordering::Relaxed), Ordering::Relaxed);
        live.oldest_unflushed.store(0, Ordering::Relaxed);
        let flush = Flush { has_changes, retries: live.retries.load(Ordering::Relaxed) };
        match syncing {
            Some(syncing) => self.send(Errand::Sync(syncing, flush)),
            None => flush.count_as_durable(live),
        }
    }

    pub fn deliver(&mut self, note: Note, transaction: u64) {
        self.notes += 1;
        self.send(Errand::Note(note, transaction));
    }

    pub fn is_laden(&self) -> bool {
        self.notes >= MOST_NOTES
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
        self.send(Errand::Receipt(receipt));
        self.notes = 0;
        tokio::select! {
            Ok(()) = received => Ok(()),
            ended = self.task.join_next() => ended.and_then(Result::ok).unwrap_or(Ok(())),
        }
    }

    /// If the task has ended, its fault ends the stage.
    fn send(&self, errand: Errand) {
        self.errands.send(errand).ok();
    }
}

async fn run(
    mut errands: mpsc::UnboundedReceiver<Errand>,
    live: Arc<StageLive>,
    committer: mpsc::UnboundedSender<Note>,
) -> Result<(), Fault> {
    while let Some(errand) = errands.recv().await {
        match errand {
            Errand::Sync(syncing, flush) => {
                let _busy = live.syncs.start();
                syncing.await?;
                flush.count_as_durable(&live);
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
