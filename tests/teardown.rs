//! `teardown` removes what a stopped pipeline made, and only when asked plainly.

use crate::support::workload::shop;
use crate::support::{OUTPUT, Pipeline, STATE};

const MADE: [&str; 2] = ["publication tailrace_shop", "slot tailrace_shop"];

#[test]
fn it_drops_the_slot_the_publication_and_the_state_but_keeps_the_output() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    assert_eq!(db.slots_and_publications(), MADE);
    let output = pipeline.read(OUTPUT);
    for _ in 0..2 {
        pipeline.command(&["teardown", "--yes"]).succeeds();
        db.assert_left_with(&[]);
        assert_eq!(pipeline.folder.entries(), ["out", "tailrace.toml"]);
    }
    assert_eq!(pipeline.read(OUTPUT), output);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read"), [1, 1]);
}

#[test]
fn it_is_refused_without_yes_and_while_the_pipeline_runs() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    let run = pipeline.start_streaming();
    pipeline.command(&["teardown", "--yes"]).fails(2, &["running"]);
    run.stop();
    pipeline.command(&["teardown"]).fails(2, &["--yes"]);
    db.assert_left_with(&MADE);
    assert!(pipeline.path(STATE).exists());
}

#[test]
fn it_cleans_the_server_when_the_state_is_lost() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    std::fs::remove_file(pipeline.path(STATE)).unwrap();
    pipeline.command(&["teardown", "--yes"]).succeeds();
    db.assert_left_with(&[]);
}

#[test]
fn it_keeps_the_state_when_the_server_is_out_of_reach() {
    let mut db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.crash();
    pipeline.command(&["teardown", "--yes"]).fails(1, &[&db.port().to_string()]);
    assert!(pipeline.path(STATE).exists());
}
