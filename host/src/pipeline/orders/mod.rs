//! The commands that change a pipeline's state. They run in whichever process holds it.
//!
//! An order is first checked beside the running session, so that a refusal disturbs nothing. One that rewrites what the
//! session has in hand then ends it, and is one commit between that session and the next. So no work from before a move
//! can be committed after it.

mod backups;
mod letters;
mod moves;
mod repairs;
mod snapshots;

use std::sync::Arc;

pub use moves::Move;
pub use repairs::Repair;
use serde::{Deserialize, Serialize};
pub(super) use snapshots::cancel_orphans;

use super::Live;
use super::commit::commit;
use super::gate::InFlight;
use crate::checkpoint::{Edit, LetterChoice, Manner, Saved};
use crate::config::Config;
use crate::error::Result;
use crate::source::{self, Source};
use crate::store::{Extent, Store};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    Move(Move),
    Snapshot {
        globs: Vec<String>,
        manner: Manner,
    },
    /// With no globs, every snapshot.
    Cancel {
        globs: Vec<String>,
    },
    Replay(LetterChoice),
    CancelReplay,
    /// Drops dead letters.
    Discard(LetterChoice),
    Repair(Repair),
    /// To the empty file of this name in the state's folder.
    Backup(String),
    /// From a file there, which may be changed.
    Restore(String),
}

/// What the user is told.
#[derive(Default, Serialize, Deserialize)]
pub struct Answer {
    pub done: String,
    pub warnings: Vec<String>,
}

/// Carries out one order, on connections of its own.
pub struct Operator<'a> {
    config: &'a Config,
    source: Box<dyn Source>,
}

impl<'a> Operator<'a> {
    pub fn new(config: &'a Config) -> Result<Self> {
        Ok(Self { config, source: source::for_config(config)? })
    }

    /// Changes nothing.
    pub async fn check(&mut self, order: &Order, saved: &Saved) -> Result<()> {
        let outcome = match order {
            Order::Move(order) => self.check_move(order, saved).await,
            Order::Snapshot { globs, manner } => self.review(globs, manner, saved).await.map(drop),
            Order::Cancel { globs } => snapshots::cancellation(globs, saved).map(drop),
            Order::CancelReplay => Ok(()),
            Order::Repair(repair) => self.review_repair(repair, saved).await.map(drop),
            Order::Restore(name) => self.check_restore(name, saved).await,
            // These are checked beforehand only where there is no state.
            Order::Backup(_) => backups::check_backup(saved),
            Order::Replay(choice) | Order::Discard(choice) => letters::check(choice, &[], self.config),
        };
        self.source.close().await;
        outcome
    }

    /// `live` is there if this process runs the pipeline.
    pub async fn obey(mut self, order: &Order, store: &Arc<Store>, live: Option<&Live>) -> Result<Answer> {
        let saved = store.load(Extent::Whole)?;
        let needs_pause = match order {
            Order::Move(_) | Order::Restore(_) => true,
            Order::Backup(_) => false,
            Order::Snapshot { .. } | Order::Replay(_) | Order::Discard(_) | Order::Repair(_) => false,
            Order::Cancel { globs } => !snapshots::cancellation(globs, &saved)?.0.is_empty(),
            Order::CancelReplay => !letters::cancellation(&saved).0.is_empty(),
        };
        let in_flight = if matches!(order, Order::Move(_)) { InFlight::Dropped } else { InFlight::Flushed };
        let _pause = match live.filter(|_| needs_pause) {
            Some(live) => {
                self.check(order, &saved).await?;
                Some(live.gate.interrupt(in_flight).await)
            }
            None => None,
        };
        let outcome = match order {
            Order::Move(order) => self.make_move(order, store).await,
            Order::Snapshot { globs, manner } => self.request(globs, manner, &saved, store, live).await,
            Order::Cancel { globs } => cancel(store, needs_pause, |saved| snapshots::cancellation(globs, saved)).await,
            Order::CancelReplay => cancel(store, needs_pause, |saved| Ok(letters::cancellation(saved))).await,
            Order::Replay(choice) => letters::replay(choice, (store, &saved), self.config, live).await,
            Order::Discard(choice) => letters::discard(choice, (store, &saved), self.config).await,
            Order::Repair(repair) => self.repair(repair, (store, &saved), live).await,
            Order::Backup(name) => self.back_up(name, store).await,
            Order::Restore(name) => self.restore(name, store).await,
        };
        self.source.close().await;
        outcome
    }
}

/// The state is read again, since the session that has ended may have moved it on.
async fn cancel(
    store: &Arc<Store>,
    has_work: bool,
    work_out: impl Fn(&Saved) -> Result<(Vec<Edit>, Answer)>,
) -> Result<Answer> {
    let (edits, answer) = work_out(&store.load(Extent::Whole)?)?;
    if has_work {
        commit(store, edits).await?;
    }
    Ok(answer)
}
