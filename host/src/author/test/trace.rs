//! Follows rows into a sink's destination, whose format is unknown.
//!
//! A row is known there by one word: its id, or a part of a value that no other row has. Only a row whose word arrived
//! in the run that the author has approved is followed, so a sink is free to leave rows and columns out.

use rustc_hash::{FxHashMap, FxHashSet};

use super::feed::Feed;
use super::output::{is_output, is_text};
use super::trial::Trial;
use super::world::Act;
use crate::change::{Batch, Event};
use crate::config::Role;
use crate::error::Result;

pub type Words = FxHashSet<Vec<u8>>;
/// How often each followed row has arrived.
pub type Counts = Vec<usize>;

/// Short ones would also be met by chance, as counts and sizes.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_telling = |word: &&[u8]| word.len() >= if word.iter().any(u8::is_ascii_alphabetic) { 3 } else { 5 };
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'-').filter(is_telling)
}

#[derive(Clone, Copy, PartialEq)]
enum Destination {
    /// Requests that succeeded, and files.
    Lasting,
    Printed,
}

pub struct Followed {
    pub id: String,
    /// As messages name it.
    pub name: String,
    word: Vec<u8>,
    /// How often the word arrives when the row does once.
    pub usual: usize,
}

pub struct Trace {
    pub rows: Vec<Followed>,
    destination: Destination,
}

impl Trace {
    pub fn new(feed: &Feed, approved: &Trial) -> Result<Self> {
        let lasting = Self::through(Destination::Lasting, feed, approved)?;
        if lasting.rows.is_empty() { Self::through(Destination::Printed, feed, approved) } else { Ok(lasting) }
    }

    fn through(destination: Destination, feed: &Feed, approved: &Trial) -> Result<Self> {
        let (arrived, rows) = (tally(destination, approved)?, Vec::from_iter(feed.rows()));
        let own_words = |index: usize| {
            let (batch, event) = rows[index];
            let cells = batch.image(event, event.after.or(event.before)).unwrap_or_default();
            cells.iter().filter_map(move |cell| cell.bytes(&batch.data)).flat_map(words)
        };
        let mut owners = FxHashMap::default();
        for index in 0..rows.len() {
            for word in own_words(index) {
                owners.entry(word).or_insert(Some(index)).take_if(|owner| *owner != index);
            }
        }
        let follow = |(index, &(batch, event)): (usize, &(&Batch, &Event))| {
            let id = batch.id(event);
            let mut candidates = own_words(index).filter(|word| owners[word] == Some(index));
            let word = match arrived.contains_key(id.as_bytes()) {
                true => id.as_bytes(),
                false => candidates.find(|word| arrived.contains_key(*word))?,
            };
            Some(Followed { usual: arrived[word], word: word.into(), name: batch.name(event), id })
        };
        Ok(Self { rows: rows.iter().enumerate().filter_map(follow).collect(), destination })
    }

    pub fn counts(&self, trial: &Trial) -> Result<Counts> {
        let arrived = tally(self.destination, trial)?;
        Ok(self.rows.iter().map(|row| arrived.get(&row.word).copied().unwrap_or(0)).collect())
    }

    pub fn words(&self) -> Words {
        self.rows.iter().map(|row| row.word.clone()).collect()
    }
}

fn tally(destination: Destination, trial: &Trial) -> Result<FxHashMap<Vec<u8>, usize>> {
    let mut counts = FxHashMap::default();
    let mut count = |text: &[u8]| {
        // What is packed or compressed shows a word in one run and not in another.
        if is_text(text) {
            words(text).for_each(|word| *counts.entry(word.to_vec()).or_default() += 1);
        }
    };
    for act in trial.world.journal().acts.iter().filter(|act| is_output(act, Role::Sink)) {
        match (act, destination) {
            (Act::Requested(exchange), Destination::Lasting) if exchange.status.is_success() => {
                count(exchange.url.as_bytes());
                count(&exchange.body);
            }
            (Act::Said(_, text), Destination::Printed) => count(text),
            _ => {}
        }
    }
    if destination == Destination::Lasting {
        trial.world.folder.changes()?.values().for_each(|content| count(content));
    }
    Ok(counts)
}
