//! Plugins in JavaScript. Each component takes half a minute to build and compile, so one serves many checks.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::kit::Project;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::{Pipeline, Server, parse_lines};

mod transform;

/// A new project whose `plugin.js` is this, around the template's code. It has passed the template's tests.
fn around_template(kind: &str, source: &str) -> Project {
    let project = Project::new("js", kind);
    let template = project.read("plugin.js").replace(&format!("export default {kind}("), "export default (");
    project.write("template.js", template);
    project.write("plugin.js", source);
    project.build();
    project.command(&["plugin", "test"]).succeeds();
    project
}

fn section(project: &Project, kind: &str, rest: &str) -> String {
    format!("[[{kind}]]\nplugin = '{}'\nname = 'js'\n{rest}", project.path("plugin.wasm").display())
}

#[test]
fn a_build_names_what_is_missing_native_or_broken() {
    let project = Project::new("js", "transform");
    let (build, template) = (["plugin", "build"], project.read("plugin.js"));
    let path = project.path("bin");
    let path = [("PATH", path.to_str().unwrap())];
    project.command_with(&build, &path).fails(2, &["`node` is not installed", "apt install nodejs npm"]);
    for (version, fault) in [("v18.19.0", "Node.js 18.19.0 is too old"), ("v22.0.0", "`npm` is not installed")] {
        project.write("bin/node", format!("#!/bin/sh\necho {version}\n"));
        std::fs::set_permissions(project.path("bin/node"), PermissionsExt::from_mode(0o755)).unwrap();
        project.command_with(&build, &path).fails(2, &[fault, "apt install nodejs npm"]);
    }

    project.write("package.json", "{\"name\": \"mine\",\n}");
    project.command(&build).fails(2, &["package.json", "trailing comma at line 2"]);
    project.write("package.json", "\u{feff}{\"dependencies\":\r\n{\"bcrypt\": \"6.0.0\"}}\r\n");
    for (start, words) in [
        ("import 'bcrypt';", &["the package `bcrypt` has native code"][..]),
        ("import 'node:fs';", &["plugin.js needs Node's built-in module `node:fs`"]),
        ("import '@acme/absent/part';", &["npm install @acme/absent`"]),
        ("let = = 1;", &["plugin.js:1:6"]),
        ("const early = () => null.key;\nearly();", &["top level", "TypeError", "at early (plugin.js:1)"]),
    ] {
        project.write("plugin.js", format!("{start}\n{template}"));
        project.command(&build).fails(1, words);
    }
    project.write("plugin.js", template.replace("export default", ""));
    project.command(&build).fails(1, &["must have `export default transform("]);
    assert!(!project.path("plugin.wasm").exists());
}

#[test]
fn a_sink_keeps_batches_and_state_and_names_the_row_that_it_threw_on() {
    let project = around_template("sink", include_str!("js/sinks.js"));
    let (db, api) = (Server::start(), Endpoint::start());
    db.sql("CREATE TABLE items (id bigint PRIMARY KEY, price numeric, data bytea, at timestamptz)");
    let mut pipeline = Pipeline::new(&db);
    let keeping = format!("config = {{ probe = 'keep', url = '{}' }}\non-error = 'dead-letter'\n", api.url());
    pipeline.sinks(&section(&project, "sink", &keeping)).try_catch_up().fails(2, &["allow", "http"]);
    pipeline.sinks(&section(&project, "sink", &format!("{keeping}allow.http = ['{}']", api.address()))).catch_up();

    db.sql(r"INSERT INTO items VALUES (1, 12.50, '\x00ff', '2026-03-04 05:06:07.123456Z')");
    api.first(&[Reply::Status(503)]);
    pipeline.catch_up().logs(&["answered 503"]);
    db.sql("ALTER TABLE items DROP data, DROP at; INSERT INTO items VALUES (0, 1), (9007199254740993, 'NaN')");
    pipeline.catch_up();
    let first =
        json!({"sent": 0, "rows": [{"id": 1, "price": "12.50", "data": "AP8=", "at": "2026-03-04T05:06:07.123456Z"}]});
    let second = json!({"sent": 1, "rows": [{"id": 9_007_199_254_740_993_u64, "price": "NaN"}]});
    let posts: Vec<Value> = api.requests().iter().map(|post| serde_json::from_str(&post.body).unwrap()).collect();
    assert_eq!(posts, [first.clone(), first, second]);
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let [letter] = &letters[..] else { panic!("{letters:?}") };
    assert_eq!(letter["event"]["key"], json!({"id": 0}));
    assert!(letter["reason"].as_str().unwrap().starts_with("RangeError: no zero\n    at check (plugin.js:10)"));

    db.sql("UPDATE items SET price = 2 WHERE id = 0");
    let words = ["failed on the update of public.items with id", "RangeError: no zero", "at check (plugin.js:10)"];
    pipeline.sinks(&section(&project, "sink", "config.probe = 'loop'")).try_catch_up().fails(1, &words);
    // A missing `await` must not acknowledge the row.
    let reach = format!("config.url = '{}'\nallow.http = ['{}']", api.url(), api.address());
    for (probe, unawaited) in [("hasty", "`fetch`"), ("careless", "`batch.forEach`")] {
        let sink = section(&project, "sink", &format!("config.probe = '{probe}'\n{reach}"));
        pipeline.sinks(&sink).try_catch_up().fails(1, &[unawaited, "`await`"]);
    }
    pipeline.sinks(&section(&project, "sink", "")).catch_up().logs(&["update", "price"]);

    db.sql("INSERT INTO items VALUES (3), (4), (5), (6)");
    pipeline.sinks(&section(&project, "sink", "config.probe = 'picky'\non-error = 'dead-letter'")).catch_up();
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    assert_eq!(letters.iter().map(|letter| &letter["event"]["key"]["id"]).collect::<Vec<_>>(), [0, 4]);
}

#[test]
fn the_filter_example_bundles_its_dependency_and_is_built_only_once() {
    let project = Project::example("filter");
    project.build();
    let built = std::fs::read(project.path("plugin.wasm")).unwrap();
    project.build();
    assert!(std::fs::read(project.path("plugin.wasm")).unwrap() == built);
    project.command(&["plugin", "test"]).succeeds();

    let db = Server::start();
    db.sql("CREATE TABLE people (id int PRIMARY KEY, email text)");
    db.sql("INSERT INTO people VALUES (1, 'ann@mail.org'), (2, 'bob@eu.example.com'), (3, NULL)");
    let mut pipeline = Pipeline::new(&db);
    let filter = |domain: &str| section(&project, "transform", &format!("config.domains = ['{domain}']"));
    pipeline.transforms(&filter("co.uk")).try_catch_up().fails(2, &["`domains.0`", "a registered domain"]);
    pipeline.transforms(&filter("example.com")).catch_up();
    db.sql("UPDATE people SET email = 'ann@example.com' WHERE id = 1");
    pipeline.catch_up();
    assert_eq!((pipeline.ids("read"), pipeline.ids("update"), pipeline.ids("delete")), (vec![1, 3], vec![], vec![1]));
}
