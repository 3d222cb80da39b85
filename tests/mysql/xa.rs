//! An XA transaction is logged when it is prepared, and delivered when it commits.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, caught_up, last_commit_end, on, own_shop, reader_url};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Server, wait_until};

/// Prepares a transaction that inserts this id, and is named after it.
fn prepare(db: &Server, id: i64) {
    prepare_with(db, id, &format!("INSERT INTO items (id) VALUES ({id})"));
}

fn prepare_with(db: &Server, id: i64, statements: &str) {
    let connection =
        db.sql(&format!("XA START '{id}'; {statements}; XA END '{id}'; XA PREPARE '{id}'; SELECT CONNECTION_ID()"));
    // A closing connection frees the name before InnoDB lets go, and a commit in between would reach only the log.
    wait_until("InnoDB has let go of the transaction", || {
        !db.sql("SHOW ENGINE INNODB STATUS").contains(&format!("thread id {connection},"))
    });
}

fn finish(db: &Server, verb: &str, id: i64) {
    // Until the server notices that the preparing connection has closed, no other may finish its transaction.
    wait_until("the transaction is free", || db.session().try_sql(&format!("XA {verb} '{id}'")).is_ok());
}

#[test]
fn prepared_rows_wait_for_their_commit_through_a_kill_and_a_rotation() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = own_shop(kind, &[], 0);
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.start_streaming();
        [1, 2, 3].into_iter().for_each(|id| prepare(&db, id));
        db.sql("FLUSH BINARY LOGS");
        insert(&db, 4..=4);
        run.wait_until("the later row arrives", |_| pipeline.ids("insert") == [4]);
        run.kill();

        finish(&db, "COMMIT", 3);
        let (file, pos) = last_commit_end(&db);
        pipeline.catch_up();
        let position = &pipeline.events().pop().unwrap()["position"];
        assert_eq!((position["file"].as_str(), position["pos"].as_u64()), (Some(&*file), Some(pos)));

        finish(&db, "ROLLBACK", 2);
        finish(&db, "COMMIT", 1);
        for _ in 0..2 {
            pipeline.catch_up();
            assert_eq!(pipeline.ids("insert"), [4, 3, 1]);
        }
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_prepared_transaction_outlasts_a_restart_of_the_server() {
    on(FLAVOURS, |kind| {
        let mut db = own_shop(kind, &[], 0);
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.start_streaming();
        prepare(&db, 1);
        insert(&db, 2..=2);
        run.wait_until("the later row arrives", |_| pipeline.ids("insert") == [2]);
        db.crash();
        db.recover();
        finish(&db, "COMMIT", 1);
        run.wait_until("the prepared row arrives", |_| pipeline.ids("insert").contains(&1));
        run.stop();
        assert_eq!(pipeline.ids("insert"), [2, 1]);
    });
}

#[test]
fn a_first_run_waits_for_a_prepared_transaction() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 1);
        prepare(&db, 2);
        // So only a snapshot taken after the commit can bring the row.
        db.purge_binlogs();
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.spawn(&["run", "--until-caught-up"]);
        run.wait_until("it says what it waits for", |run| run.stderr().contains("XA"));
        assert_eq!(pipeline.status()["phase"], "starting");
        finish(&db, "COMMIT", 2);
        run.wait().succeeds();
        assert_eq!(pipeline.ids("read"), [1, 2]);
    });
}

/// A pipeline whose user may not run `XA RECOVER`, after its first run.
fn unaware(db: &Server) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.url(&reader_url(db)).catch_up();
    pipeline
}

#[test]
fn a_prepare_from_before_the_first_run_is_found_in_older_binlogs() {
    let db = own_shop(MYSQL, &[], 1);
    // The name is used twice, and only its later use counts.
    db.sql("XA START '2'; INSERT INTO items (id) VALUES (9); XA END '2'; XA PREPARE '2'; XA ROLLBACK '2'");
    prepare(&db, 2);
    db.sql("FLUSH BINARY LOGS; FLUSH BINARY LOGS");
    let pipeline = unaware(&db);
    finish(&db, "COMMIT", 2);
    pipeline.catch_up();
    assert_eq!([pipeline.ids("read"), pipeline.ids("insert")], [[1], [2]]);
}

#[test]
fn a_commit_whose_prepare_was_purged_stops_the_run_but_a_rollback_does_not() {
    let db = own_shop(MYSQL, &[], 0);
    [1, 2].into_iter().for_each(|id| prepare(&db, id));
    db.purge_binlogs();
    let pipeline = unaware(&db);
    finish(&db, "ROLLBACK", 1);
    pipeline.catch_up();
    finish(&db, "COMMIT", 2);
    for _ in 0..2 {
        pipeline.try_catch_up().fails(1, &["XA", "offsets reset"]);
    }
}

#[test]
fn a_rollback_to_a_savepoint_inside_a_prepared_transaction_holds() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let pipeline = caught_up(&db);
        let statements = "INSERT INTO items (id) VALUES (1); SAVEPOINT s; INSERT INTO items (id) VALUES (2);
                          ROLLBACK TO s; INSERT INTO items (id) VALUES (3)";
        prepare_with(&db, 1, statements);
        pipeline.catch_up();
        finish(&db, "COMMIT", 1);
        pipeline.catch_up();
        assert_eq!(pipeline.ids("insert"), [1, 3]);
    });
}

#[test]
fn a_rename_between_the_prepare_and_the_commit_stops_the_run() {
    let db = own_shop(Kind::Mysql(57), &[], 0);
    db.sql("CREATE TABLE goods LIKE items");
    let [unbroken, restarted_before, restarted_after] = [(); 3].map(|()| caught_up(&db));
    prepare(&db, 1);
    restarted_before.catch_up();
    db.sql("RENAME TABLE items TO spare, goods TO items, spare TO goods");
    restarted_after.catch_up();
    finish(&db, "COMMIT", 1);
    for pipeline in [unbroken, restarted_before, restarted_after] {
        for _ in 0..2 {
            pipeline.try_catch_up().fails(1, &["XA", "renamed", "offsets reset"]);
        }
        assert_eq!(pipeline.ids("insert"), [0; 0]);
    }
}

/// MariaDB logs an XA commit a moment before its rows show, and each table's view is a chance to fall in between.
#[test]
fn tables_without_a_key_are_read_exactly_while_xa_transactions_commit() {
    const WRITERS: usize = 10;
    const TABLES: usize = 100;
    let db = Server::with(Kind::Mariadb, &[]);
    db.sql(&(0..TABLES).map(|table| format!("CREATE TABLE t{table} (n int);")).collect::<String>());
    let (pipeline, done) = (Pipeline::new(&db), AtomicBool::new(false));
    let write = |writer: usize| {
        let mut session = db.session();
        for n in (0..300).take_while(|_| !done.load(Ordering::Relaxed)) {
            let tables = (writer..TABLES).step_by(WRITERS);
            let inserts: String = tables.map(|table| format!("INSERT INTO t{table} VALUES ({n});")).collect();
            session.sql(&format!(
                "XA START '{writer}'; {inserts} XA END '{writer}'; XA PREPARE '{writer}'; XA COMMIT '{writer}';
                 DO SLEEP(0.002)"
            ));
        }
    };
    thread::scope(|scope| {
        for writer in 0..WRITERS {
            scope.spawn(move || write(writer));
        }
        pipeline.catch_up();
        done.store(true, Ordering::Relaxed);
    });
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
