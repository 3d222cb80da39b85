//! `start` applies to an empty state, and once more for each raised `reset-version`.

use serde_json::json;

use super::kit::{FLAVOURS, SOURCES, caught_up, causes, head, history, next_rows, on, quoted, shop, shown};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline};

#[test]
fn a_position_may_be_an_inline_table_or_json_in_a_string() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let position = head(&db);
        insert(&db, 2..=2);
        let (file, pos) = (&position["file"], &position["pos"]);
        let tables = [format!("{{ file = {file}, pos = {pos} }}"), format!("{{ pos = '{pos}', file = {file} }}")];
        let mut pipeline = Pipeline::new(&db);
        for start in tables.iter().chain([&quoted(&position)]) {
            pipeline = Pipeline::new(&db);
            assert_eq!(next_rows(pipeline.source("start", start)), json!([["insert", 2]]), "{start}");
        }
        // The same position in other words is no change of `start`, and a first start is no move.
        assert_eq!(next_rows(pipeline.source("start", &tables[0])), json!([]));
        assert_eq!(causes(&pipeline), json!([]));
        pipeline.source("start", &quoted(&head(&db))).try_catch_up().fails(2, &["reset-version"]);
    });
}

#[test]
fn on_postgres_a_position_needs_a_slot_that_reaches_back_to_it() {
    let db = shop(Kind::NEWEST, 1);
    db.sql("CREATE PUBLICATION kept FOR TABLE items");
    let too_early = head(&db);
    db.sql("SELECT pg_create_logical_replication_slot('kept', 'pgoutput')");
    insert(&db, 2..=2);
    let position = head(&db);
    insert(&db, 3..=3);

    let mut pipeline = Pipeline::new(&db);
    pipeline.source("start", "'earliest'").try_catch_up().fails(2, &["earliest"]);
    pipeline.source("start", &quoted(&position)).try_catch_up().fails(2, &["source.slot"]);
    pipeline.source("slot", "'kept'").source("publication", "'kept'");
    pipeline.source("start", &quoted(&too_early)).try_catch_up().fails(2, &["kept"]);
    assert_eq!(shown(&pipeline), json!(null));
    db.assert_left_with(&["publication kept", "slot kept"]);

    pipeline.source("start", &format!("{{ lsn = {} }}", position["lsn"]));
    assert_eq!(next_rows(&pipeline), json!([["insert", 3]]));
}

#[test]
fn a_raised_reset_version_applies_start_once_and_a_rollback_resets_nothing() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        let mut pipeline = caught_up(&db);
        let steps = [
            ("1", "latest", json!([])),
            ("1", "latest", json!([["insert", 2]])),
            ("0", "initial", json!([["insert", 3]])),
            ("1", "latest", json!([["insert", 4]])),
            ("7", "initial", json!([["truncate", null], ["read", 5]])),
            ("7", "initial", json!([["insert", 6]])),
        ];
        for (id, (version, start, expected)) in (1..).zip(steps) {
            insert(&db, id..=id);
            if id == 5 {
                db.sql("DELETE FROM items WHERE id < 5");
            }
            pipeline.source("reset-version", version).source("start", &format!("'{start}'"));
            assert_eq!(next_rows(&pipeline), expected, "at row {id}");
        }
        pipeline.assert_replays(&db);
        pipeline.source("start", "'latest'").try_catch_up().fails(2, &["reset-version"]);
        assert_eq!(causes(&pipeline), json!(["reset-version 1", "reset-version 7"]));
    });
}

#[test]
fn a_raised_reset_version_takes_a_position_and_is_not_used_up_by_a_bad_one() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        let mut pipeline = caught_up(&db);
        let before = shown(&pipeline);
        insert(&db, 1..=1);
        let position = head(&db);
        insert(&db, 2..=2);

        let future = if kind.is_mysql() { json!({"file": "binlog.900000", "pos": 4}) } else { json!({"lsn": "A0/0"}) };
        pipeline.source("reset-version", "1").source("start", &quoted(&future)).try_catch_up().fails(2, &[]);
        assert_eq!((shown(&pipeline), history(&pipeline)), (before, vec![]));

        assert_eq!(next_rows(pipeline.source("start", &quoted(&position))), json!([["insert", 2]]));
        assert_eq!(next_rows(&pipeline), json!([]));
        assert_eq!(causes(&pipeline), json!(["reset-version 1"]));
    });
}
