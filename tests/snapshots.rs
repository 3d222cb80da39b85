//! Snapshots read in ranges, beside the stream, and go on where they stopped.

use rustix::process::Signal;

use crate::support::workload::{Workload, create_items, insert, shop};
use crate::support::{Kind, Pipeline, Run, Server};

/// Starts a snapshot that is slow enough to act on, and returns once it has delivered `rows` rows.
pub fn start_slowly(pipeline: &mut Pipeline, rows: usize) -> Run {
    let mut run = pipeline.source("snapshot", "{ workers = 1, chunk-rows = 50, max-rate = 1000 }").start();
    run.wait_until("the snapshot is under way", |_| pipeline.rows().len() >= rows);
    run
}

pub fn finish_quickly(pipeline: &mut Pipeline) {
    pipeline.source("snapshot", "{ chunk-rows = 2000 }").catch_up();
}

#[test]
fn ranges_cover_every_row_once_whatever_the_keys_type() {
    let db = Server::start();
    db.sql(
        r#"CREATE EXTENSION citext;
           CREATE TYPE level AS ENUM ('low', 'high', 'critical');
           CREATE VIEW seeds AS SELECT i, md5(i::text) AS word FROM generate_series(1, 100) i;
           CREATE TABLE texts (k text COLLATE "en-x-icu" PRIMARY KEY);
           INSERT INTO texts SELECT (ARRAY['a', 'B', '''', '\', 'É', E'\t'])[i % 6 + 1] || word FROM
               seeds UNION SELECT '';
           CREATE TABLE caseless (k citext PRIMARY KEY);
           INSERT INTO caseless SELECT CASE i % 2 WHEN 0 THEN upper(word) ELSE word END FROM seeds;
           CREATE TABLE uuids (k uuid PRIMARY KEY);
           INSERT INTO uuids SELECT word::uuid FROM seeds;
           CREATE TABLE composites (c char(3), b int, a level, PRIMARY KEY (a, b, c));
           INSERT INTO composites SELECT i, -i % 5, (enum_range(NULL::level))[i % 3 + 1] FROM seeds;
           CREATE TABLE sparse (k bigint PRIMARY KEY);
           INSERT INTO sparse SELECT i FROM seeds UNION VALUES (-9223372036854775808), (9223372036854775807)"#,
    );
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("snapshot", "{ workers = 3, chunk-rows = 7 }").catch_up();
    pipeline.assert_replays(&db);
    assert_eq!(pipeline.rows().len(), 503);
}

#[test]
fn start_snapshot_reads_the_tables_exits_and_leaves_nothing_on_the_server() {
    let db = shop(3);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("start", "'snapshot'").command(&["run"]).succeeds();
    pipeline.assert_replays(&db);
    db.assert_left_with(&[]);
}

fn resumes_after(signal: Signal) {
    let db = shop(10_000);
    let mut pipeline = Pipeline::new(&db);
    let mut run = start_slowly(&mut pipeline, 1000);
    run.wait_until("a range is acknowledged", |_| pipeline.status()["snapshot"]["rows"].as_u64() > Some(0));
    let first = pipeline.events().into_iter().find(|event| event["op"] == "read").unwrap();
    run.signal(signal);
    finish_quickly(&mut pipeline);

    pipeline.assert_replays(&db);
    // A row read again would have a new id, even if the file had been cut back to before it.
    let reads: Vec<_> = pipeline.events().into_iter().filter(|event| event["key"] == first["key"]).collect();
    assert_eq!(reads, [first]);
}

#[test]
fn a_stopped_snapshot_resumes_without_reading_finished_ranges_again() {
    resumes_after(Signal::TERM);
}

#[test]
fn a_killed_snapshot_resumes_without_reading_finished_ranges_again() {
    resumes_after(Signal::KILL);
}

#[test]
fn the_stream_advances_during_the_initial_snapshot() {
    let db = shop(200_000);
    let mut pipeline = Pipeline::new(&db);
    let mut run = start_slowly(&mut pipeline, 1);
    insert(&db, 0..=0);
    run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [0]);
    assert_eq!(pipeline.status()["phase"], "snapshot");
    run.stop();
}

#[test]
fn tables_of_every_kind_are_snapshotted_under_churn() {
    let db = Server::start();
    let workloads = [Workload::Keyed, Workload::Keyless, Workload::Toasted];
    workloads.iter().for_each(|workload| workload.create(&db, 500));
    let churn = workloads.map(|workload| workload.churn(&db, 500, 11));
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("snapshot", "{ workers = 2, chunk-rows = 25, max-rate = 1000 }").catch_up();
    drop(churn);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

/// Runs the statements while the first snapshot is under way, and checks the replay.
pub fn survives(db: &Server, statements: &str) {
    let mut pipeline = Pipeline::new(db);
    let mut run = start_slowly(&mut pipeline, 100);
    db.sql(statements);
    run.wait_until("the snapshot ends", |_| pipeline.status()["phase"] == "streaming");
    run.stop();
    finish_quickly(&mut pipeline);
    pipeline.assert_replays(db);
}

fn survives_during_a_snapshot(statements: &str) {
    survives(&shop(1500), statements);
}

#[test]
fn columns_may_change_during_a_snapshot() {
    survives_during_a_snapshot(
        "ALTER TABLE items DROP n, ADD extra int; ALTER TABLE items RENAME note TO label;
         UPDATE items SET extra = id WHERE id % 100 = 0",
    );
}

#[test]
fn a_table_may_be_renamed_during_its_snapshot() {
    survives_during_a_snapshot("ALTER TABLE items RENAME TO goods; DELETE FROM goods WHERE id IN (1, 1500)");
}

#[test]
fn a_key_may_be_redefined_during_a_snapshot() {
    survives_during_a_snapshot(
        "ALTER TABLE items DROP CONSTRAINT items_pkey, ADD PRIMARY KEY (note); DELETE FROM items WHERE id IN (1, 1500)",
    );
}

#[test]
fn a_table_may_be_truncated_during_its_snapshot() {
    survives_during_a_snapshot("TRUNCATE items; INSERT INTO items VALUES (1, 1, 'low'), (1500, 1, 'high')");
}

#[test]
fn a_table_may_be_dropped_during_its_snapshot() {
    survives_during_a_snapshot("DROP TABLE items");
}

#[test]
fn a_table_may_be_rewritten_during_its_snapshot() {
    survives_during_a_snapshot("DELETE FROM items WHERE id % 3 = 0; VACUUM FULL items");
}

#[test]
fn the_servers_own_timeouts_do_not_end_a_snapshot() {
    let db = Server::with(Kind::NEWEST, &[]);
    create_items(&db, 300);
    Workload::Keyless.create(&db, 300);
    db.sql("CREATE ROLE hurried SUPERUSER LOGIN");
    for limit in ["statement", "transaction", "idle_in_transaction_session", "idle_session"] {
        db.sql(&format!("ALTER ROLE hurried SET {limit}_timeout = '200ms'"));
    }
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&db.url_as("hurried")).source("snapshot", "{ workers = 2, chunk-rows = 100, max-rate = 250 }");
    pipeline.catch_up().never_shows(&["terminating connection", "canceling statement"]);
    pipeline.assert_replays(&db);
    assert_eq!(pipeline.rows().iter().filter(|row| row[0] == "read").count(), 600);
}

#[test]
fn a_key_that_sorts_otherwise_makes_the_snapshot_start_over() {
    for (key, values, change) in [
        ("int", "i", "ALTER TABLE t ALTER id TYPE text"),
        (
            r#"text COLLATE "C""#,
            "chr(65 + 32 * (i % 2)) || i",
            r#"ALTER TABLE t ALTER id TYPE text COLLATE "und-x-icu""#,
        ),
    ] {
        let db = Server::start();
        db.sql(&format!(
            "CREATE TABLE t (id {key} PRIMARY KEY); INSERT INTO t SELECT {values} FROM generate_series(1, 5000) i"
        ));
        let mut pipeline = Pipeline::new(&db);
        start_slowly(&mut pipeline, 300).stop();
        db.sql(change);
        finish_quickly(&mut pipeline);
        pipeline.assert_replays(&db);
    }
}

#[test]
fn a_range_bound_that_is_no_longer_a_value_makes_the_snapshot_start_over() {
    let db = Server::start();
    db.sql("CREATE TYPE e AS ENUM ('a'); CREATE TABLE t (k e, id int, PRIMARY KEY (k, id))");
    db.sql("INSERT INTO t SELECT 'a', generate_series(1, 5000)");
    let mut pipeline = Pipeline::new(&db);
    start_slowly(&mut pipeline, 300).stop();
    db.sql("ALTER TYPE e RENAME VALUE 'a' TO 'z'");
    finish_quickly(&mut pipeline);
    pipeline.assert_replays(&db);
}
