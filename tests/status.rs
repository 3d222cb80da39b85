//! `status` works before, during and after a run.

use serde_json::{Value, json};

use crate::support::Pipeline;
use crate::support::workload::{insert, shop};

fn summary(status: &Value) -> Value {
    let sinks: Value = status["sinks"].as_array().unwrap().iter().map(|sink| sink["name"].clone()).collect();
    json!([status["name"], status["running"], status["phase"], status["snapshot"], sinks])
}

#[test]
fn before_the_first_run_it_needs_no_server_and_makes_no_state() {
    let mut db = shop(0);
    db.crash();
    let pipeline = Pipeline::new(&db);
    let status = pipeline.status();
    assert_eq!(summary(&status), json!(["shop", false, "stopped", null, ["file"]]));
    assert_eq!(["position", "warnings"].map(|field| status.get(field)), [Some(&json!(null)), Some(&json!([]))]);
    assert!(status.get("lag").is_some(), "{status}");
    pipeline.command(&["status"]).succeeds().prints(&["shop", "stopped"]);
    assert_eq!(pipeline.folder.entries(), ["tailrace.toml"]);
}

#[test]
fn it_follows_the_committed_position_and_keeps_it_after_a_kill() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    assert_eq!(summary(&pipeline.status()), json!(["shop", true, "streaming", null, ["file"]]));
    insert(&db, 1..=1);
    run.wait_until("the row arrives", |_| pipeline.ids("insert") == [1]);
    let row = pipeline.events().pop().unwrap();
    let has_passed_the_row = || {
        let [committed, row] = [&pipeline.status(), &row].map(|it| it["position"]["lsn"].as_str().unwrap().to_owned());
        db.holds(&format!("'{committed}'::pg_lsn >= '{row}'"))
    };
    run.wait_until("the row is committed", |_| has_passed_the_row());
    run.kill();
    assert_eq!(summary(&pipeline.status()), json!(["shop", false, "stopped", null, ["file"]]));
    assert!(has_passed_the_row());
}

#[test]
fn it_shows_a_snapshot_until_that_has_finished() {
    let db = shop(3000);
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.source("snapshot", "{ chunk-rows = 10, max-rate = 20 }").start();
    run.wait_until("the snapshot is under way", |_| !pipeline.rows().is_empty());
    let status = pipeline.status();
    assert_eq!([&status["phase"], &status["snapshot"]["mode"]], ["snapshot", "initial"]);
    assert!(status["snapshot"]["tables"].to_string().contains("items"), "{status}");
    run.stop();

    let status = pipeline.status();
    assert_eq!([&status["phase"], &status["snapshot"]["mode"]], ["stopped", "initial"]);
    pipeline.source("snapshot", "{}").catch_up();
    assert_eq!(summary(&pipeline.status()), json!(["shop", false, "stopped", null, ["file"]]));
}

#[test]
fn asking_for_it_never_makes_a_starting_run_fail() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    for _ in 0..5 {
        let askers = [(); 3].map(|()| pipeline.spawn(&["status", "--json"]));
        pipeline.start_streaming().stop();
        for asker in askers {
            asker.wait().succeeds();
        }
    }
}
