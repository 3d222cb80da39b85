//! Keeps an eye on the server beside the stream: how far its log goes, and whether it still answers.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::task::JoinSet;

use super::binlog::Point;
use super::catalog::Catalog;
use super::gtid::GtidSet;
use crate::error::{Error, Result};
use crate::source::Gauges;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Sighting {
    /// The stream must hold all of these once it has come to the head.
    pub purged: GtidSet,
    pub head: Point,
}

pub struct Lookout {
    sightings: watch::Receiver<Result<Sighting>>,
    pub first: Sighting,
    _task: JoinSet<()>,
}

impl Lookout {
    pub async fn start(catalog: Arc<Catalog>, gauges: Arc<Gauges>) -> Result<Self> {
        let mut files = Vec::new();
        let first = look(&catalog, &gauges, &mut files).await?;
        let ((sender, sightings), mut task) = (watch::channel(Ok(first.clone())), JoinSet::new());
        task.spawn(async move {
            while sender.borrow().is_ok() {
                tokio::time::sleep(INTERVAL).await;
                drop(sender.send_replace(look(&catalog, &gauges, &mut files).await));
            }
        });
        Ok(Self { sightings, first, _task: task })
    }

    /// The latest, if it has not been taken yet.
    pub fn take(&mut self) -> Option<Sighting> {
        self.sightings.has_changed().ok().filter(|&changed| changed)?;
        self.sightings.borrow_and_update().clone().ok()
    }

    pub fn head(&self) -> Option<Point> {
        self.sightings.borrow().as_ref().ok().map(|sighting| sighting.head.clone())
    }

    pub fn failure(&self) -> impl Future<Output = Error> + use<> {
        let mut sightings = self.sightings.clone();
        async move {
            match sightings.wait_for(Result::is_err).await.ok().and_then(|failed| failed.clone().err()) {
                Some(error) => error,
                None => std::future::pending().await,
            }
        }
    }
}

async fn look(catalog: &Catalog, gauges: &Gauges, files: &mut Vec<Point>) -> Result<Sighting> {
    catalog.check_relaying().await?;
    let (purged, head) = (catalog.purged().await?, catalog.head().await?);

    match files.last_mut().filter(|last| last.file == head.file) {
        Some(last) => last.offset = head.offset,
        None => {
            *files = catalog.files().await?;
            files.retain(|end| end.at(0).order() < head.at(0).order());
            files.push(head.clone());
        }
    }
    gauges.set_log(files.iter().map(|end| (end.at(Point::FIRST).order(), end.order())).collect::<Vec<_>>());
    Ok(Sighting { purged, head })
}
