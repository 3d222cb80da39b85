//! The `columns` transform reshapes rows exactly, or says why it can't.

use serde_json::{Value, json};

use crate::support::{OUTPUT, Pipeline, Server, Tables, parse_lines};

fn users() -> (Server, Pipeline) {
    let db = Server::start();
    db.sql(
        "CREATE TABLE users (id int PRIMARY KEY, email text, age text, born date);
         INSERT INTO users VALUES (1, 'ada@example.com', '36', '1815-12-10')",
    );
    let pipeline = Pipeline::new(&db);
    (db, pipeline)
}

fn columns<'a>(pipeline: &'a mut Pipeline, config: &str) -> &'a mut Pipeline {
    pipeline.transforms(&format!("[[transform]]\nplugin = 'columns'\nconfig = {{ {config} }}"))
}

#[test]
fn the_output_replays_as_the_reshaped_source() {
    let (db, mut pipeline) = users();
    db.sql(
        "ALTER TABLE users ADD bio text, ALTER bio SET STORAGE EXTERNAL;
         UPDATE users SET bio = to_json(repeat('x', 5000));
         CREATE TABLE visits (email text, age text); ALTER TABLE visits REPLICA IDENTITY FULL;
         INSERT INTO visits VALUES ('bo@example.com', '07'), ('cy@example.com', '7'), (NULL, NULL);
         CREATE TABLE items (id int PRIMARY KEY, label text, cost int); INSERT INTO items VALUES (1, 'pen', 2)",
    );
    pipeline.transforms(
        "[[transform]]\nplugin = 'columns'\nworkers = 2
         [transform.config]
         tables = ['public.users', 'public.visits']
         drop = ['e*']
         rename = { id = 'user_id', age = 'born', born = 'birthday' }
         cast = { id = 'text', age = 'integer', bio = 'json' }
         [[transform]]\nplugin = 'columns'\nconfig = { tables = ['public.items'], keep = ['lab*'] }",
    );
    pipeline.catch_up();
    db.sql(
        "UPDATE users SET id = 2, age = '37'; INSERT INTO users (id) VALUES (3), (4); DELETE FROM users WHERE id = 3;
         ALTER TABLE users ADD email2 text, ADD city text;
         UPDATE users SET email2 = 'di@example.com', city = 'Paris' WHERE id = 4;
         DELETE FROM visits WHERE age = '07'; UPDATE visits SET age = '8' WHERE age IS NULL;
         TRUNCATE items; ALTER TABLE items ADD margin int; INSERT INTO items VALUES (2, 'ink', 3, 1)",
    );
    pipeline.catch_up();

    let expected = db.sql(
        "SELECT jsonb_build_object(
           'users', (SELECT jsonb_agg(t) FROM (
             SELECT id::text AS user_id, age::int AS born, born AS birthday, bio::jsonb AS bio, city FROM users) t),
           'visits', (SELECT jsonb_agg(t) FROM (SELECT age::int AS born FROM visits) t),
           'items', (SELECT jsonb_agg(t) FROM (SELECT id, label FROM items) t))",
    );
    pipeline.replay().assert_same_as(&Tables::parse(&expected), "the output");
    assert!(!pipeline.read(OUTPUT).contains("example.com"));
    let events = pipeline.events();
    let update = events.iter().find(|it| it["op"] == "update").unwrap();
    assert_eq!(json!([update["key"], update["omitted"]]), json!([{"user_id": "1"}, ["bio"]]));
    let shape = events.iter().rfind(|it| it["op"] == "schema" && it["table"] == "users").unwrap();
    let kinds: Value = shape["columns"].as_array().unwrap().iter().map(|it| json!([it["name"], it["type"]])).collect();
    assert_eq!(
        kinds,
        json!([["user_id", "text"], ["born", "integer"], ["birthday", "date"], ["bio", "json"], ["city", "text"]])
    );
}

