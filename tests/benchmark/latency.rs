//! From a commit to the file, at a steady rate of transactions of one row.
//!
//! A delay starts just before the writer sends its statement, so for each contender it includes the commit itself.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::debezium::Debezium;
use crate::output::{Follower, Output, numbered_insert};
use crate::report::{Goal, judge, judge_ratio, percentile};
use crate::source::{Database, Source};
use crate::subject;
use crate::support::{OUTPUT, Run};

const BETWEEN_COMMITS: Duration = Duration::from_millis(1);
/// Commits a second, below which the run is not of the stated load.
const LEAST_RATE: f64 = 950.0;
const TIMED_COMMITS: usize = 10_000;
const WARM_UP_COMMITS: usize = 2_000;
/// Java compiles a method fully once it has been called 15,000 times.
const JAVA_WARM_UP_COMMITS: usize = 20_000;
/// Their arrival shows that a contender has its position in the log.
const SNAPSHOT_ROWS: usize = 10;

pub fn compare(database: Database, with_debezium: bool) {
    let source = database.with_rows(SNAPSHOT_ROWS);
    let pipeline = subject::masking(source.db(), "*");
    let own = time(&*source, pipeline.start(), &pipeline.path(OUTPUT), WARM_UP_COMMITS);
    judge("tailrace, p99", &own.summary(), own.p99, "ms", Goal::Under(10.0));
    if with_debezium {
        source.db().sql("TRUNCATE TABLE disputes");
        let debezium = Debezium::new(&*source, "poll.interval.ms=1");
        let other = time(&*source, Run::spawn(&mut debezium.command()), &debezium.output(), JAVA_WARM_UP_COMMITS);
        println!("{:36}{:50}{:9.2} ms", "Debezium, p99", other.summary(), other.p99);
        judge_ratio("p99 to Debezium's", &[[own.p99, other.p99]], "ms", 2, Goal::Under(1.0));
    }
}

/// In milliseconds.
struct Delays {
    p50: f64,
    p99: f64,
    worst: f64,
    /// The commits a second that the writer achieved.
    rate: f64,
}

impl Delays {
    fn summary(&self) -> String {
        let Self { p50, worst, rate, .. } = self;
        format!("p50 {p50:.2} ms, worst {worst:.2}, {rate:.0} commits/s")
    }
}

fn time(source: &dyn Source, mut contender: Run, output: &Path, warm_up: usize) -> Delays {
    contender.wait_until("it has read the table", |_| fs::metadata(output).is_ok_and(|file| file.len() > 0));
    // Or the sink's syncs would wait for the disk to take the new server.
    rustix::fs::sync();
    let (mut write, mut follower, commits) = (source.writer(), Follower::open(output), warm_up + TIMED_COMMITS);
    let arrivals = thread::spawn(move || (0..commits).map(|number| follower.arrival(number)).collect::<Vec<_>>());

    // The schedule is absolute, so a late commit does not delay the others. The timed ones get a schedule of their own,
    // and don't make up for a slow warm-up.
    let mut sent = Vec::with_capacity(commits);
    for numbers in [0..warm_up, warm_up..commits] {
        let mut due = Instant::now();
        for statement in numbers.map(numbered_insert) {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            sent.push(Instant::now());
            write(&statement);
            due += BETWEEN_COMMITS;
        }
    }
    let rate = TIMED_COMMITS as f64 / sent[warm_up].elapsed().as_secs_f64();
    let arrivals = arrivals.join().unwrap_or_else(|_| panic!("the output is wrong:\n{}", contender.stderr()));
    contender.kill();
    Output::take(output).assert_masked(SNAPSHOT_ROWS + commits);
    assert!(rate >= LEAST_RATE, "the server took only {rate:.0} commits a second");

    let timed = arrivals.into_iter().zip(sent).skip(warm_up);
    let delays: Vec<f64> = timed.map(|(arrived, sent)| (arrived - sent).as_secs_f64() * 1000.0).collect();
    let [p50, p99, worst] = [50, 99, 100].map(|percent| percentile(delays.iter().copied(), percent));
    Delays { p50, p99, worst, rate }
}
