//! `mask` knows a column by today's name, and no move shows its values under another.

use serde_json::{Value, json};

use super::kit::{MYSQL, SOURCES, head, next_events, on, reset, set, shop, skip_to_latest};
use crate::support::{Kind, OUTPUT, Pipeline, Server};

/// Each way to rename `users.email`, and its name afterwards.
const RENAMES: [(&str, &str); 4] = [
    ("ALTER TABLE users CHANGE email mail text", "users.mail"),
    ("RENAME TABLE users TO people", "people.email"),
    (
        "ALTER TABLE users CHANGE email tmp text; ALTER TABLE users CHANGE tmp mail text, RENAME TO people",
        "people.mail",
    ),
    (
        "CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho CHANGE email mail text;
         INSERT INTO _users_gho SELECT * FROM users; RENAME TABLE users TO _users_del, _users_gho TO users",
        "users.mail",
    ),
];

const CREATE: &str = "CREATE TABLE users (id int PRIMARY KEY, email text, city text)";
const INSERT: &str = "INSERT INTO users VALUES (1, 'ada@example.com', 'Oslo')";

fn masked_row() -> Value {
    json!({"id": 1, "email": "***", "city": "Oslo"})
}

fn mask<'a>(pipeline: &'a mut Pipeline, schema: &str, column: &str) -> &'a mut Pipeline {
    pipeline.transforms(&format!("[[transform]]\nplugin = 'mask'\nconfig = {{ columns = ['{schema}.{column}'] }}"))
}

fn inserted(events: &[Value]) -> Vec<Value> {
    events.iter().filter(|event| event["op"] == "insert").map(|event| event["after"].clone()).collect()
}

#[track_caller]
fn assert_no_leak(pipeline: &Pipeline) {
    assert!(!pipeline.read(OUTPUT).contains("example.com"), "{:?}", pipeline.rows());
}

#[test]
fn a_rewind_across_a_rename_masks_the_column_under_its_old_name() {
    on(RENAMES, |(rename, column)| {
        let db = Server::shared(MYSQL);
        db.sql(CREATE);
        let mut pipeline = Pipeline::new(&db);
        mask(&mut pipeline, db.schema(), "users.email").catch_up();
        let back = head(&db);
        db.sql(&format!("{INSERT}; {rename}"));
        // The second rewind comes after the sinks and the mask have seen the rename undone and done again.
        mask(&mut pipeline, db.schema(), column).catch_up();
        for _ in 0..2 {
            set(&pipeline, &back);
            assert_eq!(inserted(&next_events(&pipeline)), [masked_row()]);
        }
        assert_no_leak(&pipeline);
    });
}

/// Runs pipelines that first meet the table after its rename, and go back to before it.
fn from_before_the_history(renames: &[(&str, &str)], by_metadata: bool, check: impl Fn(&Pipeline)) {
    let db = Server::with(Kind::Mariadb, if by_metadata { &["binlog-row-metadata=FULL"] } else { &[] });
    let schemas: Vec<_> = (0..renames.len()).map(|index| format!("s{index}")).collect();
    schemas.iter().for_each(|schema| drop(db.sql(&format!("CREATE DATABASE {schema}; USE {schema}; {CREATE}"))));
    if by_metadata {
        db.purge_binlogs();
    }
    let back = head(&db);
    on(schemas.iter().zip(renames), |(schema, (rename, column))| {
        db.sql(&format!("USE {schema}; {INSERT}; {rename}"));
        on(["start", "set", "reset"], |way| {
            let mut pipeline = Pipeline::new(&db);
            mask(&mut pipeline, schema, column).source("tables", &format!("['{schema}.*']"));
            if way == "start" {
                pipeline.source("start", "'earliest'");
            } else {
                pipeline.catch_up();
                if way == "set" { set(&pipeline, &back) } else { reset(&pipeline, "earliest") }
            }
            check(&pipeline);
            assert_no_leak(&pipeline);
        });
    });
}

#[test]
fn rows_from_before_the_first_run_are_masked_by_todays_name() {
    from_before_the_history(&RENAMES, false, |pipeline| assert_eq!(inserted(&next_events(pipeline)), [masked_row()]));
}

fn masks_or_stops(pipeline: &Pipeline) {
    let outcome = pipeline.try_catch_up();
    if outcome.code == Some(0) {
        assert_no_leak(pipeline);
        assert_eq!(inserted(&pipeline.events()), [masked_row()]);
    } else {
        outcome.fails(1, &["mask"]);
    }
}

#[test]
fn rows_that_only_their_metadata_describes_are_masked_or_stop_the_run() {
    from_before_the_history(&RENAMES, true, masks_or_stops);
}

#[test]
fn swapped_columns_are_masked_or_stop_the_run() {
    let swap = ("ALTER TABLE users CHANGE email city text, CHANGE city email text", "users.city");
    on([false, true], |by_metadata| from_before_the_history(&[swap], by_metadata, masks_or_stops));
}

#[test]
fn a_skipped_rename_that_takes_a_column_out_of_the_mask_stops_the_run() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        db.sql(&format!("{CREATE}; {INSERT}"));
        let mut pipeline = Pipeline::new(&db);
        mask(&mut pipeline, db.schema(), "users.email").catch_up();
        // The mask's name still matches a column, so only the rename can tell.
        db.sql("ALTER TABLE users RENAME COLUMN email TO mail; ALTER TABLE users ADD email text");
        skip_to_latest(&pipeline);
        db.sql("INSERT INTO users (id, mail) VALUES (2, 'bo@example.com')");
        for _ in 0..2 {
            pipeline.try_catch_up().fails(1, &["users.email"]);
        }
        mask(&mut pipeline, db.schema(), "users.*mail");
        assert_eq!(inserted(&next_events(&pipeline)), [json!({"id": 2, "mail": "***", "city": null, "email": null})]);
        assert_no_leak(&pipeline);
    });
}
