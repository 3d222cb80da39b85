//! The `compute` transform gives each row what its expressions say, or rejects it.

use serde_json::{Value, json};

use crate::support::{Pipeline, Server, Tables, parse_lines};

/// `(name, value, type)`
type Computed<'a> = (&'a str, &'a str, &'a str);

fn compute<'a>(pipeline: &'a mut Pipeline, columns: &[Computed], settings: &str) -> &'a mut Pipeline {
    let entry = |(name, value, kind): &Computed| format!("{{ name = '{name}', value = \"{value}\", type = '{kind}' }}");
    let columns = columns.iter().map(entry).collect::<Vec<_>>().join(", ");
    pipeline.transforms(&format!("[[transform]]\nplugin = 'compute'\nconfig = {{ columns = [{columns}] }}\n{settings}"))
}

#[test]
fn an_expression_sees_each_type_and_its_result_takes_the_given_one() {
    let db = Server::start();
    db.sql(
        r#"CREATE TABLE things (id int PRIMARY KEY, "full name" text, price numeric(30, 2), doc jsonb, tags text[],
                                made timestamptz, raw bytea, ready bool, nothing int);
           INSERT INTO things VALUES (7, ' Ada L ', 12.50, '{"size": {"w": 3}}', '{b,a}', '2026-03-04 05:06:07Z', 'hi',
                                      true, NULL)"#,
    );
    let uuid = "0190a1b2-c3d4-7e5f-8a9b-0c1d2e3f4a5b";
    let quoted_uuid = format!("'{uuid}'");
    let cases: [(&str, &str, Value); 20] = [
        ("row.id * 2 + 1", "integer", json!(15)),
        ("row.price * 2.0", "integer", json!(25)),
        ("18446744073709551615u", "unsigned", json!(u64::MAX)),
        ("double(row.id) / 2.0", "float32", json!(3.5)),
        ("math.round(row.price) + 0.25", "float64", json!(13.25)),
        ("row.price", "decimal", json!("12.5")),
        ("text.price", "decimal", json!("12.50")),
        ("row.price > 12 && row.id < 7.5 && row.id == 7u && row.ready", "boolean", json!(true)),
        ("row['full name'].trim().lowerAscii()", "text", json!("ada l")),
        ("row['full name'].matches('^ A[a-z]+ ') && !matches(text.id, '8')", "boolean", json!(true)),
        ("[op, schema, table, text.raw].join('/')", "text", json!("read/public/things/aGk=")),
        ("row.raw + b'!'", "bytes", json!("aGkh")),
        ("row.made.substring(0, 10)", "date", json!("2026-03-04")),
        ("row.made", "timestamp", json!("2026-03-04T05:06:07Z")),
        (&quoted_uuid, "uuid", json!(uuid)),
        ("{'w': row.doc.size.w, 'deep': has(row.doc.size.d)}", "json", json!({"deep": false, "w": 3})),
        ("row.doc.?colour", "text", Value::Null),
        ("row.tags.sort().map(row, row + '!')", "array", json!(["a!", "b!"])),
        ("row.filter(name, row[name] == null)", "array", json!(["nothing"])),
        ("row.nothing == null ? null : row.nothing + 1", "integer", Value::Null),
    ];
    let names: Vec<String> = (0..cases.len()).map(|index| format!("c{index}")).collect();
    let columns: Vec<Computed> = names.iter().zip(&cases).map(|(name, case)| (name.as_str(), case.0, case.1)).collect();
    let mut pipeline = Pipeline::new(&db);
    compute(&mut pipeline, &columns, "").catch_up();

    let events = pipeline.events();
    let (announced, row) = (&events[0]["columns"].as_array().unwrap()[9..], &events.last().unwrap()["after"]);
    assert_eq!(announced.len(), cases.len());
    for ((name, column), (value, kind, expected)) in names.iter().zip(announced).zip(&cases) {
        assert_eq!(json!([column["name"], column["type"], row[name]]), json!([name, kind, expected]), "{value}");
    }
}

