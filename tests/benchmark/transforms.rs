//! What transforms add to a snapshot, which is the highest rate that they meet.

use std::process::Command;

use crate::measure::Cost;
use crate::report::{Goal, judge_ratio, median};
use crate::subject;
use crate::support::{Server, succeed};

const LEAST_ROUNDS: usize = 3;
const BUILD_FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../plugins");

pub fn compare(db: &Server, rows: usize, runs: usize) {
    build_plugins();
    let chains = [String::new(), chain("pass", 5), chain("rebuild_packed", 1), chain("rebuild", 1)];
    let mut digest = None;
    let mut snapshot = |chain: &String| {
        let (cost, output) = subject::drain(&subject::pipeline(db, "payments", chain));
        assert_eq!(output.rows, rows);
        assert_eq!(output.digest, *digest.get_or_insert(output.digest), "the rows differ after:\n{chain}");
        cost
    };
    // In turn, so that a change in the machine's speed falls on all of them.
    let rounds: Vec<[Cost; 4]> = (0..runs.max(LEAST_ROUNDS)).map(|_| chains.each_ref().map(&mut snapshot)).collect();

    let rate = |cost: &Cost| rows as f64 / cost.seconds;
    println!("{:20}{:>10}{:>8}{:>10}", "", "rows/s", "CPU s", "peak MiB");
    for (index, name) in ["none", "five pass-through", "rebuild, packed", "rebuild, by row"].into_iter().enumerate() {
        let costs = || rounds.iter().map(|round| &round[index]);
        let cpu_seconds = median(costs().map(|cost| cost.cpu_seconds));
        let peak_mib = median(costs().map(|cost| cost.peak_mib));
        println!("  {name:18}{:10.0}{cpu_seconds:8.2}{peak_mib:10.0}", median(costs().map(rate)));
    }
    let rates: Vec<_> = rounds.iter().map(|[none, passed, ..]| [rate(passed), rate(none)]).collect();
    judge_ratio("five pass-through, rate to none's", &rates, "rows/s", 0, Goal::AtLeast(0.9));
    for (index, what) in [(2, "rebuild, packed, CPU to none's"), (3, "rebuild, by row, CPU to none's")] {
        let cpu: Vec<_> = rounds.iter().map(|round| [round[index].cpu_seconds, round[0].cpu_seconds]).collect();
        judge_ratio(what, &cpu, "s", 2, Goal::AtMost(2.0));
    }
}

/// As `tailrace plugin build` does in a new project: with cargo's own release profile, whatever this workspace's has.
fn build_plugins() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--release", "--target=wasm32-wasip2", "--target-dir", BUILD_FOLDER]);
    cargo.args(["--config=profile.release.lto=false", "--config=profile.release.codegen-units=16"]);
    succeed(cargo.args(["--package=probe-pass", "--package=probe-rebuild", "--package=probe-rebuild-packed"]));
}

fn chain(plugin: &str, length: usize) -> String {
    let path = format!("{BUILD_FOLDER}/wasm32-wasip2/release/probe_{plugin}.wasm");
    let sections = (0..length).map(|place| format!("[[transform]]\nplugin = '{path}'\nname = '{plugin}{place}'"));
    sections.collect::<Vec<_>>().join("\n")
}
