//! What a pipeline costs while it has caught up and nothing is written to its source.

use std::collections::HashMap;
use std::ffi::OsString;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use crate::measure::process_figure;
use crate::output::{Follower, Output, numbered_insert};
use crate::report::{Goal, judge};
use crate::source::Database;
use crate::subject;
use crate::support::{OUTPUT, Pipeline, STATE};

/// Up to 15 s after a write, PostgreSQL logs a record of its own, and the position moves past that.
const SETTLING: Duration = Duration::from_secs(19);
const WINDOW: Duration = Duration::from_secs(15);
/// Enough to fill the queues, so that memory which is kept after a busy time shows.
const SNAPSHOT_ROWS: usize = 100_000;

pub fn measure(database: Database) {
    let source = database.with_rows(SNAPSHOT_ROWS);
    let mut pipeline = subject::masking(source.db(), "*");
    pipeline.name("shop");
    let run = pipeline.start_streaming();
    let process = pipeline.status()["process"].as_u64().unwrap();
    let mut follower = Follower::open(&pipeline.path(OUTPUT));
    let mut deliver = |number| {
        source.db().sql(&numbered_insert(number));
        follower.arrival(number);
    };

    deliver(0);
    thread::sleep(SETTLING);
    let before = Sample::take(&pipeline, process);
    thread::sleep(WINDOW);
    let after = Sample::take(&pipeline, process);
    let resident_mib = process_figure(process, "status", "VmRSS:") / 1024.0;
    // A pipeline that had stopped listening would be cheap too.
    deliver(1);
    run.stop();
    Output::take(&pipeline.path(OUTPUT)).assert_masked(SNAPSHOT_ROWS + 2);

    let (cpu_seconds, seconds) = (after.cpu_seconds_since(&before), (after.time - before.time).as_secs_f64());
    let figures = format!("{:.1} ms in {seconds:.0} s", cpu_seconds * 1000.0);
    judge("share of a core", &figures, 100.0 * cpu_seconds / seconds, "%", Goal::Under(1.0));
    judge("resident memory", "", resident_mib, "MiB", Goal::Under(40.0));
    judge("written to disk", "", after.bytes_written - before.bytes_written, "bytes", Goal::AtMost(0.0));
    // The kernel counts no bytes for a folder that is in memory.
    let changed = after.modified.iter().zip(&before.modified).filter(|(after, before)| after != before).count();
    judge("files modified", "of the state and the output", changed as f64, "files", Goal::AtMost(0.0));
}

struct Sample {
    time: Instant,
    /// On a core, by thread. The process's own total is only in ticks of 10 ms.
    nanoseconds: HashMap<OsString, u64>,
    bytes_written: f64,
    modified: [SystemTime; 2],
}

impl Sample {
    fn take(pipeline: &Pipeline, process: u64) -> Self {
        let on_core = |thread: fs::DirEntry| {
            // It may have ended since it was listed.
            let figures = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.file_name(), figures.split(' ').next()?.parse().ok()?))
        };
        let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap();
        let nanoseconds: HashMap<OsString, u64> = threads.flatten().filter_map(on_core).collect();
        assert!(nanoseconds.values().any(|&time| time > 0), "this kernel does not time threads");
        Self {
            time: Instant::now(),
            nanoseconds,
            bytes_written: process_figure(process, "io", "write_bytes:"),
            modified: [STATE, OUTPUT].map(|file| fs::metadata(pipeline.path(file)).unwrap().modified().unwrap()),
        }
    }

    fn cpu_seconds_since(&self, earlier: &Self) -> f64 {
        let since = |(thread, time): (&OsString, &u64)| time - earlier.nanoseconds.get(thread).unwrap_or(&0);
        self.nanoseconds.iter().map(since).sum::<u64>() as f64 / 1e9
    }
}