#[test]
fn a_number_in_an_array_or_a_document_is_read_to_its_last_digit() {
    let db = Server::start();
    db.sql(
        r#"CREATE TABLE places (id int PRIMARY KEY, corner float8[], doc jsonb);
           INSERT INTO places VALUES (1, '{51.248178375505404}', '{"x": -93.31137037688033}')"#,
    );
    let columns =
        [("y", "row.corner[0] == 51.248178375505404", "boolean"), ("x", "row.doc.x == -93.31137037688033", "boolean")];
    let mut pipeline = Pipeline::new(&db);
    compute(&mut pipeline, &columns, "").catch_up();
    let row = &pipeline.events().pop().unwrap()["after"];
    assert_eq!(json!([row["y"], row["x"]]), json!([true, true]));
}

#[test]
fn added_and_replaced_columns_replay_as_the_select_under_every_replica_identity() {
    const TABLES: [&str; 3] = ["plain", "whole", "keyless"];
    let db = Server::start();
    let on_each = |statements: &str| db.sql(&TABLES.map(|table| statements.replace('@', table)).join(";"));
    db.sql(
        "CREATE TABLE plain (id int PRIMARY KEY, n int, word text);
         CREATE TABLE whole (LIKE plain INCLUDING ALL); ALTER TABLE whole REPLICA IDENTITY FULL;
         CREATE TABLE keyless (LIKE plain); ALTER TABLE keyless REPLICA IDENTITY FULL",
    );
    let mut pipeline = Pipeline::new(&db);
    let columns = [("word", "size(row.word)", "integer"), ("label", "row.word + text.n", "text")];
    compute(&mut pipeline, &columns, "workers = 3").catch_up();
    on_each(
        "INSERT INTO @ VALUES (1, 1, 'gone'); TRUNCATE @;
         INSERT INTO @ SELECT i, i % 7, repeat('w', i % 5) FROM generate_series(1, 100) i;
         UPDATE @ SET word = word || 'x' WHERE id % 2 = 0; UPDATE @ SET id = -id, n = 9 WHERE id % 3 = 0;
         DELETE FROM @ WHERE id % 5 = 0; DELETE FROM @ WHERE id = 1",
    );
    pipeline.catch_up();

    let query = "SELECT id, n, length(word) AS word, word || n AS label";
    let select = |table: &str| format!("'{table}', (SELECT jsonb_agg(t) FROM ({query} FROM {table}) t)");
    let expected = db.sql(&format!("SELECT jsonb_build_object({})", TABLES.map(select).join(", ")));
    pipeline.replay().assert_same_as(&Tables::parse(&expected), "the output");
    let events = pipeline.events();
    let last_old_row = |table: &str| events.iter().rfind(|event| event["table"] == table).unwrap()["before"].clone();
    let whole = json!({"id": 1, "n": 1, "word": 1, "label": "w1"});
    assert_eq!(TABLES.map(last_old_row), [json!({"id": 1}), whole.clone(), whole]);
}

#[test]
fn a_result_is_omitted_with_all_of_its_inputs_and_refused_without_some() {
    let db = Server::start();
    db.sql(
        "CREATE TABLE posts (id int PRIMARY KEY, n int, body text); ALTER TABLE posts ALTER body SET STORAGE EXTERNAL;
         INSERT INTO posts VALUES (1, 1, repeat('x', 5000))",
    );
    let mut pipeline = Pipeline::new(&db);
    compute(&mut pipeline, &[("size", "size(row.body)", "integer")], "").catch_up();
    db.sql("UPDATE posts SET n = 2");
    pipeline.catch_up();
    let update = pipeline.events().pop().unwrap();
    assert_eq!(json!([update["after"], update["omitted"]]), json!([{"id": 1, "n": 2}, ["body", "size"]]));

    db.sql("UPDATE posts SET n = 3");
    compute(&mut pipeline, &[("size", "size(row.body) + row.n", "integer")], "");
    pipeline.try_catch_up().fails(1, &["rejected the update of public.posts", "`size`", "source.reselect"]);
    pipeline.source("reselect", "true").catch_up();
    assert_eq!(pipeline.events().pop().unwrap()["after"]["size"], 5003);
}

