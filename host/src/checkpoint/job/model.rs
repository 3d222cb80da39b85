//! A source, its log, a job and a sink, interleaved by a seed. The sink's copy must end equal to the source.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

/// A row is a value that the log always carries, and a large one that an update omits.
type Rows = BTreeMap<u8, (u32, Option<u32>)>;

const KEYS: u8 = 12;
/// What a filtered job reads.
const FILTER: std::ops::Range<u8> = 0..6;

#[derive(Clone, Copy)]
enum Change {
    Insert(u8, u32),
    Update { from: u8, to: u8, value: u32 },
    Delete(u8),
}

#[derive(Clone, Default)]
struct Sink {
    copy: Rows,
    /// How many changes of the log it has.
    watermark: usize,
}

/// What a checkpoint holds.
#[derive(Clone)]
struct Progress {
    job: Job,
    streamed: usize,
}

struct World {
    dice: Rng,
    source: Rows,
    log: Vec<Change>,
    live: Progress,
    committed: Progress,
    sink: Sink,
    /// The sink at its last flush, which may be ahead of the checkpoint.
    flushed: Sink,
    /// Rows that a worker has fetched and that have not all gone out. The stream is held meanwhile.
    in_hand: Option<Read>,
}

struct Read {
    range: Option<Range>,
    keys: Vec<Key>,
    rows: Rows,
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

fn holds(range: &Range, number: u8) -> bool {
    range.after < Some(key(number)) && range.through.as_ref().is_none_or(|last| key(number) <= *last)
}

fn first_rows() -> Rows {
    (0..8).map(|number| (number, (0, Some(number.into())))).collect()
}

impl World {
    fn new(seed: u64, job: Job, copy: Rows) -> Self {
        let (live, sink) = (Progress { job, streamed: 0 }, Sink { copy, watermark: 0 });
        let (dice, committed, flushed) = (Rng::with_seed(seed), live.clone(), sink.clone());
        Self { dice, source: first_rows(), log: Vec::new(), live, committed, sink, flushed, in_hand: None }
    }

    fn write(&mut self) {
        let (from, to, value) = (self.dice.u8(..KEYS), self.dice.u8(..KEYS), self.dice.u32(..));
        let change = match (self.source.contains_key(&from), self.dice.u8(..4)) {
            (false, _) => Change::Insert(from, value),
            (true, 0) => Change::Delete(from),
            (true, _) => Change::Update { from, to: if self.source.contains_key(&to) { from } else { to }, value },
        };
        apply(&mut self.source, change);
        self.log.push(change);
    }

    fn stream(&mut self) {
        let Progress { job, streamed } = &mut self.live;
        let change = self.log[*streamed];
        if let Change::Update { from, to, .. } = change
            && from != to
        {
            job.key_moved(&key(from), key(to), *streamed as u64);
        }
        *streamed += 1;
        if self.sink.watermark < *streamed {
            apply(&mut self.sink.copy, change);
            self.sink.watermark = *streamed;
        }
    }

    fn begin_read(&mut self) {
        let job = &mut self.live.job;
        if job.begin_read(false) {
            self.sink.copy.clear();
        }
        let (keys, mut rows): (Vec<Key>, _) = (job.unread_keys().cloned().collect(), self.source.clone());
        let mut range = self.dice.choice(job.ranges()).cloned().filter(|_| keys.is_empty() || self.dice.bool());
        if let Some(whole) = &range
            && let Some(&last) = rows.keys().filter(|&&number| holds(whole, number)).nth(self.dice.usize(..4))
        {
            range = Some(job.split(whole, key(last)));
        }
        rows.retain(|&number, _| match &range {
            Some(range) => holds(range, number) && (job.filter().is_none() || FILTER.contains(&number)),
            None => keys.contains(&key(number)),
        });
        self.in_hand = Some(Read { range, keys, rows });
    }

    fn go_on_reading(&mut self, mut read: Read) {
        let (job, head) = (&mut self.live.job, self.log.len() as u64);
        match (read.rows.pop_first(), &read.range) {
            (Some((number, row)), _) => {
                self.sink.copy.insert(number, row);
                self.in_hand = Some(read);
            }
            (None, Some(range)) => job.range_read(range, 0, head),
            (None, None) => job.keys_read(&read.keys, head),
        }
    }

