//! On MySQL, a move past the rename of a masked column or table shows none of its values.

use serde_json::{Value, json};

use super::kit::{MYSQL, on, reset, skip_to_latest};
use crate::support::{Kind, OUTPUT, Pipeline, Server};

const COLUMN: &str = "ALTER TABLE users CHANGE email mail text";
const TABLE: &str = "RENAME TABLE users TO people";

#[derive(Clone, Copy, Debug)]
enum Way {
    Reset,
    Version,
    Skip,
}

fn mask<'a>(pipeline: &'a mut Pipeline, columns: &[&str]) -> &'a mut Pipeline {
    pipeline.transforms(&format!("[[transform]]\nplugin = 'mask'\nconfig = {{ columns = {columns:?} }}"))
}

/// Expects the run to stop, the next one too, and mends the mask as the message says.
fn stops_until_mended(pipeline: &mut Pipeline, entry: &str, new_name: &str) {
    let is_unknown = pipeline.try_catch_up().code == Some(2);
    if is_unknown {
        pipeline.try_catch_up().fails(2, &[&format!("did you mean `{new_name}`?")]);
        mask(pipeline, &[new_name]);
    } else {
        let glob = format!("{new_name}*");
        pipeline.try_catch_up().fails(1, &[&format!("the glob `{glob}`")]);
        mask(pipeline, &[entry, &glob]);
    }
}

/// Takes a pipeline past the rename in each way, with the column's plain name in the mask and with a glob.
fn stays_masked(db: &Server, rename: &str, is_purged: bool) {
    db.sql("CREATE TABLE users (id int PRIMARY KEY, email text); INSERT INTO users VALUES (1, 'ada@example.com')");
    let (table, column) = if rename == COLUMN { ("users", "mail") } else { ("people", "email") };
    let (plain, new_name) = (format!("{}.users.email", db.schema()), format!("{}.{table}.{column}", db.schema()));
    let cases = [Way::Reset, Way::Version, Way::Skip].map(|way| [(way, &*plain), (way, "*.email")]).concat();
    let mut pipelines = Vec::from_iter(cases.iter().map(|_| Pipeline::new(db)));
    for (pipeline, (_, entry)) in pipelines.iter_mut().zip(&cases) {
        mask(pipeline, &[entry]).catch_up();
    }
    db.sql(rename);
    if is_purged {
        db.purge_binlogs();
    }
    for (id, (pipeline, &(way, entry))) in (2..).zip(pipelines.iter_mut().zip(&cases)) {
        println!("{way:?} with {entry}");
        match way {
            Way::Reset => reset(pipeline, "initial"),
            Way::Version => _ = pipeline.source("reset-version", "1"),
            Way::Skip => skip_to_latest(pipeline),
        }
        db.sql(&format!("INSERT INTO {table} VALUES ({id}, 'bo@example.com')"));
        if rename == COLUMN || entry == plain {
            stops_until_mended(pipeline, entry, &new_name);
        }
        pipeline.catch_up();
        assert!(!pipeline.read(OUTPUT).contains("example.com"), "{:?}", pipeline.rows());
        let last = pipeline.rows().into_iter().rfind(|row| row[2]["id"] == id).unwrap_or(Value::Null);
        assert_eq!([&last[1], &last[2]], [&json!(table), &json!({"id": id, column: "***"})]);
    }
}

#[test]
fn a_rename_that_is_in_the_log_shows_no_masked_value() {
    on([COLUMN, TABLE], |rename| stays_masked(&Server::shared(MYSQL), rename, false));
}

#[test]
fn a_rename_that_is_purged_shows_no_masked_value() {
    on([COLUMN, TABLE], |rename| stays_masked(&Server::with(Kind::Mariadb, &[]), rename, true));
}

/// The run may mask the value or stop.
fn never_leaks_after_a_reset(entry: &str, rename: &str, is_purged: bool) {
    let db = Server::with(Kind::Mariadb, &[]);
    db.sql("CREATE TABLE users (id int PRIMARY KEY, email text); CREATE TABLE others LIKE users");
    db.sql("INSERT INTO users VALUES (1, 'ada@example.com')");
    let mut pipeline = Pipeline::new(&db);
    mask(&mut pipeline, &[entry]).catch_up();
    db.sql(rename);
    if is_purged {
        db.purge_binlogs();
    }
    reset(&pipeline, "initial");
    let outcome = pipeline.try_catch_up();
    assert!(!pipeline.read(OUTPUT).contains("example.com"), "{:?}", pipeline.rows());
    if outcome.code != Some(0) {
        outcome.logs(&["error: ", "mask"]);
    }
}

#[test]
fn a_swap_with_an_unmasked_twin_shows_no_masked_value() {
    let swap = "RENAME TABLE users TO spare, others TO users, spare TO others";
    never_leaks_after_a_reset("shop.users.email", swap, false);
}

#[test]
fn a_purged_rename_that_takes_a_table_out_of_a_glob_shows_no_masked_value() {
    let both = format!("{COLUMN}; {TABLE}");
    on([("*.users.email", TABLE), ("*.email", &both)], |(glob, rename)| never_leaks_after_a_reset(glob, rename, true));
}

#[test]
fn a_purged_rename_whose_old_name_is_taken_again_shows_no_masked_value() {
    never_leaks_after_a_reset("shop.users.email", &format!("{COLUMN}; ALTER TABLE users ADD email text"), true);
}
