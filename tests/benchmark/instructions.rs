//! The instructions that a row takes in each stage, as valgrind counts them. Unlike a time, that hardly depends on what
//! else the machine is doing.

use std::fs;

use crate::output::Output;
use crate::source::Database;
use crate::subject::{self, CATCH_UP};
use crate::support::{OUTPUT, Pipeline, binary, succeed};

/// Each with parts of its functions' names. The first stage that matches has a function, and the last has the rest.
const STAGES: [(&str, &[&str]); 5] = [
    ("encode", &["tailrace::format", "tailrace::change::json", "tailrace::change::id"]),
    ("decode", &["tailrace::source", "crc32fast", "itoa", "zmij"]),
    // Compiled Wasm has no names.
    ("plugins", &["tailrace::plugin", "tailrace::pipeline::transform", "wasmtime", "???"]),
    ("copies", &["memcpy", "memmove"]),
    ("other", &[""]),
];

type Counts = [f64; STAGES.len()];

pub fn count(database: Database, rows: usize) {
    let source = database.with_rows(rows);
    let pipeline = subject::masking(source.db(), "*");
    // Valgrind shows a processor of its own, for which the plugins are compiled anew.
    succeed(pipeline.program("valgrind").arg("--tool=none").arg(binary()).arg("check"));

    let snapshot = run(&pipeline, rows);
    let start_and_stop = run(&pipeline, 0);
    source.write_backlog(rows);
    let stream = run(&pipeline, rows);

    println!("{:10}{}{:>9}", "a row of", STAGES.map(|(stage, _)| format!("{stage:>9}")).concat(), "all");
    for (phase, counts) in [("snapshot", snapshot), ("stream", stream)] {
        let each: Counts = std::array::from_fn(|stage| (counts[stage] - start_and_stop[stage]) / rows as f64);
        println!("{phase:10}{}{:9.0}", each.map(|count| format!("{count:9.0}")).concat(), each.iter().sum::<f64>());
    }
}

fn run(pipeline: &Pipeline, rows: usize) -> Counts {
    let mut valgrind = pipeline.program("valgrind");
    valgrind.args(["--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts"]);
    succeed(valgrind.arg(binary()).args(CATCH_UP));
    Output::take(&pipeline.path(OUTPUT)).assert_masked(rows);

    // A function's name is followed by its counts, each after the number of a line.
    let (mut counts, mut stage) = (Counts::default(), 0);
    for line in fs::read_to_string(pipeline.path("counts")).unwrap().lines() {
        if let Some(name) = line.strip_prefix("fn=") {
            stage = STAGES.iter().position(|(_, parts)| parts.iter().any(|part| name.contains(part))).unwrap();
        } else if line.starts_with(|first: char| first.is_ascii_digit()) {
            counts[stage] += line.split(' ').nth(1).unwrap().parse::<f64>().unwrap();
        }
    }
    counts
}
