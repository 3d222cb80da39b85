//! Replays that can't go as usual.

use serde_json::{Value, json};

use super::kit::{KEEP_LETTERS, changes, cue, dead_letters, letter_outline, letters, started, store, stored, text};
use crate::mysql::kit::pick;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Server};

fn replay(pipeline: &Pipeline) {
    cue(pipeline, "store", &[]);
    dead_letters(pipeline, &["replay"]).succeeds();
}

#[test]
fn a_keyless_row_whose_types_have_changed_stays_a_letter() {
    let db = Server::start();
    db.sql("CREATE TABLE log (n int, note text); ALTER TABLE log REPLICA IDENTITY FULL");
    let pipeline = started(&db, "", &store("store", KEEP_LETTERS));
    cue(&pipeline, "store", &[r#"write reject "bad""#]);
    db.sql("INSERT INTO log VALUES (42, 'bad')");
    pipeline.catch_up();
    db.sql("ALTER TABLE log ALTER n TYPE numeric; INSERT INTO log VALUES (1, 'good')");
    pipeline.catch_up();
    replay(&pipeline);
    pipeline.catch_up();

    assert_eq!(pick(&changes(&stored(&pipeline, "store")), &["after"]), [json!([{"n": "1", "note": "good"}])]);
    let [letter] = &letters(&pipeline)[..] else { panic!("not one letter") };
    assert_eq!(letter["event"]["after"], json!({"n": 42, "note": "bad"}));
    assert!(text(&letter["reason"]).contains("no longer its table's"), "{letter}");
}

#[test]
fn a_letter_does_not_get_past_a_mask_that_was_added_since() {
    let db = Server::start();
    db.sql("CREATE TABLE people (id int PRIMARY KEY, email text)");
    let mut pipeline = started(&db, "", &store("store", KEEP_LETTERS));
    cue(&pipeline, "store", &["write reject @"]);
    db.sql("INSERT INTO people VALUES (1, 'a@example.com')");
    pipeline.catch_up();
    replay(pipeline.transforms("[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.people.email']"));
    pipeline.catch_up().logs(&["stay and are not sent"]).never_shows(&["hold rows", "changes the key"]);
    assert_eq!(
        pick(&changes(&stored(&pipeline, "store")), &["op", "after"]),
        [json!(["read", {"id": 1, "email": "***"}])]
    );
    assert_eq!(letter_outline(&pipeline), ["store: insert 1"]);

    pipeline.transforms(
        "[[transform]]\nplugin = 'mask'\nconfig = { columns = ['*.id'], mode = 'hash', secret = 'pepper' }",
    );
    pipeline.command(&["check"]).succeeds().prints(&["changes the key of public.people", "sink `store`"]);
}

#[test]
fn a_replay_that_stops_the_run_can_be_cancelled() {
    let db = shop(0);
    let mut pipeline = started(&db, "", &store("store", KEEP_LETTERS));
    cue(&pipeline, "store", &[r#"write reject "item 1""#]);
    insert(&db, 1..=1);
    pipeline.catch_up();
    pipeline.sinks(&store("store", ""));
    for (refused, left) in [("insert", vec!["store: insert 1"]), ("read", vec![])] {
        replay(&pipeline);
        cue(&pipeline, "store", &[&format!(r#"write reject "op":"{refused}""#)]);
        pipeline.try_catch_up().fails(1, &[&format!("rejected the {refused}"), "dead-letters replay --cancel"]);
        dead_letters(&pipeline, &["replay", "--cancel"]).succeeds().logs(&["may now outlive"]);
        pipeline.catch_up();
        assert_eq!(letter_outline(&pipeline), left);
        assert_eq!(pipeline.status()["snapshot"], Value::Null);
    }
}
