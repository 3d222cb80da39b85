//! The output of the `filter` transform replays as `SELECT … WHERE`.

use serde_json::{Value, json};

use crate::support::{OUTPUT, Pipeline, Server, Tables, parse_lines};

fn filter<'a>(pipeline: &'a mut Pipeline, condition: &str, tables: &str) -> &'a mut Pipeline {
    pipeline.transforms(&section(condition, tables))
}

fn section(condition: &str, tables: &str) -> String {
    format!("[[transform]]\nplugin = 'filter'\nconfig = {{ where = \"{condition}\", tables = [{tables}] }}\n")
}

fn selected(db: &Server, tables: &[&str], condition: &str) -> Tables {
    let rows =
        |table: &&str| format!("'{table}', (SELECT coalesce(jsonb_agg(t), '[]') FROM {table} t WHERE {condition})");
    let members: Vec<String> = tables.iter().map(rows).collect();
    Tables::parse(&db.sql(&format!("SELECT jsonb_build_object({})", members.join(", "))))
}

/// Each change to a table as `op id`, by the id that the row had.
fn changes(pipeline: &Pipeline, table: &str) -> String {
    let describe = |event: &Value| {
        let row = ["key", "before", "after"].into_iter().find(|image| event[*image].is_object())?;
        Some(format!("{} {}", event["op"].as_str()?, event[row]["id"]))
    };
    let events = pipeline.events();
    events.iter().filter(|event| event["table"] == table).filter_map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn updates_that_cross_the_filter_replay_as_the_select_under_every_replica_identity() {
    const TABLES: [&str; 3] = ["plain", "whole", "keyless"];
    let db = Server::start();
    let on_each = |statements: &str| db.sql(&TABLES.map(|table| statements.replace('@', table)).join(";"));
    db.sql(
        "CREATE TABLE plain (id int PRIMARY KEY, n int, note text);
         CREATE TABLE whole (LIKE plain INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
         CREATE TABLE keyless (LIKE plain); ALTER TABLE keyless REPLICA IDENTITY FULL",
    );
    on_each("INSERT INTO @ VALUES (1, 9), (2, 9), (3, 0), (4, NULL)");
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&(section("row.n != null && row.n >= 5", "") + "workers = 3")).catch_up();

    on_each(
        "UPDATE @ SET n = 8 WHERE id = 1; UPDATE @ SET n = 0, note = 'unseen', id = 20 WHERE id = 2;
         UPDATE @ SET n = 7 WHERE id = 3; UPDATE @ SET n = 1, note = 'unseen' WHERE id = 4;
         DELETE FROM @ WHERE id = 4; DELETE FROM @ WHERE id = 1; INSERT INTO @ VALUES (5, 5), (6, 4)",
    );
    pipeline.catch_up();
    let exact = "read 1, read 2, update 1, delete 2, insert 3, delete 1, insert 5";
    let safe = "read 1, read 2, update 1, delete 2, update 3, delete 4, delete 4, delete 1, insert 5";
    assert_eq!(TABLES.map(|table| changes(&pipeline, table)), [safe, exact, exact]);
    assert!(!pipeline.read(OUTPUT).contains("unseen"));
    pipeline.replay().assert_same_as(&selected(&db, &TABLES, "n >= 5"), "the output");

    on_each("TRUNCATE @; INSERT INTO @ SELECT i, i % 10 FROM generate_series(1, 200) i");
    db.sql("INSERT INTO keyless SELECT * FROM keyless WHERE id % 4 = 0");
    for step in 2..6 {
        on_each(&format!(
            "UPDATE @ SET n = nullif((coalesce(n, 6) * 7 + id) % 11, 10) WHERE id % {step} <> 1;
             UPDATE @ SET id = id + {step}000, n = 9 - n WHERE id % 7 = {step};
             DELETE FROM @ WHERE id % 13 = {step}"
        ));
    }
    pipeline.catch_up();
    pipeline.replay().assert_same_as(&selected(&db, &TABLES, "n >= 5"), "the output");
}

#[test]
fn the_key_and_the_op_settle_a_change_whose_old_row_is_not_logged() {
    let db = Server::start();
    db.sql(
        "CREATE TABLE evens (id int PRIMARY KEY, n int); INSERT INTO evens VALUES (1, 1), (2, 1);
         CREATE TABLE news (LIKE evens INCLUDING ALL); INSERT INTO news TABLE evens;
         CREATE TABLE others (id int PRIMARY KEY); INSERT INTO others VALUES (1)",
    );
    let mut pipeline = Pipeline::new(&db);
    let sections = section("row.id % 2 == 0", "'public.evens'") + &section("row.n > 0 && op == 'insert'", "'*.news'");
    pipeline.transforms(&sections).catch_up();
    let statements = "UPDATE @ SET n = 2; UPDATE @ SET id = 4 WHERE id = 1; UPDATE @ SET id = 3 WHERE id = 2;
                      DELETE FROM @; INSERT INTO @ VALUES (6, 0), (7, 1)";
    db.sql(&["evens", "news"].map(|table| statements.replace('@', table)).join(";"));
    pipeline.catch_up();
    assert_eq!(
        ["evens", "news", "others"].map(|table| changes(&pipeline, table)),
        ["read 2, update 2, insert 4, delete 2, delete 4, insert 6", "insert 7", "read 1"]
    );
}

#[test]
fn an_omitted_value_is_never_guessed() {
    let db = Server::start();
    db.sql(
        "CREATE TABLE posts (id int PRIMARY KEY, n int, body text); ALTER TABLE posts ALTER body SET STORAGE EXTERNAL;
         INSERT INTO posts VALUES (1, 1, repeat('x', 5000))",
    );
    let mut pipeline = Pipeline::new(&db);
    filter(&mut pipeline, "row.n > 0", "").catch_up();
    db.sql("UPDATE posts SET n = 2");
    pipeline.catch_up().logs(&["source.reselect", "snapshot start public.posts"]);

    db.sql("UPDATE posts SET id = 2");
    filter(&mut pipeline, "row.id == 2", "").try_catch_up().fails(1, &["enters the filter", "source.reselect"]);
    filter(&mut pipeline, "row.body != ''", "").try_catch_up().fails(1, &["the log omitted", "source.reselect"]);
    pipeline.source("reselect", "true").catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_row_that_the_condition_fails_on_is_a_dead_letter_and_its_replay_is_corrected() {
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, code text)");
    let mut pipeline = Pipeline::new(&db);
    let lenient = |condition: &str| section(condition, "") + "on-error = 'dead-letter'";
    pipeline.transforms(&lenient("int(row.code) > 0")).catch_up();
    db.sql("INSERT INTO items VALUES (1, 'classified'), (2, NULL), (3, '3'); UPDATE items SET code = '0' WHERE id = 1");
    pipeline.catch_up().never_shows(&["classified"]);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    assert_eq!(
        letters.iter().map(|letter| json!([letter["event"]["key"]["id"], letter["reason"]])).collect::<Value>(),
        json!([
            [1, "`where` fails: `int` failed on its argument"],
            [2, "`where` fails: `int` does not take (null_type); test for null first, by `row.NAME != null`"]
        ])
    );

    pipeline.transforms(&lenient("row.code != '0'")).command(&["dead-letters", "replay"]).succeeds();
    pipeline.catch_up();
    pipeline.replay().assert_same_as(&selected(&db, &["items"], "code IS DISTINCT FROM '0'"), "the output");
}

#[test]
fn a_rename_stops_the_run_until_the_config_follows_and_older_rows_are_filtered_too() {
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, n int); INSERT INTO items VALUES (1, 1), (2, 0)");
    let mut pipeline = Pipeline::new(&db);
    filter(&mut pipeline, "row.n > 0", "'public.item*'").catch_up();

    db.sql("INSERT INTO items VALUES (3, 1), (4, 0)");
    db.sql("ALTER TABLE items RENAME n TO stock; ALTER TABLE items ADD hidden bool");
    db.sql("INSERT INTO items VALUES (5, 1, false), (6, 1, true)");
    pipeline.try_catch_up().fails(2, &["public.items has no column `n`"]);
    let condition = "row.stock > 0 && row.hidden != true";
    filter(&mut pipeline, condition, "'public.item*'").catch_up();

    db.sql(
        "INSERT INTO items VALUES (7, 0); ALTER TABLE items RENAME TO goods; INSERT INTO goods VALUES (8, 0), (9, 1)",
    );
    pipeline.try_catch_up().fails(1, &["was renamed to public.goods", "`tables`"]);
    filter(&mut pipeline, condition, "'public.goods'").catch_up();
    pipeline.replay().assert_same_as(&selected(&db, &["goods"], "stock > 0 AND hidden IS NOT TRUE"), "the output");
}

