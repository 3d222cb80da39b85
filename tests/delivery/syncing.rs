//! A flush whose file the host syncs behind it, on a disk that hangs or fails.

use std::process::Command;
use std::time::Duration;

use super::kit::{FILE, slot_has_passed};
use crate::monitoring::kit::Site;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Run, Server};

/// Loaded into tailrace. A sync of a `.jsonl` file says so in `disk/asked`, waits while there is a `disk/hang`, and
/// then fails if there is a `disk/fail`.
const DISK: &str = r#"
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int fdatasync(int file) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, sizeof path - 1);
    if (length > 6 && strcmp(path + length - 6, ".jsonl") == 0) {
        close(creat(FOLDER "/asked", 0600));
        while (access(FOLDER "/hang", F_OK) == 0) usleep(5000);
        if (access(FOLDER "/fail", F_OK) == 0) return errno = EIO, -1;
    }
    return syscall(SYS_fdatasync, file);
}
"#;

fn on_a_flaky_disk(db: &Server) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.write("disk/disk.c", DISK);
    let folder = pipeline.path("disk").display().to_string();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", &format!("-DFOLDER={folder:?}"), "-o", "disk.so", "disk.c"]);
    assert!(compiler.current_dir(&folder).status().unwrap().success());
    pipeline.env("LD_PRELOAD", &format!("{folder}/disk.so"));
    pipeline
}

fn remove(pipeline: &Pipeline, cue: &str) {
    std::fs::remove_file(pipeline.path(cue)).unwrap();
}

/// Row 1 is flushed, and its sync hangs.
fn hang(db: &Server, pipeline: &Pipeline, run: &mut Run) {
    run.wait_until("it streams", |_| pipeline.status()["phase"] == "streaming");
    pipeline.write("disk/hang", "");
    pipeline.write("disk/asked", "");
    remove(pipeline, "disk/asked");
    insert(db, 1..=1);
    run.wait_until("the sync hangs", |_| pipeline.path("disk/asked").exists());
}

fn slot_has_passed_a_row(db: &Server, pipeline: &Pipeline) -> bool {
    let first = pipeline.events().into_iter().find(|event| event["op"] == "insert").unwrap();
    slot_has_passed(db, &first)
}

#[test]
fn lines_are_written_during_a_sync_and_acknowledged_only_after_it() {
    let db = shop(0);
    let mut pipeline = on_a_flaky_disk(&db);
    let (site, mut run) = Site::start(&mut pipeline, FILE);
    hang(&db, &pipeline, &mut run);
    insert(&db, 2..=2);
    run.wait_until("a later row is in the file", |_| pipeline.ids("insert") == [1, 2]);
    run.wait_until("it is longer than a position waits for its commit", |_| site.metric("lag_seconds") > Some(3.0));
    assert!(!slot_has_passed_a_row(&db, &pipeline));

    remove(&pipeline, "disk/hang");
    run.wait_until("it is confirmed", |_| slot_has_passed_a_row(&db, &pipeline));
    run.stop();
    assert_eq!(pipeline.ids("insert"), [1, 2]);
}

#[test]
fn a_sync_that_hangs_shows_as_lag_and_is_blamed_on_its_sink() {
    let db = shop(0);
    let mut pipeline = on_a_flaky_disk(&db);
    let (site, mut run) = Site::start(&mut pipeline, FILE);
    hang(&db, &pipeline, &mut run);
    run.wait_until("it lags", |_| site.metric("lag_seconds") > Some(2.0));
    run.wait_until("the sink is blamed", |_| site.of_stage("sink file", "bottleneck") == Some(1.0));
    remove(&pipeline, "disk/hang");
    run.wait_until("it has caught up", |_| site.metric("lag_seconds") == Some(0.0));
    run.stop();
}

#[test]
fn what_a_failed_sync_or_a_power_cut_takes_is_sent_again() {
    for is_power_cut in [false, true] {
        let db = shop(0);
        let pipeline = on_a_flaky_disk(&db);
        let mut run = pipeline.start_streaming();
        let synced = pipeline.read("out/changes.jsonl");
        hang(&db, &pipeline, &mut run);
        insert(&db, 2..=2);
        run.wait_until("a later row is in the file", |_| pipeline.ids("insert") == [1, 2]);
        if is_power_cut {
            run.kill();
            remove(&pipeline, "disk/hang");
        } else {
            pipeline.write("disk/fail", "");
            remove(&pipeline, "disk/hang");
            run.wait().fails(1, &["sink `file`", "can't sync out/changes.jsonl", "Input/output error"]);
            remove(&pipeline, "disk/fail");
        }
        pipeline.write("out/changes.jsonl", synced);
        pipeline.catch_up();
        assert_eq!(pipeline.ids("insert"), [1, 2]);
    }
}

#[test]
fn a_sync_that_outlasts_the_timeout_counts_as_a_lost_flush() {
    let db = shop(0);
    let mut pipeline = on_a_flaky_disk(&db);
    let mut run = pipeline.sinks(&format!("{FILE}timeout = '5s'\non-error = 'stop'")).start();
    hang(&db, &pipeline, &mut run);
    run.wait().fails(1, &["syncing out/changes.jsonl took longer than its `timeout` of 5s", "Nothing is lost"]);
    assert!(!slot_has_passed_a_row(&db, &pipeline));
}

#[test]
fn a_file_is_synced_before_it_is_rotated() {
    let db = shop(0);
    let mut pipeline = on_a_flaky_disk(&db);
    let mut run = pipeline.sinks(&format!("{FILE}config.rotate.size = '10KiB'")).start_streaming();
    pipeline.write("disk/fail", "");
    db.sql("INSERT INTO items (id, note) VALUES (1, repeat('n', 20000))");
    run.wait_until("it has failed", |run| run.stderr().contains("can't sync"));
    run.wait().exits(1);
    assert_eq!(std::fs::read_dir(pipeline.path("out")).unwrap().count(), 1);
}

#[test]
fn a_file_that_comes_of_age_during_a_sync_is_not_rotated_until_it_is_synced() {
    let db = shop(0);
    let mut pipeline = on_a_flaky_disk(&db);
    pipeline.catch_up();
    // So that row 1 is the file's first line.
    std::fs::remove_dir_all(pipeline.path("out")).unwrap();
    let mut run = pipeline.sinks(&format!("{FILE}config.rotate.interval = '5s'")).start();
    hang(&db, &pipeline, &mut run);
    std::thread::sleep(Duration::from_secs(5));
    remove(&pipeline, "disk/asked");
    insert(&db, 2..=2);
    run.wait_until("the sink syncs by itself", |_| pipeline.path("disk/asked").exists());
    assert_eq!((std::fs::read_dir(pipeline.path("out")).unwrap().count(), pipeline.ids("insert")), (1, vec![1]));

    remove(&pipeline, "disk/hang");
    run.wait_until("the next row has a new file", |_| pipeline.ids("insert") == [2]);
    run.stop();
}
