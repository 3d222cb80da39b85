//! Starting and stopping `run`, and its logs.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use rustix::process::Signal;

use crate::support::workload::{Workload, insert, shop};
use crate::support::{Pipeline, Server, parse_lines};

#[test]
fn a_signal_flushes_commits_and_tells_the_server() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    for (id, signal) in [(1, Signal::TERM), (2, Signal::INT)] {
        let mut run = pipeline.start_streaming();
        insert(&db, id..=id);
        run.wait_until("the row arrives", |_| pipeline.ids("insert").contains(&id));
        run.signal(signal).succeeds();
        db.await_idle_slots();
        let confirmed = db.sql("SELECT confirmed_flush_lsn FROM pg_replication_slots");
        assert_eq!(pipeline.status()["position"]["lsn"], confirmed);
    }
    assert_eq!(pipeline.ids("insert"), [1, 2]);
}

#[test]
fn an_idle_restart_repeats_no_row() {
    let db = shop(2);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    insert(&db, 3..=3);
    pipeline.catch_up();
    let rows = pipeline.rows();
    pipeline.catch_up();
    assert_eq!((pipeline.rows(), rows.len()), (rows, 3));
}

#[test]
fn until_caught_up_ends_on_a_busy_server_too() {
    let db = shop(100);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let _churn = Workload::Keyed.churn(&db, 100, 31);
    insert(&db, 1000..=1000);
    pipeline.catch_up();
    assert!(pipeline.ids("insert").contains(&1000));
}

#[test]
fn until_caught_up_delivers_a_commit_that_was_not_yet_on_disk() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql("ALTER SYSTEM SET wal_writer_delay = '2s'; SELECT pg_reload_conf()");
    db.sql("SET synchronous_commit = off; INSERT INTO items VALUES (1)");
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [1]);
}

#[test]
fn a_database_with_no_tables_yet_can_be_captured() {
    let db = Server::start();
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    Workload::Keyed.create(&db, 2);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_second_run_is_refused_and_the_first_goes_on() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    pipeline.command(&["run"]).fails(2, &["running"]);
    insert(&db, 1..=1);
    run.wait_until("the row arrives", |_| pipeline.ids("insert") == [1]);
    assert_eq!(pipeline.status()["running"], true);
    run.stop();
}

#[test]
fn only_its_own_user_can_use_the_control_socket() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let _run = pipeline.start_streaming();
    let files = pipeline.folder.entries().into_iter().map(|name| pipeline.path(&name).metadata().unwrap());
    let sockets = files.filter(|file| file.file_type().is_socket());
    assert_eq!(sockets.map(|socket| socket.permissions().mode() & 0o777).collect::<Vec<_>>(), [0o600]);
}

#[test]
fn logs_go_to_stderr_without_colours_or_row_values() {
    let db = shop(1);
    let outcome = Pipeline::new(&db).catch_up().never_shows(&["\x1b", "item 1"]);
    assert_eq!(outcome.stdout, "");
    assert_ne!(outcome.stderr, "");
}

#[test]
fn json_logs_are_one_object_a_line() {
    let db = shop(1);
    let outcome = Pipeline::new(&db).command(&["--log-format", "json", "run", "--until-caught-up"]).succeeds();
    let lines = parse_lines(&outcome.stderr);
    assert!(!lines.is_empty() && lines.iter().all(|line| line["level"].is_string()), "{}", outcome.stderr);
}
