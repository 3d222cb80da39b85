//! The binlog's own workings: its files, checksums and compression, and its other readers.

use serde_json::json;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, NO_GTIDS};
use super::kit::{assert_inserted_once, capturing, caught_up, events_from, last_commit_end, on, own_shop, shop};
use crate::support::workload::{fill, insert};
use crate::support::{Kind, Pipeline, Server};

/// Does `between` among inserts, for one pipeline that is running and one that reads it all afterwards.
fn follows(db: &Server, between: &[&str]) {
    let (live, late) = (Pipeline::new(db), caught_up(db));
    let mut run = live.start_streaming();
    let mut expected = Vec::new();
    for (id, statements) in (1..).zip(between) {
        db.sql(statements);
        insert(db, id..=id);
        let (file, pos) = last_commit_end(db);
        expected.push(json!([id, file, pos]));
        run.wait_until("the row arrives", |_| live.ids("insert").contains(&id));
    }
    run.stop();
    for pipeline in [live, late] {
        pipeline.catch_up();
        let inserts = pipeline.events().into_iter().filter(|event| event["op"] == "insert");
        let found = inserts.map(|it| json!([it["key"]["id"], it["position"]["file"], it["position"]["pos"]]));
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}

const ROTATIONS: &[&str] = &["", "FLUSH BINARY LOGS", "FLUSH BINARY LOGS; FLUSH BINARY LOGS", ""];

#[test]
fn it_follows_rotation_and_checksums_that_are_turned_off_and_on() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = own_shop(kind, &[], 0);
        let (off, back_on) = ("SET GLOBAL binlog_checksum = NONE", "SET GLOBAL binlog_checksum = CRC32");
        follows(&db, &[ROTATIONS, &[off, "FLUSH BINARY LOGS", back_on, off]].concat());
    });
}

#[test]
fn it_follows_rotation_with_neither_gtids_nor_checksums() {
    follows(&own_shop(MYSQL, &[NO_GTIDS[0], "binlog-checksum=NONE"], 0), ROTATIONS);
}

#[test]
fn it_follows_a_server_that_turns_gtids_on_unless_it_is_behind() {
    let steps = ["OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"].map(|mode| format!("SET GLOBAL gtid_mode = {mode}"));
    let db = own_shop(MYSQL, NO_GTIDS, 0);
    let (live, late) = (Pipeline::new(&db), caught_up(&db));
    let mut run = live.start_streaming();
    for (id, step) in (1..).zip(steps) {
        insert(&db, id..=id);
        run.wait_until("the row arrives", |_| live.ids("insert").contains(&id));
        db.sql(&step);
    }
    insert(&db, 4..=4);
    run.wait_until("the row arrives", |_| live.ids("insert").contains(&4));
    run.stop();
    live.catch_up();
    assert_inserted_once(&live, 4);
    // The server now refuses to send its transactions without GTIDs, and trying again won't change that.
    late.try_catch_up().fails(1, &["anonymous", "offsets reset"]);
}

#[test]
fn it_follows_several_gtid_domains() {
    let db = own_shop(Kind::Mariadb, &[], 0);
    let domains = [7, 0, 3, 7].map(|domain| format!("SET GLOBAL gtid_domain_id = {domain}"));
    follows(&db, &domains.each_ref().map(String::as_str));
}

#[test]
fn binlog_names_may_grow_a_digit() {
    let db = own_shop(MYSQL, &[], 0);
    db.sql("RESET BINARY LOGS AND GTIDS TO 999998");
    follows(&db, ROTATIONS);
}

#[test]
fn the_position_moves_on_while_only_other_tables_change() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let pipeline = capturing(&db, "items");
        let mut run = pipeline.start_streaming();
        db.sql("CREATE TABLE other (n int); FLUSH BINARY LOGS; INSERT INTO other VALUES (1)");
        let file = db.log_end().0;
        run.wait_until("the old binlog is left behind", |_| pipeline.status()["position"]["file"] == *file);
        run.kill();
        db.cut_connections();
        db.sql(&format!("PURGE BINARY LOGS TO '{file}'"));
        insert(&db, 1..=1);
        pipeline.catch_up();
        assert_inserted_once(&pipeline, 1);
    });
}

