//! Going back within the stored history: the sinks' tables are taken back, and changes come again as they first did.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, MYSQL, caught_up, head, next_events, next_outline, offsets, on};
use super::kit::{own_shop, set, shop, skip_to};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, STATE, Server, Tables, rows};

#[test]
fn each_schema_change_is_undone_before_the_changes_come_again() {
    let columns = ["id", "n", "note"];
    let cases = [
        ("ALTER TABLE items ADD extra int FIRST", json!(["schema", "items", columns, null, null])),
        ("ALTER TABLE items DROP n", json!(["schema", "items", columns, null, null])),
        ("ALTER TABLE items CHANGE n total bigint", json!(["schema", "items", columns, null, {"total": "n"}])),
        (
            "ALTER TABLE items CHANGE n note int, CHANGE note n text",
            json!(["schema", "items", columns, null, {"n": "note", "note": "n"}]),
        ),
        ("RENAME TABLE items TO goods", json!(["schema", "items", columns, "goods", null])),
        ("DROP TABLE items", json!(["schema", "items", columns, null, null])),
        ("CREATE TABLE more (id int PRIMARY KEY); INSERT INTO more VALUES (1)", json!(["drop", "more", null])),
    ];
    on(&cases, |(statements, undoing)| {
        let db = shop(MYSQL, 1);
        let pipeline = caught_up(&db);
        let back = head(&db);
        insert(&db, 2..=2);
        db.sql(statements);
        let mut expected = next_outline(&pipeline);
        expected.insert(0, undoing.clone());
        set(&pipeline, &back);
        assert_eq!(next_outline(&pipeline), expected);
        assert_eq!(next_outline(&pipeline), [""; 0]);
        pipeline.assert_replays(&db);
    });
}

const MIGRATIONS: [&str; 9] = [
    "INSERT INTO items VALUES (3, -3, 'c'); DELETE FROM items WHERE id = 3",
    "ALTER TABLE items MODIFY n int unsigned; INSERT INTO items VALUES (4, 4000000000, 'd')",
    "CREATE TABLE flags (id int PRIMARY KEY, state enum('on', 'off')); INSERT INTO flags VALUES (1, 'on')",
    "ALTER TABLE flags MODIFY state enum('off', 'on'); INSERT INTO flags VALUES (2, 'on')",
    "RENAME TABLE items TO spare, flags TO items, spare TO flags; UPDATE flags SET n = 1",
    "ALTER TABLE flags DROP n; ALTER TABLE flags CHANGE note n text, RENAME TO goods;
     INSERT INTO goods VALUES (5, 'e')",
    "DROP TABLE items; CREATE TABLE items (code varchar(9), id int PRIMARY KEY); INSERT INTO items VALUES ('x', 1)",
    "CREATE TABLE _goods_gho LIKE goods; ALTER TABLE _goods_gho CHANGE n label text;
     INSERT INTO _goods_gho SELECT * FROM goods; RENAME TABLE goods TO _goods_del, _goods_gho TO goods;
     DROP TABLE _goods_del; INSERT INTO goods VALUES (6, 'f')",
    "TRUNCATE items; INSERT INTO items VALUES ('y', 2)",
];

/// Applies each migration, and gives the position before it and the rows that it has led to.
fn migrate(db: &Server, pipeline: &Pipeline) -> (Vec<Value>, Vec<Vec<Value>>) {
    let step = |statements: &&str| {
        let before = head(db);
        db.sql(statements);
        (before, written(&next_events(pipeline)))
    };
    MIGRATIONS.iter().map(step).unzip()
}

fn written(events: &[Value]) -> Vec<Value> {
    rows(events).into_iter().filter(|row| row[0] != "drop").collect()
}

#[test]
fn a_rewind_to_any_point_of_a_migration_repeats_its_rows_although_the_create_is_purged() {
    on([Kind::Mariadb, Kind::Mysql(57)], |kind| {
        let db = own_shop(kind, &[], 2);
        db.purge_binlogs();
        let pipeline = caught_up(&db);
        let (positions, rows) = migrate(&db, &pipeline);
        for step in [4, 8, 0, 6, 3, 7, 1, 5, 2] {
            set(&pipeline, &positions[step]);
            assert_eq!(written(&next_events(&pipeline)), rows[step..].concat(), "from step {step}");
            pipeline.assert_replays(&db);
        }
    });
}

#[test]
fn of_several_moves_between_two_runs_only_the_last_reaches_the_sinks() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 2);
        let pipeline = caught_up(&db);
        let (positions, rows) = migrate(&db, &pipeline);
        let end = head(&db);
        set(&pipeline, &positions[0]);
        skip_to(&pipeline, &end);
        assert_eq!(next_outline(&pipeline), [""; 0]);
        pipeline.assert_replays(&db);

        for steps in [[7, 1, 5], [0, 8, 3]] {
            steps.iter().for_each(|&step| set(&pipeline, &positions[step]));
            assert_eq!(written(&next_events(&pipeline)), rows[steps[2]..].concat(), "after {steps:?}");
            pipeline.assert_replays(&db);
        }
    });
}

#[test]
fn a_move_after_a_crash_takes_each_sink_on_from_where_that_one_was() {
    on(["back", "forward"], |direction| {
        let db = shop(MYSQL, 1);
        let mut pipeline = Pipeline::new(&db);
        pipeline.sinks(
            "[[sink]]\nplugin = 'file'\nconfig = { path = 'out/changes.jsonl' }
             [[sink]]\nname = 'slow'\nplugin = 'file'\nconfig = { path = 'slow.jsonl' }\nflush = { interval = '1h' }",
        );
        pipeline.catch_up();
        let (back, mut run) = (head(&db), pipeline.start_streaming());
        db.sql("INSERT INTO items (id) VALUES (2); DELETE FROM items WHERE id = 2");
        db.sql("ALTER TABLE items CHANGE note label text, RENAME TO goods");
        // The slow sink holds the checkpoint, so only the quick one's record can have the new name.
        run.wait_until("the quick sink's watermark is past the rename", |_| pipeline.read(STATE).contains("goods"));
        for id in 3..=5 {
            db.sql(&format!("BEGIN; INSERT INTO goods (id) VALUES ({id}); DELETE FROM goods WHERE id = {id}; COMMIT"));
            run.wait_until("the quick sink has the row", |_| pipeline.ids("delete").contains(&id));
        }
        run.kill();
        set(&pipeline, &if direction == "back" { back } else { head(&db) });
        db.sql("INSERT INTO goods (id) VALUES (6)");
        pipeline.catch_up();
        Tables::replay_in(db.schema(), &pipeline.read("slow.jsonl")).assert_same_as(&db.tables(), "the slow sink");
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_rewind_warns_of_a_table_without_a_key() {
    let db = shop(MYSQL, 0);
    db.sql("CREATE TABLE visits (page int)");
    let pipeline = caught_up(&db);
    let back = head(&db).to_string();
    db.sql("INSERT INTO visits VALUES (1)");
    pipeline.catch_up();
    offsets(&pipeline, &["set", &back]).succeeds().logs(&[".visits", "snapshot start"]).never_shows(&[".items"]);
}
