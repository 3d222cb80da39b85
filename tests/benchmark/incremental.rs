//! What a snapshot on request costs the stream, and whether memory grows with the table.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use memchr::memmem::Finder;

use crate::measure::process_figure;
use crate::report::percentile;
use crate::source::{Database, Source};
use crate::support::{OUTPUT, Pipeline, Session};

const BETWEEN_CHANGES: Duration = Duration::from_millis(20);
/// The most that following the file adds to a delay, on an idle core.
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
/// Only a hang keeps the output from getting further for this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// Measures a tenth of `rows` and then all of them, each on a new server and in a new process.
pub fn compare(database: Database, rows: usize) {
    println!(
        "{:>10}{:>10}{:>9}{:>11}{:>9}{:>10}{:>10}",
        "rows", "rows/s", "changes", "median ms", "p99 ms", "worst ms", "peak MiB"
    );
    let [small, large] = [rows / 10, rows].map(|rows| {
        let Figures { rate, delays, peak_mib } = snapshot_beside_writer(&*database.with_rows(rows), rows);
        let changes = delays.len();
        let [median, p99, worst] = [50, 99, 100].map(|percent| percentile(delays.iter().copied(), percent));
        println!("{rows:10}{rate:10.0}{changes:9}{median:11.1}{p99:9.1}{worst:10.1}{peak_mib:10.1}");
        peak_mib
    });
    println!("ten times the rows took {:.2} times the memory", large / small);
}

struct Figures {
    /// From the start of the command to the last row in the file.
    rate: f64,
    /// In milliseconds, one for each change.
    delays: Vec<f64>,
    peak_mib: f64,
}

fn snapshot_beside_writer(source: &dyn Source, rows: usize) -> Figures {
    let db = source.db();
    let mut pipeline = Pipeline::new(db);
    // This compiles the plugin, which would otherwise be the peak of the first run.
    pipeline.source("start", "'latest'").command(&["check"]).succeeds();
    // Or the sink's syncs would wait for the disk to take the table that was just filled.
    rustix::fs::sync();
    let mut run = pipeline.start_streaming();
    let (mut output, session) = (Follower::open(&pipeline.path(OUTPUT)), db.session());

    let began = Instant::now();
    let request = pipeline.spawn(&["snapshot", "start", &format!("{}.payments", db.schema())]);
    let logs = || request.stderr() + &run.stderr();
    let (keep_writing, ended) = mpsc::channel();
    let writer = thread::spawn(move || write_changes(session, &ended));
    output.follow_until(|output| output.rows >= rows, |output| output.rows, logs);
    let rate = rows as f64 / began.elapsed().as_secs_f64();

    drop(keep_writing);
    output.follow_until(|_| writer.is_finished(), |_| 0, logs);
    let changes = writer.join().unwrap();
    output.follow_until(|output| output.delays.len() >= changes, |output| output.delays.len(), logs);
    request.wait().succeeds();
    run.wait_until("the snapshot ends", |_| pipeline.status()["snapshot"].is_null());
    let peak_mib = process_figure(pipeline.status()["process"].as_u64().unwrap(), "status", "VmHWM:") / 1024.0;
    run.stop();
    while output.advance() {}
    assert_eq!((output.rows, output.delays.len()), (rows, changes));
    Figures { rate, delays: output.delays, peak_mib }
}

/// Commits one row at a time until the sender is dropped, and returns how many.
fn write_changes(mut session: Session, ended: &mpsc::Receiver<()>) -> usize {
    let mut changes = 0;
    loop {
        let next = Instant::now() + BETWEEN_CHANGES;
        changes += 1;
        session.sql(&format!("INSERT INTO disputes (id, state) VALUES ({changes}, 'open')"));
        if ended.recv_timeout(next.saturating_duration_since(Instant::now())) != Err(RecvTimeoutError::Timeout) {
            return changes;
        }
    }
}

/// Reads the output as it grows. It shares the cores with what it measures, so it parses only the writer's lines.
struct Follower {
    file: File,
    /// Small enough to stay in the processor's cache. It begins with `held` bytes of a line that has not ended.
    buffer: Vec<u8>,
    held: usize,
    op: Finder<'static>,
    rows: usize,
    delays: Vec<f64>,
}

impl Follower {
    fn open(path: &Path) -> Self {
        let (file, op) = (File::open(path).unwrap(), Finder::new(r#""op":""#));
        Self { file, buffer: vec![0; 128 << 10], held: 0, op, rows: 0, delays: Vec::new() }
    }

    /// Fails with the `logs` if `progress` stands still.
    fn follow_until(&mut self, done: impl Fn(&Self) -> bool, progress: fn(&Self) -> usize, logs: impl Fn() -> String) {
        let mut last = (progress(self), Instant::now());
        while !done(self) {
            if !self.advance() {
                thread::sleep(BETWEEN_LOOKS);
            }
            if progress(self) != last.0 {
                last = (progress(self), Instant::now());
            }
            assert!(last.1.elapsed() < PATIENCE, "the output has stalled:\n{}", logs());
        }
    }

    /// Returns whether there was anything to read.
    fn advance(&mut self) -> bool {
        let size = self.file.read(&mut self.buffer[self.held..]).unwrap();
        let (now, filled) = (Timestamp::now(), self.held + size);
        let whole = memchr::memrchr(b'\n', &self.buffer[..filled]).map_or(0, |end| end + 1);
        for at in self.op.find_iter(&self.buffer[..whole]) {
            let rest = &self.buffer[at + self.op.needle().len()..whole];
            if rest.starts_with(b"read") {
                self.rows += 1;
            } else if rest.starts_with(b"insert") {
                self.delays.push(now.duration_since(commit_time(rest)).as_secs_f64() * 1000.0);
            }
        }
        self.buffer.copy_within(whole..filled, 0);
        self.held = filled - whole;
        size > 0
    }
}

/// The first `time` in the text. The server took it from this machine's clock, in microseconds.
fn commit_time(text: &[u8]) -> Timestamp {
    let field = &text[memchr::memmem::find(text, br#""time":""#).unwrap()..];
    str::from_utf8(field.split(|&byte| byte == b'"').nth(3).unwrap()).unwrap().parse().unwrap()
}
