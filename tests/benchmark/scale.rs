//! Whether time grows in step with a table or a transaction, and memory not at all.
//!
//! Loading takes longer than reading, so there is one narrow table, and the two transactions are part of its load.

use crate::measure::{Cost, measure};
use crate::report::{Goal, judge_ratio, median};
use crate::source::{Database, Source};
use crate::subject::{self, CATCH_UP};
use crate::support::{OUTPUT, Pipeline};

/// Peaks of the same work differ by about this much.
const SAME_MEMORY: Goal = Goal::AtMost(1.2);

pub fn compare(database: Database, rows: usize, runs: usize) {
    let source = database.with_rows(1);
    source.db().sql("CREATE TABLE ledger (id bigint PRIMARY KEY, account int, email varchar(80))");
    let mut ledger = Ledger { source: &*source, rows: 0, runs };
    let [small, large] = [rows, 10 * rows].map(|rows| [ledger.transaction(rows / 2), ledger.snapshot(rows)]);
    for (index, what) in [format!("{} changes", 5 * rows), format!("{} rows", 10 * rows)].iter().enumerate() {
        let medians = |figure: fn(&Cost) -> f64| [&large, &small].map(|size| median(size[index].iter().map(figure)));
        let (seconds, peaks) = (medians(|cost| cost.seconds), medians(|cost| cost.peak_mib));
        judge_ratio(&format!("{what}, time to a tenth's"), &[seconds], "s", 2, Goal::AtMost(11.0));
        judge_ratio(&format!("{what}, peak to a tenth's"), &[peaks], "MiB", 0, SAME_MEMORY);
    }
}

struct Ledger<'a> {
    source: &'a dyn Source,
    rows: usize,
    runs: usize,
}

impl Ledger<'_> {
    fn transaction(&mut self, changes: usize) -> Vec<Cost> {
        let pipelines: Vec<_> = (0..self.runs).map(|_| subject::masking_from_now(self.source.db(), "ledger")).collect();
        // A transaction is read whole before its first row is written, so the time can't run from the first output.
        let overhead = median(pipelines.iter().map(start_and_stop));
        self.grow_to(self.rows + changes);
        let drain = |pipeline| {
            let (cost, _) = subject::drain_masked(pipeline, changes);
            assert!(cost.whole_seconds > overhead, "the transaction is too small to time; raise --rows");
            Cost { seconds: cost.whole_seconds - overhead, ..cost }
        };
        pipelines.iter().map(drain).collect()
    }

    fn snapshot(&mut self, rows: usize) -> Vec<Cost> {
        self.grow_to(rows);
        self.source.settle("ledger");
        (0..self.runs).map(|_| subject::drain_masked(&subject::masking(self.source.db(), "ledger"), rows).0).collect()
    }

    fn grow_to(&mut self, rows: usize) {
        self.source.insert_series("ledger", "n, n % 8191, concat('payer', n, '@example.com')", self.rows + 1..=rows);
        self.rows = rows;
    }
}

/// The seconds of a run that has nothing to deliver. Left in, they would flatter the ratio.
fn start_and_stop(pipeline: &Pipeline) -> f64 {
    measure(&mut pipeline.tailrace(&CATCH_UP), &pipeline.path(OUTPUT), None).whole_seconds
}
