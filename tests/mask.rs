//! The `mask` transform leaves a value nowhere, and fails closed.

use serde_json::{Value, json};

use crate::support::{OUTPUT, Pipeline, Server, Tables};

fn masked(config: &str) -> (Server, Pipeline) {
    let db = Server::start();
    db.sql(
        "CREATE TABLE users (id int PRIMARY KEY, email text, pin int);
         ALTER TABLE users REPLICA IDENTITY FULL;
         INSERT INTO users VALUES (1, 'ada@example.com', 1234)",
    );
    let mut pipeline = Pipeline::new(&db);
    mask(&mut pipeline, config);
    (db, pipeline)
}

fn mask<'a>(pipeline: &'a mut Pipeline, config: &str) -> &'a mut Pipeline {
    pipeline.transforms(&format!("[[transform]]\nplugin = 'mask'\nconfig = {{ {config} }}"))
}

/// `[name, type]` of each column in the first `schema` event.
fn announced(pipeline: &Pipeline) -> Value {
    pipeline.events()[0]["columns"].as_array().unwrap().iter().map(|it| json!([it["name"], it["type"]])).collect()
}

#[test]
fn values_are_replaced_before_and_after_and_nulls_stay() {
    let (db, pipeline) = masked("columns = ['public.users.email']");
    pipeline.catch_up();
    db.sql("UPDATE users SET email = NULL; UPDATE users SET email = 'new@example.com'; DELETE FROM users");
    pipeline.catch_up();
    let events = pipeline.events();
    let rows: Value =
        events.iter().filter(|it| it["op"] != "schema").map(|it| json!([it["before"], it["after"]])).collect();
    let (hidden, empty) = (json!({"id": 1, "email": "***", "pin": 1234}), json!({"id": 1, "email": null, "pin": 1234}));
    assert_eq!(rows, json!([[null, hidden], [hidden, empty], [empty, hidden], [hidden, null]]));
    assert!(!pipeline.read(OUTPUT).contains("example.com"));
}

#[test]
fn a_masked_column_becomes_text() {
    let (_db, pipeline) = masked("columns = ['*.*.p?n'], with = 'hidden'");
    pipeline.catch_up();
    assert_eq!(announced(&pipeline), json!([["id", "integer"], ["email", "text"], ["pin", "text"]]));
    assert_eq!(pipeline.rows(), [json!(["read", "users", {"id": 1, "email": "ada@example.com", "pin": "hidden"}])]);
}

#[test]
fn a_dropped_column_leaves_the_rows_and_the_shape() {
    let (db, pipeline) = masked("columns = ['public.users.email'], mode = 'drop'");
    pipeline.catch_up();
    db.sql("UPDATE users SET pin = 1");
    pipeline.catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"users": [{"id": 1, "pin": 1}]}"#));
    assert!(!pipeline.read(OUTPUT).contains("email"));
}

#[test]
fn a_hash_is_the_hmac_of_the_values_text_in_keys_too() {
    let (db, pipeline) =
        masked("columns = ['public.users.id', 'public.users.email'], mode = 'hash', secret = 'pepper'");
    db.sql("CREATE EXTENSION pgcrypto");
    let hmac = |text: &str| db.sql(&format!("SELECT encode(hmac('{text}', 'pepper', 'sha256'), 'hex')"));
    pipeline.catch_up();
    db.sql("UPDATE users SET id = 2");
    pipeline.catch_up();
    let row = |id| json!({"id": hmac(id), "email": hmac("ada@example.com"), "pin": 1234});
    assert_eq!(pipeline.rows(), [json!(["read", "users", row("1")]), json!(["update", "users", row("2")])]);
    assert_eq!(pipeline.events().last().unwrap()["key"], json!({"id": hmac("1")}));
}

#[test]
fn keep_masks_all_other_columns_and_those_that_come_later() {
    let (db, pipeline) = masked("keep = ['*.*.id', 'public.users.pin']");
    pipeline.catch_up();
    db.sql(
        "ALTER TABLE users ADD phone text; UPDATE users SET phone = '555';
         CREATE TABLE cards (id int PRIMARY KEY, pin int); INSERT INTO cards VALUES (1, 9999)",
    );
    pipeline.catch_up();
    let expected =
        r#"{"users": [{"id": 1, "email": "***", "pin": 1234, "phone": "***"}], "cards": [{"id": 1, "pin": "***"}]}"#;
    assert_eq!(pipeline.replay(), Tables::parse(expected));
}

#[test]
fn an_omitted_value_stays_omitted() {
    let (db, pipeline) = masked("columns = ['public.users.email']");
    db.sql(
        "ALTER TABLE users REPLICA IDENTITY DEFAULT, ALTER email SET STORAGE EXTERNAL;
         UPDATE users SET email = repeat('x', 5000)",
    );
    pipeline.catch_up();
    db.sql("UPDATE users SET pin = 1");
    pipeline.catch_up();
    let update = pipeline.events().pop().unwrap();
    assert_eq!(json!([update["after"], update["omitted"]]), json!([{"id": 1, "pin": 1}, ["email"]]));
}

