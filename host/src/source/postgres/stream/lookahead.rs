//! Reading the catalog on behalf of a point in the log.
//!
//! The server sends a commit before queries can see it, for as long as the commit waits for a synchronous standby. All
//! that is read for a transaction must be at least as new as it, so reads wait here first.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::source::postgres::catalog::{Catalog, Entry, Oid, View};

/// Whether commits wait for this very pipeline, as they do under `synchronous_standby_names = '*'`.
const IS_AWAITED: &str = "EXISTS (SELECT FROM pg_stat_replication
    WHERE application_name = current_setting('application_name') AND sync_state IN ('sync', 'quorum'))";

#[derive(Default)]
pub struct Lookahead {
    /// Taken before any of the entries was read.
    view: Option<(View, Instant)>,
    /// Kept for partitioned tables, whose shape the server repeats for each partition.
    entries: FxHashMap<Oid, Arc<Entry>>,
    /// A transaction that could not be waited for.
    unseen: Option<u32>,
}

impl Lookahead {
    /// Waits until queries see a transaction. False if they can't until the stream has gone on.
    pub async fn wait_for(&mut self, xid: u32, catalog: &Catalog) -> Result<bool> {
        // Transaction ids wrap around, so an old view says nothing.
        // Nor does a standby's of a transaction that ended after it.
        let is_fresh = |(view, taken): &&(View, Instant)| taken.elapsed().as_secs() < 60 && !view.is_standbys();
        if self.view.as_ref().filter(is_fresh).is_some_and(|(view, _)| view.sees(xid)) {
            return Ok(true);
        }
        self.entries.clear();
        let began = Instant::now();
        while self.unseen != Some(xid) {
            if self.view.insert((catalog.view().await?, Instant::now())).0.sees(xid) {
                return Ok(true);
            }
            if began.elapsed() > Duration::from_secs(1) && catalog.value(IS_AWAITED).await? {
                tracing::warn!(
                    "the server takes this pipeline for a synchronous standby, so commits wait for its sinks; name \
                     the real standbys in synchronous_standby_names"
                );
                self.unseen = Some(xid);
            }
            tokio::time::sleep((began.elapsed() / 4).min(Duration::from_millis(200))).await;
        }
        Ok(false)
    }

    /// The table as it was at some time after this transaction. `None` if it is gone, or that can't be known.
    pub async fn entry(&mut self, oid: Oid, xid: u32, catalog: &Catalog) -> Result<Option<Arc<Entry>>> {
        if !self.wait_for(xid, catalog).await? {
            return Ok(None);
        }
        if let Some(known) = self.entries.get(&oid) {
            return Ok(Some(known.clone()));
        }
        let entry = catalog.entries(&[oid]).await?.pop().map(Arc::new);
        self.entries.extend(entry.clone().filter(|entry| entry.partitioned).map(|entry| (oid, entry)));
        Ok(entry)
    }

    /// Whether the catalog shows every change of shape that the stream has taken up. Forgets what a census may outdate.
    pub async fn is_abreast(&mut self, catalog: &Catalog) -> Result<bool> {
        self.entries.clear();
        if let Some(xid) = self.unseen
            && catalog.view().await?.sees(xid)
        {
            self.unseen = None;
        }
        Ok(self.unseen.is_none())
    }
}
