//! A physical standby of PostgreSQL 16 or later as the source.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::kit::{WALK, add_table, await_end, busy_shop, churn, on, outline, request, shop};
use crate::support::workload::insert;
use crate::support::{Kind, OUTPUT, Pipeline, Server};

const VERSIONS: [Kind; 2] = [Kind::Postgres(16), Kind::NEWEST];

/// A standby of `primary`, and a pipeline on it that has not run.
fn standby_for(primary: &Server, published: &str) -> (Server, Pipeline) {
    primary.sql(&format!("CREATE PUBLICATION owners FOR {published}"));
    let standby = primary.standby(&["hot_standby_feedback=on"]);
    let mut pipeline = Pipeline::new(&standby);
    pipeline.source("publication", "'owners'");
    (standby, pipeline)
}

/// Runs `work` while the primary keeps logging its running transactions, which a new slot on a standby waits for.
fn making_a_slot<T>(primary: &Server, work: impl FnOnce() -> T) -> T {
    let mut session = primary.session();
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                session.sql("SELECT pg_log_standby_snapshot()");
            }
        });
        work()
    })
}

#[track_caller]
fn assert_catches_up(pipeline: &Pipeline, standby: &Server, primary: &Server) {
    standby.await_replay_of(primary);
    pipeline.catch_up();
    pipeline.assert_replays(primary);
}

#[test]
fn the_initial_snapshot_reads_tables_of_every_kind_under_churn() {
    on(VERSIONS, |kind| {
        let primary = busy_shop(kind);
        let (standby, mut pipeline) = standby_for(&primary, "ALL TABLES");
        pipeline.command(&["check"]).succeeds().never_shows(&["hot_standby_feedback"]);
        let churn = churn(&primary, 68);
        making_a_slot(&primary, || pipeline.source("snapshot", WALK).catch_up());
        drop(churn);
        assert_catches_up(&pipeline, &standby, &primary);
    });
}

