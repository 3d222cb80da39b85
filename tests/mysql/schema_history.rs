//! A row is decoded by the shape that its table had then, or not at all.

use serde_json::json;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, QUICK_AND_SLOW_SINKS};
use super::kit::{capturing, caught_up, events_from, on, outline, own_shop, pick, shop, user};
use crate::support::{Kind, Pipeline, Server, Tables};

#[test]
fn old_rows_are_decoded_by_their_own_shapes_after_the_table_has_gone() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = Server::shared(kind);
        db.sql("CREATE TABLE t (id int PRIMARY KEY, v tinyint)");
        let statements = "INSERT INTO t VALUES (1, -1); DELETE FROM t;
             ALTER TABLE t MODIFY v tinyint unsigned; INSERT INTO t VALUES (2, 255); DELETE FROM t;
             ALTER TABLE t MODIFY v enum('é') CHARSET latin1 FIRST; INSERT INTO t VALUES ('é', 3); DROP TABLE t";
        let mut events = events_from(&db, &caught_up(&db), statements);
        events.retain(|event| event["op"] != "delete");
        assert_eq!(
            outline(&events),
            [
                json!(["insert", "t", {"id": 1, "v": -1}]),
                json!(["schema", "t", ["id", "v"], null, null]),
                json!(["insert", "t", {"id": 2, "v": 255}]),
                json!(["schema", "t", ["v", "id"], null, null]),
                json!(["insert", "t", {"v": "é", "id": 3}]),
                json!(["drop", "t", null]),
            ]
        );
    });
}

#[test]
fn default_character_sets_are_those_of_their_time() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = Server::shared(kind);
        let pipeline = caught_up(&db);
        for statements in [
            "ALTER DATABASE CHARACTER SET cp1251",
            "CREATE TABLE t (id int PRIMARY KEY, a varchar(9)); INSERT INTO t VALUES (1, 'ж');
             ALTER DATABASE CHARACTER SET latin1; ALTER TABLE t DEFAULT CHARSET koi8r",
            "ALTER TABLE t ADD b varchar(9); INSERT INTO t VALUES (2, 'ж', 'ж');
             ALTER TABLE t MODIFY a varchar(9); INSERT INTO t VALUES (3, 'ж', 'ж');
             ALTER TABLE t CONVERT TO CHARACTER SET cp866; INSERT INTO t VALUES (4, 'ж', 'ж')",
        ] {
            events_from(&db, &pipeline, statements);
        }
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_sink_that_is_behind_gets_its_rows_under_their_old_shapes() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        let mut pipeline = caught_up(&db);
        pipeline.sinks(QUICK_AND_SLOW_SINKS).catch_up();
        let mut run = pipeline.start_streaming();
        db.sql(
            "INSERT INTO items VALUES (1, 2, 'x'); ALTER TABLE items CHANGE n id int, CHANGE id n int;
             INSERT INTO items VALUES (3, 4, 'y'); ALTER TABLE items DROP note; INSERT INTO items VALUES (5, 6)",
        );
        run.wait_until("the quick sink has the rows", |_| pipeline.rows().len() == 3);
        run.kill();
        pipeline.catch_up();
        pipeline.assert_replays(&db);
        let slow = Tables::replay_in(db.schema(), &pipeline.read("slow.jsonl"));
        slow.assert_same_as(&db.tables(), "the slow sink");
    });
}

#[test]
fn a_row_that_disagrees_with_the_tracked_shape_stops_the_run() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        for change in ["ADD extra int FIRST", "DROP n", "MODIFY n bigint", "MODIFY note tinytext"] {
            let db = shop(kind, 0);
            let pipeline = caught_up(&db);
            db.sql(&format!("SET sql_log_bin = 0; ALTER TABLE items {change}"));
            db.sql("INSERT INTO items (id) VALUES (1)");
            let table = format!("{}.items", db.schema());
            for _ in 0..2 {
                pipeline.try_catch_up().fails(1, &[&table, &db.log_end().0, "offsets"]);
            }
            assert_eq!(pipeline.ids("insert"), [0; 0]);
        }
    });
}

#[test]
fn an_unlogged_change_to_another_table_does_not_stop_the_run() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        db.sql("CREATE TABLE other (a int)");
        let statements =
            "SET sql_log_bin = 0; ALTER TABLE other ADD b text; CREATE TABLE unseen (a int); SET sql_log_bin = 1;
             INSERT INTO other VALUES (1, 'x'); ALTER TABLE other DROP b;
             INSERT INTO unseen VALUES (1); ALTER TABLE unseen ADD b int; INSERT INTO items VALUES (1, 2, 'x')";
        let events = events_from(&db, &capturing(&db, "items"), statements);
        assert_eq!(outline(&events), [json!(["insert", "items", {"id": 1, "n": 2, "note": "x"}])]);
    });
}

