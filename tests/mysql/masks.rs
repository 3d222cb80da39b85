//! The `mask` transform fails closed when the log and the config know a column by different names.

use serde_json::json;

use super::kit::{FLAVOURS, MYSQL, capturing, on};
use crate::support::{Kind, OUTPUT, Pipeline, Server, Tables};

fn masked(kind: Kind) -> (Server, Pipeline) {
    let db = Server::shared(kind);
    db.sql("CREATE TABLE users (id int PRIMARY KEY, email text); INSERT INTO users VALUES (1, 'ada@example.com')");
    let mut pipeline = Pipeline::new(&db);
    mask(&db, &mut pipeline, &["users.email"]).catch_up();
    (db, pipeline)
}

fn mask<'a>(db: &Server, pipeline: &'a mut Pipeline, columns: &[&str]) -> &'a mut Pipeline {
    let columns: Vec<_> = columns.iter().map(|column| format!("{}.{column}", db.schema())).collect();
    pipeline.transforms(&format!("[[transform]]\nplugin = 'mask'\nconfig = {{ columns = {columns:?} }}"))
}

#[test]
fn a_table_that_takes_a_masked_ones_place_without_the_column_stops_the_run() {
    const COPY: &str =
        "CREATE TABLE $t LIKE users; ALTER TABLE $t CHANGE email mail text; INSERT INTO $t SELECT * FROM users;";
    for (copy, replace) in [
        ("_users_new", "DROP TABLE users; RENAME TABLE $t TO users"),
        ("_users_gho", "RENAME TABLE users TO _users_del, $t TO users"),
        ("$far.staged", "RENAME TABLE users TO $far.retired, $t TO users"),
        ("$far.staged", "DROP TABLE users; CREATE TABLE users LIKE $t; INSERT INTO users SELECT * FROM $t"),
    ] {
        println!("{replace}");
        let ((db, mut pipeline), far) = (masked(MYSQL), Server::shared(MYSQL));
        let run = pipeline.start_streaming();
        let statements = format!("{COPY} {replace}; INSERT INTO users VALUES (2, 'bo@example.com')");
        db.sql(&statements.replace("$t", copy).replace("$far", far.schema()));
        run.wait().fails(1, &["users.email"]);
        let again = pipeline.try_catch_up();
        assert!(matches!(again.code, Some(1 | 2)) && again.stderr.contains("users.email"), "{}", again.stderr);
        assert!(!pipeline.read(OUTPUT).contains("example.com"));

        mask(&db, &mut pipeline, &["users.mail"]).catch_up();
        assert_eq!(
            pipeline.replay(),
            Tables::parse(r#"{"users": [{"id": 1, "mail": "***"}, {"id": 2, "mail": "***"}]}"#)
        );
        assert!(!pipeline.read(OUTPUT).contains("example.com"));
    }
}

#[test]
fn rows_from_before_a_rename_are_masked_by_the_new_name() {
    on(FLAVOURS, |kind| {
        for (rename, table, column) in [
            ("ALTER TABLE users CHANGE email mail text", "users", "mail"),
            ("RENAME TABLE users TO people", "people", "email"),
            (
                "CREATE TABLE _users_gho LIKE users; ALTER TABLE _users_gho CHANGE email mail text;
                 INSERT INTO _users_gho SELECT * FROM users; RENAME TABLE users TO _users_del, _users_gho TO users",
                "users",
                "mail",
            ),
        ] {
            println!("{rename}");
            let (db, mut pipeline) = masked(kind);
            db.sql(&format!(
                "INSERT INTO users VALUES (2, 'bo@example.com'); {rename};
                 INSERT INTO {table} VALUES (3, 'cy@example.com')"
            ));
            mask(&db, &mut pipeline, &[&format!("{table}.{column}")]).catch_up();
            assert_eq!(
                pipeline.rows(),
                [
                    json!(["read", "users", {"id": 1, "email": "***"}]),
                    json!(["insert", "users", {"id": 2, "email": "***"}]),
                    json!(["insert", table, {"id": 3, column: "***"}]),
                ]
            );
        }
    });
}

#[test]
fn tables_that_are_created_while_it_is_stopped_are_not_taken_for_each_other() {
    for order in [["cards", "notes"], ["notes", "cards"]] {
        let (db, mut pipeline) = masked(MYSQL);
        for table in order {
            let column = if table == "cards" { "pin" } else { "body" };
            db.sql(&format!(
                "CREATE TABLE {table} (id int PRIMARY KEY, {column} text); INSERT INTO {table} VALUES (1, 'x')"
            ));
        }
        mask(&db, &mut pipeline, &["users.email", "cards.pin"]).catch_up();
        let expected = r#"{"users": [{"id": 1, "email": "***"}], "cards": [{"id": 1, "pin": "***"}],
                           "notes": [{"id": 1, "body": "x"}]}"#;
        assert_eq!(pipeline.replay(), Tables::parse(expected));
    }
}

