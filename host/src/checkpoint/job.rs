//! One table's snapshot: what is left to read, and when it is over.
//!
//! Rows are read at least as new as the stream, and the log is replayed over them. Only the server compares keys, and
//! the ranges cover the whole key space. docs/architecture.md has the argument; the rules for moved keys and for
//! starting over are here. Points of the log are given as [`Place::transaction`](crate::change::Place).

use serde::{Deserialize, Serialize};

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
    Initial,
    Incremental,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Listed {
    key: Key,
    /// The log's head after it was read.
    read_at: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The table's full name, for `status`.
    pub table: String,
    pub mode: Mode,
    pub rows_read: u64,
    pub rows_expected: u64,
    ranges: Vec<Range>,
    listed: Vec<Listed>,
    /// The log's head after the last read of a range.
    ranges_high: u64,
    /// The log's head after the last read of any kind.
    high: u64,
    truncate_first: bool,
    /// No sink can have been sent a row. That is never known of a stored job: rows go out before they are committed.
    #[serde(skip)]
    untouched: bool,
}

impl Job {
    /// `replace` sends a `truncate` before the first row.
    pub fn new(table: String, mode: Mode, rows_expected: u64, replace: bool) -> Self {
        Self {
            table,
            mode,
            rows_read: 0,
            rows_expected,
            ranges: vec![Range::default()],
            listed: Vec::new(),
            ranges_high: 0,
            high: 0,
            truncate_first: replace,
            untouched: true,
        }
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
            self.listed.push(Listed { key: to, read_at: None });
        }
        if self.listed.len() > MOST_LISTED {
            self.listed.retain(in_doubt);
            if self.listed.len() > MOST_LISTED / 2 {
                self.read_all_again();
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
        self.truncate_first = true;
    }

    fn read_all_again(&mut self) {
        (self.ranges, self.listed, self.rows_read) = (vec![Range::default()], Vec::new(), 0);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// A row is a value that the log always carries, and a large one that an update omits.
    type Rows = BTreeMap<u8, (u32, Option<u32>)>;

    #[derive(Clone, Copy)]
    enum Change {
        Insert(u8, u32),
        Update { from: u8, to: u8, value: u32 },
        Delete(u8),
    }

    fn apply(rows: &mut Rows, change: Change) {
        match change {
            Change::Insert(key, value) => drop(rows.insert(key, (value, Some(value)))),
            Change::Delete(key) => drop(rows.remove(&key)),
            Change::Update { from, to, value } => {
                let large = rows.remove(&from).and_then(|(_, large)| large);
                rows.insert(to, (value, large));
            }
        }
    }

    fn key(number: u8) -> Key {
        vec![format!("{number:02}")]
    }

    fn random_change(dice: &mut fastrand::Rng, source: &Rows) -> Change {
        let (from, to, value) = (dice.u8(..12), dice.u8(..12), dice.u32(..));
        match (source.contains_key(&from), dice.u8(..4)) {
            (false, _) => Change::Insert(from, value),
            (true, 0) => Change::Delete(from),
            (true, _) => Change::Update { from, to: if source.contains_key(&to) { from } else { to }, value },
        }
    }

    fn read(job: &mut Job, dice: &mut fastrand::Rng, source: &Rows, copy: &mut Rows, head: u64) {
        job.begin_read(false);
        let keys: Vec<Key> = job.unread_keys().cloned().collect();
        let Some(mut range) = dice.choice(job.ranges()).cloned().filter(|_| keys.is_empty() || dice.bool()) else {
            copy.extend(source.iter().filter(|(number, _)| keys.contains(&key(**number))));
            return job.keys_read(&keys, head);
        };
        let holds = |range: &Range, number: u8| {
            range.after < Some(key(number)) && range.through.as_ref().is_none_or(|last| key(number) <= *last)
        };
        if let Some(&number) = source.keys().filter(|&&number| holds(&range, number)).nth(1) {
            range = job.split(&range, key(number));
        }
        copy.extend(source.iter().filter(|(number, _)| holds(&range, **number)));
        job.range_read(&range, 0, head);
    }

    #[test]
    fn any_interleaving_of_writes_reads_and_crashes_ends_equal_to_the_source() {
        for seed in 0..3000 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let mut source: Rows = (0..8).map(|number| (number, (0, Some(number.into())))).collect();
            let (mut copy, mut log, mut streamed) = (Rows::new(), Vec::new(), 0);
            let mut job = Job::new("t".into(), Mode::Initial, 0, false);
            let mut committed = (job.clone(), copy.clone(), streamed);
            while job.has_reads_left() || (streamed as u64) < job.high() {
                match dice.u8(..20) {
                    0..5 if log.len() < 60 => {
                        log.push(random_change(&mut dice, &source));
                        apply(&mut source, log[log.len() - 1]);
                    }
                    5..12 if streamed < log.len() => {
                        if let Change::Update { from, to, .. } = log[streamed]
                            && from != to
                        {
                            job.key_moved(&key(from), key(to), streamed as u64);
                        }
                        apply(&mut copy, log[streamed]);
                        streamed += 1;
                    }
                    12..16 if job.has_reads_left() => read(&mut job, &mut dice, &source, &mut copy, log.len() as u64),
                    16..19 => committed = (job.clone(), copy.clone(), streamed),
                    19 => (job, copy, streamed) = committed.clone(),
                    _ => {}
                }
            }
            log[streamed..].iter().for_each(|&change| apply(&mut copy, change));
            assert_eq!(copy, source, "seed {seed}");
        }
    }

    #[test]
    fn a_stored_keyless_job_truncates_before_it_reads() {
        let mut job = Job::new("t".into(), Mode::Initial, 0, false);
        let mut stored: Job = serde_json::from_str(&serde_json::to_string(&job).unwrap()).unwrap();
        assert_eq!((job.begin_read(true), job.begin_read(true), stored.begin_read(true)), (false, true, true));
    }
}