#[test]
fn a_config_that_would_not_protect_is_refused_before_anything_is_made() {
    let (db, mut pipeline) = masked("");
    let refused: [(&str, &[&str]); 7] = [
        ("", &["columns", "keep"]),
        ("columns = ['public.users.emial']", &["emial"]),
        ("columns = ['public.usres.email']", &["usres"]),
        ("columns = ['public.users.id']", &["public.users.id", "hash"]),
        ("columns = ['public.users.id'], mode = 'drop'", &["public.users.id", "hash"]),
        ("columns = ['public.users.email'], mode = 'hash'", &["secret"]),
        ("columns = ['public.users.email'], mode = 'blur'", &["replace", "hash", "drop"]),
    ];
    for (config, words) in refused {
        mask(&mut pipeline, config).try_catch_up().fails(2, words);
    }
    db.assert_left_with(&[]);
    assert_eq!(pipeline.read(OUTPUT), "");
}

#[test]
fn a_rename_out_of_the_mask_stops_the_run_and_a_restart_too() {
    for statements in [
        "ALTER TABLE users RENAME email TO contact; UPDATE users SET pin = 1",
        "ALTER TABLE users RENAME TO people; UPDATE people SET pin = 1",
    ] {
        let (db, pipeline) = masked("columns = ['public.users.e*']");
        let run = pipeline.start_streaming();
        db.sql(statements);
        run.wait().fails(1, &["email"]).never_shows(&["example.com"]);
        pipeline.try_catch_up().fails(1, &["email"]);
        assert!(!pipeline.read(OUTPUT).contains("example.com"));
    }
}

#[test]
fn a_run_stopped_by_a_rename_goes_on_once_the_mask_covers_the_new_name() {
    let (db, mut pipeline) = masked("columns = ['public.users.e*']");
    pipeline.catch_up();
    db.sql("ALTER TABLE users RENAME email TO contact; UPDATE users SET pin = 1");
    pipeline.try_catch_up().exits(1);
    mask(&mut pipeline, "columns = ['public.users.e*', 'public.users.contact']").catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"users": [{"id": 1, "contact": "***", "pin": 1}]}"#));
}

#[test]
fn a_rename_that_looks_like_a_drop_and_an_add_leaks_nothing() {
    let (db, pipeline) = masked("columns = ['public.users.pin']");
    pipeline.catch_up();
    db.sql(
        "BEGIN; ALTER TABLE users RENAME pin TO code; INSERT INTO users VALUES (2, NULL, 987654321);
         ALTER TABLE users ADD x int, DROP code; COMMIT",
    );
    pipeline.try_catch_up().fails(1, &["may be a rename", "`public.users.code*`"]);
    assert!(!pipeline.read(OUTPUT).contains("987654321"));
}

#[test]
fn a_column_that_is_renamed_and_then_dropped_stays_masked_in_between() {
    let (db, mut pipeline) = masked("columns = ['public.users.email']");
    pipeline.catch_up();
    db.sql("ALTER TABLE users RENAME email TO mail; INSERT INTO users VALUES (2, 'bo@example.com', 1)");
    db.sql("ALTER TABLE users ADD x text, ADD y text, DROP mail");
    pipeline.try_catch_up().fails(1, &["was renamed to", "`public.users.mail*`"]);
    mask(&mut pipeline, "columns = ['public.users.email', 'public.users.mail*']").catch_up();
    assert_eq!(pipeline.ids("insert"), [2]);
    assert!(!pipeline.read(OUTPUT).contains("example.com"));
}

#[test]
fn every_misspelt_column_and_a_glob_without_its_schema_are_refused_together() {
    let (_db, pipeline) = masked("columns = ['public.users.emial', 'users.p*']");
    pipeline.try_catch_up().fails(2, &["did you mean `public.users.email`", "did you mean `public.users.pin`"]);
}

#[test]
fn changes_to_many_tables_in_one_batch_are_each_masked_in_their_own_column() {
    let (db, mut pipeline) = masked("columns = ['public.users.email']");
    let each = |sql: &dyn Fn(usize) -> String| (0..20).map(sql).collect::<String>();
    let columns = |table: usize| ["email text, own int", "own int, email text"][table % 2];
    db.sql(&each(&|table| format!("CREATE TABLE t{table} (id int PRIMARY KEY, {});", columns(table))));
    mask(&mut pipeline, "columns = ['public.*.email']").catch_up();
    let insert = |id| each(&|table| format!("INSERT INTO t{table} (id, email, own) VALUES ({id}, 'a@b', {table});"));
    db.sql(&format!("BEGIN; {} COMMIT", (0..5).map(insert).collect::<String>()));
    pipeline.catch_up();

    let events = pipeline.events();
    let inserts = events.iter().filter(|it| it["op"] == "insert").map(|it| json!([it["table"], it["after"]]));
    let expected = (0..100).map(|n| json!([format!("t{}", n % 20), {"id": n / 20, "email": "***", "own": n % 20}]));
    assert_eq!(inserts.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
}
