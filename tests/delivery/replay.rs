//! A replayed letter goes in again where it was refused, and the source then has the last word on its key.

use serde_json::{Value, json};

use super::kit::{FILE, KEEP_LETTERS, REJECT_ALL, changes, cue, dead_letters, gate, headline, letter_outline};
use super::kit::{letters, numbering_gate, replay_all, replayed_and_fresh, started, store, stored};
use super::kit::{stored_tables, text};
use crate::kit::{SOURCES, shop_on, sorted};
use crate::mysql::kit::{on, pick};
use crate::support::workload::{Workload, insert};
use crate::support::{Pipeline, ids};

#[test]
fn a_transforms_letters_reach_every_sink_and_no_old_row_outlives_a_newer_one() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 5);
        let pipeline = started(&db, &gate(KEEP_LETTERS), &format!("{FILE}{}", store("store", "")));
        cue(&pipeline, "gate", &[REJECT_ALL]);
        db.sql(
            "UPDATE items SET n = 1 WHERE id IN (1, 2); UPDATE items SET id = 7 WHERE id = 3;
             DELETE FROM items WHERE id IN (4, 5); INSERT INTO items (id) VALUES (6)",
        );
        pipeline.catch_up();
        let refused: Vec<Value> = letters(&pipeline).iter().map(|letter| letter["event"].clone()).collect();
        assert_eq!(refused.len(), 6);
        cue(&pipeline, "gate", &[]);
        db.sql("UPDATE items SET n = 2 WHERE id = 2; DELETE FROM items WHERE id = 6");
        insert(&db, 3..=4);
        pipeline.catch_up();

        let (replayed, fresh) = replayed_and_fresh(replay_all(&pipeline));
        let fields = ["op", "schema", "table", "key", "before", "after"];
        assert_eq!(pick(&replayed, &fields), pick(&refused, &fields));
        assert_eq!(pick(&replayed, &["replayed"]), vec![json!([true]); 6]);
        assert_eq!(
            sorted(fresh.iter().map(headline)),
            ["delete 5", "delete 6", "read 1", "read 2", "read 3", "read 4", "read 7"]
        );
        pipeline.assert_replays(&db);
        assert_eq!(changes(&stored(&pipeline, "store")), changes(&pipeline.events()));
        assert_eq!(letters(&pipeline), [] as [Value; 0]);
    });
}

#[test]
fn a_sinks_letter_goes_at_once_to_that_sink_alone_and_through_no_transform_again() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 0);
        let mut pipeline = Pipeline::new(&db);
        pipeline.transforms(&numbering_gate("")).sinks(&(store("store", KEEP_LETTERS) + &store("spare", KEEP_LETTERS)));
        for name in ["store", "spare"] {
            cue(&pipeline, name, &[r#"write reject "item 1""#, r#"write reject "item 2""#]);
        }
        let mut run = pipeline.start_streaming();
        insert(&db, 1..=3);
        run.wait_until("both have the last row", |_| {
            ["store", "spare"].iter().all(|name| ids(&stored(&pipeline, name), "insert") == [3])
        });
        for name in ["store", "spare"] {
            cue(&pipeline, name, &[]);
        }
        let second = letters(&pipeline).pop().unwrap();
        dead_letters(&pipeline, &["replay", text(&second["id"]), "--plugin", "store"]).succeeds();
        run.wait_until("the replay ends", |_| pipeline.status()["snapshot"].is_null());
        run.stop();

        let row = |serial: Option<i64>| json!({"id": 2, "n": 0, "note": "item 2", "serial": serial});
        assert_eq!(
            pick(&changes(&stored(&pipeline, "store"))[1..], &["op", "after", "replayed"]),
            [json!(["insert", row(Some(2)), true]), json!(["read", row(None), null])]
        );
        assert_eq!(ids(&stored(&pipeline, "spare"), "insert"), [3]);
        assert_eq!(sorted(letter_outline(&pipeline)), ["spare: insert 1", "spare: insert 2", "store: insert 1"]);
    });
}