#[test]
fn full_row_metadata_lets_it_follow_unlogged_changes() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &["binlog-row-metadata=FULL"], 0);
        let pipeline = caught_up(&db);
        for (change, row) in [
            ("ADD state enum('é', 'b') CHARSET latin1 FIRST", "'é', 1, -1, 'x'"),
            // These leave every column's type in the log as it was.
            ("DROP n, ADD count int unsigned AFTER id", "'b', 2, 4000000000, 'x'"),
            ("MODIFY state enum('b', 'é') CHARSET latin1", "'b', 3, 0, 'x'"),
        ] {
            db.sql(&format!("SET sql_log_bin = 0; ALTER TABLE items {change}"));
            db.sql(&format!("INSERT INTO items VALUES ({row})"));
        }
        pipeline.catch_up();
        events_from(&db, &pipeline, "ALTER TABLE items DROP note; INSERT INTO items VALUES ('é', 4, 5)");
        assert_eq!(
            pipeline.rows(),
            [
                json!(["insert", "items", {"state": "é", "id": 1, "n": -1, "note": "x"}]),
                json!(["insert", "items", {"state": "b", "id": 2, "count": 4_000_000_000_u32, "note": "x"}]),
                json!(["insert", "items", {"state": "b", "id": 3, "count": 0, "note": "x"}]),
                json!(["insert", "items", {"state": "é", "id": 4, "count": 5}]),
            ]
        );
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_statement_that_changes_values_without_logging_rows_is_warned_of() {
    on(FLAVOURS, |kind| {
        let db = Server::shared(kind);
        db.sql(
            "CREATE TABLE t (id int PRIMARY KEY, v decimal(4, 2)) PARTITION BY LIST (id)
                 (PARTITION a VALUES IN (1), PARTITION b VALUES IN (2), PARTITION c VALUES IN (3));
             INSERT INTO t VALUES (1, 1.25), (2, 1.25), (3, 1.25)",
        );
        let pipeline = caught_up(&db);
        db.sql("ALTER TABLE t ADD harmless int, ADD INDEX (v)");
        pipeline.catch_up().never_shows(&["snapshot start"]);
        for change in ["ADD n int DEFAULT 1", "MODIFY v decimal(4, 1)", "TRUNCATE PARTITION a", "DROP PARTITION b"] {
            db.sql(&format!("ALTER TABLE t {change}"));
            pipeline.catch_up().logs(&[&format!("{}.t", db.schema()), "snapshot start"]);
        }
    });
}

#[test]
fn a_change_of_a_column_is_warned_of_only_if_it_can_change_values() {
    const LAX: &str = "SET sql_mode = '';";
    let cases = [
        (LAX, "MODIFY n tinyint", Some("the column `n` became tinyint")),
        (LAX, "MODIFY n int unsigned", Some("the column `n` became int unsigned")),
        (LAX, "MODIFY s varchar(2)", Some("the column `s` became varchar(2)")),
        (LAX, "MODIFY n int NOT NULL", Some("the column `n` became NOT NULL")),
        ("", "MODIFY n int NOT NULL AUTO_INCREMENT", Some("the column `n` became AUTO_INCREMENT")),
        ("", "ENGINE = BLACKHOLE", Some("its engine became BLACKHOLE")),
        ("", "MODIFY n int NOT NULL", None),
        ("", "MODIFY n tinyint", None),
        (LAX, "MODIFY n bigint, MODIFY s varchar(99)", None),
    ];
    on([MYSQL, Kind::Mysql(57)], |kind| {
        let db = Server::shared(kind);
        let pipeline = caught_up(&db);
        for (at, (setting, change, _)) in cases.iter().enumerate() {
            db.sql(&format!(
                "CREATE TABLE t{at} (id int PRIMARY KEY, n int, s varchar(9), KEY (n));
                 {setting} ALTER TABLE t{at} {change}"
            ));
        }
        let log = pipeline.catch_up().stderr;
        let warning = |at| {
            let (_, rest) = log.split_once(&format!("{}.t{at}: ", db.schema()))?;
            Some(rest.split_once(", which can change rows")?.0)
        };
        assert_eq!((0..cases.len()).map(warning).collect::<Vec<_>>(), cases.map(|case| case.2), "{log}");
    });
}

#[test]
fn a_table_that_the_account_could_not_see_is_not_taken_from_a_create_if_not_exists() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 0);
        let name = user(&db, "REPLICATION SLAVE, REPLICATION CLIENT");
        db.sql(&format!(
            "GRANT SELECT ON items TO {name}; CREATE TABLE hidden (id int PRIMARY KEY, x int unsigned, y int)"
        ));
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&db.url_as(&format!("{name}:secret"))).catch_up();
        let statements = "CREATE TABLE IF NOT EXISTS hidden (id int PRIMARY KEY, y int, x int);
             INSERT INTO hidden VALUES (1, 4000000000, 7)";
        assert_eq!(outline(&events_from(&db, &pipeline, statements)), [""; 0]);
        assert_eq!(
            outline(&events_from(&db, &pipeline, &format!("GRANT SELECT ON hidden TO {name}"))),
            [json!(["read", "hidden", {"id": 1, "x": 4_000_000_000_u32, "y": 7}])]
        );
    });
}

