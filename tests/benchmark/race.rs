//! tailrace beside the server's own client, which is the floor, and beside Debezium: on a snapshot, then on a backlog.

use std::fs::{self, File};
use std::process::Command;

use crate::chart::{Entry, Heat};
use crate::debezium::Debezium;
use crate::measure::{Cost, measure};
use crate::report::{Goal, judge, judge_ratio, median};
use crate::source::{Database, Source};
use crate::subject::{self, PEAK_MIB};
use crate::support::Pipeline;

/// The contenders of one run. Each streams from where its own snapshot ended, so one backlog serves all runs.
struct Field {
    pipeline: Pipeline,
    debezium: Option<Debezium>,
}

struct Costs {
    floor: Cost,
    tailrace: Cost,
    debezium: Option<Cost>,
}

pub fn compare(database: Database, source: &dyn Source, rows: usize, runs: usize, with_debezium: bool) -> [Heat; 2] {
    let field = |run| Field {
        pipeline: subject::masking(source.db(), "*"),
        debezium: with_debezium.then(|| Debezium::new(source, &format!("slot.name=debezium{run}"))),
    };
    let fields: Vec<Field> = (0..runs).map(field).collect();

    let costs: Vec<_> = fields.iter().map(|field| field.race(source.snapshot_floor(&field.pipeline), rows)).collect();
    let snapshot = report(database, "snapshot", &costs, rows, Goal::AtLeast(0.8));

    source.write_backlog(rows);
    let stream = |(run, field): (usize, &Field)| field.race(source.stream_floor(&field.pipeline, run), rows);
    let costs: Vec<_> = fields.iter().enumerate().map(stream).collect();
    [snapshot, report(database, "stream", &costs, rows, Goal::AtLeast(1.0))]
}

impl Field {
    fn race(&self, mut client: Command, rows: usize) -> Costs {
        let printed = self.pipeline.path("floor");
        let floor = measure(client.stdout(File::create(&printed).unwrap()), &printed, None);
        // Each client has a format of its own, but none has fewer bytes than this for the average row.
        assert!(fs::metadata(&printed).unwrap().len() > 50 * rows as u64, "{client:?} printed too little");
        // An open file would keep its pages, for the next sync to write.
        drop(client);
        fs::remove_file(printed).unwrap();
        let (tailrace, _) = subject::drain_masked(&self.pipeline, rows);
        Costs { floor, tailrace, debezium: self.debezium.as_ref().map(|debezium| debezium.measure(rows)) }
    }
}

fn report(database: Database, phase: &str, runs: &[Costs], rows: usize, of_floor: Goal) -> Heat {
    let rate = |cost: &Cost| rows as f64 / cost.seconds;
    let entry = |contender, costs: Vec<&Cost>| {
        (!costs.is_empty()).then(|| Entry {
            contender,
            rate: median(costs.iter().copied().map(rate)),
            cpu_seconds: median(costs.iter().map(|cost| cost.cpu_seconds)),
            peak_mib: median(costs.iter().map(|cost| cost.peak_mib)),
        })
    };
    let entries = [
        entry("floor", runs.iter().map(|run| &run.floor).collect()),
        entry("tailrace", runs.iter().map(|run| &run.tailrace).collect()),
        entry("Debezium", runs.iter().filter_map(|run| run.debezium.as_ref()).collect()),
    ];
    let entries: Vec<Entry> = entries.into_iter().flatten().collect();
    println!("{phase:12}{:>10}{:>8}{:>10}", "rows/s", "CPU s", "peak MiB");
    for Entry { contender, rate, cpu_seconds, peak_mib } in &entries {
        println!("  {contender:10}{rate:10.0}{cpu_seconds:8.2}{peak_mib:10.0}");
    }

    let rates: Vec<_> = runs.iter().map(|run| [rate(&run.tailrace), rate(&run.floor)]).collect();
    judge_ratio(&format!("{phase}, rate to the floor's"), &rates, "rows/s", 0, of_floor);
    let cpu = |run: &Costs| Some([run.debezium.as_ref()?.cpu_seconds, run.tailrace.cpu_seconds]);
    if let Some(cpu) = runs.iter().map(cpu).collect::<Option<Vec<_>>>() {
        judge_ratio(&format!("{phase}, Debezium's CPU to ours"), &cpu, "s", 2, Goal::AtLeast(15.0));
    }
    let peak_mib = median(runs.iter().map(|run| run.tailrace.peak_mib));
    judge(&format!("{phase}, peak memory"), "", peak_mib, "MiB", Goal::AtMost(PEAK_MIB));
    Heat { title: format!("{database} {phase}"), entries }
}
