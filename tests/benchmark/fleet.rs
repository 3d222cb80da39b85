//! What many quiet pipelines cost on one machine, each with a database of its own on one PostgreSQL server.

use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::workload::create_items;
use crate::support::{Kind, Pipeline, Server, wait_until};

const WINDOW: Duration = Duration::from_secs(30);

pub fn measure(count: usize) {
    // For each pipeline, a slot and two connections, and one for its writer.
    let limits = [("max_replication_slots", count), ("max_wal_senders", count), ("max_connections", 4 * count)];
    let settings = limits.map(|(name, least)| format!("{name}={}", least + 10));
    let mut db = Server::with(Kind::NEWEST, &settings.each_ref().map(String::as_str));
    let (mut pipelines, mut writers) = (Vec::new(), Vec::new());
    for name in (0..count).map(|number| format!("shop{number}")) {
        db.switch_to_new_database(&name, "");
        create_items(&db, 0);
        let mut pipeline = Pipeline::new(&db);
        // Plugins are compiled here, once for all.
        pipeline.name(&name).transforms("[[transform]]\nplugin = 'mask'\nconfig.columns = ['*.*.note']").catch_up();
        pipelines.push(pipeline);
        writers.push(db.session());
    }
    let _runs: Vec<_> = pipelines.iter().map(Pipeline::start_streaming).collect();
    let own: Vec<String> = pipelines.iter().map(|pipeline| pipeline.status()["process"].to_string()).collect();
    let servers = db.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'tailrace'");
    let servers: Vec<String> = servers.lines().map(String::from).collect();

    println!("for each of {count} pipelines, with {} connections in all:", servers.len());
    println!("{:>10}{:>14}{:>12}{:>14}{:>14}", "commits/s", "resident MiB", "share MiB", "% of a core", "server's %");
    let mut rows = 0;
    for rate in [0, 1, 10] {
        let (began, before, earlier) = (Instant::now(), [cpu_seconds(&own), cpu_seconds(&servers)], rows);
        while rate > 0 && began.elapsed() < WINDOW {
            rows += 1;
            let insert = format!("INSERT INTO items VALUES ({rows}, 0, 'private')");
            writers.iter_mut().for_each(|writer| drop(writer.sql(&insert)));
            thread::sleep((Duration::from_secs((rows - earlier) as u64) / rate).saturating_sub(began.elapsed()));
        }
        thread::sleep(WINDOW.saturating_sub(began.elapsed()));
        let seconds = began.elapsed().as_secs_f64();
        let load =
            |processes: &[String], before: f64| 100.0 * (cpu_seconds(processes) - before) / seconds / count as f64;
        let (own_load, server_load) = (load(&own, before[0]), load(&servers, before[1]));
        let [resident, share] = ["Rss:", "Pss:"].map(|field| mebibytes(&own, field) / count as f64);
        println!(
            "{:10.1}{resident:14.1}{share:12.1}{own_load:14.2}{server_load:14.2}",
            (rows - earlier) as f64 / seconds
        );
    }
    for pipeline in &pipelines {
        wait_until("every row is delivered", || pipeline.ids("insert").into_iter().eq(1..=rows));
    }
}

fn cpu_seconds(processes: &[String]) -> f64 {
    let ticks = |process: &String| {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        // In user mode, and in the kernel.
        after_name.skip(11).take(2).map(|field| field.parse::<f64>().unwrap()).sum::<f64>()
    };
    // SAFETY: it takes and gives plain numbers.
    processes.iter().map(ticks).sum::<f64>() / unsafe { libc::sysconf(libc::_SC_CLK_TCK) } as f64
}

fn mebibytes(processes: &[String], field: &str) -> f64 {
    let kibibytes = |process: &String| {
        let memory = fs::read_to_string(format!("/proc/{process}/smaps_rollup")).unwrap();
        let size = memory.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB"));
        size.unwrap().trim().parse::<f64>().unwrap()
    };
    processes.iter().map(kibibytes).sum::<f64>() / 1024.0
}
