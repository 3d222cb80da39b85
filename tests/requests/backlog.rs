//! A request means a table as the catalog has it, which may be ahead of the stream.

use serde_json::json;

use super::kit::{SOURCES, add_table, from_now, on, request, shop};

#[test]
fn a_name_means_the_table_that_has_taken_it_in_a_swap() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        add_table(&db, "next", 7);
        let pipeline = from_now(&db);
        db.sql("ALTER TABLE items RENAME TO former; ALTER TABLE next RENAME TO items");
        request(&pipeline, &db, "items", &["--replace"]);
        pipeline.catch_up();
        assert_eq!(pipeline.rows(), [json!(["truncate", "items", null]), json!(["read", "items", {"id": 7}])]);
    });
}

#[test]
fn a_filter_holds_on_a_table_that_has_only_just_got_its_key() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        db.sql("CREATE TABLE late (id int NOT NULL, n int); INSERT INTO late VALUES (1, 0), (2, 0), (3, 0)");
        if !kind.is_mysql() {
            db.sql("ALTER TABLE late REPLICA IDENTITY FULL");
        }
        let pipeline = from_now(&db);
        db.sql("ALTER TABLE late ADD PRIMARY KEY (id); UPDATE late SET n = 1 WHERE id = 3");
        request(&pipeline, &db, "late", &["--where", "id = 1"]);
        pipeline.catch_up();
        let mut rows = pipeline.rows();
        // The snapshot and the stream take turns, in no fixed order.
        rows.sort_by_key(|row| row[0].to_string());
        assert_eq!(rows, [json!(["read", "late", {"id": 1, "n": 0}]), json!(["update", "late", {"id": 3, "n": 1}])]);
    });
}
