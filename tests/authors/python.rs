//! Plugins in Python. Each component takes half a minute to build and compile, so one serves many checks.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::kit::Project;
use crate::support::endpoint::{Endpoint, Response};
use crate::support::{Pipeline, Server, parse_lines};

mod transform;

/// Builds the project, and compiles it outside a pipeline's command, whose time is limited. Returns `plugin = …`.
fn compiled(project: &Project) -> String {
    project.build();
    project.command(&["plugin", "inspect", "plugin.wasm"]).succeeds();
    format!("plugin = '{}'\nname = 'python'", project.path("plugin.wasm").display())
}

/// The key's `id` and the reason of each dead letter.
fn letters(pipeline: &Pipeline) -> Vec<(i64, String)> {
    let listed = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let read = |letter: &Value| Some((letter["event"]["key"]["id"].as_i64()?, letter["reason"].as_str()?.into()));
    listed.iter().map(|letter| read(letter).unwrap()).collect()
}

#[test]
fn the_templates_pass_their_tests_and_run_in_a_pipeline() {
    let [transform, sink] = ["transform", "sink"].map(|kind| {
        let project = Project::new("python", kind);
        let plugin = compiled(&project).replace("'python'", &format!("'{kind}'"));
        project.command(&["plugin", "test"]).succeeds();
        (project, format!("[[{kind}]]\n{plugin}"))
    });
    let db = Server::start();
    db.sql("CREATE TABLE people (id int PRIMARY KEY, email text); INSERT INTO people VALUES (1, 'Ann@Example.com')");
    Pipeline::new(&db).transforms(&transform.1).sinks(&sink.1).catch_up().logs(&["ann@example.com"]);
}

#[test]
fn a_build_names_what_is_missing_native_or_broken() {
    let project = Project::new("python", "transform");
    let build = ["plugin", "build"];
    project.command_with(&build, &[("PATH", "/nonexistent")]).fails(2, &["`python3`", "apt install python3-pip"]);

    project.write("requirements.txt", "\u{feff}# Speed\r\n\r\nujson==5.11.0\r\n");
    project.command(&build).fails(1, &["`ujson` 5.11.0 needs native code"]);

    // What has left the list has left the plugin.
    project.write("requirements.txt", "");
    project.write("plugin.py", format!("import ujson\n{}", project.read("plugin.py")));
    let words = ["No module named 'ujson'", "requirements.txt", "File \"plugin.py\", line 1, in <module>"];
    project.command(&build).fails(1, &words);
    assert!(!project.path("plugin.wasm").exists());
}

#[test]
fn a_sink_keeps_batches_and_state_and_names_the_row_that_it_raised_on() {
    let project = Project::new("python", "sink");
    project.write("plugin.py", include_str!("python/sink.py"));
    let sink = format!("[[sink]]\n{}\non-error = 'dead-letter'\n", compiled(&project));
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, price numeric, data bytea, at timestamptz)");
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sink).try_catch_up().fails(2, &["allow", "journal"]);
    pipeline.sinks(&format!("{sink}allow.dirs = ['journal']")).catch_up();

    db.sql(r"INSERT INTO items VALUES (1, 12.50, '\x00ff', '2026-03-04 05:06:07.12Z'), (0, 1, '', NULL)");
    pipeline.catch_up();
    pipeline.write("journal/shop.jsonl", pipeline.read("journal/shop.jsonl") + "never flushed");
    db.sql("ALTER TABLE items DROP data, DROP at; INSERT INTO items VALUES (2, 'NaN')");
    pipeline.catch_up();
    let journal = [
        json!({"id": 1, "price": "12.50", "data": "AP8=", "at": "2026-03-04T05:06:07.12Z", "share": 6}),
        json!({"id": 2, "price": "NaN", "share": 3}),
    ];
    assert_eq!(parse_lines(&pipeline.read("journal/shop.jsonl")), journal);
    let [(0, reason)] = &letters(&pipeline)[..] else { panic!("{:?}", letters(&pipeline)) };
    assert!(reason.starts_with("ZeroDivisionError") && reason.contains(", in append"), "{reason}");

    db.sql("CREATE TABLE forbidden (id int PRIMARY KEY); INSERT INTO forbidden VALUES (1)");
    let words = ["AssertionError: not that table", "The last change that it took was the", "of public.forbidden"];
    pipeline.try_catch_up().fails(1, &words);
}

#[test]
fn the_oauth_example_renews_its_token_waits_out_a_limit_and_finds_a_refused_row() {
    let project = Project::example("oauth-sink");
    let plugin = compiled(&project);
    project.command(&["plugin", "test"]).succeeds();

    let (tokens, calls) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let api = Endpoint::serve(move |request| {
        if request.path() == "/token" {
            let token = tokens.fetch_add(1, Ordering::Relaxed);
            return Response::new(200).body(json!({"access_token": token, "expires_in": 3600}).to_string());
        }
        match calls.fetch_add(1, Ordering::Relaxed) {
            1 => Response::new(429).header("Retry-After", "1"),
            2.. if request.headers["authorization"] == "Bearer 0" => Response::new(401),
            _ if request.body.contains("refused") => Response::new(422),
            _ => Response::new(204),
        }
    });
    let db = Server::start();
    db.sql("CREATE TABLE items (id int PRIMARY KEY, note text)");
    db.sql("INSERT INTO items SELECT n, CASE n WHEN 4 THEN 'refused' END FROM generate_series(1, 5) n");
    let (origin, place) = (api.origin(), api.address());
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!(
        "[[sink]]\n{plugin}\non-error = 'dead-letter'\nallow.http = ['{place}']\n[sink.config]\nclient_id = 'shop'\n\
         client_secret = 'a:b c'\nurl = '{origin}/changes'\ntoken_url = '{origin}/token'\nchanges_per_request = 2"
    ));
    pipeline.catch_up().never_shows(&["a:b c"]);

    let (grants, posts): (Vec<_>, Vec<_>) = api.requests().into_iter().partition(|each| each.path() == "/token");
    let grants: Vec<_> = grants.iter().map(|each| (&*each.headers["authorization"], &*each.body)).collect();
    assert_eq!(grants, [("Basic c2hvcDphJTNBYitj", "grant_type=client_credentials"); 2]);
    let ids = |body: &str| -> Value {
        let changes = serde_json::from_str::<Value>(body).unwrap()["changes"].take();
        changes.as_array().unwrap().iter().map(|change| change["key"]["id"].clone()).collect()
    };
    let sent: Value = posts.iter().map(|post| ids(&post.body)).collect();
    assert_eq!(sent, json!([[1, 2], [3, 4], [3, 4], [3, 4], [3], [4], [5]]));
    assert_eq!(letters(&pipeline), [(4, "the API answered 422".into())]);
}
