//! A refusal changes nothing, and leaves nothing.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::{BACKUP, back_up};
use crate::mysql::kit::{NO_GTIDS, caught_up, own_shop};
use crate::support::workload::{insert, shop};
use crate::support::{Kind, OUTPUT, Pipeline, STATE};

#[test]
fn a_backup_is_private_and_replaces_only_an_earlier_one() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    let refused = |file: &str, words: &str| pipeline.command(&["state", "backup", file]).fails(2, &[words]);
    refused(BACKUP, "no state");
    assert_eq!(pipeline.folder.entries(), ["tailrace.toml"]);

    pipeline.catch_up();
    refused(STATE, "the state itself");
    refused("tailrace.toml", "not an earlier backup");
    refused(OUTPUT, "not an earlier backup");
    refused("out", "not a plain file");
    refused("absent/saved", "folder that does not exist");
    back_up(&pipeline);
    insert(&db, 2..=2);
    pipeline.catch_up();
    back_up(&pipeline).prints(&[&pipeline.status()["position"].to_string()]);
    assert_eq!(fs::metadata(pipeline.path(BACKUP)).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(pipeline.folder.entries(), ["out", BACKUP, STATE, "tailrace.toml"]);
    pipeline.assert_replays(&db);
}

#[test]
fn a_backup_goes_through_a_link_and_spares_another_pipelines() {
    let db = shop(1);
    let (pipeline, mut other) = (caught_up(&db), Pipeline::new(&db));
    other.name("other").catch_up();
    back_up(&other);
    let others = other.path(BACKUP);
    pipeline.command(&["state", "backup", others.to_str().unwrap()]).fails(2, &["another pipeline's backup"]);

    symlink("behind", pipeline.path(BACKUP)).unwrap();
    pipeline.command(&["state", "backup", BACKUP]).fails(2, &["link that leads to no file"]);
    pipeline.write("behind", "");
    back_up(&pipeline);
    assert!(pipeline.path(BACKUP).is_symlink());
    pipeline.command(&["state", "restore", "behind"]).succeeds();
}

#[test]
fn what_is_not_this_pipelines_whole_backup_is_refused_whether_it_runs_or_has_no_state() {
    let db = shop(1);
    let (pipeline, mut other) = (caught_up(&db), Pipeline::new(&db));
    other.name("other").catch_up();
    back_up(&other);
    back_up(&pipeline);
    let whole = fs::read(pipeline.path(BACKUP)).unwrap();
    let mut damaged = whole.clone();
    memchr::memmem::find_iter(&whole, b"items").for_each(|at| damaged[at] = b'j');
    let files = [
        ("empty", Vec::new(), "no backup"),
        ("text", b"name = 'shop'".to_vec(), "no backup"),
        ("short", whole[..whole.len() / 2].to_vec(), "cut short"),
        ("damaged", damaged, "damaged"),
        ("others", fs::read(other.path(BACKUP)).unwrap(), "the pipeline `other`"),
        ("others-state", fs::read(other.path("other.redb")).unwrap(), "the pipeline `other`"),
    ];
    files.iter().for_each(|(name, content, _)| pipeline.write(name, content));
    let refuses_all = || {
        let entries = pipeline.folder.entries();
        let named = files.iter().map(|(name, _, words)| (*name, *words));
        for (name, words) in named.chain([("absent", "No such file"), ("out", "folder"), ("/dev/zero", "no backup")]) {
            pipeline.command(&["state", "restore", name]).fails(2, &[name, words]);
        }
        assert_eq!(pipeline.folder.entries(), entries);
    };

    let mut run = pipeline.start_streaming();
    refuses_all();
    insert(&db, 2..=2);
    run.wait_until("the row arrives", |_| pipeline.ids("insert") == [2]);
    run.stop();
    pipeline.command(&["offsets", "history"]).prints(&["never been moved"]);
    fs::remove_file(pipeline.path(STATE)).unwrap();
    refuses_all();
}

#[test]
fn a_backup_whose_slot_is_gone_is_refused() {
    let db = shop(1);
    let pipeline = caught_up(&db);
    back_up(&pipeline);
    pipeline.command(&["teardown", "--yes"]).succeeds();
    pipeline.command(&["state", "restore", BACKUP]).fails(1, &["tailrace_shop is gone", "offsets reset"]);
    assert!(!pipeline.path(STATE).exists());
}

#[test]
fn a_backup_whose_binlog_is_purged_does_not_replace_a_sound_state() {
    let db = own_shop(Kind::Mysql(57), NO_GTIDS, 1);
    let pipeline = caught_up(&db);
    back_up(&pipeline);
    db.purge_binlogs();
    pipeline.command(&["offsets", "reset", "--to", "latest"]).succeeds();
    pipeline.command(&["state", "restore", BACKUP]).fails(1, &["is purged"]);
    insert(&db, 2..=2);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
