//! Several sinks, and `stdout`.

use fastrand::Rng;

use crate::delivery::kit::FILE;
use crate::support::workload::{Workload, insert, shop};
use crate::support::{OUTPUT, Pipeline, Tables, ids, parse_lines};

const COPY: &str = "[[sink]]\nname = 'copy'\nplugin = 'file'\nconfig = { path = 'copy/changes.jsonl' }\n";

#[test]
fn stdout_prints_the_lines_that_a_file_gets() {
    let db = shop(2);
    let mut pipeline = Pipeline::new(&db);
    let mut printed = pipeline.sinks(&format!("{FILE}[[sink]]\nplugin = 'stdout'")).catch_up().stdout;
    insert(&db, 3..=3);
    printed += &pipeline.catch_up().stdout;
    assert_eq!(printed, pipeline.read(OUTPUT));
    pipeline.assert_replays(&db);
}

#[test]
fn sinks_that_flush_at_different_times_each_get_every_change_once_through_kills() {
    let db = shop(500);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("{FILE}{COPY}flush = {{ interval = '1h', bytes = '8KiB' }}"));
    let mut rng = Rng::with_seed(51);
    let churn = Workload::Keyed.churn(&db, 500, 51);
    for _ in 0..6 {
        let target = pipeline.output_size() + rng.u64(1..80_000);
        let mut run = pipeline.start();
        run.wait_until("the output has grown", |_| pipeline.output_size() >= target);
        run.kill();
    }
    drop(churn);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
    Tables::replay(&pipeline.read("copy/changes.jsonl")).assert_same_as(&db.tables(), "the second sink");
}

#[test]
fn the_slot_waits_for_the_slowest_sink() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("{FILE}{COPY}flush = {{ interval = '1h' }}")).catch_up();
    let mut run = pipeline.start_streaming();
    for id in 1..=3 {
        insert(&db, id..=id);
        run.wait_until("the quick sink has the row", |_| pipeline.ids("insert").contains(&id));
    }
    let first = pipeline.events().into_iter().find(|event| event["op"] == "insert").unwrap();
    let lsn = first["position"]["lsn"].as_str().unwrap();
    assert!(db.holds(&format!("confirmed_flush_lsn < '{lsn}' FROM pg_replication_slots")));
    run.kill();
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [1, 2, 3]);
    assert_eq!(ids(&parse_lines(&pipeline.read("copy/changes.jsonl")), "insert"), [1, 2, 3]);
}

#[test]
fn two_sinks_need_different_names() {
    let db = shop(0);
    let unnamed = COPY.replace("name = 'copy'\n", "");
    Pipeline::new(&db).sinks(&format!("{FILE}{unnamed}")).try_catch_up().fails(2, &["tailrace.toml:", "name"]);
}
