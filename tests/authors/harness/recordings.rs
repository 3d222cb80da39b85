//! What tailrace itself has printed is valid input.

use std::fs::File;

use serde_json::{Value, json};

use super::Desk;
use crate::authors::kit::tailrace;
use crate::delivery::kit::{KEEP_LETTERS, REJECT_ALL, cue, dead_letters, gate, started};
use crate::kit::{SOURCES, shop_on};
use crate::support::probes::probe;
use crate::support::workload::shop;
use crate::support::{Pipeline, parse_lines};

#[test]
fn what_tail_prints_comes_through_unchanged() {
    for kind in SOURCES {
        let db = shop_on(kind, 1);
        let place = Pipeline::new(&db);
        let mut run = place.spawn(&["tail", &db.url()]);
        run.wait_until("it has begun", |run| {
            db.sql("UPDATE items SET n = n + 1");
            run.stdout().contains("update")
        });
        for statement in [
            "ALTER TABLE items ADD price decimal(30, 2)",
            "INSERT INTO items VALUES (2, 0, 'two \"é\"', 123456789012345678901234.50), (3, NULL, '', NULL)",
            "ALTER TABLE items RENAME COLUMN note TO remark",
            "UPDATE items SET id = 4 WHERE id = 3",
            "ALTER TABLE items RENAME TO goods",
            "DELETE FROM goods WHERE id = 2",
            "TRUNCATE goods",
        ] {
            db.sql(statement);
        }
        run.wait_until("it has the last change", |run| run.stdout().contains("truncate"));
        let recording = run.stop().stdout;

        let desk = Desk::new(&recording, "config = { action = 'obey', folder = 'gate' }\ndirs = ['gate']");
        assert_eq!(desk.try_out(&probe("transform")).succeeds().stdout, recording);
        desk.write("expected.jsonl", &recording).test(&[&probe("transform")]).succeeds();
        let outcome = desk.write("test.toml", "config.path = 'out/all'").try_out("file").succeeds();
        let lines = parse_lines(&outcome.logs(&["each row arrived once", "schema-changes: ok"]).stdout);
        assert_eq!(lines.iter().map(|line| line["line"].clone()).collect::<Vec<_>>(), parse_lines(&recording));

        // The ids of two recordings need not rise.
        let outcome = desk.write("events.jsonl", recording.repeat(2)).try_out("file").succeeds();
        let truncates = parse_lines(&outcome.stdout).iter().filter(|line| line["line"]["op"] == "truncate").count();
        assert_eq!(truncates, 2);
    }
}

#[test]
fn dead_letters_come_back_with_their_types() {
    let db = shop(0);
    db.sql("ALTER TABLE items ADD data bytea, ADD price numeric");
    let pipeline = started(&db, &gate(KEEP_LETTERS), "[[sink]]\nplugin = 'stdout'");
    cue(&pipeline, "gate", &[REJECT_ALL]);
    db.sql("INSERT INTO items VALUES (1, NULL, '1.5', 'abc', 12), (2, NULL, '2.5', '', 0)");
    pipeline.catch_up();
    let letters = dead_letters(&pipeline, &["list", "--json"]).succeeds().stdout;

    let desk = Desk::new(&letters, "");
    let input = File::open(desk.0.join("tests/one/events.jsonl")).unwrap();
    let piped = tailrace(desk.0.path()).args(["plugin", "test", "stdout", "--events", "-"]).stdin(input).output();
    let output = parse_lines(str::from_utf8(&piped.unwrap().stdout).unwrap());
    let given: Vec<Value> = output[1..].iter().map(|line| line["print"].clone()).collect();
    assert_eq!(given, parse_lines(&letters).iter().map(|letter| letter["event"].clone()).collect::<Vec<_>>());
    let kinds = output[0]["print"]["columns"].as_array().unwrap().iter().map(|column| column["type"].clone());
    assert_eq!((given.len(), kinds.collect()), (2, json!(["integer", "integer", "text", "bytes", "decimal"])));

    let rowless = dead_letters(&pipeline, &["list"]).succeeds().stdout;
    desk.write("events.jsonl", rowless).try_out("stdout").fails(2, &["events.jsonl:1", "dead-letters list --json"]);
}