#[test]
fn a_bad_condition_is_refused_before_anything_is_made() {
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, name text); CREATE TABLE tags (id int PRIMARY KEY)");
    let mut pipeline = Pipeline::new(&db);
    let (bracketed, chained) = ("[".repeat(200), "1 + ".repeat(200) + "1");
    let endless = "true ? 1 : ".repeat(5000) + "1";
    let refused: [(&str, &str, &[&str]); 14] = [
        ("", "", &["`where`", "not valid CEL"]),
        ("row.id = 1", "", &["column 8", "`==`"]),
        ("row.größe > 1", "", &["not valid CEL"]),
        (&bracketed, "", &["not valid CEL"]),
        (&chained, "", &["100 deep"]),
        (&endless, "", &["names and operators"]),
        ("type == 'a'", "", &["no variable `type`", "`row.type`"]),
        ("row.name.lower() == 'a'", "", &["no method `lower`"]),
        ("math.cube(row.id) > 1", "", &["no function `math.cube`"]),
        ("row.name.matches('(')", "", &["pattern"]),
        ("has(row.name)", "", &["`row.name != null`"]),
        ("row.name == 'a'", "", &["public.tags has no column `name`", "set `tables`"]),
        ("text['nmae'] == 'a'", "'public.items'", &["did you mean `name`"]),
        ("true", "'public.itmes'", &["did you mean `public.items`"]),
    ];
    for (condition, tables, words) in refused {
        filter(&mut pipeline, condition, tables).try_catch_up().fails(2, words);
    }
    db.assert_left_with(&[]);
}