#[test]
fn a_cast_holds_a_value_exactly_or_rejects_its_row() {
    let uuid = "00112233-4455-6677-8899-aabbccddeeff";
    // The source's type, the cast, a value that fits, what that becomes, and one that does not fit.
    let casts = [
        ("int", "boolean", "1", json!(true), "2"),
        ("text", "boolean", "FALSE", json!(false), "no way"),
        ("numeric", "integer", "-12.00", json!(-12), "12.5"),
        ("text", "integer", "+007", json!(7), "9223372036854775808"),
        ("numeric", "unsigned", "18446744073709551615", json!(u64::MAX), "-1"),
        ("float8", "float32", "0.1", json!(0.1), "0.123456789"),
        ("bigint", "float64", "9007199254740", json!(9_007_199_254_740_i64), "9007199254740993"),
        ("text", "float64", "-Infinity", json!("-Infinity"), "1e999"),
        ("text", "decimal", "+012.50", json!("12.50"), "1,5"),
        ("text", "json", "{ \"a\": [1] }", json!({"a": [1]}), "{"),
        ("bytea", "uuid", "\\x00112233445566778899aabbccddeeff", json!(uuid), "\\x00"),
        ("text", "uuid", "00112233445566778899AABBCCDDEEFF", json!(uuid), "0-0112233445566778899aabbccddeeff"),
        ("timestamp", "date", "2026-03-04 00:00", json!("2026-03-04"), "2026-03-04 00:00:00.5"),
        ("text", "timestamp", "2024-02-29 05:06:07.120", json!("2024-02-29T05:06:07.12Z"), "2026-02-29"),
    ];
    let db = Server::start();
    db.sql("CREATE TABLE t (id text PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL");
    let (mut schema, mut inserts, mut config) = (String::new(), String::new(), String::from("id = 'integer'"));
    let (mut fitting, mut rejected) = (json!({"id": 100}), Vec::new());
    for (n, (from, to, fits, becomes, misfit)) in casts.into_iter().enumerate() {
        schema += &format!("ALTER TABLE t ADD c{n} {from} DEFAULT '{fits}';");
        inserts += &format!("INSERT INTO t (id, c{n}) VALUES ('{n}', '{misfit}');");
        config += &format!(", c{n} = '{to}'");
        fitting[format!("c{n}")] = becomes;
        rejected.push(json!([n.to_string(), format!("its `c{n}` can't be held exactly as {to}")]));
    }
    rejected.push(json!(["0100", "its `id` is in the key, and not written just as integer would be"]));
    db.sql(&schema);
    let mut pipeline = Pipeline::new(&db);
    let transform = format!("[[transform]]\nplugin = 'columns'\nconfig = {{ cast = {{ {config} }} }}");
    pipeline.transforms(&transform).catch_up();
    db.sql(&format!("BEGIN; {inserts} INSERT INTO t VALUES ('100'), ('0100'); COMMIT"));
    db.sql("UPDATE t SET c0 = 1 WHERE id = '0'");
    pipeline.try_catch_up().fails(1, &["rejected the insert of public.t", "`c0` can't be held exactly as boolean"]);

    pipeline.transforms(&format!("{transform}\non-error = 'dead-letter'")).catch_up();
    let mut mended = fitting.clone();
    mended["id"] = json!(0);
    assert_eq!(pipeline.rows(), [json!(["insert", "t", fitting]), json!(["update", "t", mended])]);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let letters: Vec<Value> = letters.iter().map(|it| json!([it["event"]["key"]["id"], it["reason"]])).collect();
    assert_eq!(letters, rejected);
}

#[test]
fn a_config_that_cannot_hold_is_refused_by_check() {
    let (_db, mut pipeline) = users();
    let refused: [(&str, &[&str]); 11] = [
        ("tables = ['public.users']", &["`keep`, `drop`, `rename` or `cast`"]),
        ("keep = ['age'], drop = ['email']", &["can't go with `keep`"]),
        ("tables = ['public.usres'], drop = ['email']", &["did you mean `public.users`"]),
        ("drop = ['emial']", &["tailrace.toml:", "`drop.0`", "did you mean `email`"]),
        ("drop = ['public.users.emai*']", &["did you mean `email`"]),
        ("drop = ['i*']", &["public.users.id is a key column"]),
        ("drop = ['email'], cast = { email = 'json' }", &["`cast.email`", "dropped"]),
        ("rename = { age = 'email' }", &["two columns named `email`"]),
        ("cast = { age = 'number' }", &["integer", "decimal"]),
        ("cast = { born = 'integer' }", &["public.users.born is date, which can't be cast to integer"]),
        ("cast = { id = 'float32' }", &["two keys could become one"]),
    ];
    for (config, words) in refused {
        columns(&mut pipeline, config).command(&["check"]).exits(2).prints(words);
    }
}

#[test]
fn a_rename_out_of_a_rule_stops_the_run_until_the_config_has_the_new_name() {
    let (db, mut pipeline) = users();
    let run = columns(&mut pipeline, "drop = ['e*'], cast = { age = 'integer' }").start_streaming();
    db.sql("ALTER TABLE users RENAME email TO contact; UPDATE users SET age = '37'");
    let words = ["public.users.email was renamed to public.users.contact", "`drop`"];
    run.wait().fails(1, &words);
    pipeline.try_catch_up().fails(1, &words);

    db.sql("ALTER TABLE users RENAME age TO years; UPDATE users SET years = '38'");
    columns(&mut pipeline, "drop = ['contact'], cast = { age = 'integer' }").try_catch_up().fails(1, &["`cast`"]);
    columns(&mut pipeline, "keep = ['age']").try_catch_up().fails(1, &["make `keep` match both"]);
    let rules = "drop = ['contact'], cast = { years = 'integer' }";
    columns(&mut pipeline, &format!("tables = ['*.user?'], {rules}")).catch_up();

    db.sql("ALTER TABLE users RENAME TO people; UPDATE people SET years = '39'");
    pipeline.try_catch_up().fails(1, &["was renamed to public.people.contact", "`tables`"]);
    columns(&mut pipeline, &format!("tables = ['public.people'], {rules}")).catch_up();
    assert_eq!(pipeline.replay(), Tables::parse(r#"{"people": [{"id": 1, "years": 39, "born": "1815-12-10"}]}"#));
    assert!(!pipeline.read(OUTPUT).contains("example.com"));
}
