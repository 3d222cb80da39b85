//! Measures tailrace against each of its goals, on PostgreSQL and then on MySQL. docs/performance.md has the method.
//!
//! `cargo bench --bench benchmark -- --help` lists the works. Each has a file of its name.

mod chart;
mod copy;
mod debezium;
mod fleet;
mod idle;
mod incremental;
mod instructions;
mod latency;
mod lookup;
mod measure;
mod mysql;
mod output;
mod plan;
mod postgres;
mod race;
mod report;
mod scale;
mod shapes;
mod source;
mod start;
mod subject;
#[path = "../support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;
mod transforms;

use std::time::Instant;

use self::plan::{Plan, Work};

fn main() {
    let plan = Plan::from_arguments();
    let rows_or = |default| plan.rows.unwrap_or(default);
    let (rows, mut heats) = (rows_or(1_000_000), Vec::new());
    for &database in &plan.databases {
        // `transforms` leaves its server to `race`, which changes the table and so comes second.
        let mut filled = None;
        for &work in plan.works.iter().filter(|work| work.runs_on(database)) {
            println!("\n{database}: {work}");
            let began = Instant::now();
            match work {
                Work::Transforms => {
                    let source = filled.insert(database.with_rows(rows));
                    transforms::compare(source.db(), rows, plan.runs);
                }
                Work::Race => {
                    let source = filled.take().unwrap_or_else(|| database.with_rows(rows));
                    heats.extend(race::compare(database, &*source, rows, plan.runs, plan.with_debezium));
                    if let Some(path) = &plan.chart {
                        std::fs::write(path, chart::draw(&heats)).unwrap();
                    }
                }
                Work::Latency => latency::compare(database, plan.with_debezium),
                Work::Scale => scale::compare(database, rows, plan.runs),
                Work::Shapes => shapes::compare(database, rows, plan.runs),
                Work::Start => start::measure(database),
                Work::Idle => idle::measure(database),
                Work::Instructions => instructions::count(database, rows_or(100_000)),
                Work::Incremental => incremental::compare(database, rows_or(10_000_000)),
                Work::Lookup => lookup::compare(rows_or(500)),
                Work::Copy => copy::compare(rows),
                Work::Fleet => fleet::measure(rows_or(50)),
            }
            if !plan.works.contains(&Work::Race) {
                filled = None;
            }
            println!("({} s)", began.elapsed().as_secs());
        }
    }
}
