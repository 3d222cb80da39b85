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

fn masking_users(db: &Server) -> Pipeline {
    db.sql("CREATE TABLE users (id int PRIMARY KEY, email text); CREATE TABLE others LIKE users");
    db.sql("INSERT INTO users VALUES (1, 'ada@example.com')");
    let mut pipeline = Pipeline::new(db);
    mask(&mut pipeline, &[&format!("{}.users.email", db.schema())]).catch_up();
    pipeline
}

#[test]
fn a_swap_with_an_unmasked_twin_stops_the_run_after_a_reset() {
    let db = Server::shared(Kind::Mariadb);
    let pipeline = masking_users(&db);
    db.sql("RENAME TABLE users TO spare, others TO users, spare TO others");
    reset(&pipeline, "initial");
    pipeline.try_catch_up().fails(1, &["which would take it out of the mask"]);
    assert!(!pipeline.read(OUTPUT).contains("example.com"), "{:?}", pipeline.rows());
}

#[test]
fn a_reset_past_purged_changes_of_names_asks_for_a_look_at_the_mask() {
    let db = Server::with(Kind::Mariadb, &[]);
    let pipeline = masking_users(&db);
    db.sql(&format!("{COLUMN}; ALTER TABLE users ADD email text"));
    db.purge_binlogs();
    let outcome = pipeline.command(&["offsets", "reset", "--to", "initial"]);
    assert_eq!(outcome.code, Some(0));
    outcome.logs(&["may be an old one renamed", "`mask`"]);
}
