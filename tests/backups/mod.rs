//! `state backup` and `state restore`.

mod contents;
mod refusals;
mod restores;

use std::fs;

use crate::support::{Outcome, Pipeline, STATE, Server};

const BACKUP: &str = "saved";

#[track_caller]
fn back_up(pipeline: &Pipeline) -> Outcome {
    pipeline.command(&["state", "backup", BACKUP]).succeeds()
}

/// A busy server can read a run's last word after that run has ended.
fn await_confirmation(db: &Server) {
    if !db.kind().is_mysql() {
        db.await_idle_slots();
    }
}

#[track_caller]
fn restore(pipeline: &Pipeline) -> Outcome {
    pipeline.command(&["state", "restore", BACKUP]).succeeds()
}

#[track_caller]
fn lose_and_restore(pipeline: &Pipeline) -> Outcome {
    fs::remove_file(pipeline.path(STATE)).unwrap();
    restore(pipeline)
}
