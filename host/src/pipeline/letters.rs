//! A stage's dead letters: how they are stored, and how one comes back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;

use super::Pipeline;
use super::live::StageLive;
use crate::change::{Batch, Errand, Shape, Stage, StoredRow};
use crate::checkpoint::Letter;
use crate::clock::text_now;
use crate::config::{OnError, PluginConfig};
use crate::error::{Error, Result};
use crate::plugin::{Letterbox, Plugin, refusal};
use crate::source::{Letters, SetAside};
use crate::store::Store;

/// How many are replayed under one mark.
const REPLAYED: usize = 500;

struct Keeper {
    stage: Stage,
    screens: Vec<String>,
    store: Arc<Store>,
    most_bytes: u64,
    live: Arc<StageLive>,
}

/// Those of the transforms before a stage.
fn screens(transforms: &[Arc<Plugin>], stage: &Stage) -> Vec<String> {
    let earlier = transforms.iter().take_while(|plugin| plugin.config.stage() != *stage);
    earlier.filter_map(|plugin| plugin.profile.screen.clone()).collect()
}

impl Pipeline {
    /// `None` for a plugin that keeps no dead letters.
    pub(super) fn letterbox(
        &self,
        config: &PluginConfig,
        store: &Arc<Store>,
        live: &Arc<StageLive>,
    ) -> Option<Arc<dyn Letterbox>> {
        let (stage, most_bytes) = (config.stage(), self.config.dead_letter_bytes);
        let screens = screens(&self.cast.transforms, &stage);
        let keeper = Keeper { stage, screens, store: store.clone(), most_bytes, live: live.clone() };
        (config.on_error == OnError::DeadLetter).then(|| Arc::new(keeper) as _)
    }

    /// `None` for a source that keeps no dead letters.
    pub(super) fn set_aside(&self, store: &Arc<Store>) -> Option<SetAside> {
        let (store, most) = (store.clone(), self.config.dead_letter_bytes);
        let keep = move |letter: Letter| {
            keep_all(&store, std::slice::from_ref(&letter), most)?;
            tracing::warn!("the message {} is a dead letter: {}", letter.id, letter.reason);
            Ok(())
        };
        self.config.source.keeps_letters.then(|| Arc::new(keep) as _)
    }

    pub(super) fn letters(&self, store: &Arc<Store>) -> Letters {
        let (store, transforms) = (store.clone(), self.cast.transforms.clone());
        Arc::new(move |replay, after| {
            let due = screens(&transforms, &replay.stage);
            let judge = |letter: Letter| (due.iter().all(|screen| letter.screens.contains(screen)), letter);
            Ok(store.letters(after, REPLAYED, |key| replay.includes(key))?.into_iter().map(judge).collect())
        })
    }
}

#[async_trait]
impl Letterbox for Keeper {
    async fn keep(&self, batch: &Batch, reasons: BTreeMap<usize, String>) -> Result<()> {
        let time = text_now();
        let letter = |(&index, reason): (&usize, &String)| Letter {
            id: batch.id(&batch.events[index]),
            stage: self.stage.clone(),
            reason: reason.clone(),
            time: time.clone(),
            row: StoredRow::new(batch, index),
            screens: self.screens.clone(),
        };
        let (letters, store, most) = (Vec::from_iter(reasons.iter().map(letter)), self.store.clone(), self.most_bytes);
        let stored = tokio::task::spawn_blocking(move || keep_all(&store, &letters, most)).await;
        stored.map_err(|cause| Error::failure(cause.to_string()))??;
        self.live.letters.fetch_add(reasons.len() as u64, Ordering::Relaxed);
        for (&index, reason) in reasons.iter().filter(|_| self.live.throttle.admits(&self.live.name)) {
            let (name, reason) = (batch.name(&batch.events[index]), reason.lines().next().unwrap_or_default());
            tracing::warn!("{}: {name} is a dead letter: {reason}", self.stage);
        }
        Ok(())
    }
}

fn keep_all(store: &Store, letters: &[Letter], most_bytes: u64) -> Result<()> {
    if store.add_letters(letters, most_bytes)? {
        return Ok(());
    }
    Err(Error::failure(format!(
        "one more dead letter would be over `dead-letters.max-size`, which is {}. Nothing is lost. See them with \
         `tailrace dead-letters list`; then mend the cause and `replay` them, `drop` them, or raise the limit",
        bytesize::ByteSize(most_bytes)
    )))
}

/// A returning letter as its stage is to have it: in the table's present shape, if the stage knows one.
pub fn arrive(letter: &Batch, present: Option<&Arc<Shape>>) -> Option<Arc<Batch>> {
    let batch = present.map_or_else(|| Some(letter.clone()), |shape| letter.refitted(shape))?;
    Some(Arc::new(Batch { errand: Errand::Replayed, ..batch }))
}

/// For a letter that can't [`arrive`]. The mark that brought it removes it, so it is stored anew.
pub async fn send_back(letter: &Batch, letterbox: Option<&Arc<dyn Letterbox>>, config: &PluginConfig) -> Result<()> {
    const REASON: &str = "its key or its types are no longer its table's; drop it, and take a snapshot of the table";
    let Some(letterbox) = letterbox else { return Err(refusal(letter, 0, REASON).within(config)) };
    letterbox.keep(letter, [(0, REASON.into())].into()).await.map_err(|error| error.within(config))
}