#[test]
fn create_if_not_exists_makes_no_table_of_a_view_until_that_is_dropped() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 0);
        db.sql("CREATE VIEW early AS SELECT 1");
        let pipeline = caught_up(&db);
        let statements = "CREATE VIEW late AS SELECT 1;
             CREATE TABLE IF NOT EXISTS early (a int); CREATE TABLE IF NOT EXISTS late (a int);
             DROP VIEW late; CREATE TABLE IF NOT EXISTS late (id int PRIMARY KEY); INSERT INTO late VALUES (1)";
        assert_eq!(
            outline(&events_from(&db, &pipeline, statements)),
            [json!(["schema", "late", ["id"], null, null]), json!(["insert", "late", {"id": 1}])]
        );
    });
}

#[test]
fn a_table_like_a_temporary_one_is_read_from_the_catalog() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        for format in ["ROW", "MIXED"] {
            println!("{format}");
            let db = shop(kind, 0);
            let pipeline = caught_up(&db);
            db.sql(&format!(
                "SET binlog_format = {format};
                 CREATE TEMPORARY TABLE items (id int PRIMARY KEY, s char(1)) CHARSET koi8r;
                 CREATE TABLE made LIKE items; DROP TEMPORARY TABLE items"
            ));
            assert_eq!(
                outline(&events_from(&db, &pipeline, "INSERT INTO made VALUES (1, 'ж')")),
                [json!(["read", "made", {"id": 1, "s": "ж"}])]
            );
        }
    });
}

#[test]
fn a_create_or_replace_that_fails_has_dropped_the_table() {
    for body in ["(a int, a int)", "(id int PRIMARY KEY) SELECT 1 AS id UNION ALL SELECT 1"] {
        let db = shop(Kind::Mariadb, 1);
        let pipeline = caught_up(&db);
        db.session().try_sql(&format!("CREATE OR REPLACE TABLE items {body}")).unwrap_err();
        assert_eq!(db.sql("SHOW TABLES"), "");
        assert_eq!(outline(&events_from(&db, &pipeline, "")), [json!(["drop", "items", null])], "{body}");
    }
}

#[test]
fn a_drop_that_partly_fails_drops_only_the_tables_that_went() {
    on([Kind::Mysql(57), Kind::Mariadb], |kind| {
        let db = shop(kind, 1);
        db.sql("CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES items (id)); CREATE TABLE gone (id int)");
        let pipeline = caught_up(&db);
        db.session().try_sql("DROP TABLE gone, items").unwrap_err();
        let mut events = pick(&events_from(&db, &pipeline, "INSERT INTO items (id) VALUES (2)"), &["op", "table"]);
        events.sort_by_key(ToString::to_string);
        assert_eq!(events, [json!(["drop", "gone"]), json!(["insert", "items"])]);
    });
}

#[test]
fn an_emoji_label_is_not_read_from_a_table_that_has_been_altered_since() {
    on([Kind::Mysql(80), MYSQL], |kind| {
        let db = Server::shared(kind);
        db.sql(
            "CREATE TABLE kept (id int PRIMARY KEY, e enum('😀', '😢')) CHARSET utf8mb4;
             CREATE TABLE altered (id int PRIMARY KEY, e enum('😀', '😢')) CHARSET utf8mb4",
        );
        let pipeline = caught_up(&db);
        db.sql(
            "INSERT INTO kept VALUES (1, '😀'); INSERT INTO altered VALUES (1, '😀'), (2, '😢');
             ALTER TABLE altered MODIFY e enum('😢', '😀')",
        );
        pipeline.catch_up().logs(&[".altered: the catalog showed a label of `e` as '?'"]);
        assert_eq!(
            pipeline.rows(),
            [
                json!(["insert", "kept", {"id": 1, "e": "😀"}]),
                json!(["insert", "altered", {"id": 1, "e": "?"}]),
                json!(["insert", "altered", {"id": 2, "e": "?"}]),
            ]
        );
    });
}

#[test]
fn a_label_that_is_not_text_does_not_hold_up_the_snapshot() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = Server::shared(kind);
        db.sql("CREATE TABLE t (id int PRIMARY KEY, e enum(x'ff', 'b') CHARSET binary); INSERT INTO t VALUES (1, 'b')");
        assert_eq!(caught_up(&db).rows(), [json!(["read", "t", {"id": 1, "e": "b"}])]);
    });
}
