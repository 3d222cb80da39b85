//! A state file that can't be used is reported, and neither it nor the output is touched.

use std::fs;
use std::time::{Duration, Instant};

use redb::{Database, ReadableDatabase, ReadableTable, TableDefinition};

use crate::support::workload::{insert, shop};
use crate::support::{OUTPUT, Pipeline, STATE};

const TABLE: TableDefinition<&str, &[u8]> = TableDefinition::new("state");

fn stored_format(pipeline: &Pipeline) -> Vec<u8> {
    let state = Database::open(pipeline.path(STATE)).unwrap();
    state.begin_read().unwrap().open_table(TABLE).unwrap().get("format").unwrap().unwrap().value().to_vec()
}

#[test]
fn a_damaged_state_file_is_named_and_nothing_is_cut() {
    let db = shop(3);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let (sound, output) = (fs::read(pipeline.path(STATE)).unwrap(), pipeline.read(OUTPUT));
    let mut scrambled = sound.clone();
    fastrand::Rng::with_seed(41).fill(&mut scrambled[512..]);

    for damaged in [&sound[..600], &sound[..sound.len() / 2], &scrambled, b"not a database\n"] {
        pipeline.write(STATE, damaged);
        pipeline.try_catch_up().fails(1, &[STATE]).never_shows(&["panicked"]);
        pipeline.command(&["status"]).fails(1, &[STATE]).never_shows(&["panicked"]);
        assert_eq!(pipeline.read(OUTPUT), output);
    }

    pipeline.write(STATE, sound);
    insert(&db, 4..=4);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_state_file_that_a_kill_left_half_made_is_made_again() {
    let db = shop(3);
    let (pipeline, draft) = (Pipeline::new(&db), format!("{STATE}.new"));
    pipeline.write(&draft, [0; 4096]);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
    assert!(!pipeline.path(&draft).exists());
}

#[test]
fn the_state_file_is_whole_from_the_moment_that_it_has_its_name() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let (run, deadline) = (pipeline.start(), Instant::now() + Duration::from_secs(120));
    while !pipeline.path(STATE).exists() {
        assert!(Instant::now() < deadline, "no state file was made");
        std::thread::yield_now();
    }
    assert!(fs::read(pipeline.path(STATE)).unwrap().starts_with(b"redb"));
    run.kill();
    pipeline.catch_up();
}

#[test]
fn a_state_file_locked_by_another_program_is_named() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let lock = Database::open(pipeline.path(STATE)).unwrap();
    pipeline.try_catch_up().fails(2, &[STATE]);
    drop(lock);
    pipeline.catch_up();
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    assert_eq!(stored_format(&pipeline), b"1");

    let state = Database::open(pipeline.path(STATE)).unwrap();
    let transaction = state.begin_write().unwrap();
    transaction.open_table(TABLE).unwrap().insert("format", b"99".as_slice()).unwrap();
    transaction.commit().unwrap();
    drop(state);

    pipeline.try_catch_up().fails(2, &[STATE, "99"]);
    assert_eq!(stored_format(&pipeline), b"99");
}
