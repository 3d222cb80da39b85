//! Times tailrace beside the server's own client and Debezium, on the same rows in one run. docs/performance.md has the
//! method.
//!
//! `cargo bench --bench benchmark -- [postgres|mysql] [ROWS] [--without-debezium]`
//!
//! With `--incremental`, it instead times the stream beside a snapshot on request. With `--lookup`, it times
//! that transform with one worker and with many, and ROWS is for each worker. With `copy`, it times the `postgres` sink
//! beside a subscription. With `fleet`, it measures many quiet pipelines, and ROWS is their number.

mod copy;
mod debezium;
mod fleet;
mod incremental;
mod lookup;
mod measure;
mod mysql;
mod postgres;
mod source;
#[path = "../support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::fs::File;
use std::num::NonZeroUsize;

use self::debezium::Debezium;
use self::measure::{Cost, measure};
use self::mysql::Mysql;
use self::postgres::Postgres;
use self::source::Source;
use self::support::{OUTPUT, Pipeline};

const USAGE: &str = "usage: [postgres|mysql|copy|fleet] [--without-debezium|--incremental|--lookup] [ROWS]";

fn main() {
    let (mut rows, mut on_mysql, mut with_debezium) = (None, false, true);
    let (mut is_incremental, mut is_lookup, mut is_copy) = (false, false, false);
    let mut is_fleet = false;
    for word in std::env::args().skip(1) {
        match word.as_str() {
            "postgres" | "mysql" => on_mysql = word == "mysql",
            "copy" => is_copy = true,
            "fleet" => is_fleet = true,
            "--without-debezium" => with_debezium = false,
            "--incremental" => is_incremental = true,
            "--lookup" => is_lookup = true,
            "--bench" => {} // from cargo
            _ => rows = Some(word.parse::<NonZeroUsize>().expect(USAGE).get().next_multiple_of(10)),
        }
    }
    let source_with = |rows| -> Box<dyn Source> {
        if on_mysql { Box::new(Mysql::with_rows(rows)) } else { Box::new(Postgres::with_rows(rows)) }
    };
    if is_copy {
        assert!(!on_mysql, "copy runs on PostgreSQL only");
        copy::compare(rows.unwrap_or(1_000_000));
    } else if is_fleet {
        assert!(!on_mysql, "fleet runs on PostgreSQL only");
        fleet::measure(rows.unwrap_or(50));
    } else if is_lookup {
        assert!(!on_mysql, "--lookup runs on PostgreSQL only");
        lookup::compare(rows.unwrap_or(500));
    } else if is_incremental {
        incremental::compare(rows.unwrap_or(10_000_000), source_with);
    } else {
        let rows = rows.unwrap_or(1_000_000);
        race(&*source_with(rows), rows, with_debezium);
    }
}

fn race(source: &dyn Source, rows: usize, with_debezium: bool) {
    let mut pipeline = Pipeline::new(source.db());
    let mask = format!("[[transform]]\nplugin = 'mask'\nconfig.columns = ['{}.*.email']", source.db().schema());
    pipeline.transforms(&mask).command(&["check"]).succeeds();
    let debezium = with_debezium.then(|| Debezium::new(source));
    let copied = pipeline.path("floor");

    println!("{:20}{:>10}{:>10}{:>8}{:>10}", "", "rows/s", "of floor", "CPU s", "peak MiB");
    for work in ["snapshot", "stream"] {
        let mut floor = if work == "snapshot" {
            source.snapshot_floor(&pipeline)
        } else {
            source.write_backlog(rows);
            source.stream_floor(&pipeline)
        };
        let floor = measure(floor.stdout(File::create(&copied).unwrap()), &copied, None);
        let report = |name: &str, cost: &Cost| {
            let (rate, share) = (rows as f64 / cost.seconds, floor.seconds / cost.seconds);
            println!("{work:10}{name:10}{rate:10.0}{share:10.2}{:8.2}{:10}", cost.cpu_seconds, cost.peak_mib);
        };
        report("floor", &floor);

        let (mut run, output) = (pipeline.program(env!("CARGO_BIN_EXE_tailrace")), pipeline.path(OUTPUT));
        report("tailrace", &measure(run.args(["run", "--until-caught-up", "--log-level=error"]), &output, None));
        let is_masked_row = |line: &String| !line.contains(r#""op":"schema""#) && !line.contains("@example.com");
        let lines = std::io::BufRead::lines(std::io::BufReader::new(File::open(&output).unwrap()));
        assert_eq!(lines.map(Result::unwrap).filter(is_masked_row).count(), rows);
        std::fs::remove_file(output).unwrap();

        if let Some(debezium) = &debezium {
            report("debezium", &debezium.measure(rows));
        }
    }
}