/// A standby's view lists no running transactions, so one that is older than the view looks as if the view saw it.
#[test]
fn requested_snapshots_under_churn_miss_nothing_of_a_transaction_that_stays_open() {
    on(VERSIONS, |kind| {
        let primary = busy_shop(kind);
        let (standby, mut pipeline) = standby_for(&primary, "ALL TABLES");
        making_a_slot(&primary, || pipeline.catch_up());
        let mut run = pipeline.source("snapshot", WALK).start_streaming();
        let churn = churn(&primary, 69);
        for (id, flags) in [(-1, &["--replace"][..]), (-2, &["--replace", "--blocking"])] {
            let mut open = primary.session();
            open.sql(&format!("BEGIN; INSERT INTO items VALUES ({id}); SAVEPOINT s; INSERT INTO visits VALUES ({id})"));
            let earlier = pipeline.read(OUTPUT).len();
            request(&pipeline, &standby, "*", flags);
            // The commit falls between the keyless read and the end of the job, which has to tell that it was not seen.
            let is_read = |line: &str| line.contains(r#""op":"read""#) && line.contains("visits");
            run.wait_until("visits is read", |_| pipeline.read(OUTPUT)[earlier..].lines().any(is_read));
            open.sql("COMMIT");
            await_end(&pipeline, &mut run);
            let row = json!({"page": id, "n": null}).to_string();
            run.wait_until("the transaction arrives", |_| pipeline.read(OUTPUT).contains(&row));
        }
        drop(churn);
        run.stop();
        assert_catches_up(&pipeline, &standby, &primary);
    });
}

#[test]
fn a_table_that_is_published_later_gets_the_rows_of_a_transaction_that_wrote_before_that() {
    on(VERSIONS, |kind| {
        let primary = shop(kind, 1);
        add_table(&primary, "others", 10);
        let (standby, pipeline) = standby_for(&primary, "TABLE items");
        let mut run = making_a_slot(&primary, || pipeline.start_streaming());
        let mut open = primary.session();
        open.sql("BEGIN; INSERT INTO others VALUES (11)");
        primary.sql("ALTER PUBLICATION owners ADD TABLE others; INSERT INTO others VALUES (12)");
        run.wait_until("the table is captured", |_| {
            pipeline.status()["snapshot"]["tables"] == json!(["public.others"]) || pipeline.ids("read").contains(&10)
        });
        insert(&primary, 2..=2);
        run.wait_until("the stream goes on", |_| pipeline.ids("insert").contains(&2));
        open.sql("COMMIT");
        await_end(&pipeline, &mut run);
        run.stop();
        assert_catches_up(&pipeline, &standby, &primary);
    });
}

#[test]
fn the_position_can_be_set_and_reset() {
    let primary = shop(Kind::NEWEST, 1);
    let (standby, pipeline) = standby_for(&primary, "ALL TABLES");
    making_a_slot(&primary, || pipeline.catch_up());
    primary.sql("DELETE FROM items");
    let position = json!({"lsn": primary.sql("SELECT pg_current_wal_flush_lsn()")}).to_string();
    insert(&primary, 2..=2);
    standby.await_replay_of(&primary);
    pipeline.command(&["offsets", "set", r#"{"lsn":"FF/0"}"#]).exits(2);
    pipeline.command(&["offsets", "set", &position]).succeeds();
    let mut run = pipeline.start();
    run.wait_until("the insert arrives", |_| pipeline.ids("insert") == [2]);

    making_a_slot(&primary, || pipeline.command(&["offsets", "reset", "--to", "initial"]).succeeds());
    await_end(&pipeline, &mut run);
    run.stop();
    assert_eq!(outline(&pipeline.events()), ["read items", "insert items", "truncate items", "read items"]);
    assert_catches_up(&pipeline, &standby, &primary);

    pipeline.command(&["teardown", "--yes"]).succeeds();
    assert_eq!(standby.slots_and_publications(), ["publication owners"]);
}

#[test]
fn running_and_stopped_pipelines_go_on_after_a_promotion() {
    let mut primary = busy_shop(Kind::NEWEST);
    let (standby, mut running) = standby_for(&primary, "ALL TABLES");
    let mut stopped = Pipeline::new(&standby);
    stopped.name("stopped").source("publication", "'owners'");
    making_a_slot(&primary, || [&running, &stopped].map(Pipeline::catch_up));
    let mut run = running.source("snapshot", WALK).start_streaming();
    insert(&primary, -1..=-1);
    standby.await_replay_of(&primary);
    primary.crash();

    request(&running, &standby, "*", &["--replace"]);
    assert!(standby.holds("pg_promote()"));
    let churn = churn(&standby, 70);
    await_end(&running, &mut run);
    drop(churn);
    insert(&standby, -2..=-2);
    run.wait_until("the new primary's row arrives", |_| running.events().iter().any(|event| event["key"]["id"] == -2));
    run.stop();
    for pipeline in [running, stopped] {
        pipeline.catch_up();
        pipeline.assert_replays(&standby);
    }
}

#[test]
fn check_says_what_a_standby_lacks() {
    let primary = shop(Kind::NEWEST, 1);
    let standby = primary.standby(&[]);
    let mut pipeline = Pipeline::new(&standby);
    pipeline.try_catch_up().fails(2, &["primary", "CREATE PUBLICATION", "source.publication"]);
    let report = pipeline.command(&["check"]).exits(2).prints(&["hot_standby_feedback"]).stdout;
    standby.assert_left_with(&[]);

    primary.sql(report[report.find("CREATE PUBLICATION").unwrap()..].split(';').next().unwrap());
    standby.await_replay_of(&primary);
    pipeline.source("publication", "'tailrace_shop'").command(&["check"]).succeeds();
    making_a_slot(&primary, || pipeline.catch_up()).logs(&["hot_standby_feedback"]);
    pipeline.assert_replays(&primary);
}

#[test]
fn a_standby_before_16_is_refused() {
    let primary = shop(Kind::Postgres(15), 1);
    let (_standby, pipeline) = standby_for(&primary, "ALL TABLES");
    pipeline.try_catch_up().fails(2, &["standby", "16"]);
}
