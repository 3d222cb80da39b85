//! A write that is logged as a statement has no rows to deliver, so on a captured table it must stop the run.

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, assert_inserted_once, capturing, on, own_shop, reader_url};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Server};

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
        if kind == Kind::Mariadb {
            each_stops_the_run(&db, &["ANALYZE DELETE FROM items", "ANALYZE FORMAT=JSON UPDATE items SET n = 2"]);
        }
    });
}

#[test]
fn a_write_that_reaches_a_captured_table_indirectly_stops_the_run() {
    on(FLAVOURS, |kind| {
        let db = shop_and_other(kind);
        db.sql(
            "CREATE DATABASE far; CREATE TABLE far.plain (id int); CREATE TABLE far.head (id int);
             CREATE VIEW seen AS SELECT * FROM items; CREATE VIEW far.pane AS SELECT * FROM items;
             CREATE VIEW far.outer_pane AS SELECT * FROM far.pane;
             CREATE TRIGGER mirror AFTER INSERT ON other FOR EACH ROW INSERT INTO items (id) VALUES (NEW.id);
             CREATE TRIGGER far.link AFTER INSERT ON far.head FOR EACH ROW INSERT INTO shop.other VALUES (NEW.id, '');
             DELIMITER //
             CREATE FUNCTION bump() RETURNS int DETERMINISTIC BEGIN UPDATE items SET n = n + 1; RETURN 1; END//
             CREATE FUNCTION far.f() RETURNS int DETERMINISTIC BEGIN UPDATE shop.items SET n = n + 1; RETURN 1; END//
             DELIMITER ;",
        );
        for statement in [
            "INSERT INTO seen (id, n) VALUES (1, 0)",
            "INSERT INTO other VALUES (2, 'x')",
            "SELECT bump()",
            "INSERT INTO far.pane (id) VALUES (3)",
            "DELETE FROM far.outer_pane WHERE id = 3",
            "SELECT far.f()",
            "INSERT INTO far.plain VALUES (shop.bump())",
            "INSERT INTO far.head VALUES (4)",
        ] {
            println!("{statement}");
            let pipeline = capturing(&db, "items");
            db.sql(&format!("SET binlog_format = STATEMENT; {statement}"));
            pipeline.try_catch_up().fails(1, &["binlog_format", "shop.items"]);
        }

        println!("a trigger that is made after its table was found harmless");
        let pipeline = capturing(&db, "items");
        let mut run = pipeline.start_streaming();
        db.sql("SET binlog_format = STATEMENT; INSERT INTO far.plain VALUES (5)");
        run.wait_until("it warns", |run| run.stderr().contains("a write to far.plain"));
        db.sql(
            "CREATE TRIGGER far.late AFTER INSERT ON far.plain FOR EACH ROW DELETE FROM shop.items;
             SET binlog_format = STATEMENT; INSERT INTO far.plain VALUES (6)",
        );
        run.wait().fails(1, &["binlog_format", "shop.items"]);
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
             UPDATE other JOIN items ON items.id = other.id SET other.items = items.note;
             DELETE o FROM other o JOIN items i USING (id);
             DELETE FROM other USING other, items WHERE other.id = items.id;
             UPDATE other items SET items.id = 2;
             DELETE items FROM other AS items WHERE id = 3;
             CREATE DATABASE elsewhere; USE elsewhere; CREATE TABLE items (id int); INSERT INTO items VALUES (7)",
        );
        insert(&db, 1..=1);
        pipeline.catch_up();
        assert_inserted_once(&pipeline, 1);
    });
}

#[test]
fn an_account_with_the_manuals_grants_stops_or_warns_at_what_it_cannot_see_into() {
    on(FLAVOURS, |kind| {
        let db = shop_and_other(kind);
        db.sql(
            "CREATE DATABASE far; CREATE VIEW far.pane AS SELECT * FROM items; CREATE VIEW seen AS SELECT * FROM items;
             DELIMITER //
             CREATE FUNCTION far.f() RETURNS int DETERMINISTIC BEGIN UPDATE shop.items SET n = n + 1; RETURN 1; END//
             DELIMITER ;",
        );
        let url = reader_url(&db);
        let outcome = |statement| {
            let mut pipeline = Pipeline::new(&db);
            pipeline.url(&url).source("tables", "['shop.items']").catch_up();
            db.sql(&format!("SET binlog_format = STATEMENT; {statement}"));
            pipeline.try_catch_up()
        };
        for statement in ["INSERT INTO seen (id, n) VALUES (1, 0)", "SELECT far.f()"] {
            outcome(statement).fails(1, &["binlog_format", "shop.items"]);
        }
        outcome("INSERT INTO far.pane (id) VALUES (2)").succeeds().logs(&["a write to far.pane", "binlog_format"]);
        outcome("INSERT INTO other VALUES (far.f(), '')").succeeds().logs(&["a write to shop.other", "binlog_format"]);
    });
}