#[test]
fn a_large_compressed_transaction_arrives_once_through_a_kill() {
    const ROWS: i64 = 40_000;
    let db = own_shop(MYSQL, &["binlog-transaction-compression=ON"], 0);
    let pipeline = caught_up(&db);
    insert(&db, 1..=ROWS);
    insert(&db, ROWS + 1..=ROWS + 1);
    let mut run = pipeline.start();
    run.wait_until("a part of it has arrived", |_| pipeline.output_size() > 2_000_000);
    run.kill();
    pipeline.catch_up();
    assert_inserted_once(&pipeline, ROWS + 1);
}

#[test]
fn statements_that_the_server_logs_beside_the_rows_are_passed_over() {
    for (kind, setting) in [(MYSQL, "binlog_rows_query_log_events"), (Kind::Mariadb, "binlog_annotate_row_events")] {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        events_from(&db, &pipeline, &format!("SET {setting} = ON; INSERT INTO items (id) VALUES (1), (2)"));
        assert_inserted_once(&pipeline, 2);
    }
}

#[test]
fn two_pipelines_of_one_name_do_not_push_each_other_off_the_server() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let pipelines = [(); 2].map(|()| Pipeline::new(&db));
        let mut runs = pipelines.each_ref().map(Pipeline::start_streaming);
        let mut newest_reader_after = |id| {
            insert(&db, id..=id);
            for (run, pipeline) in runs.iter_mut().zip(&pipelines) {
                run.wait_until("the row arrives", |_| pipeline.ids("insert").contains(&id));
            }
            db.sql("SELECT max(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'")
        };
        let first = newest_reader_after(1);
        assert_eq!([newest_reader_after(2), newest_reader_after(3)], [first.as_str(); 2]);
        for (run, pipeline) in runs.into_iter().zip(&pipelines) {
            run.stop();
            assert_inserted_once(pipeline, 3);
        }
    });
}

#[test]
fn a_disk_too_full_for_a_large_transaction_stops_the_run_and_loses_nothing() {
    let db = own_shop(Kind::Mariadb, &[], 0);
    let pipeline = caught_up(&db);
    fill(&db, "items", 1..=200, |id| format!("{id}, 0, repeat('x', 50000)"));
    pipeline.catch_up_within(8 * 1024).fails(1, &["large transaction", "Nothing is lost"]);
    assert_inserted_once(&pipeline, 0);
    pipeline.catch_up();
    assert_inserted_once(&pipeline, 200);
}

/// The ids that arrive of a MariaDB transaction that ends in `ROLLBACK TO e`.
fn kept_after_a_rollback_to_e(statements: &str) -> Vec<i64> {
    let db = shop(Kind::Mariadb, 0);
    db.sql("CREATE TABLE other (n int) ENGINE = MyISAM");
    let pipeline = capturing(&db, "items");
    // A write that can't be undone makes the server log the rollback, and the rows that it undoes.
    db.sql(&format!("BEGIN; {statements}; INSERT INTO other VALUES (1); ROLLBACK TO e; COMMIT"));
    pipeline.catch_up();
    let ids = pipeline.ids("insert");
    assert_eq!(db.sql("SELECT id FROM items").lines().map(|id| id.parse().unwrap()).collect::<Vec<i64>>(), ids);
    ids
}

#[test]
fn a_savepoint_is_found_by_its_name_without_the_accent() {
    let statements = "INSERT INTO items (id) VALUES (1); SAVEPOINT `é`; INSERT INTO items (id) VALUES (2)";
    assert_eq!(kept_after_a_rollback_to_e(statements), [1]);
}

#[test]
fn a_savepoint_replaces_one_whose_name_differs_only_by_an_accent() {
    let statements = "INSERT INTO items (id) VALUES (1); SAVEPOINT e; INSERT INTO items (id) VALUES (2);
                      SAVEPOINT `é`; INSERT INTO items (id) VALUES (3)";
    assert_eq!(kept_after_a_rollback_to_e(statements), [1, 2]);
}
