//! Storing, listing and dropping dead letters.

use serde_json::{Value, json};

use super::kit::{FILE, KEEP_LETTERS, SLOW, cue, dead_letters, gate, letter_outline, letters, numbering_gate};
use super::kit::{started, store, stored, text};
use crate::mysql::kit::pick;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, ids, parse_lines};

#[test]
fn a_letter_holds_what_its_plugin_was_given_and_can_be_listed_and_dropped_running_or_stopped() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let sinks = [FILE.into(), store("early", KEEP_LETTERS), store("late", KEEP_LETTERS)].concat();
    pipeline.transforms(&numbering_gate(KEEP_LETTERS)).sinks(&sinks);
    assert_eq!(letters(&pipeline), [] as [Value; 0]);
    cue(&pipeline, "gate", &[r#"apply reject "item 4""#]);
    cue(&pipeline, "early", &[r#"write reject "item 2""#, r#"write reject "item 5""#]);
    cue(&pipeline, "late", &[r#"flush reject "item 3""#]);
    let mut run = pipeline.start_streaming();
    insert(&db, 1..=6);
    let inserted = |name: &str| ids(&stored(&pipeline, name), "insert");
    run.wait_until("every sink has the last row", |_| {
        [inserted("early"), inserted("late"), pipeline.ids("insert")].iter().all(|ids| ids.contains(&6))
    });
    run.wait_until("the letters are stored", |_| pipeline.status()["dead_letters"]["count"] == 4);
    assert_eq!([inserted("early"), inserted("late")], [vec![1, 3, 6], vec![1, 2, 5, 6]]);
    assert_eq!(pipeline.ids("insert"), [1, 2, 3, 5, 6]);

    let all = letters(&pipeline);
    let entries = [("early", "sink"), ("late", "sink"), ("gate", "transform"), ("early", "sink")];
    let expected = entries.map(|(plugin, role)| json!([plugin, role, "cued to refuse"]));
    assert_eq!(pick(&all, &["plugin", "role", "reason"]), expected);
    for letter in &all {
        assert_eq!(letter["id"], letter["event"]["id"]);
        assert!(text(&letter["time"]).parse::<jiff::Timestamp>().is_ok(), "{letter}");
        assert_eq!(pipeline.events().contains(&letter["event"]), letter["role"] == "sink", "{letter}");
    }
    assert_eq!(all[2]["event"]["after"], json!({"id": 4, "n": 0, "note": "item 4"}));
    let id = |nth: usize| text(&all[nth]["id"]);
    dead_letters(&pipeline, &["list"]).succeeds().prints(&[id(0), id(3), "gate", "cued to refuse"]);
    let of_early = dead_letters(&pipeline, &["list", "--json", "--plugin", "early"]).succeeds().stdout;
    assert_eq!(parse_lines(&of_early), [all[0].clone(), all[3].clone()]);

    let refuses_an_unknown_id = || {
        for verb in ["drop", "replay"] {
            dead_letters(&pipeline, &[verb, id(1), "no-such-id"]).fails(2, &["no-such-id"]);
        }
    };
    refuses_an_unknown_id();
    dead_letters(&pipeline, &["drop", id(0)]).succeeds();
    let running = pipeline.status()["dead_letters"].clone();
    run.stop().never_shows(&["item 2", "item 3", "item 4"]);

    refuses_an_unknown_id();
    pipeline.catch_up();
    assert_eq!(letters(&pipeline), all[1..]);
    assert_eq!((&running["count"], &pipeline.status()["dead_letters"]), (&json!(3), &running));
    dead_letters(&pipeline, &["drop", "--plugin", "gate"]).succeeds();
    assert_eq!(letter_outline(&pipeline), ["late: insert 3", "early: insert 5"]);
    dead_letters(&pipeline, &["drop"]).succeeds();
    assert_eq!(pipeline.status()["dead_letters"], json!({"count": 0, "bytes": 0}));
}

#[test]
fn a_letter_is_durable_before_anything_passes_it_and_is_stored_once_through_kills() {
    let db = shop(0);
    let pipeline = started(&db, &gate(KEEP_LETTERS), &format!("{FILE}{SLOW}{}", store("store", KEEP_LETTERS)));
    cue(&pipeline, "gate", &["apply reject poison"]);
    cue(&pipeline, "store", &["flush reject venom"]);
    let mut expected = Vec::new();
    for last in [3, 6, 9] {
        let (first, second) = (last - 2, last - 1);
        db.sql(&format!("INSERT INTO items (id, note) VALUES ({first}, 'poison'), ({second}, 'venom'), ({last}, '')"));
        let mut run = pipeline.start();
        run.wait_until("the last row has passed", |_| ids(&stored(&pipeline, "store"), "insert").contains(&last));
        run.kill();
        expected.extend([format!("gate: insert {first}"), format!("store: insert {second}")]);
        assert_eq!(letter_outline(&pipeline), expected);
    }
    pipeline.catch_up();
    assert_eq!(letter_outline(&pipeline), expected);
    assert_eq!(ids(&stored(&pipeline, "store"), "insert"), [3, 6, 9]);
    assert_eq!(ids(&parse_lines(&pipeline.read("slow.jsonl")), "insert"), [2, 3, 5, 6, 8, 9]);
}

#[test]
fn the_run_stops_at_the_size_limit_and_goes_on_once_there_is_room() {
    let db = shop(0);
    let mut pipeline = started(&db, &gate(KEEP_LETTERS), FILE);
    cue(&pipeline, "gate", &["apply reject poison"]);
    let poison = |id: i64| db.sql(&format!("INSERT INTO items VALUES ({id}, 0, repeat('poison', 2000))"));
    poison(1);
    pipeline.catch_up();
    let room = pipeline.status()["dead_letters"]["bytes"].as_u64().unwrap() * 3 / 2;
    pipeline.transforms(&format!("{}[dead-letters]\nmax-size = '{room}B'", gate(KEEP_LETTERS)));

    poison(2);
    insert(&db, 3..=3);
    pipeline.try_catch_up().fails(1, &["`dead-letters.max-size`"]);
    assert_eq!(letter_outline(&pipeline), ["gate: insert 1"]);
    assert_eq!(pipeline.ids("insert"), [0; 0]);

    dead_letters(&pipeline, &["drop"]).succeeds();
    pipeline.catch_up();
    assert_eq!(letter_outline(&pipeline), ["gate: insert 2"]);
    assert_eq!(pipeline.ids("insert"), [3]);
}

#[test]
fn dropping_gets_past_a_transaction_with_more_letters_than_fit() {
    let db = shop(0);
    let pipeline = started(&db, &format!("{}[dead-letters]\nmax-size = '6KiB'", gate(KEEP_LETTERS)), FILE);
    cue(&pipeline, "gate", &[r#"apply reject "bad""#]);
    db.sql("INSERT INTO items SELECT id, 0, CASE WHEN id < 15 THEN 'bad' END FROM generate_series(1, 15) id");
    let mut seen = Vec::new();
    while seen.len() < 14 {
        pipeline.try_catch_up();
        let stored = letter_outline(&pipeline);
        assert!((1..14).contains(&stored.len()), "{stored:?}");
        seen.extend(stored);
        dead_letters(&pipeline, &["drop"]).succeeds();
    }
    assert_eq!(seen, Vec::from_iter((1..15).map(|id| format!("gate: insert {id}"))));
    assert_eq!(pipeline.ids("insert"), [15]);
}
