//! The Rust templates and example, and the SDK's row-by-row layer in a pipeline.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::kit::Project;
use crate::delivery::kit::KEEP_LETTERS;
use crate::support::endpoint::{Endpoint, Response};
use crate::support::workload::{create_items, shop};
use crate::support::{Kind, OUTPUT, Pipeline, Server, parse_lines, rows};

fn entry(role: &str, project: &Project, rest: &str) -> String {
    format!("[[{role}]]\nplugin = '{}'\n{rest}\n", project.path("plugin.wasm").display())
}

fn built(kind: &str, code: &str) -> Project {
    let project = Project::new("rust", kind);
    project.write("src/lib.rs", code);
    project.build().never_shows(&["warning"]);
    project
}

fn reasons(pipeline: &Pipeline) -> Vec<String> {
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    letters.iter().map(|letter| letter["reason"].as_str().unwrap().into()).collect()
}

#[test]
fn both_templates_build_pass_their_tests_and_run_with_no_config() {
    let [transform, sink] = ["transform", "sink"].map(|kind| {
        let project = Project::new("rust", kind);
        project.build().never_shows(&["warning"]);
        project.command(&["plugin", "test"]).succeeds();
        project
            .command(&["plugin", "inspect"])
            .succeeds()
            .prints(&[&format!("name       my-{kind}\nversion    0.1.0")]);
        project
    });
    let db = shop(1);
    db.sql("CREATE TABLE people (email text PRIMARY KEY); INSERT INTO people VALUES ('Ann@Example.com')");
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&entry("transform", &transform, "")).sinks(&entry("sink", &sink, ""));
    pipeline.catch_up().logs(&[r#""key":{"email":"ann@example.com"}"#, r#""after":{"id":1,"n":0,"note":"item 1"}"#]);
    assert_eq!(pipeline.status()["sinks"][0]["name"], "my-sink");
}

#[test]
fn a_build_that_fails_says_why_and_keeps_the_last_plugin() {
    let project = Project::new("rust", "transform");
    let code = "use tailrace_sdk::rows::*;
        #[derive(Deserialize, JsonSchema)]
        pub struct Same;
        impl RowTransform for Same { fn row(&mut self, change: Change) -> Result<Vec<Change>> { Ok(vec![change]) } }";
    project.write("src/lib.rs", format!("{code} export_row_transform!(Same);"));
    project.build();
    project.write("src/lib.rs", code);
    project.command(&["plugin", "build"]).fails(2, &["exports no plugin", "export_row_transform!"]);
    project.write("src/lib.rs", "fn broken() -> u8 { missing }");
    project.command(&["plugin", "build"]).fails(1, &["`cargo` failed"]).logs(&["src/lib.rs:1:21"]);
    project.command(&["plugin", "inspect"]).succeeds().prints(&["access     none\nconfig     none\n"]);
}

#[test]
fn a_transform_edits_splits_and_filters_by_name_and_its_failures_name_their_row() {
    let project = built("transform", include_str!("rust/transform.rs"));
    let db = Server::start();
    db.sql(
        "CREATE TABLE items (id int PRIMARY KEY, n int, note text, hidden text, price numeric, data bytea, list int[],
                             at timestamptz, ratio float8);
         CREATE TABLE odd (note text, f real, d float8, x numeric, j json, b bigint, t timestamp);
         ALTER TABLE odd REPLICA IDENTITY FULL",
    );
    let (mut pipeline, plain) = (Pipeline::new(&db), &mut Pipeline::new(&db));
    pipeline.transforms(&entry("transform", &project, &format!("config.token = 'hunter2'\n{KEEP_LETTERS}")));
    pipeline.catch_up();
    plain.name("plain").catch_up();
    let mut seen = 0;
    let mut after = |sql: &str| -> Vec<Value> {
        db.sql(sql);
        pipeline.catch_up();
        let events = pipeline.events().into_iter().filter(|event| event["op"] != "schema" && event["table"] == "items");
        let new: Vec<_> = events.skip(seen).collect();
        seen += new.len();
        new.iter()
            .map(|event| json!([event["op"], event["key"]["id"], event["after"]["n"], event["after"]["made"]]))
            .collect()
    };
    let odd = r#"INSERT INTO odd VALUES
        ('', 0.1, 1e300, 1.10, '{"a": 1.10, "a": 1e30}', 9223372036854775807, 'infinity'),
        (NULL, 'NaN', '-0', 'NaN', 'null', NULL, '0044-03-15 BC')"#;

    // These cross as edits to columns, and the next ones as whole rows.
    let edited = after(&format!(
        r"INSERT INTO items VALUES (1, 9, 'read', 'h', 12.50, '\x00ff', '{{1,2}}'); {odd};
          INSERT INTO items (id, note) VALUES (2, 'leave out'), (3, 'count'), (4, 'services')"
    ));
    let read = json!(["h", 12.5, [0, 255], [1, 2], "1"]);
    assert_eq!(
        edited,
        [json!(["insert", 1, 9, read]), json!(["insert", 3, 1, null]), json!(["insert", 4, null, [true, true]])]
    );
    let output = pipeline.read(OUTPUT);
    assert!(output.contains(r#""at":"2026-03-04T05:06:00.12Z""#) && !output.contains("hidden"), "{output}");
    after("INSERT INTO items (id, note, price, ratio) VALUES (20, 'floats', 51.248178375505404, 'NaN')");
    assert!(pipeline.read(OUTPUT).contains(r#""made":[51.248178375505404,"NaN"]"#), "{}", pipeline.read(OUTPUT));
    let rebuilt = after(&format!(
        "INSERT INTO items (id, note) VALUES (5, 'split'), (6, 'count'); {odd};
         UPDATE items SET id = 7, note = 'delete' WHERE id = 3; UPDATE items SET note = 'delete' WHERE id = 4;
         TRUNCATE items"
    ));
    let expected =
        [("insert", 5, None), ("insert", -5, None), ("insert", 6, Some(2)), ("delete", 3, None), ("delete", 4, None)];
    assert_eq!(rebuilt[..5], expected.map(|(op, id, n)| json!([op, id, n, null])));
    assert_eq!(rebuilt[5..], [json!(["truncate", null, null, null])]);
    plain.catch_up();
    let odd_rows = |pipeline: &Pipeline| -> Vec<String> {
        let output = pipeline.read(OUTPUT);
        let inserts = output.lines().filter(|line| line.contains(r#""op":"insert","schema":"public","table":"odd""#));
        inserts.map(|line| line[line.find(r#""after""#).unwrap()..].into()).collect()
    };
    assert_eq!((odd_rows(&pipeline).len(), odd_rows(&pipeline)), (4, odd_rows(plain)));

    let kept = after(
        "INSERT INTO items (id, note) VALUES (8, 'mistype'), (9, 'misspell'), (10, 'reject'), (11, 'panic'), (12, '')",
    );
    assert_eq!(kept, [json!(["insert", 12, null, null])]);
    let expected = [
        "the value of the text column `note` can't be read as `i64`\n    at src/lib.rs:",
        "public.items has no column `noet`; did you mean `note`?\n    at src/lib.rs:",
        "it was told to",
        ": gave up with the token [secret]\n    in my_transform::give_up\n",
    ];
    let reasons = reasons(&pipeline);
    assert!(reasons.len() == 4 && reasons.iter().zip(expected).all(|(all, part)| all.contains(part)), "{reasons:#?}");

    // The replay reads each key again, and a row that is now left out must leave the sinks' copy.
    db.sql("UPDATE items SET note = 'leave out' WHERE id = 10");
    pipeline.command(&["dead-letters", "replay"]).succeeds();
    assert_eq!(after("SELECT 1"), [json!(["delete", 10, null, null])]);

    db.sql("INSERT INTO items (id, note) VALUES (13, ''), (14, 'panic'), (15, '')");
    let words = ["the insert of public.items with id", "panicked at src/lib.rs:", "token none", "RowTransform>::row"];
    pipeline.transforms(&entry("transform", &project, "")).try_catch_up().fails(1, &words);
}

#[test]
fn an_added_column_lasts_through_a_swap_of_names_and_is_omitted_beside_omitted_values() {
    let project = built("transform", include_str!("rust/transform.rs"));
    let db = Server::with(Kind::Mysql(84), &[]);
    create_items(&db, 1);
    db.sql("CREATE TABLE spare LIKE items");
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&entry("transform", &project, "")).catch_up();
    db.sql("SET binlog_row_image = MINIMAL; UPDATE items SET n = 1");
    db.sql("RENAME TABLE items TO t, spare TO items, t TO spare");
    pipeline.catch_up();

    let events = pipeline.events();
    let update = events.iter().find(|event| event["op"] == "update").unwrap();
    assert!(update["omitted"].as_array().unwrap().contains(&json!("made")), "{update}");
    let renames = events.iter().filter(|event| !event["renamed_from"].is_null());
    let made: Vec<Value> =
        renames.map(|event| json!([event["renamed_from"]["table"], event["columns"][3]["name"]])).collect();
    assert_eq!(made[..2], [json!(["items", "made"]), json!(["spare", "made"])], "{made:?}");
}

#[test]
fn a_sink_goes_on_from_the_row_that_failed_keeps_its_state_and_rejects_at_the_flush() {
    let project = built("sink", include_str!("rust/sink.rs"));
    let is_busy = AtomicBool::new(true);
    let service = Endpoint::serve(move |request| {
        Response::new(if request.path().ends_with("n=1") && is_busy.swap(false, Ordering::Relaxed) { 503 } else { 200 })
    });
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, note text, price numeric, doc json, data bytea)");
    let mut pipeline = Pipeline::new(&db);
    let access = format!("config.url = '{}/rows?v=1'\nallow.http = ['{}']", service.origin(), service.address());
    pipeline.sinks(&entry("sink", &project, &format!("{access}\n{KEEP_LETTERS}"))).catch_up();
    db.sql("INSERT INTO items VALUES (1, 'a'), (2, 'hold'), (3, 'b/../c?d'), (4, '..')");
    pipeline.catch_up();
    db.sql(r#"INSERT INTO items VALUES (5, 'e', 1.10, '{"n": 1.10}', '\x00ff')"#);
    pipeline.catch_up();

    let requests = service.requests();
    let paths: Vec<&str> = requests.iter().map(|request| request.path()).collect();
    let escaped = "/rows/b%2F..%2Fc%3Fd?v=1&n=1";
    assert_eq!(paths, ["/rows/a?v=1&n=0", escaped, escaped, "/rows/e?v=1&n=2"]);
    assert_eq!(requests[3].body, r#"[{"id":5},{"id":5,"note":"e","price":"1.10","doc":{"n":1.10},"data":"AP8="}]"#);
    assert_eq!(reasons(&pipeline), ["it was held", "a part of a URL's path can't be empty, `.` or `..`"]);
}

#[test]
fn the_enrich_example_passes_its_test_and_adds_customers_to_orders() {
    let project = Project::example("enrich");
    project.build().never_shows(&["warning"]);
    project.command(&["plugin", "test"]).succeeds();

    let service = Endpoint::serve(|request| match (request.path(), request.headers["authorization"].as_str()) {
        ("/customers/7", "Bearer hunter2") => Response::new(200).body(r#"{"name": "Ann", "tier": 2}"#),
        _ => Response::new(404),
    });
    let db = Server::start();
    db.sql(
        "CREATE TABLE orders (id int PRIMARY KEY, customer_id int); INSERT INTO orders VALUES (1, 7), (2, 8), (3, 7)",
    );
    let config = format!("config = {{ url = '{}/customers', token = 'hunter2' }}", service.origin());
    let allow = format!("allow = {{ http = [\"{}\"] }}", service.address());
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&entry("transform", &project, &config)).try_catch_up().fails(2, &[&allow]);
    pipeline.transforms(&entry("transform", &project, &format!("{config}\n{allow}"))).catch_up();
    let order = |(id, customer, name, tier): (i64, i64, Option<&str>, Option<i64>)| {
        let after = json!({"id": id, "customer_id": customer, "customer_name": name, "customer_tier": tier});
        json!(["read", "orders", after])
    };
    let expected = [(1, 7, Some("Ann"), Some(2)), (2, 8, None, None), (3, 7, Some("Ann"), Some(2))].map(order);
    assert_eq!(rows(&pipeline.events()), expected);
    assert_eq!(service.requests().len(), 2);
}
