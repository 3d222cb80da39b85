//! Reads a contender's file of JSON lines: as it grows, to time a row, and at the end, to check the run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use memchr::memmem::{self, Finder};

const BETWEEN_LOOKS: Duration = Duration::from_micros(100);
/// Only a hang keeps a row away for this long.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Default)]
pub struct Output {
    pub bytes: usize,
    pub rows: usize,
    /// The rows that show an email address.
    pub unmasked: usize,
    /// Of the rows' new values, whatever the order of the rows.
    pub digest: u64,
}

impl Output {
    /// Reads the file and removes it, since it may have several GB.
    pub fn take(path: &Path) -> Self {
        let [schema, address, after] = [r#""op":"schema""#, "@example.com", r#""after":{"#].map(Finder::new);
        let mut file = BufReader::with_capacity(128 << 10, File::open(path).unwrap());
        let (mut output, mut line) = (Self::default(), Vec::new());
        while file.read_until(b'\n', &mut line).unwrap() > 0 {
            output.bytes += line.len();
            if schema.find(&line).is_none() {
                output.rows += 1;
                output.unmasked += usize::from(address.find(&line).is_some());
                let values = &line[after.find(&line).unwrap_or(line.len())..];
                output.digest += u64::from(crc32fast::hash(&values[..memchr::memchr(b'}', values).unwrap_or(0)]));
            }
            line.clear();
        }
        fs::remove_file(path).unwrap();
        output
    }

    #[track_caller]
    pub fn assert_masked(&self, rows: usize) {
        assert_eq!((self.rows, self.unmasked), (rows, 0), "the rows, and those of them that are not masked");
    }
}

/// The statement that inserts a row for which a [`Follower`] can wait.
pub fn numbered_insert(number: usize) -> String {
    format!("INSERT INTO disputes (id, email, memo) VALUES ({number}, 'payer@example.com', 'number {number}')")
}

pub struct Follower {
    file: BufReader<File>,
    /// What has come of a line that has not ended.
    line: Vec<u8>,
}

impl Follower {
    pub fn open(path: &Path) -> Self {
        Self { file: BufReader::new(File::open(path).unwrap()), line: Vec::new() }
    }

    /// When the whole line of this [`numbered_insert`] could be read. It must be the next of them.
    pub fn arrival(&mut self, number: usize) -> Instant {
        const MARK: &[u8] = br#""memo":"number "#;
        let began = Instant::now();
        loop {
            self.file.read_until(b'\n', &mut self.line).unwrap();
            let now = Instant::now();
            if !self.line.ends_with(b"\n") {
                assert!(now - began < PATIENCE, "row {number} never came");
                thread::sleep(BETWEEN_LOOKS);
                continue;
            }
            let line = std::mem::take(&mut self.line);
            if let Some(at) = memmem::find(&line, MARK) {
                let is_next = line[at + MARK.len()..].starts_with(format!("{number}\"").as_bytes());
                assert!(is_next, "row {number} was due, and not {}", String::from_utf8_lossy(&line));
                return now;
            }
        }
    }
}
