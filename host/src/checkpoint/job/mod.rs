//! One table's snapshot: what is left to read, and when it is over.
//!
//! Rows are read at least as new as the stream, and the log is replayed over them. Only the server compares keys, and
//! the ranges cover the whole key space. docs/architecture.md has the argument; the rules for moved keys and for
//! starting over are here. Points of the log are given as [`Place::transaction`](crate::change::Place).

#[cfg(test)]
mod model;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Manner;
use crate::change::Audience;

/// Past this many keys to read again, reading the whole table again takes their place.
const MOST_LISTED: usize = 10_000;

/// A key's values, as the source's SQL literals.
pub type Key = Vec<String>;

/// The keys above `after` and up to `through`. `None` is no bound.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Range {
    pub after: Option<Key>,
    pub through: Option<Key>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The stream waits while it has reads left.
    Blocking,
    Initial,
    Incremental,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Listed {
    key: Key,
    /// The log's head after it was read.
    read_at: Option<u64>,
    /// For a key that gives a `delete` if no row has it: its values, as an [`Origin`](crate::change::Origin) has them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    values: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The table's full name, for `status`.
    pub table: String,
    pub mode: Mode,
    pub rows_read: u64,
    pub rows_expected: u64,
    /// It was asked for by a command. Other jobs are the pipeline's own.
    #[serde(default)]
    pub is_requested: bool,
    /// It reads no more ranges and is not shown, but stays until the stream has passed the reads that it has made.
    #[serde(default)]
    pub is_cancelled: bool,
    #[serde(default)]
    filter: Option<Arc<str>>,
    #[serde(default)]
    sink: Option<Arc<str>>,
    ranges: Vec<Range>,
    listed: Vec<Listed>,
    /// The log's head after the last read of a range.
    ranges_high: u64,
    /// The log's head after the last read of any kind.
    high: u64,
    truncate_first: bool,
    #[serde(default)]
    replaces: bool,
    /// No sink can have been sent a row. That is never known of a stored job: rows go out before they are committed.
    #[serde(skip)]
    untouched: bool,
    /// The sinks' copy is as the stream has kept it, since no read can have begun. The same goes for this.
    #[serde(skip)]
    is_intact: bool,
}

impl Job {
    /// `replace` sends a `truncate` before the first row.
    pub fn new(table: String, mode: Mode, rows_expected: u64, replace: bool) -> Self {
        Self {
            table,
            mode,
            rows_read: 0,
            rows_expected,
            is_requested: false,
            is_cancelled: false,
            filter: None,
            sink: None,
            ranges: vec![Range::default()],
            listed: Vec::new(),
            ranges_high: 0,
            high: 0,
            truncate_first: replace,
            replaces: replace,
            untouched: true,
            is_intact: false,
        }
    }

    pub fn requested(table: String, rows_expected: u64, manner: &Manner) -> Self {
        let job = Self::new(table, manner.mode(), rows_expected, manner.replace);
        Self {
            is_requested: true,
            filter: manner.filter.clone(),
            sink: manner.sink.clone(),
            untouched: false,
            is_intact: true,
            ..job
        }
    }

    /// Reads only these keys. One that no row has gives a `delete`.
    pub fn correcting(table: String, keys: BTreeMap<Key, Vec<String>>, sink: Option<Arc<str>>) -> Self {
        let listed = keys.into_iter().map(|(key, values)| Listed { key, read_at: None, values: Some(values) });
        let job = Self::requested(table, 0, &Manner { sink, ..Manner::default() });
        Self { ranges: Vec::new(), listed: listed.collect(), ..job }
    }

    pub fn is_correcting(&self) -> bool {
        self.listed.iter().any(|listed| listed.values.is_some())
    }

    /// The unread keys that give a `delete` if no row has them.
    pub fn unread_corrections(&self) -> impl Iterator<Item = (&Key, &Vec<String>)> {
        let unread = self.listed.iter().filter(|listed| listed.read_at.is_none());
        unread.filter_map(|listed| Some((&listed.key, listed.values.as_ref()?)))
    }

    /// What the rows of its ranges must satisfy. Listed keys are read regardless.
    pub fn filter(&self) -> Option<&Arc<str>> {
        self.filter.as_ref()
    }

    pub fn audience(&self) -> Audience {
        self.sink.clone().map_or(Audience::All, Audience::Only)
    }

    pub fn sink(&self) -> Option<&str> {
        self.sink.as_deref()
    }

