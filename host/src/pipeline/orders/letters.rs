//! Replaying and dropping dead letters, and cancelling a replay.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::snapshots::{cancel_job, enqueue, progress_hint};
use super::{Answer, moves};
use crate::change::{Batch, Stage};
use crate::checkpoint::{Edit, Letter, LetterChoice, Manner, Replay, Request, Saved};
use crate::config::Config;
use crate::error::{Error, Result, did_you_mean};
use crate::pipeline::Live;
use crate::pipeline::commit::commit;
use crate::store::Store;

/// Refuses ids that none of these keys has.
pub(super) fn check(choice: &LetterChoice, keys: &[String], config: &Config) -> Result<()> {
    let found: BTreeSet<&str> = keys.iter().filter_map(|key| Some(Letter::parse_key(key)?.0)).collect();
    if let Some(id) = choice.ids.iter().find(|id| !found.contains(id.as_str())) {
        let of = choice.plugin.as_ref().map(|name| format!(" of `{name}`")).unwrap_or_default();
        return Err(Error::setup(format!(
            "there is no dead letter `{id}`{of}; `tailrace dead-letters list` shows them"
        )));
    }
    let names: Vec<&str> = config.plugins().map(|plugin| plugin.name.as_str()).collect();
    match choice.plugin.as_deref().filter(|name| keys.is_empty() && !names.contains(name)) {
        Some(name) => Err(Error::setup(format!("no plugin is named `{name}`{}", did_you_mean(name, names)))),
        None => Ok(()),
    }
}

fn chosen(choice: &LetterChoice, store: &Store, config: &Config) -> Result<Vec<String>> {
    let keys = store.letter_keys(|key| choice.includes(key))?;
    check(choice, &keys, config).map(|()| keys)
}

fn counted(count: usize) -> String {
    if count == 1 { "1 dead letter".into() } else { format!("{count} dead letters") }
}

pub(super) async fn discard(
    choice: &LetterChoice,
    (store, saved): (&Arc<Store>, &Saved),
    config: &Config,
) -> Result<Answer> {
    let keys = chosen(choice, store, config)?;
    let done = format!("dropped {}", counted(keys.len()));
    let at = saved.pipeline.as_ref().zip(saved.checkpoint.as_ref());
    let passed = at.map(|(record, checkpoint)| Batch::id_at(record.epoch, checkpoint.place)).unwrap_or_default();
    commit(store, vec![Edit::DropLetters { keys, passed }]).await?;
    Ok(Answer { done, warnings: Vec::new() })
}

pub(super) async fn replay(
    choice: &LetterChoice,
    (store, saved): (&Arc<Store>, &Saved),
    config: &Config,
    live: Option<&Live>,
) -> Result<Answer> {
    // How many letters each stage has, and the key of its last.
    let mut stages: BTreeMap<Stage, (usize, String)> = BTreeMap::new();
    for key in chosen(choice, store, config)? {
        if let Some((_, stage)) = Letter::parse_key(&key) {
            let count = stages.get(&stage).map_or(0, |(count, _)| *count);
            stages.insert(stage, (count + 1, key));
        }
    }
    if !stages.is_empty() && saved.is_finished() {
        return Err(moves::finished());
    }
    let (mut requests, mut total, mut warnings) = (Vec::new(), 0, Vec::new());
    for (stage, (count, through)) in stages {
        if !config.has(&stage) {
            warnings.push(format!("the config has no {stage}, so {} can only be dropped", counted(count)));
        } else if let Some(Letter { row, .. }) = store.letters("", 1, |key| key == through)?.pop() {
            let manner = Manner { sink: stage.sink(), ..Manner::default() };
            let replay = Replay { stage, choice: choice.clone(), through, epoch: row.epoch, place: row.place };
            requests.push(Request { tables: Vec::new(), manner, replay: Some(replay), corrections: None });
            total += count;
        }
    }
    match total {
        0 if warnings.is_empty() => Ok(Answer { done: "there is no dead letter to replay".into(), warnings }),
        0 => Err(Error::setup(warnings.join("; "))),
        _ => {
            enqueue(requests, saved, store, live).await?;
            Ok(Answer { done: format!("requested a replay of {}; {}", counted(total), progress_hint(live)), warnings })
        }
    }
}

/// The letters that are not yet removed stay.
pub(super) fn cancellation(saved: &Saved) -> (Vec<Edit>, Answer) {
    let requests = saved.requests.iter().filter(|(_, request)| request.replay.is_some());
    let mut edits: Vec<Edit> = requests.map(|(&number, _)| Edit::Request(number, None)).collect();
    edits.extend(saved.jobs.iter().filter(|(_, job)| job.is_correcting() && !job.is_cancelled).map(cancel_job));
    if edits.is_empty() {
        return (edits, Answer { done: "there was no replay to cancel".into(), warnings: Vec::new() });
    }
    let warning = "a row that was replayed may now outlive a newer one; `tailrace snapshot start TABLE --replace` sets \
                   that right";
    (edits, Answer { done: "cancelled the replay".into(), warnings: vec![warning.into()] })
}
