//! A replay finds its row at the source again, whatever the key's type and whatever a transform made of it.

use serde_json::{Value, json};

use super::kit::{FILE, KEEP_LETTERS, REJECT_ALL, changes, cue, gate, letters, replay_all};
use super::kit::{replayed_and_fresh, started, store, stored, stored_tables};
use crate::kit::{SOURCES, shop_on, sorted};
use crate::mysql::kit::on;
use crate::support::Kind;

/// A table's name and key columns, and three keys that a careless comparison would mix up.
type Case = (&'static str, &'static str, [&'static str; 3]);

fn cases(kind: Kind) -> [Case; 5] {
    let moments = ["'2026-03-04 05:06:07'", "'2026-03-04 05:06:07.000001'", "'2026-03-04 05:06:07.000002'"];
    let (blobs, moments) = if kind.is_mysql() {
        (
            ("blobs", "k varbinary(8) PRIMARY KEY", ["x'00ff'", "x'00ff275c'", "x'00ff00'"]),
            ("moments", "k timestamp(6) PRIMARY KEY", moments),
        )
    } else {
        (
            ("blobs", "k bytea PRIMARY KEY", [r"'\x00ff'", r"'\x00ff275c'", r"'\x00ff00'"]),
            ("moments", "k timestamptz PRIMARY KEY", moments),
        )
    };
    let amounts = ["12345678901234567890.0000", "12345678901234567890.0001", "12345678901234567890.0020"];
    [
        ("texts", "k varchar(40) PRIMARY KEY", ["'it'", r#"'it''s \\ "é" ?'"#, "'i%'"]),
        ("amounts", "k decimal(24, 4) PRIMARY KEY", amounts),
        ("pairs", "a varchar(8), b bigint, PRIMARY KEY (b, a)", ["'x', -2", "'x', 9007199254740993", "'y', -2"]),
        blobs,
        moments,
    ]
}

#[test]
fn keys_of_odd_types_are_read_again_exactly() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 0);
        let for_each_table = |statements: fn(Case) -> String| db.sql(&cases(kind).map(statements).join(";\n"));
        for_each_table(|(table, key, [bystander, ..])| {
            format!("CREATE TABLE {table} (v int, {key}); INSERT INTO {table} VALUES (0, {bystander})")
        });
        let pipeline = started(&db, &gate(KEEP_LETTERS), FILE);
        cue(&pipeline, "gate", &[REJECT_ALL]);
        for_each_table(|(table, _, [_, kept, gone])| format!("INSERT INTO {table} VALUES (1, {kept}), (2, {gone})"));
        pipeline.catch_up();
        cue(&pipeline, "gate", &[]);
        for_each_table(|(table, ..)| format!("UPDATE {table} SET v = 3 WHERE v = 1; DELETE FROM {table} WHERE v = 2"));
        pipeline.catch_up();

        let correction = |letter: &Value| {
            let event = &letter["event"];
            let (op, v) = if event["after"]["v"] == 1 { ("read", Some(3)) } else { ("delete", None) };
            json!([event["table"], event["key"], op, v]).to_string()
        };
        let expected = sorted(letters(&pipeline).iter().map(correction));
        let (replayed, fresh) = replayed_and_fresh(replay_all(&pipeline));
        let shown = |event: &Value| json!([event["table"], event["key"], event["op"], event["after"]["v"]]).to_string();
        assert_eq!((replayed.len(), sorted(fresh.iter().map(shown))), (10, expected));
    });
}

#[test]
fn a_key_that_a_mask_has_hashed_is_read_again_by_the_sources_own() {
    on(SOURCES, |kind| {
        let db = shop_on(kind, 2);
        let mask =
            "[[transform]]\nplugin = 'mask'\nconfig = { columns = ['*.items.id'], mode = 'hash', secret = 'pepper' }";
        let pipeline = started(&db, mask, &format!("{FILE}{}", store("store", KEEP_LETTERS)));
        cue(&pipeline, "store", &[r#"write reject "op":"insert""#, r#"flush reject "op":"update""#]);
        db.sql("INSERT INTO items (id) VALUES (3), (4); UPDATE items SET id = 5 WHERE id = 1");
        pipeline.catch_up();
        cue(&pipeline, "store", &[]);
        db.sql("UPDATE items SET n = 1 WHERE id = 3; DELETE FROM items WHERE id = 4");
        pipeline.catch_up();

        let refused = letters(&pipeline);
        let hash = |nth: usize, image: &str| &refused[nth]["event"][image]["id"];
        assert_eq!(hash(0, "key").as_str().map(str::len), Some(64));
        let (truth, earlier) = (pipeline.replay(), stored(&pipeline, "store").len());
        replay_all(&pipeline);
        let (replayed, fresh) = replayed_and_fresh(changes(&stored(&pipeline, "store")[earlier..]));
        assert_eq!(replayed.len(), 3);
        let expected = [
            ("read", hash(0, "key")),
            ("delete", hash(1, "key")),
            ("delete", hash(2, "key")),
            ("read", hash(2, "after")),
        ];
        assert_eq!(
            sorted(fresh.iter().map(|event| json!([event["op"], event["key"]["id"]]).to_string())),
            sorted(expected.map(|pair| json!(pair).to_string()))
        );
        stored_tables(&db, &pipeline, "store").assert_same_as(&truth, "the sink that refused them");
        pipeline.replay().assert_same_as(&truth, "the other sink");
    });
}
