//! The sinks are ahead of an older state, and on PostgreSQL so is the slot.

use std::fs;

use serde_json::{Value, json};

use super::{BACKUP, await_confirmation, back_up, lose_and_restore, restore};
use crate::copies::kit::{SAME_KIND, assert_same_rows, create_keyless, on_pairs, pick};
use crate::delivery::kit::FILE;
use crate::kit::{SOURCES, shop_on};
use crate::mysql::kit::{caught_up, on};
use crate::support::workload::{Workload, insert, shop};
use crate::support::{OUTPUT, Pipeline, Run, STATE};

#[test]
fn a_backup_taken_while_running_restores_with_nothing_lost_and_no_line_cut() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 3);
        let pipeline = caught_up(&db);
        let mut run = pipeline.start_streaming();
        back_up(&pipeline).prints(&["backed up", BACKUP]);
        insert(&db, 4..=4);
        run.wait_until("the row arrives", |_| pipeline.ids("insert") == [4]);
        run.stop();
        await_confirmation(&db);
        let delivered = pipeline.read(OUTPUT);
        insert(&db, 5..=5);

        lose_and_restore(&pipeline).prints(&[pick(&db, "the slot has confirmed", "goes on from")]);
        pipeline.catch_up();
        assert!(pipeline.read(OUTPUT).starts_with(&delivered));
        assert_eq!(pipeline.ids("insert"), pick(&db, &[4, 5][..], &[4, 4, 5]));
        assert_eq!(pipeline.ids("read").len(), 3);
        pipeline.assert_replays(&db);
        let history = pipeline.command(&["offsets", "history", "--json"]).succeeds().stdout;
        assert_eq!(serde_json::from_str::<Value>(&history).unwrap()[0]["cause"], "state restore");
        assert_eq!(pipeline.folder.entries(), ["out", BACKUP, STATE, "tailrace.toml"]);
    });
}

#[test]
fn a_line_that_the_crash_tore_is_removed_and_its_change_comes_whole() {
    for format in ["native", "debezium", "maxwell"] {
        let db = shop(1);
        let mut pipeline = Pipeline::new(&db);
        pipeline.sinks(&format!("{FILE}config.format = '{format}'")).catch_up();
        back_up(&pipeline);
        let delivered = pipeline.read(OUTPUT);
        let last = delivered.lines().last().unwrap();
        pipeline.write(OUTPUT, format!("{delivered}{}", &last[..last.len() / 2]));
        insert(&db, 2..=2);

        lose_and_restore(&pipeline);
        pipeline.catch_up().logs(&["torn"]);
        assert!(pipeline.read(OUTPUT).starts_with(&delivered));
        assert!(pipeline.events().last().unwrap().to_string().contains("item 2"));
    }
}

#[test]
fn a_running_pipeline_is_backed_up_and_restored_under_writes() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 200);
        let pipeline = caught_up(&db);
        let (mut run, churn) = (pipeline.start_streaming(), Workload::Keyed.churn(&db, 200, 1));
        for step in [back_up, restore, restore, back_up, restore] {
            let target = pipeline.output_size() + 5000;
            run.wait_until("the output has grown", |_| pipeline.output_size() > target);
            step(&pipeline);
        }
        drop(churn);
        run.stop();
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn tables_that_repeats_could_harm_are_read_again_and_the_others_are_not() {
    on_pairs(&SAME_KIND, |source, copy, pipeline| {
        for table in ["steady", "widened", "renamed", "blue", "green"] {
            source.sql(&format!("CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1), (2)"));
        }
        source.sql("CREATE TABLE retyped (id int PRIMARY KEY, n int); INSERT INTO retyped VALUES (1, 1)");
        create_keyless(source, "visits");
        pipeline.catch_up();
        back_up(pipeline);
        source.sql(
            "ALTER TABLE widened ADD n int; UPDATE widened SET n = id; ALTER TABLE renamed RENAME TO goods;
             INSERT INTO goods VALUES (3); INSERT INTO visits VALUES (1), (1); INSERT INTO steady VALUES (3);
             CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1), (2);
             INSERT INTO blue VALUES (3); ALTER TABLE blue RENAME TO aside; ALTER TABLE green RENAME TO blue;
             ALTER TABLE aside RENAME TO green",
        );
        source.sql(pick(source, "ALTER TABLE retyped ALTER n TYPE bigint", "ALTER TABLE retyped MODIFY n bigint"));
        pipeline.catch_up();
        source.sql("DELETE FROM later WHERE id = 1; DELETE FROM goods WHERE id = 1; INSERT INTO widened VALUES (3, 3)");

        let restored = pipeline.command(&["state", "restore", BACKUP]).succeeds().never_shows(&["steady"]);
        restored.logs(&[
            "widened is new or altered",
            "goods is",
            "retyped is",
            "later is",
            "blue is",
            "green is",
            "visits has no key",
        ]);
        pipeline.catch_up().never_shows(&["steady"]);
        assert_same_rows(source, copy);
    });
}

