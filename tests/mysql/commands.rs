//! The commands around `run`, and the ways to start.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, MYSQL, caught_up, on, own_shop, reader_url, shop};
use crate::support::workload::insert;
use crate::support::{OUTPUT, Pipeline, parse_lines, rows};

#[test]
fn tail_prints_the_databases_changes_from_now_and_leaves_nothing_behind() {
    on(FLAVOURS, |kind| {
        let (db, other) = (shop(kind, 1), shop(kind, 1));
        let place = Pipeline::new(&db);
        std::fs::remove_file(place.path("tailrace.toml")).unwrap();
        let mut run = place.spawn(&["tail", &reader_url(&db)]);
        // Only the output says that it has begun.
        run.wait_until("a change shows", |run| {
            other.sql("UPDATE items SET n = n + 1");
            db.sql("BEGIN; INSERT INTO items (id) VALUES (2); DELETE FROM items WHERE id = 2; COMMIT");
            rows(&parse_lines(&run.stdout())).len() >= 2
        });
        let shown = rows(&parse_lines(&run.stop().stdout));
        let pair = [json!(["insert", "items", {"id": 2, "n": null, "note": null}]), json!(["delete", "items", null])];
        assert_eq!(shown, pair.iter().cycle().take(shown.len()).cloned().collect::<Vec<Value>>());
        assert_eq!(place.folder.entries(), [""; 0]);
    });
}

#[test]
fn status_follows_the_committed_position_and_keeps_it_after_a_kill() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let pipeline = Pipeline::new(&db);
        let summary =
            || json!(["running", "phase", "position", "snapshot"].map(|field| pipeline.status()[field].take()));
        assert_eq!(summary(), json!([false, "stopped", null, null]));
        let mut run = pipeline.start_streaming();
        insert(&db, 1..=1);
        let (file, pos) = db.log_end();
        let position = json!({"file": file, "pos": pos, "gtid": db.gtids()});
        run.wait_until("the row is committed", |_| pipeline.status()["position"] == position);
        assert_eq!(summary(), json!([true, "streaming", position, null]));
        run.kill();
        assert_eq!(summary(), json!([false, "stopped", position, null]));
        pipeline.command(&["status"]).succeeds().prints(&[&file, &pos.to_string()]);
    });
}

#[test]
fn teardown_drops_the_state_but_keeps_the_output() {
    let db = shop(MYSQL, 1);
    let pipeline = caught_up(&db);
    let output = pipeline.read(OUTPUT);
    for _ in 0..2 {
        pipeline.command(&["teardown", "--yes"]).succeeds();
        assert_eq!(pipeline.folder.entries(), ["out", "tailrace.toml"]);
    }
    assert_eq!(pipeline.read(OUTPUT), output);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read"), [1, 1]);
}

#[test]
fn start_latest_skips_what_is_there_and_start_snapshot_reads_only_that() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let (mut latest, mut once) = (Pipeline::new(&db), Pipeline::new(&db));
        latest.source("start", "'latest'").catch_up();
        once.source("start", "'snapshot'").command(&["run"]).succeeds();
        insert(&db, 2..=2);
        latest.catch_up();
        assert_eq!(latest.rows(), [json!(["insert", "items", {"id": 2, "n": 0, "note": "item 2"}])]);
        assert_eq!(once.rows(), [json!(["read", "items", {"id": 1, "n": 0, "note": "item 1"}])]);
    });
}

#[test]
fn a_table_or_a_database_that_is_not_there_is_a_fault_of_the_config() {
    let db = shop(MYSQL, 0);
    let tables = format!("['{}.itmes']", db.schema());
    Pipeline::new(&db).source("tables", &tables).try_catch_up().fails(2, &["itmes", "items"]);
    Pipeline::new(&db).url(&format!("{}_absent", db.url())).try_catch_up().fails(2, &["_absent"]);
}
