//! Telling the server what is committed. This has a task of its own, so that a stalled sink never times the
//! connection out.

use std::sync::Arc;
use std::time::Duration;

use bytes::BufMut;
use postgres_protocol::message::frontend::CopyData;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::source::Committed;
use crate::source::postgres::connection::{Inbox, Outbox, Wire};

/// Well within the session's `wal_sender_timeout`.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// A streaming connection. It outlives the reader, to carry the session's last commit.
pub struct Feedback {
    pub inbox: Inbox,
    asked: Arc<Notify>,
    finished: CancellationToken,
    task: JoinSet<()>,
}

impl Feedback {
    pub fn start(Wire { mut inbox, outbox }: Wire, committed: watch::Receiver<Committed>) -> Self {
        inbox.expect_small_messages();
        let (asked, finished, mut task) = (Arc::new(Notify::new()), CancellationToken::new(), JoinSet::new());
        task.spawn(report(outbox, committed, asked.clone(), finished.clone()));
        Self { inbox, asked, finished, task }
    }

    /// The server wants an answer now.
    pub fn answer(&self) {
        self.asked.notify_one();
    }

    pub async fn finish(&mut self) {
        self.finished.cancel();
        self.task.join_next().await;
    }
}

async fn report(
    mut outbox: Outbox,
    mut committed: watch::Receiver<Committed>,
    asked: Arc<Notify>,
    finished: CancellationToken,
) {
    let mut ping = false;
    loop {
        let last = finished.is_cancelled();
        let lsn = committed.borrow_and_update().position.lsn();
        let mut status = vec![b'r'];
        // Written, flushed and applied are all the committed position. The clock is optional.
        [lsn.0, lsn.0, lsn.0, 0].into_iter().for_each(|field| status.put_u64(field));
        status.push(ping.into());
        // The reader meets a broken connection too, and reports it.
        if outbox.send(|message| CopyData::new(&*status).map(|data| data.write(message))).await.is_err() || last {
            return outbox.hang_up().await;
        }
        ping = tokio::select! {
            () = finished.cancelled() => false,
            Ok(()) = committed.changed() => false,
            () = asked.notified() => false,
            () = tokio::time::sleep(HEARTBEAT) => true,
        };
    }
}