#[test]
fn a_table_that_is_created_and_renamed_while_it_is_stopped_is_masked_by_the_new_name() {
    let (db, mut pipeline) = masked(MYSQL);
    db.sql(
        "CREATE TABLE cards (id int PRIMARY KEY, code text); INSERT INTO cards VALUES (1, 'x@example.com');
         ALTER TABLE cards CHANGE code pin text",
    );
    mask(&db, &mut pipeline, &["users.email", "cards.pin"]).catch_up();
    assert_eq!(pipeline.rows()[1..], [json!(["insert", "cards", {"id": 1, "code": "***"}])]);
}

#[test]
fn a_table_that_is_added_to_the_config_after_a_rename_is_masked_by_the_new_name() {
    let db = Server::shared(MYSQL);
    db.sql("CREATE TABLE items (id int PRIMARY KEY); CREATE TABLE users (id int PRIMARY KEY, email text)");
    let mut pipeline = capturing(&db, "items");
    db.sql("INSERT INTO users VALUES (1, 'ada@example.com'); ALTER TABLE users CHANGE email mail text");
    mask(&db, pipeline.source("tables", &format!("['{}.*']", db.schema())), &["users.mail"]).catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"users": [{"id": 1, "mail": "***"}]}"#));
    assert!(!pipeline.read(OUTPUT).contains("example.com"), "{:?}", pipeline.rows());
}

#[test]
fn a_cut_over_to_a_copy_from_before_the_first_run_masks_the_same_column_and_no_other() {
    let db = Server::shared(MYSQL);
    db.sql(
        "CREATE TABLE users (id int PRIMARY KEY, email text, city text);
         CREATE TABLE _users_gho (id int PRIMARY KEY, extra int, email text, city text)",
    );
    let mut pipeline = Pipeline::new(&db);
    mask(&db, &mut pipeline, &["users.email"]).catch_up();
    db.sql(
        "RENAME TABLE users TO _users_del, _users_gho TO users;
         INSERT INTO users VALUES (1, 2, 'ada@example.com', 'Oslo')",
    );
    pipeline.catch_up();
    assert_eq!(pipeline.rows(), [json!(["insert", "users", {"id": 1, "extra": 2, "email": "***", "city": "Oslo"}])]);
}

#[test]
fn rows_from_before_a_rename_are_masked_also_where_the_run_goes_on_by_gtid() {
    let db = Server::with(MYSQL, &[]);
    db.sql("CREATE TABLE users (id int PRIMARY KEY, email text)");
    let mut pipeline = Pipeline::new(&db);
    mask(&db, &mut pipeline, &["users.email"]).catch_up();
    db.purge_binlogs();
    db.sql("INSERT INTO users VALUES (1, 'ada@example.com'); ALTER TABLE users CHANGE email mail text");
    mask(&db, &mut pipeline, &["users.mail"]).catch_up();
    assert_eq!(pipeline.rows(), [json!(["insert", "users", {"id": 1, "email": "***"}])]);
}

#[test]
fn a_masked_table_that_is_made_again_in_steps_while_it_is_stopped_goes_on() {
    let (db, pipeline) = masked(MYSQL);
    db.sql(
        "DROP TABLE users; CREATE TABLE users (id int PRIMARY KEY); ALTER TABLE users ADD email text;
         INSERT INTO users VALUES (2, 'bo@example.com')",
    );
    pipeline.catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"users": [{"id": 2, "email": "***"}]}"#));
}
