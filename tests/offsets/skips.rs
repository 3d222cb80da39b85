//! `skip-to` drops rows, but the sinks still learn of the schema changes among them.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, SOURCES_AND_MARIADB, caught_up, head, next_events, next_outline};
use super::kit::{next_rows, on, own_shop, shop, skip_to, skip_to_latest};
use crate::support::workload::insert;
use crate::support::{Kind, Outcome, Tables, rows};

#[test]
fn skipped_renames_reach_the_sinks_and_later_rows_have_the_shape_of_their_time() {
    on(SOURCES_AND_MARIADB, |kind| {
        let db = shop(kind, 1);
        let pipeline = caught_up(&db);
        insert(&db, 2..=2);
        db.sql(
            "ALTER TABLE items RENAME COLUMN note TO remark; ALTER TABLE items DROP n;
             ALTER TABLE items RENAME TO goods; INSERT INTO goods VALUES (3, 'c');
             ALTER TABLE goods RENAME COLUMN remark TO label",
        );
        let target = head(&db);
        db.sql("INSERT INTO goods VALUES (4, 'd'); ALTER TABLE goods ADD n int; INSERT INTO goods VALUES (5, 'e', 5)");
        skip_to(&pipeline, &target);
        assert_eq!(
            next_outline(&pipeline),
            [
                json!(["schema", "goods", ["id", "label"], "items", {"note": "label"}]),
                json!(["insert", "goods", {"id": 4, "label": "d"}]),
                json!(["schema", "goods", ["id", "label", "n"], null, null]),
                json!(["insert", "goods", {"id": 5, "label": "e", "n": 5}]),
            ]
        );
        db.sql("DELETE FROM goods WHERE id IN (2, 3)");
        assert_eq!(next_outline(&pipeline), [json!(["delete", "goods", null]), json!(["delete", "goods", null])]);
        pipeline.assert_replays(&db);
    });
}

#[test]
fn skipped_swaps_drops_and_creations_leave_each_copy_under_the_right_name() {
    on([Kind::NEWEST].into_iter().chain(FLAVOURS_AND_OLDEST), |kind| {
        let db = shop(kind, 0);
        for table in ["a", "b", "gone", "remade"] {
            db.sql(&format!(
                "CREATE TABLE {table} (id int PRIMARY KEY, v text); INSERT INTO {table} VALUES (1, '{table}')"
            ));
        }
        let pipeline = caught_up(&db);
        db.sql(
            "ALTER TABLE a RENAME TO spare; ALTER TABLE b RENAME TO a; ALTER TABLE spare RENAME TO b; DROP TABLE gone;
             DROP TABLE remade; CREATE TABLE remade (id int PRIMARY KEY); CREATE TABLE fresh (id int PRIMARY KEY)",
        );
        skip_to_latest(&pipeline);
        db.sql(
            "INSERT INTO a VALUES (2, 'x'); INSERT INTO b VALUES (2, 'y');
             INSERT INTO remade VALUES (2); INSERT INTO fresh VALUES (2)",
        );
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

/// The position in the `skip-to` command that an error suggests.
#[track_caller]
fn suggested(outcome: Outcome) -> Value {
    let log = outcome.fails(1, &["offsets skip-to '"]).stderr;
    serde_json::from_str(log.rsplit("offsets skip-to '").next().unwrap().split('\'').next().unwrap()).unwrap()
}

#[test]
fn it_gets_past_what_stops_the_run() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let pipeline = caught_up(&db);
        db.sql("SET binlog_format = STATEMENT; INSERT INTO items (id) VALUES (1)");
        insert(&db, 2..=2);
        skip_to(&pipeline, &suggested(pipeline.try_catch_up()));
        assert_eq!(next_rows(&pipeline), json!([["insert", 2]]));

        insert(&db, 3..=3);
        let target = head(&db);
        insert(&db, 4..=4);
        let path = db.file(target["file"].as_str().unwrap());
        db.sql("FLUSH BINARY LOGS");
        let mut log = std::fs::read(&path).unwrap();
        let value = log.windows(6).rposition(|bytes| bytes == b"item 3").unwrap();
        log[value] ^= 1;
        std::fs::write(path, log).unwrap();
        pipeline.try_catch_up().fails(1, &["checksum"]);
        skip_to(&pipeline, &target);
        assert_eq!(next_rows(&pipeline), json!([["insert", 4]]));

        insert(&db, 5..=5);
        db.sql("ALTER TABLE items MODIFY n int unsigned FIRST");
        db.purge_binlogs();
        pipeline.try_catch_up().fails(1, &["purged"]);
        skip_to_latest(&pipeline);
        db.sql("INSERT INTO items VALUES (4000000000, 6, 'f')");
        let row = json!({"n": 4_000_000_000_u32, "id": 6, "note": "f"});
        assert_eq!(rows(&next_events(&pipeline)), [json!(["insert", "items", row])]);
        let kept = [2, 4].map(|id| json!({"id": id, "n": 0, "note": format!("item {id}")}));
        assert_eq!(pipeline.replay(), Tables::parse(&json!({"items": [kept[0], kept[1], row]}).to_string()));
    });
}