#[test]
fn a_letter_takes_the_shape_that_its_table_has_now() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 0);
        let pipeline = started(&db, &gate(KEEP_LETTERS), &format!("{FILE}{}", store("store", KEEP_LETTERS)));
        cue(&pipeline, "gate", &[r#"apply reject "item 1""#]);
        cue(&pipeline, "store", &[r#"write reject "item 2""#]);
        insert(&db, 1..=2);
        pipeline.catch_up();
        cue(&pipeline, "gate", &[]);
        cue(&pipeline, "store", &[]);
        db.sql(
            "ALTER TABLE items RENAME COLUMN note TO label; ALTER TABLE items DROP COLUMN n;
             ALTER TABLE items ADD extra int; ALTER TABLE items RENAME TO goods; UPDATE goods SET extra = 7",
        );
        pipeline.catch_up();

        replay_all(&pipeline);
        let (replayed, _) = replayed_and_fresh(stored(&pipeline, "store"));
        let expected = |id: i64| json!(["insert", "goods", {"id": id, "label": format!("item {id}")}, ["extra"]]);
        assert_eq!(pick(&replayed, &["op", "table", "after", "omitted"]), [1, 2].map(expected));
        pipeline.assert_replays(&db);
        stored_tables(&db, &pipeline, "store").assert_same_as(&db.tables(), "the second sink");
    });
}

#[test]
fn a_replay_that_a_kill_cuts_short_is_finished_by_the_next_run() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 0);
        let pipeline = started(&db, &gate(KEEP_LETTERS), &format!("{FILE}{}", store("store", "")));
        cue(&pipeline, "gate", &[REJECT_ALL]);
        insert(&db, 1..=2);
        pipeline.catch_up();
        cue(&pipeline, "gate", &[]);
        db.sql("UPDATE items SET n = 1 WHERE id = 1; DELETE FROM items WHERE id = 2");
        pipeline.catch_up();

        // One sink then has the old rows, and the other has not acknowledged them.
        cue(&pipeline, "store", &[r#"flush hold "replayed":true"#]);
        let mut run = pipeline.start_streaming();
        dead_letters(&pipeline, &["replay"]).succeeds();
        run.wait_until("an old row has come", |_| !pipeline.ids("insert").is_empty());
        run.kill();
        assert!(letter_outline(&pipeline).iter().any(|letter| letter == "gate: insert 1"));

        // Both then have them, and one has not acknowledged what puts them right.
        cue(&pipeline, "store", &[r#"flush hold "op":"read""#]);
        let mut run = pipeline.start();
        run.wait_until("a key is read again", |_| !pipeline.ids("read").is_empty());
        run.kill();

        cue(&pipeline, "store", &[]);
        pipeline.catch_up();
        assert_eq!(letters(&pipeline), [] as [Value; 0]);
        pipeline.assert_replays(&db);
        stored_tables(&db, &pipeline, "store").assert_same_as(&db.tables(), "the second sink");
    });
}

#[test]
fn a_row_that_is_refused_again_is_a_new_letter() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 2);
        let mut pipeline = Pipeline::new(&db);
        cue(&pipeline, "gate", &[r#"apply reject "item 2""#]);
        pipeline.transforms(&gate(KEEP_LETTERS)).catch_up();
        let old = letters(&pipeline).remove(0);
        db.sql("UPDATE items SET note = 'mended' WHERE id = 2");
        cue(&pipeline, "gate", &[r#"apply reject "replayed":true"#]);
        pipeline.catch_up();

        replay_all(&pipeline);
        assert_eq!(letter_outline(&pipeline), ["gate: read 2"]);
        let new = letters(&pipeline).remove(0);
        assert!(text(&new["id"]) > text(&old["id"]), "{old} became {new}");
        assert_eq!(new["event"]["after"], old["event"]["after"]);

        cue(&pipeline, "gate", &[]);
        let events = replay_all(&pipeline);
        let notes: Vec<Value> = events.iter().map(|event| json!([event["after"]["note"], event["replayed"]])).collect();
        assert_eq!(notes, [json!(["item 2", true]), json!(["mended", null])]);
        assert_eq!(letters(&pipeline), [] as [Value; 0]);
    });
}

#[test]
fn a_keyless_row_is_sent_alone_and_a_letter_of_a_table_that_is_no_longer_captured_stays() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 0);
        Workload::Keyless.create(&db, 0);
        let mut pipeline = started(&db, &gate(KEEP_LETTERS), FILE);
        cue(&pipeline, "gate", &[REJECT_ALL]);
        db.sql("INSERT INTO items (id) VALUES (1); INSERT INTO visits VALUES (8, 9)");
        pipeline.catch_up();
        cue(&pipeline, "gate", &[]);
        let [items, visits] = ["items", "visits"].map(|table| format!("{}.{table}", db.schema()));
        pipeline.source("tables", &format!("['{visits}']")).catch_up();

        let earlier = pipeline.events().len();
        let log = dead_letters(&pipeline, &["replay"]).succeeds().stderr + &pipeline.catch_up().stderr;
        assert!(log.lines().any(|line| line.contains(&visits) && line.contains("snapshot start")), "{log}");
        assert!(log.lines().any(|line| line.contains(&items) && line.contains("letter")), "{log}");
        assert_eq!(
            pick(&changes(&pipeline.events()[earlier..]), &["op", "after", "replayed"]),
            [json!(["insert", {"page": 8, "n": 9}, true])]
        );
        assert_eq!(letter_outline(&pipeline), ["gate: insert 1"]);
    });
}
