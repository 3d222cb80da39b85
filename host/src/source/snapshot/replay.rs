//! Replays dead letters, a few at a time.
//!
//! A letter's row is older than what the sinks have had since, so its key is read again after it. One mark sends the
//! rows, removes their letters and stores the jobs that read their keys. So a crash can repeat a letter, but can't lose
//! one or leave an old row standing.

use std::collections::{BTreeMap, BTreeSet};

use super::read::literals;
use super::{Scan, Stream, Turns};
use crate::change::{Audience, Batch, Errand, Shape, TableId};
use crate::checkpoint::{Job, Key, Letter, Replay};
use crate::error::Result;

/// Each key's literals, with its values.
pub(super) type Keys = BTreeMap<Key, Vec<String>>;

#[derive(Default)]
pub struct Replaying {
    /// The key of the last letter that the current request has dealt with.
    after: String,
    /// The mark that removes it. Until then, another request could find it too.
    removed_by: u64,
    /// The table of the next letter, if that has a job.
    awaited: Option<TableId>,
    /// The tables that have been warned of.
    warned: BTreeSet<TableId>,
}

/// `None` unless each of them can be read again.
pub(super) fn keys_of(keys: &[Vec<String>], shape: &Shape, scan: &impl Scan) -> Option<Keys> {
    keys.iter().map(|values| Some((literals(values, shape, scan)?, values.clone()))).collect()
}

impl<S: Scan> Turns<S> {
    /// Goes on with the first request, which is a replay. Returns the tables that it has given jobs.
    pub(super) async fn replay(&mut self, stream: &mut impl Stream, has_caught_up: bool) -> Result<Vec<TableId>> {
        let (roster, outlet) = stream.parts();
        let is_free = self.replaying.awaited.is_none_or(|id| !roster.jobs().contains_key(&id))
            && self.replaying.removed_by <= self.links.committed.borrow().sequence;
        let is_due = |replay: &&Replay| {
            is_free && (replay.epoch != outlet.epoch() || replay.place <= outlet.place() || has_caught_up)
        };
        let first = roster.requests().values().next().and_then(|request| request.replay.as_ref());
        let Some(replay) = first.filter(is_due).cloned() else { return Ok(Vec::new()) };
        let letters = (self.links.letters)(&replay, &self.replaying.after)?;
        if letters.is_empty() {
            roster.take_request();
            self.replaying = Replaying::default();
            tracing::info!("replayed the dead letters of the {}", replay.stage);
        }

        let mut keys: BTreeMap<TableId, Keys> = BTreeMap::new();
        for (may_send, letter) in &letters {
            if !self.send_letter(stream, (*may_send, letter), &mut keys) {
                break;
            }
            self.replaying.after = letter.key();
        }
        let (roster, outlet) = stream.parts();
        self.replaying.removed_by = outlet.next_sequence();
        let tables: Vec<TableId> = keys.keys().copied().collect();
        for (id, keys) in keys {
            let name = roster.captured(id).map(|table| table.shape.to_string()).unwrap_or_default();
            roster.set_job(id, Some(Job::correcting(name, keys, replay.stage.sink())));
            self.job_added(id, outlet.next_sequence());
        }
        if letters.first().is_none_or(|(_, first)| first.key() <= self.replaying.after) {
            stream.send(true).await;
        } else {
            self.replaying.removed_by = 0;
        }
        Ok(tables)
    }

    /// False if its table can't be read yet, or is being read.
    fn send_letter(
        &mut self,
        stream: &mut impl Stream,
        (may_send, letter): (bool, &Letter),
        keys: &mut BTreeMap<TableId, Keys>,
    ) -> bool {
        let (Letter { stage, row, .. }, id) = (letter, letter.row.origin.table);
        let Some(table) = stream.roster().captured(id) else {
            if self.replaying.warned.insert(id) {
                tracing::warn!(
                    "the dead letters of {} stay, since that table is no longer captured; `tailrace dead-letters \
                     drop` removes them",
                    row.shape
                );
            }
            return true;
        };
        self.replaying.awaited = Some(id);
        let scan = stream.scan(table).filter(|_| !stream.roster().jobs().contains_key(&id));
        let (shape, Some(scan)) = (table.shape.clone(), scan) else { return false };
        let is_withheld = !may_send && row.errand != Errand::Correcting;
        if is_withheld && self.replaying.warned.insert(id) {
            tracing::warn!(
                "the dead letters of {} stay and are not sent, since what the transforms hide has changed. Any keys \
                 that they have are read again; `tailrace dead-letters drop` then removes them",
                row.shape
            );
        }
        match row.origin.fits(&shape).then(|| keys_of(&row.origin.keys, &shape, &scan)).flatten() {
            Some(own) => keys.entry(id).or_default().extend(own),
            None if self.replaying.warned.insert(id) => tracing::warn!(
                "the replayed rows of {shape} can't be read again by a key, so they may outlive newer ones; \
                 `tailrace snapshot start {shape} --replace{}` sets that right",
                stage.sink().map(|name| format!(" --sink {name}")).unwrap_or_default()
            ),
            None => {}
        }
        if is_withheld {
            return true;
        }
        let (roster, outlet) = stream.parts();
        // Reading its key is all that a refused correction needs.
        if row.errand != Errand::Correcting {
            let audience = stage.sink().map_or(Audience::All, Audience::Only);
            // This gives the stage the table's present shape.
            outlet.announce(&shape, audience.clone());
            outlet.unlogged(Batch { audience, errand: Errand::Returning(stage.clone()), ..row.to_batch() });
        }
        roster.remove_letter(letter.key());
        true
    }
}
