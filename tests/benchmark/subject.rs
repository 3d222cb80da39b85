//! tailrace, as most works set it up and run it.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::measure::{Cost, measure};
use crate::output::Output;
use crate::support::{OUTPUT, Pipeline, Server};

pub const CATCH_UP: [&str; 3] = ["run", "--until-caught-up", "--log-level=error"];
/// The goal for peak memory on an ordinary table.
pub const PEAK_MIB: f64 = 80.0;

/// A pipeline from the tables that match a glob into a file, with its plugins already compiled.
pub fn pipeline(db: &Server, tables: &str, transforms: &str) -> Pipeline {
    // With a name of its own, each has a slot of its own, so several can drain one backlog.
    static MADE: AtomicUsize = AtomicUsize::new(0);
    let mut pipeline = Pipeline::new(db);
    pipeline.name(&format!("shop{}", MADE.fetch_add(1, Ordering::Relaxed)));
    pipeline.source("tables", &format!("['{}.{tables}']", db.schema()));
    pipeline.transforms(transforms).command(&["check"]).succeeds();
    pipeline
}

/// A [`pipeline`] that masks the column `email`.
pub fn masking(db: &Server, tables: &str) -> Pipeline {
    pipeline(db, tables, &format!("[[transform]]\nplugin = 'mask'\nconfig.columns = ['{}.*.email']", db.schema()))
}

/// A [`masking`] pipeline for which all that is written from now on is a backlog.
pub fn masking_from_now(db: &Server, tables: &str) -> Pipeline {
    let mut pipeline = masking(db, tables);
    pipeline.source("start", "'latest'").catch_up();
    std::fs::remove_file(pipeline.path(OUTPUT)).ok();
    pipeline
}

/// Runs it until it has caught up, and takes its output.
pub fn drain(pipeline: &Pipeline) -> (Cost, Output) {
    let path = pipeline.path(OUTPUT);
    (measure(&mut pipeline.tailrace(&CATCH_UP), &path, None), Output::take(&path))
}

/// As [`drain`], for a run that must give this many rows, all masked.
#[track_caller]
pub fn drain_masked(pipeline: &Pipeline, rows: usize) -> (Cost, Output) {
    let (cost, output) = drain(pipeline);
    output.assert_masked(rows);
    (cost, output)
}
