//! Before the stored history a table's definition comes from the log, and never from today's catalog.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, MYSQL, caught_up, head, next_events, on, quoted, reset, set, skip_to};
use crate::support::{Kind, Pipeline, Server, rows};

const COLUMNS: &str = "(id int PRIMARY KEY, n int, state enum('on', 'off'))";

/// Changes after which `$t` is logged with the same column types, so that today's definition would fit its old rows.
const CHANGES: [(&str, &str); 4] = [
    ("signs", "ALTER TABLE $t MODIFY n int unsigned"),
    ("labels", "ALTER TABLE $t MODIFY state enum('off', 'on')"),
    ("names", "ALTER TABLE $t CHANGE n total int"),
    ("remade", "DROP TABLE $t; CREATE TABLE $t (id int PRIMARY KEY, m int unsigned, state enum('a', 'b'))"),
];

/// A server with a table for each of the changes.
fn tables(kind: Kind, settings: &[&str]) -> Server {
    let db = Server::with(kind, settings);
    db.sql(&CHANGES.map(|(table, _)| format!("CREATE TABLE {table} {COLUMNS};")).concat());
    db
}

/// Writes to each table, changes it and writes again. Gives the position before, and the rows that must come.
fn change(db: &Server) -> (Value, Vec<Value>) {
    let before = head(db);
    let later = [
        json!({"id": 2, "n": 7, "state": "on"}),
        json!({"id": 2, "n": 7, "state": "off"}),
        json!({"id": 2, "total": 7, "state": "on"}),
        json!({"id": 2, "m": 7, "state": "a"}),
    ];
    let mut expected = Vec::new();
    for ((table, statements), later) in CHANGES.into_iter().zip(later) {
        let all =
            format!("INSERT INTO $t VALUES (1, -1, 1); DELETE FROM $t; {statements}; INSERT INTO $t VALUES (2, 7, 1)");
        db.sql(&all.replace("$t", table));
        expected.push(json!(["insert", table, {"id": 1, "n": -1, "state": "on"}]));
        expected.push(json!(["insert", table, later]));
    }
    (before, expected)
}

#[track_caller]
fn assert_inserts(db: &Server, pipeline: &Pipeline, expected: &[Value]) {
    let inserts: Vec<_> = rows(&next_events(pipeline)).into_iter().filter(|row| row[0] == "insert").collect();
    assert_eq!(inserts, expected);
    pipeline.assert_replays(db);
}

/// Goes to the position, and to the oldest binlog, by the config and by a command.
fn assert_every_way_back_gives(db: &Server, position: &Value, expected: &[Value]) {
    on(["start", "earliest", "set", "reset"], |way| {
        let mut pipeline = if matches!(way, "set" | "reset") { caught_up(db) } else { Pipeline::new(db) };
        match way {
            "start" => _ = pipeline.source("start", &quoted(position)),
            "earliest" => _ = pipeline.source("start", "'earliest'"),
            "set" => set(&pipeline, position),
            _ => reset(&pipeline, "earliest"),
        }
        assert_inserts(db, &pipeline, expected);
    });
}

#[test]
fn an_altered_table_is_followed_from_its_create_in_an_older_binlog() {
    on([Kind::Mariadb, Kind::Mysql(57)], |kind| {
        let db = tables(kind, &[]);
        db.sql("FLUSH BINARY LOGS");
        let (position, expected) = change(&db);
        assert_every_way_back_gives(&db, &position, &expected);
    });
}

#[test]
fn full_row_metadata_stands_in_for_a_purged_create() {
    on(FLAVOURS, |kind| {
        let db = tables(kind, &["binlog-row-metadata=FULL"]);
        db.purge_binlogs();
        let (position, expected) = change(&db);
        assert_every_way_back_gives(&db, &position, &expected);
    });
}

#[test]
fn with_neither_the_run_stops_at_the_tables_first_row_until_that_is_skipped() {
    on([MYSQL, Kind::Mysql(57)], |kind| {
        let db = tables(kind, &[]);
        db.purge_binlogs();
        let witness = caught_up(&db);
        let (position, expected) = change(&db);
        on(CHANGES, |(table, _)| {
            let mut pipeline = Pipeline::new(&db);
            pipeline.source("tables", &format!("['shop.{table}']")).source("start", "'earliest'");
            for _ in 0..2 {
                pipeline.try_catch_up().fails(1, &[&format!("shop.{table}"), "binlog_row_metadata"]);
            }
            assert_eq!(pipeline.rows(), [""; 0]);
        });

        // A reset forgets the history that has just served.
        assert_inserts(&db, &witness, &expected);
        reset(&witness, "latest");
        set(&witness, &position);
        witness.try_catch_up().fails(1, &["shop.signs", "binlog_row_metadata"]);
        skip_to(&witness, &head(&db));
        db.sql("INSERT INTO labels VALUES (3, -7, 1)");
        assert_eq!(
            rows(&next_events(&witness)).pop(),
            Some(json!(["insert", "labels", {"id": 3, "n": -7, "state": "off"}]))
        );
    });
}

#[test]
fn a_table_that_was_only_renamed_needs_no_create() {
    on([Kind::Mariadb, Kind::Mysql(57)], |kind| {
        let db = Server::with(kind, &[]);
        db.sql(&format!(
            "CREATE TABLE a {COLUMNS};
             CREATE TABLE b (id int PRIMARY KEY, m int unsigned, state enum('x', 'y'))"
        ));
        db.purge_binlogs();
        let position = head(&db);
        db.sql(
            "INSERT INTO a VALUES (1, -1, 1); INSERT INTO b VALUES (1, 4000000000, 1);
             RENAME TABLE a TO spare, b TO a, spare TO b; INSERT INTO a VALUES (2, 2, 2)",
        );
        let expected = [
            json!(["insert", "a", {"id": 1, "n": -1, "state": "on"}]),
            json!(["insert", "b", {"id": 1, "m": 4_000_000_000_u32, "state": "x"}]),
            json!(["insert", "a", {"id": 2, "m": 2, "state": "y"}]),
        ];
        assert_every_way_back_gives(&db, &position, &expected);
    });
}

#[test]
fn rows_from_before_the_target_stay_in_the_copy_while_renames_are_undone_and_done_again() {
    let db = Server::with(Kind::Mariadb, &[]);
    db.sql(&format!("CREATE TABLE old {COLUMNS}; INSERT INTO old VALUES (1, 1, 1); CREATE TABLE gone LIKE old"));
    let position = head(&db);
    db.sql(
        "INSERT INTO old VALUES (2, 2, 2); INSERT INTO gone VALUES (3, 3, 1); DROP TABLE gone;
         ALTER TABLE old CHANGE n total int, RENAME TO new",
    );
    let pipeline = caught_up(&db);
    set(&pipeline, &position);
    let expected = [
        json!(["insert", "old", {"id": 2, "n": 2, "state": "off"}]),
        json!(["insert", "gone", {"id": 3, "n": 3, "state": "on"}]),
    ];
    assert_inserts(&db, &pipeline, &expected);
}
