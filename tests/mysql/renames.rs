//! Tables that enter the captured set, leave it, or change their names within it.

use serde_json::json;

use super::kit::{FLAVOURS, capturing, caught_up, events_from, on, outline, pick, shop};
use crate::support::{Pipeline, Server};

#[test]
fn a_created_table_gives_a_schema_event_and_needs_no_snapshot() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        db.sql("CREATE TABLE model (id int unsigned PRIMARY KEY, state enum('a', 'b'))");
        let statements = "CREATE TABLE items_plain (id int PRIMARY KEY); INSERT INTO items_plain VALUES (1);
             CREATE TABLE items_like LIKE model; INSERT INTO items_like VALUES (4000000000, 'b');
             CREATE TABLE items_copy AS SELECT note AS label, id FROM items";
        assert_eq!(
            outline(&events_from(&db, &capturing(&db, "items*"), statements)),
            [
                json!(["schema", "items_plain", ["id"], null, null]),
                json!(["insert", "items_plain", {"id": 1}]),
                json!(["schema", "items_like", ["id", "state"], null, null]),
                json!(["insert", "items_like", {"id": 4_000_000_000_u32, "state": "b"}]),
                json!(["schema", "items_copy", ["label", "id"], null, null]),
                json!(["insert", "items_copy", {"label": "item 1", "id": 1}]),
            ]
        );
    });
}

#[test]
fn a_table_renamed_out_of_the_set_is_dropped() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let statements = "RENAME TABLE items TO archive; UPDATE archive SET n = 1";
        let events = events_from(&db, &capturing(&db, "item*"), statements);
        assert_eq!(outline(&events), [json!(["drop", "items", null])]);
    });
}

#[test]
fn a_table_renamed_into_the_set_is_snapshotted_while_the_pipeline_runs() {
    on(FLAVOURS, |kind| {
        let (db, other) = (Server::shared(kind), shop(kind, 2));
        let pipeline = Pipeline::new(&db);
        let mut run = pipeline.start_streaming();
        other.sql(&format!("ALTER TABLE items DROP n; RENAME TABLE items TO {}.goods", db.schema()));
        run.wait_until("its rows arrive", |_| pipeline.ids("read") == [1, 2]);
        run.stop();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_table_that_takes_a_captured_ones_place_brings_its_own_rows() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 3);
        db.sql("CREATE TABLE staged (id int PRIMARY KEY, price int); INSERT INTO staged VALUES (2, 20), (7, 70)");
        let pipeline = capturing(&db, "items");
        let statements = "RENAME TABLE items TO retired, staged TO items; DROP TABLE retired;
             UPDATE items SET price = 71 WHERE id = 7; ALTER TABLE items ADD extra int FIRST";
        events_from(&db, &pipeline, statements);
        pipeline.assert_replays(&db);
    });
}

#[test]
fn two_tables_swap_names_through_a_third() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        db.sql("CREATE TABLE items_b (id int PRIMARY KEY); INSERT INTO items_b VALUES (2)");
        // The third name is captured by one pipeline and not by the other.
        let pipelines = [caught_up(&db), capturing(&db, "items*")];
        db.sql("RENAME TABLE items TO spare, items_b TO items, spare TO items_b; INSERT INTO items VALUES (3)");
        for pipeline in pipelines {
            let events = events_from(&db, &pipeline, "");
            assert_eq!(pick(&events, &["op"]), ["schema", "schema", "schema", "insert"].map(|op| json!([op])));
            pipeline.assert_replays(&db);
        }
    });
}

#[test]
fn a_table_may_move_between_captured_databases_and_goes_with_its_database() {
    on(FLAVOURS, |kind| {
        let (db, other) = (shop(kind, 1), Server::shared(kind));
        let (from, to) = (db.schema(), other.schema());
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("tables", &format!("['{from}.*', '{to}.*']")).catch_up();
        let events = events_from(&db, &pipeline, &format!("RENAME TABLE items TO {to}.items; DROP DATABASE {to}"));
        assert_eq!(
            pick(&events, &["op", "schema", "table", "renamed_from"]),
            [json!(["schema", to, "items", {"schema": from, "table": "items"}]), json!(["drop", to, "items", null])]
        );
    });
}

#[test]
fn a_table_added_to_the_config_is_snapshotted_alone() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        db.sql("CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (7)");
        let mut pipeline = capturing(&db, "items");
        db.sql("ALTER TABLE later ADD n int FIRST; UPDATE later SET n = 1");
        pipeline.source("tables", &format!("['{}.*']", db.schema())).catch_up();
        assert_eq!(pipeline.ids("read"), [1, 7]);
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_url_without_a_database_captures_every_user_table() {
    on(FLAVOURS, |kind| {
        let db = Server::with(kind, &[]);
        db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(db.url().trim_end_matches("/shop")).catch_up();
        db.sql("CREATE USER someone; CREATE DATABASE late; CREATE TABLE late.t LIKE t; INSERT INTO late.t VALUES (2)");
        pipeline.catch_up();
        assert_eq!(pipeline.rows(), [json!(["read", "t", {"id": 1}]), json!(["insert", "t", {"id": 2}])]);
    });
}
