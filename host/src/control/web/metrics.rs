//! The metrics. docs/monitoring.md lists them, and their names are for good.

use std::time::SystemTime;

use super::exposition::Exposition;
use crate::control::Status;
use crate::control::stage::Stage;
use crate::pipeline::Live;
use crate::source::Tally;

const PHASES: [&str; 4] = ["starting", "snapshot", "streaming", "paused"];

pub fn render(status: &Status, live: &Live, started: SystemTime) -> String {
    let mut out = Exposition::default();
    let identity =
        [("pipeline", &*status.name), ("source", &status.source.kind), ("version", env!("CARGO_PKG_VERSION"))];
    out.metric("tailrace_info", "The pipeline's name, its kind of source, and the release.").sample(&identity, 1);
    out.metric("tailrace_phase", "1 for the phase that the pipeline is in.");
    PHASES.iter().for_each(|&phase| out.sample(&[("phase", phase)], u8::from(status.phase == phase)));
    let of_retention = status.retention.iter().filter(|retention| retention.warning.is_some()).count();
    out.metric("tailrace_tables_left_out", "Matching tables that can't be captured.")
        .value(Some(status.warnings.len() - of_retention));
    out.metric("tailrace_restarts_total", "Starts from the position after a failure.")
        .value(Some(status.source.restarts));
    progress(&mut out, status);
    plugins(&mut out, status);

    let letters = &status.dead_letters;
    out.metric("tailrace_dead_letters", "Rows that are set aside.").value(Some(letters.count));
    out.metric("tailrace_dead_letters_bytes", "Their size in the state file.").value(Some(letters.bytes));
    out.metric("tailrace_dead_letters_limit_bytes", "The size at which the run stops.")
        .value(Some(live.stages().config.dead_letter_bytes));

    let mut tables = Vec::from_iter(live.source.tally().tables);
    tables.sort_unstable();
    out.metric("tailrace_rows_total", "Rows read from the source.");
    for (table, counts) in &tables {
        let by_op = Tally::OPS.iter().zip(counts);
        by_op.for_each(|(op, count)| out.sample(&[("table", table), ("op", op.name())], count));
    }
    out.metric("process_start_time_seconds", "When the run began, since 1970.")
        .value(started.duration_since(SystemTime::UNIX_EPOCH).ok().map(|time| time.as_secs()));
    out.metric("process_cpu_seconds_total", "The processor time of the whole process.").value(processor_seconds());
    out.metric("process_resident_memory_bytes", "The memory of the whole process.").value(resident_memory());
    out.text
}

fn progress(out: &mut Exposition, status: &Status) {
    let (lag, log, snapshot) = (status.lag.as_ref(), status.retention.as_ref(), status.snapshot.as_ref());
    out.metric("tailrace_lag_seconds", "The age of the oldest change that is not delivered.")
        .value(lag.map(|lag| lag.seconds));
    out.metric("tailrace_lag_bytes", "The server's log past the position.").value(lag.and_then(|lag| lag.bytes));
    out.metric("tailrace_lag_messages", "The messages past a worker's position.")
        .value(lag.and_then(|lag| lag.messages));

    out.metric("tailrace_retained_bytes", "The log that the server keeps.").value(log.map(|log| log.bytes));
    out.metric("tailrace_retention_left_bytes", "The log that may be written before the slot is invalidated.")
        .value(log.and_then(|log| log.bytes_left));
    out.metric("tailrace_retention_left_seconds", "The time until the position's binlog or an idle slot expires.")
        .value(log.and_then(|log| log.seconds_left));
    out.metric("tailrace_retention_warning", "1 once over half of the server's retention is used.")
        .value(log.map(|log| u8::from(log.warning.is_some())));

    out.metric("tailrace_snapshot_tables", "Tables that are being read, or are queued.")
        .value(Some(snapshot.map_or(0, |snapshot| snapshot.tables.len())));
    out.metric("tailrace_snapshot_rows", "Their rows that are delivered.").value(snapshot.map(|own| own.rows));
    out.metric("tailrace_snapshot_estimated_rows", "All their rows, by the server's statistics.")
        .value(snapshot.map(|snapshot| snapshot.estimated_rows));
    out.metric("tailrace_snapshot_left_seconds", "The time that they will still take, at the rate so far.")
        .value(snapshot.and_then(|snapshot| snapshot.seconds_left));
}

struct Plugin<'a> {
    role: &'static str,
    name: String,
    stage: &'a Stage,
}

fn list(status: &Status) -> Vec<Plugin<'_>> {
    let mut plugins = Vec::new();
    for (role, own) in [("transform", &status.transforms), ("sink", &status.sinks)] {
        for (index, stage) in own.iter().enumerate() {
            // Transforms may share a name, but series may not.
            let name = match own[..index].iter().filter(|earlier| earlier.name == stage.name).count() {
                0 => stage.name.clone(),
                earlier => format!("{}#{}", stage.name, earlier + 1),
            };
            plugins.push(Plugin { role, name, stage });
        }
    }
    plugins
}

fn plugins(out: &mut Exposition, status: &Status) {
    let plugins = list(status);
    let mut each = |name, help, value: fn(&Plugin) -> Option<f64>| {
        out.metric(name, help);
        for (plugin, value) in plugins.iter().filter_map(|plugin| Some((plugin, value(plugin)?))) {
            out.sample(&[("role", plugin.role), ("name", &plugin.name)], value);
        }
    };
    each("tailrace_plugin_rows_total", "Rows given to a plugin.", |own| Some(own.stage.rows as f64));
    each("tailrace_plugin_seconds_total", "Time in its calls, summed over its workers.", |own| {
        Some(own.stage.totals.seconds)
    });
    each("tailrace_plugin_memory_bytes", "The memory of its instances.", |own| Some(own.stage.memory_bytes as f64));
    each("tailrace_plugin_queue_ratio", "How full the queue before it is.", |own| Some(own.stage.queue));
    each("tailrace_plugin_flushes_total", "A sink's flushes.", |own| {
        (own.role == "sink").then_some(own.stage.totals.flushes as f64)
    });
    each("tailrace_plugin_retries_total", "Failed calls that were tried again.", |own| Some(own.stage.retries as f64));
    each("tailrace_plugin_retrying_seconds", "How long it has been failing; 0 if it is not.", |own| {
        Some(own.stage.retrying.as_ref().map_or(0.0, |retrying| retrying.seconds))
    });
    each("tailrace_plugin_dead_letters_total", "Rows that it had set aside.", |own| {
        Some(own.stage.totals.letters as f64)
    });
    each("tailrace_bottleneck", "1 for the stage that holds the pipeline back.", |own| {
        Some(u8::from(own.stage.bottleneck).into())
    });
    out.sample(&[("role", "source"), ("name", &status.source.kind)], u8::from(status.source.bottleneck));

    out.metric("tailrace_plugin_custom_total", "What a plugin counts by itself.");
    for Plugin { role, name, stage } in &plugins {
        for (counter, count) in &stage.counters {
            out.sample(&[("role", role), ("name", name), ("counter", counter)], count);
        }
    }
}

/// Only Linux tells it this way. Its ticks are hundredths of a second, and the program's name may hold anything.
fn processor_seconds() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(user_and_system.map(|ticks| ticks.parse::<f64>().ok()).sum::<Option<f64>>()? / 100.0)
}

fn resident_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}
