//! How long a pipeline that has its state and its compiled plugins takes to deliver a row that waits in the log.

use std::time::Instant;

use crate::output::{Follower, Output, numbered_insert};
use crate::report::{Goal, judge, median, percentile};
use crate::source::Database;
use crate::subject;
use crate::support::OUTPUT;

const STARTS: usize = 7;
const SNAPSHOT_ROWS: usize = 10;

pub fn measure(database: Database) {
    let source = database.with_rows(SNAPSHOT_ROWS);
    let pipeline = subject::masking(source.db(), "*");
    pipeline.catch_up();
    let mut follower = Follower::open(&pipeline.path(OUTPUT));
    let milliseconds: [f64; STARTS] = std::array::from_fn(|number| {
        source.db().sql(&numbered_insert(number));
        rustix::fs::sync();
        let began = Instant::now();
        let run = pipeline.start();
        let taken = follower.arrival(number) - began;
        run.stop();
        taken.as_secs_f64() * 1000.0
    });
    Output::take(&pipeline.path(OUTPUT)).assert_masked(SNAPSHOT_ROWS + STARTS);
    let figures = format!("the median of {STARTS}; the worst took {:.0} ms", percentile(milliseconds, 100));
    judge("warm start to the first row", &figures, median(milliseconds), "ms", Goal::Under(300.0));
}
