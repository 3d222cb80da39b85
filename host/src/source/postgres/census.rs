//! Watching the catalog for what the log does not show: tables that come, go, or lose their key.
//!
//! This runs beside the stream, so that the publication is put right even while a sink holds everything else up.

use std::sync::Arc;

use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

use super::catalog::{Catalog, Entry, Publication};
use super::{WAYS_OUT, fitness};
use crate::change::Lsn;
use crate::error::{Error, Result};
use crate::source::Gauges;

const POLL: Duration = Duration::from_secs(1);
/// For what the fingerprint misses, such as a renamed column or a role's new membership.
const LONGEST_GAP: Duration = Duration::from_secs(60);

pub struct Census {
    pub publication: Publication,
    /// The tables that the config selects.
    pub entries: Vec<Entry>,
    /// The stream must reach this before the census applies to it.
    pub head: Lsn,
    /// False if the publication is still to be changed.
    pub complete: bool,
}

/// Brings tailrace's own publication into step with the tables, and returns both, and whether that succeeded.
pub async fn take(catalog: &Catalog, with_snapshot: bool) -> Result<(Publication, Vec<Entry>, bool)> {
    let gone = || Error::failure(format!("the publication {} is gone. {WAYS_OUT}", catalog.publication_name));
    let (publication, entries) = (catalog.publication().await?.ok_or_else(gone)?, catalog.selected().await?);
    if !catalog.manages_publication {
        return Ok((publication, entries, true));
    }
    let belongs = |entry: &&Entry| {
        fitness::obstacle(entry, catalog, &publication).is_none()
            && (entry.membership.is_some() || !with_snapshot || fitness::unreadable(entry).is_none())
    };
    let wanted: Vec<&Entry> = entries.iter().filter(belongs).collect();
    match catalog.publish(&wanted).await? {
        (0, _) => Ok((publication, entries, true)),
        (_, put_off) => Ok((publication, catalog.selected().await?, put_off == 0)),
    }
}

type Latest = Option<Result<Arc<Census>>>;

pub struct Watcher {
    latest: watch::Receiver<Latest>,
    wanted: Arc<Notify>,
    _task: JoinSet<()>,
}

impl Watcher {
    pub fn start(catalog: Arc<Catalog>, gauges: Arc<Gauges>) -> Self {
        let ((sender, latest), wanted, mut task) = (watch::channel(None), Arc::new(Notify::new()), JoinSet::new());
        let requests = wanted.clone();
        task.spawn(async move {
            let Err(error) = keep_watch(&catalog, &sender, &requests, &gauges).await;
            sender.send_replace(Some(Err(error)));
        });
        Self { latest, wanted, _task: task }
    }

    /// Asks for a new census.
    pub fn request(&self) {
        self.wanted.notify_one();
    }

    /// The newest census, if it has not been taken before.
    pub fn take(&mut self) -> Result<Option<Arc<Census>>> {
        let latest = self.latest.borrow_and_update();
        latest.clone().filter(|_| latest.has_changed()).transpose()
    }

    /// Returns if the watch fails, as it does when its connection is lost.
    pub fn failure(&self) -> impl Future<Output = Error> + use<> {
        let mut latest = self.latest.clone();
        async move {
            let failed = latest.wait_for(|latest| matches!(latest, Some(Err(_)))).await.ok();
            let error = failed.and_then(|latest| latest.clone()?.err());
            error.unwrap_or_else(|| Error::transient("the watch on the catalog has ended"))
        }
    }

    /// Returns once `take` has something to give.
    pub async fn changed(&self) {
        self.latest.clone().changed().await.ok();
    }
}

async fn keep_watch(
    catalog: &Catalog,
    latest: &watch::Sender<Latest>,
    wanted: &Notify,
    gauges: &Gauges,
) -> Result<std::convert::Infallible> {
    loop {
        let (began, mut seen, fingerprint) = (Instant::now(), catalog.view().await?, catalog.fingerprint().await?);
        let (publication, entries, complete) = take(catalog, true).await?;
        let cost = began.elapsed();
        let head = catalog.settled_head().await?;
        gauges.set_log([(0, head.0)]);
        latest.send_replace(Some(Ok(Arc::new(Census { publication, entries, head, complete }))));

        // With thousands of tables, these rests keep the watch to a small share of one server process.
        tokio::time::sleep(cost).await;
        let rest = if complete { POLL.max(cost).min(LONGEST_GAP) } else { POLL };
        while tokio::time::timeout(rest, wanted.notified()).await.is_err() && complete {
            gauges.set_log([(0, catalog.flushed().await?.0)]);
            // Only a transaction that has ended can have changed the catalog.
            let view = catalog.view().await?;
            let moved = std::mem::replace(&mut seen, view) != seen;
            if moved && (began.elapsed() > LONGEST_GAP || catalog.fingerprint().await? != fingerprint) {
                break;
            }
        }
    }
}