    /// For a keyless table: whether the sinks are not to get its changes, since they may hold only a part of its rows
    /// and a read to come will have them all.
    pub fn withholds_changes(&self) -> bool {
        self.has_reads_left() && !self.is_intact
    }

    /// The sinks that it does not fill, if there are any.
    pub fn bystanders(&self) -> Option<Audience> {
        self.sink.clone().map(Audience::AllBut)
    }

    /// Whether the sinks were sent a `truncate`, or may have been, that the rows still to come would have made good.
    pub fn leaves_a_gap(&self, keyless: bool) -> bool {
        keyless || self.replaces && !self.ranges.is_empty()
    }

    pub fn cancel(&mut self) {
        (self.is_cancelled, self.mode, self.truncate_first) = (true, Mode::Incremental, false);
        self.ranges.clear();
        self.listed.retain(|listed| listed.values.is_none() || listed.read_at.is_some());
    }

    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    pub fn unread_keys(&self) -> impl Iterator<Item = &Key> {
        self.listed.iter().filter(|listed| listed.read_at.is_none()).map(|listed| &listed.key)
    }

    pub fn has_reads_left(&self) -> bool {
        !self.ranges.is_empty() || self.unread_keys().next().is_some()
    }

    /// The stream must reach this before the job can end.
    pub fn high(&self) -> u64 {
        self.high
    }

    /// Called before a read's first row. Returns whether a `truncate` must go first.
    pub fn begin_read(&mut self, keyless: bool) -> bool {
        self.is_intact = false;
        let touched = !std::mem::take(&mut self.untouched);
        std::mem::take(&mut self.truncate_first) || keyless && touched
    }

    /// Cuts a range in two after `key`, and returns the lower part.
    pub fn split(&mut self, range: &Range, key: Key) -> Range {
        let lower = Range { after: range.after.clone(), through: Some(key.clone()) };
        let upper = Range { after: Some(key), through: range.through.clone() };
        if let Some(at) = self.ranges.iter().position(|each| each == range) {
            self.ranges.splice(at..=at, [lower.clone(), upper]);
        }
        lower
    }

    pub fn range_read(&mut self, range: &Range, rows: u64, head: u64) {
        self.ranges.retain(|each| each != range);
        self.rows_read += rows;
        self.ranges_high = self.ranges_high.max(head);
        self.high = self.high.max(head);
    }

    pub fn keys_read(&mut self, keys: &[Key], head: u64) {
        for listed in self.listed.iter_mut().filter(|listed| keys.contains(&listed.key)) {
            listed.read_at = Some(head);
        }
        self.high = self.high.max(head);
    }

    /// The stream, at `now`, moved a row to a new key without all its values. A consumer takes those from the old key,
    /// where the row may be missing or too new, so the new key is read again.
    pub fn key_moved(&mut self, from: &Key, to: Key, now: u64) {
        let in_doubt = |listed: &Listed| listed.read_at.is_none_or(|head| now < head);
        let reading = !self.ranges.is_empty() || now < self.ranges_high;
        if reading || self.listed.iter().any(|listed| listed.key == *from && in_doubt(listed)) {
            self.listed.push(Listed { key: to, read_at: None, values: None });
        }
        if self.listed.len() > MOST_LISTED {
            self.listed.retain(in_doubt);
            if self.listed.len() > MOST_LISTED / 2 {
                // Only a `truncate` can stand in for the deletes that are still owed.
                if self.unread_corrections().next().is_some() { self.start_over() } else { self.read_all_again() }
            }
        }
    }

    /// The stream, at `now`, met a new name or shape for the table.
    pub fn table_changed(&mut self, key_changed: bool, now: u64) {
        if !self.untouched && (key_changed || now < self.high) {
            self.start_over();
        }
    }

    /// The stream, at `now`, goes on in another log, where this one's points mean nothing.
    pub fn log_changed(&mut self, now: u64) {
        self.table_changed(false, now);
        self.listed.retain(|listed| listed.read_at.is_none());
        (self.ranges_high, self.high) = (0, 0);
    }

    pub fn start_over(&mut self) {
        self.read_all_again();
        (self.truncate_first, self.replaces) = (!self.is_cancelled, true);
    }

    /// Rows outside the filter are in doubt too, so that goes.
    fn read_all_again(&mut self) {
        (self.listed, self.filter, self.rows_read) = (Vec::new(), None, 0);
        self.ranges = if self.is_cancelled { Vec::new() } else { vec![Range::default()] };
    }
}