    fn crash(&mut self) {
        let job = serde_json::from_str(&serde_json::to_string(&self.committed.job).unwrap()).unwrap();
        self.live = Progress { job, ..self.committed };
        (self.sink, self.in_hand) = (self.flushed.clone(), None);
    }

    fn commit(&mut self) {
        (self.flushed, self.committed) = (self.sink.clone(), self.live.clone());
    }

    fn step(&mut self) {
        let may_read = self.live.job.has_reads_left() && self.live.streamed >= self.sink.watermark;
        match (self.dice.u8(..30), self.in_hand.is_some()) {
            (0..5, _) if self.log.len() < 80 => self.write(),
            (5..13, false) if self.live.streamed < self.log.len() => self.stream(),
            (13..18, false) if may_read => self.begin_read(),
            (5..24, true) => self.in_hand.take().into_iter().for_each(|read| self.go_on_reading(read)),
            (24..26, _) => self.flushed = self.sink.clone(),
            (26..29, _) => self.commit(),
            (29, _) => self.crash(),
            _ => {}
        }
    }

    fn finish_job(&mut self) {
        while self.live.job.has_reads_left() || (self.live.streamed as u64) < self.live.job.high() {
            self.step();
        }
        while self.live.streamed < self.sink.watermark {
            self.stream();
        }
    }

    fn assert_converges(mut self, seed: u64) {
        self.finish_job();
        self.log[self.sink.watermark..].iter().for_each(|&change| apply(&mut self.sink.copy, change));
        assert_eq!(self.sink.copy, self.source, "seed {seed}");
    }
}

fn requested(manner: Manner) -> Job {
    Job::requested("t".into(), 0, &manner)
}

#[test]
fn an_initial_snapshot_fills_an_empty_copy() {
    for seed in 0..2000 {
        World::new(seed, Job::new("t".into(), Mode::Initial, 0, false), Rows::new()).assert_converges(seed);
    }
}

#[test]
fn a_requested_snapshot_mends_stale_and_missing_rows() {
    let stale: Rows = (0..5).map(|number| (number, (99, Some(99)))).collect();
    for seed in 0..2000 {
        World::new(seed, requested(Manner::default()), stale.clone()).assert_converges(seed);
    }
}

#[test]
fn replacing_also_removes_rows_that_the_source_lacks() {
    let stale: Rows = (0..KEYS).map(|number| (number, (99, Some(99)))).collect();
    for seed in 0..2000 {
        World::new(seed, requested(Manner { replace: true, ..Manner::default() }), stale.clone())
            .assert_converges(seed);
    }
}

#[test]
fn a_filtered_snapshot_never_spoils_a_copy_that_is_right() {
    for seed in 0..2000 {
        let job = requested(Manner { filter: Some("low".into()), ..Manner::default() });
        World::new(seed, job, first_rows()).assert_converges(seed);
    }
}

#[test]
fn a_snapshot_that_is_cancelled_at_any_moment_reads_no_more_ranges_and_another_mends_the_copy() {
    for seed in 0..2000 {
        let mut world =
            World::new(seed, requested(Manner { replace: seed % 2 == 0, ..Manner::default() }), Rows::new());
        (0..seed % 60).for_each(|_| world.step());
        world.committed.job.cancel();
        world.crash();
        world.finish_job();
        assert_eq!(world.live.job.ranges(), [], "seed {seed}");
        world.live.job = requested(Manner::default());
        world.commit();
        world.assert_converges(seed);
    }
}

#[test]
fn a_stored_keyless_job_truncates_before_it_reads() {
    let mut job = Job::new("t".into(), Mode::Initial, 0, false);
    let mut stored: Job = serde_json::from_str(&serde_json::to_string(&job).unwrap()).unwrap();
    assert_eq!((job.begin_read(true), job.begin_read(true), stored.begin_read(true)), (false, true, true));
}

#[test]
fn a_filtered_job_that_must_start_over_reads_all_that_its_truncate_removes() {
    let mut job = requested(Manner { filter: Some("low".into()), ..Manner::default() });
    job.table_changed(true, 0);
    assert_eq!((job.filter().cloned(), job.begin_read(false)), (None, true));
}
