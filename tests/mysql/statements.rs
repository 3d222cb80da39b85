//! A write that is logged as a statement has no rows to deliver, so on a captured table it must stop the run.

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, assert_inserted_once, capturing, on, own_shop};
use crate::support::workload::insert;
use crate::support::{Kind, Server};

/// A server of its own, since these statements could stop other tests' pipelines. It may read files anywhere.
fn shop_and_other(kind: Kind) -> Server {
    let db = own_shop(kind, &["secure-file-priv="], 0);
    db.sql("CREATE TABLE other (id int, items text); INSERT INTO other VALUES (1, 'x')");
    db
}

fn each_stops_the_run(db: &Server, statements: &[&str]) {
    for statement in statements {
        println!("{statement}");
        let pipeline = capturing(db, "items");
        db.sql(&format!("SET binlog_format = STATEMENT; {statement}"));
        for _ in 0..2 {
            pipeline.try_catch_up().fails(1, &["binlog_format", "shop.items", &db.log_end().0]);
        }
    }
}

#[test]
fn a_write_to_a_captured_table_stops_the_run() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop_and_other(kind);
        std::fs::write(db.file("rows.tsv"), "8\t0\tloaded\n").unwrap();
        each_stops_the_run(
            &db,
            &[
                "/* why */ insert LOW_PRIORITY IGNORE `items` VALUES (1, 0, 'x')",
                "USE mysql; REPLACE INTO shop . items VALUES (2, 0, 'x')",
                "UPDATE other o JOIN items i USING (id) SET i.n = 1",
                "BEGIN; INSERT INTO other VALUES (3, 'x'); DELETE i FROM other o, items i WHERE i.id = o.id; COMMIT",
                &format!("LOAD DATA INFILE '{}' INTO TABLE items", db.file("rows.tsv").display()),
            ],
        );
    });
}

#[test]
fn a_write_that_reaches_a_captured_table_indirectly_stops_the_run() {
    on(FLAVOURS, |kind| {
        let db = shop_and_other(kind);
        db.sql(
            "CREATE VIEW seen AS SELECT * FROM items;
             CREATE TRIGGER mirror AFTER INSERT ON other FOR EACH ROW INSERT INTO items (id) VALUES (NEW.id);
             DELIMITER //
             CREATE FUNCTION bump() RETURNS int DETERMINISTIC BEGIN UPDATE items SET n = 9; RETURN 1; END//
             DELIMITER ;",
        );
        for statement in ["INSERT INTO seen (id) VALUES (1)", "INSERT INTO other VALUES (2, 'x')", "SELECT bump()"] {
            println!("{statement}");
            let pipeline = capturing(&db, "items");
            db.sql(&format!("SET binlog_format = STATEMENT; {statement}"));
            pipeline.try_catch_up().fails(1, &["binlog_format"]);
        }
    });
}

#[test]
fn a_captured_table_that_is_created_from_a_query_stops_the_run() {
    on(FLAVOURS, |kind| {
        let db = shop_and_other(kind);
        let pipeline = capturing(&db, "items*");
        db.sql("SET binlog_format = STATEMENT; CREATE TABLE items_copy AS SELECT * FROM other");
        pipeline.try_catch_up().fails(1, &["binlog_format", "shop.items_copy"]);
    });
}

#[test]
fn a_write_to_another_table_does_not_even_if_it_reads_a_captured_one() {
    on(FLAVOURS, |kind| {
        let db = shop_and_other(kind);
        let pipeline = capturing(&db, "items");
        db.sql(
            "SET binlog_format = STATEMENT, @word = 'items';
             INSERT INTO other VALUES (LAST_INSERT_ID() + RAND(), @word);
             UPDATE other SET items = 'UPDATE items';
             REPLACE INTO other SELECT count(*), max(note) FROM items;
             DELETE FROM other WHERE id IN (SELECT id FROM items);
             CREATE DATABASE elsewhere; USE elsewhere; CREATE TABLE items (id int); INSERT INTO items VALUES (7)",
        );
        insert(&db, 1..=1);
        pipeline.catch_up();
        assert_inserted_once(&pipeline, 1);
    });
}