#[test]
fn a_pipeline_that_took_no_snapshot_is_only_told_which_tables_need_one() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("start", "'latest'").catch_up();
    back_up(&pipeline);
    db.sql("ALTER TABLE items ADD extra int");
    lose_and_restore(&pipeline).logs(&["tailrace snapshot start public.items --replace"]);
    pipeline.catch_up();
    assert_eq!(pipeline.rows(), [] as [Value; 0]);
}

#[test]
fn a_snapshot_that_was_under_way_begins_again() {
    let db = shop(300);
    let mut pipeline = Pipeline::new(&db);
    let mut run = pipeline.source("snapshot", "{ chunk-rows = 10, max-rate = 10 }").start();
    run.wait_until("a range is acknowledged", |_| pipeline.status()["snapshot"]["rows"].as_u64() > Some(10));
    run.stop();
    back_up(&pipeline);
    db.sql("UPDATE items SET id = -1 WHERE id = 300");
    pipeline.source("snapshot", "{}").catch_up();

    let earlier = pipeline.events().len();
    lose_and_restore(&pipeline);
    pipeline.catch_up();
    let later = pipeline.events().split_off(earlier);
    let count = |op: &str| later.iter().filter(|event| event["op"] == op).count();
    assert_eq!((count("truncate"), count("read")), (1, 300));
    pipeline.assert_replays(&db);
}

#[test]
fn the_snapshots_that_the_replaced_state_had_not_finished_are_kept() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 2000);
        db.sql("CREATE TABLE queued (id int PRIMARY KEY); INSERT INTO queued VALUES (1)");
        let mut pipeline = caught_up(&db);
        back_up(&pipeline);
        for table in ["*.items", "*.queued"] {
            pipeline.command(&["snapshot", "start", table, "--replace"]).succeeds();
        }
        let mut run = pipeline.source("snapshot", "{ chunk-rows = 10, max-rate = 10 }").start();
        run.wait_until("a range is acknowledged", |_| pipeline.status()["snapshot"]["rows"].as_u64() > Some(10));
        run.stop();

        restore(&pipeline).logs(&["items is unfinished"]);
        pipeline.source("snapshot", "{}").catch_up().logs(&["queued"]);
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_slot_that_is_past_the_replaced_state_gives_a_warning() {
    let db = shop(1);
    let pipeline = caught_up(&db);
    back_up(&pipeline);
    restore(&pipeline).never_shows(&["sinks lack"]);
    insert(&db, 2..=2);
    db.await_idle_slots();
    db.sql("SELECT pg_replication_slot_advance('tailrace_shop', pg_current_wal_lsn())");
    pipeline.try_catch_up().fails(1, &["moved or remade", "state restore"]);
    restore(&pipeline).logs(&["the sinks lack the changes", "--replace"]);
}

#[test]
fn a_later_reset_to_a_snapshot_has_every_table_read_unless_the_replaced_state_knows_better() {
    let db = shop(2);
    let mut pipeline = caught_up(&db);
    back_up(&pipeline);
    restore(pipeline.source("reset-version", "1")).never_shows(&["taken as applied"]);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read").len(), 4);
    restore(&pipeline);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read").len(), 4);
    lose_and_restore(&pipeline).logs(&["since that reset"]);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read").len(), 6);
    pipeline.assert_replays(&db);
}

#[test]
fn a_reset_that_the_config_asked_for_since_is_not_made_again() {
    let db = shop(1);
    let mut pipeline = caught_up(&db);
    back_up(&pipeline);
    pipeline.source("start", "'latest'").source("reset-version", "1").catch_up();
    insert(&db, 2..=2);
    lose_and_restore(&pipeline).logs(&["reset-version"]);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [2]);
}

#[test]
fn a_backup_goes_through_a_pipe_to_a_new_folder() {
    let db = shop(1);
    let (old, new) = (caught_up(&db), Pipeline::new(&db));
    insert(&db, 2..=2);
    let script = r#""$TAILRACE" state backup - | "$TAILRACE" -c "$0" state restore -"#;
    Run::spawn(old.program("sh").args(["-c", script]).arg(new.path("tailrace.toml"))).wait().succeeds();
    assert_eq!(new.status()["position"], old.status()["position"]);
    new.catch_up();
    assert_eq!(new.rows(), [json!(["insert", "items", {"id": 2, "n": 0, "note": "item 2"}])]);
}

#[test]
fn a_plain_copy_of_the_state_takes_the_place_of_a_damaged_one_which_is_kept() {
    let db = shop(1);
    let pipeline = caught_up(&db);
    let run = pipeline.start_streaming();
    run.kill();
    fs::rename(pipeline.path(STATE), pipeline.path(BACKUP)).unwrap();
    let copy = fs::read(pipeline.path(BACKUP)).unwrap();
    pipeline.write(STATE, "not a database");
    insert(&db, 2..=2);

    restore(&pipeline).logs(&["shop.redb.damaged"]);
    pipeline.write(STATE, "nor is this");
    restore(&pipeline).logs(&["shop.redb.damaged.damaged"]);
    assert_eq!(pipeline.read("shop.redb.damaged"), "not a database");
    assert!(fs::read(pipeline.path(BACKUP)).unwrap() == copy, "the backup was changed");
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
