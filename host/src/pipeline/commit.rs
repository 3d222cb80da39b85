//! The one task that writes a session's progress to the store, and only then lets the source tell its server.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ledger::{Acknowledgement, Ledger};
use crate::checkpoint::Edit;
use crate::error::{Error, Result};
use crate::source::Committed;
use crate::store::Store;

/// How long a mark that only moves the position may wait.
const IDLE_COMMITS: Duration = Duration::from_secs(2);

pub enum Note {
    /// What to store once this mark is acknowledged.
    Edits(u64, Vec<Edit>),
    /// After a flush, with a channel that is closed once the sink's state is on disk.
    Acknowledged(Box<Acknowledgement>, Option<oneshot::Sender<()>>),
}

pub async fn commit(store: &Arc<Store>, edits: Vec<Edit>) -> Result<()> {
    let store = store.clone();
    tokio::task::spawn_blocking(move || store.commit(&edits))
        .await
        .map_err(|cause| Error::failure(cause.to_string()))?
}

/// Ends when every stage has. Unless what is in flight is `dropped`, it then commits once more.
pub async fn serve(
    mut ledger: Ledger,
    mut notes: mpsc::UnboundedReceiver<Note>,
    store: Arc<Store>,
    announce: watch::Sender<Committed>,
    dropped: CancellationToken,
) -> Result<()> {
    let (mut received, mut deadline) = (Vec::new(), None::<Instant>);
    loop {
        let receive = notes.recv_many(&mut received, 1024);
        let count = match deadline {
            Some(deadline) => tokio::time::timeout_at(deadline, receive).await.ok(),
            None => Some(receive.await),
        };
        let mut waiting = Vec::new();
        for note in received.drain(..) {
            match note {
                Note::Edits(sequence, edits) => ledger.hold(sequence, edits),
                Note::Acknowledged(acknowledgement, flush) => {
                    let is_urgent = acknowledgement.mark.as_ref().is_some_and(|mark| mark.urgent);
                    let wait = if flush.is_some() || is_urgent { Duration::ZERO } else { IDLE_COMMITS };
                    deadline = deadline.into_iter().chain([Instant::now() + wait]).min();
                    waiting.extend(flush);
                    ledger.acknowledge(*acknowledgement);
                }
            }
        }
        let last = count == Some(0);
        if last && !dropped.is_cancelled()
            || ledger.has_edits_due()
            || deadline.is_some_and(|deadline| deadline <= Instant::now())
        {
            deadline = None;
            let (edits, mark) = ledger.take();
            if !edits.is_empty() {
                commit(&store, edits).await?;
            }
            if let Some(mark) = mark {
                announce.send_replace(Committed { sequence: mark.sequence, position: mark.checkpoint.position });
            }
        }
        if last {
            return Ok(());
        }
    }
}