#[test]
fn a_result_that_does_not_fit_rejects_its_row_and_shows_no_value() {
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, doc jsonb NOT NULL); ALTER TABLE items REPLICA IDENTITY FULL");
    let mut pipeline = Pipeline::new(&db);
    let columns = [("n", "row.doc[0]", "integer"), ("day", "row.doc[1]", "date"), ("doc", "row.doc[2]", "float32")];
    compute(&mut pipeline, &columns, "on-error = 'dead-letter'").catch_up();
    db.sql(
        r#"INSERT INTO items VALUES (1, '[1.5, "classified", 1]'), (2, '[1, "2026-13-01", 1]'), (3, '[1, null, 1e39]'),
                                    (4, '[1, null, null]'), (5, '[]'), (6, '["6", "2026-03-04", 0.5]');
           UPDATE items SET doc = '[1, null, 2]' WHERE id = 1"#,
    );
    pipeline.catch_up().never_shows(&["classified"]);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    assert_eq!(
        letters.iter().map(|letter| json!([letter["event"]["key"]["id"], letter["reason"]])).collect::<Value>(),
        json!([
            [1, "the float that `n` gives does not fit the type integer"],
            [2, "the string that `day` gives does not fit the type date"],
            [3, "the float that `doc` gives does not fit the type float32"],
            [4, "`doc` gives null, but replaces a NOT NULL column"],
            [5, "`n` fails: an index is outside its list"]
        ])
    );
    let expected =
        r#"{"items": [{"id": 1, "doc": 2, "n": 1, "day": null}, {"id": 6, "doc": 0.5, "n": 6, "day": "2026-03-04"}]}"#;
    assert_eq!(pipeline.replay(), Tables::parse(expected));
}

#[test]
fn a_bad_column_is_refused_before_anything_is_made() {
    let db = Server::start();
    db.sql(
        "CREATE TABLE items (id int PRIMARY KEY);
         CREATE TABLE visits (id int); ALTER TABLE visits REPLICA IDENTITY FULL",
    );
    let mut pipeline = Pipeline::new(&db);
    let refused: [(&[Computed], &[&str]); 8] = [
        (&[], &["list the columns"]),
        (&[("", "1", "integer")], &["columns.0.name"]),
        (&[("a", "1", "integer"), ("a", "2", "integer")], &["columns.1.name", "twice"]),
        (&[("a", "1", "integer"), ("b", "1 +", "integer")], &["columns.1.value", "not valid CEL"]),
        (&[("a", "1", "int")], &["`type` must be one of boolean, integer", "not `int`"]),
        (&[("a", "row.di", "integer")], &["columns.0.value", "did you mean `id`"]),
        (&[("id", "1", "integer")], &["public.items.id is a key column"]),
        (&[("a", "op", "text")], &["public.visits has no key", "`op`"]),
    ];
    for (columns, words) in refused {
        compute(&mut pipeline, columns, "").try_catch_up().fails(2, words);
    }
    db.assert_left_with(&[]);
}

#[test]
fn renaming_a_replaced_column_stops_the_run_until_the_config_follows() {
    let db = Server::start();
    db.sql("CREATE TABLE people (id int PRIMARY KEY, code text)");
    let mut pipeline = Pipeline::new(&db);
    compute(&mut pipeline, &[("code", "'x'", "text")], "").catch_up();
    db.sql("ALTER TABLE people RENAME code TO number; INSERT INTO people VALUES (1, 'private')");
    pipeline.try_catch_up().fails(1, &["public.people.code was renamed to number"]);

    compute(&mut pipeline, &[("number", "'x'", "text")], "").catch_up();
    assert_eq!(pipeline.events().pop().unwrap()["after"], json!({"id": 1, "number": "x"}));
}
