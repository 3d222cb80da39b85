//! Commits to the group what the sinks have acknowledged, and so keeps the lease that lets them write.
//!
//! The group takes a commit only from a member of its present generation, and drops a member only after a session's
//! timeout of silence. So for that long after a commit was sent, no other worker can have these partitions. A worker
//! that wakes from a longer pause finds its lease over before it writes.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::address::Address;
use super::member::{Member, Tenure};
use crate::change::{Bookmark, Position, partition_name};
use crate::checkpoint::{Share, Turn};
use crate::error::{ErrorKind, Result};
use crate::source::Committed;

const RETRY: Duration = Duration::from_millis(200);
/// Any reader of JSON keeps these exact. A partition that has had no turn has 0.
const TURN_IDS: Range<u64> = 1..1 << 53;

pub struct Keeper {
    pub tenure: Arc<Tenure>,
    pub share: Arc<Share>,
    session_timeout: Duration,
    /// Where the session began.
    pub starts: Arc<[Bookmark]>,
    /// `None` until it reads.
    pub acknowledged: Option<watch::Receiver<Committed>>,
    /// The last mark that the group has.
    pub committed: watch::Sender<u64>,
}

impl Keeper {
    /// `last` is this worker's last turn, which goes on if no other has come between.
    pub fn new(
        tenure: Arc<Tenure>,
        address: &Address,
        (epoch, last): (u64, Option<Turn>),
        mut starts: Vec<Bookmark>,
    ) -> Self {
        let names = Vec::from_iter(starts.iter().map(|start| partition_name(&address.topic, start.partition)));
        let turn = last.filter(|last| starts.iter().all(|start| start.progress.turn == last.id)).unwrap_or_else(|| {
            let follows = names.iter().cloned().zip(starts.iter().map(|start| start.progress.turn)).collect();
            Turn { id: fastrand::u64(TURN_IDS), follows }
        });
        starts.iter_mut().for_each(|start| start.progress.turn = turn.id);
        Self {
            share: Arc::new(Share::new(epoch, names, turn)),
            tenure,
            session_timeout: address.session_timeout,
            starts: starts.into(),
            acknowledged: None,
            committed: watch::Sender::new(0),
        }
    }

    pub async fn commit(&self, member: &Member) -> Result<()> {
        let latest = self.acknowledged.as_ref().map(|acknowledged| acknowledged.borrow().clone());
        let (sequence, bookmarks) = match latest {
            // Before the first mark, the position is an earlier session's.
            Some(Committed { sequence: sequence @ 1.., position: Position::Kafka { offsets, .. } }) => {
                (sequence, offsets)
            }
            _ => (0, self.starts.clone()),
        };
        let sent = Instant::now();
        if !bookmarks.is_empty() {
            member.commit(&self.tenure, &bookmarks).await?;
        }
        // A tenth is left for the write that begins at the last moment.
        self.share.set_lease(Some(sent + self.session_timeout * 9 / 10));
        self.committed.send_replace(sequence);
        Ok(())
    }

    /// Tries until the lease would be over. While the group changes it takes no commit, and soon ends the tenure.
    pub async fn insist(&self, member: &Member) -> Result<()> {
        let began = Instant::now();
        loop {
            match self.commit(member).await {
                Err(error) if error.kind == ErrorKind::Transient && began.elapsed() < self.session_timeout => {
                    tracing::debug!("{error}");
                    tokio::time::sleep(RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn run(&self, member: &Member, mut acknowledged: watch::Receiver<Committed>) -> Result<Infallible> {
        loop {
            if let Ok(Err(_)) = tokio::time::timeout(self.session_timeout / 10, acknowledged.changed()).await {
                // The committer has failed, and its error ends the session.
                return std::future::pending().await;
            }
            self.insist(member).await?;
        }
    }

    /// Whether the sinks have acknowledged more than the group has.
    pub fn is_behind(&self) -> bool {
        self.acknowledged.as_ref().is_some_and(|acknowledged| acknowledged.borrow().sequence > *self.committed.borrow())
    }
}
