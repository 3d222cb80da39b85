//! A commit that waits for a synchronous standby is in the log before queries can see it.

use serde_json::json;

use crate::support::{Kind, Pipeline, Server, wait_until};

/// Commits as a server does whose standby is slow: the transaction stays unseen until the pipeline has met it.
fn commit_slowly(db: &Server, statements: &str) {
    let mut session = db.session();
    std::thread::scope(|scope| {
        scope.spawn(|| session.sql(&format!("SET synchronous_commit = on; BEGIN; {statements}; COMMIT")));
        wait_until("the commit waits", || db.holds("count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"));
        wait_until("the pipeline asks whether it is the standby", || {
            db.holds(
                "count(*) = 1 FROM pg_stat_activity WHERE application_name = 'tailrace' AND query LIKE '%sync_state%'",
            )
        });
        db.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
    });
}

fn with_standbys(names: &str) -> Server {
    let db = Server::with(Kind::NEWEST, &[&format!("synchronous_standby_names={names}"), "synchronous_commit=local"]);
    db.sql("CREATE TABLE t (id int PRIMARY KEY, a text, b text); ALTER TABLE t ALTER b SET STORAGE EXTERNAL");
    db.sql("INSERT INTO t VALUES (1, 'a', 'b')");
    db
}

#[test]
fn a_change_of_shape_is_not_judged_by_a_catalog_that_lacks_it() {
    let db = with_standbys("absent");
    let pipeline = Pipeline::new(&db);
    let run = pipeline.start_streaming();
    commit_slowly(&db, "ALTER TABLE t DROP a; INSERT INTO t VALUES (2, 'two')");
    commit_slowly(&db, "ALTER TABLE t ADD c int; UPDATE t SET c = 7");
    run.stop();
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_reselected_value_is_never_older_than_its_change() {
    let db = with_standbys("absent");
    let mut pipeline = Pipeline::new(&db);
    let run = pipeline.source("reselect", "true").start_streaming();
    commit_slowly(&db, "UPDATE t SET b = repeat('new', 3000); UPDATE t SET a = 'later'");
    run.stop();
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_server_that_waits_for_the_pipeline_itself_is_not_left_waiting() {
    let db = with_standbys("*");
    let pipeline = Pipeline::new(&db);
    let run = pipeline.start_streaming();
    db.sql("SET synchronous_commit = on; BEGIN; ALTER TABLE t DROP a; INSERT INTO t VALUES (2, 'two'); COMMIT");
    run.stop().logs(&["synchronous_standby_names"]);
    assert_eq!(pipeline.rows().last(), Some(&json!(["insert", "t", {"id": 2, "b": "two"}])));
    pipeline.assert_replays(&db);
}
