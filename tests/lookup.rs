//! The `lookup` transform adds a web service's answer to each row.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::endpoint::{Endpoint, Reply, Response};
use crate::support::workload::{fill, insert, shop};
use crate::support::{Pipeline, STATE, Server, Tables, parse_lines};

/// Answers with the path that it is asked for, or with 404 if that ends in `unknown`.
fn echo() -> Endpoint {
    Endpoint::serve(|request| {
        Response::new(if request.path().ends_with("unknown") { 404 } else { 200 }).body(request.path())
    })
}

/// A section that looks `path` up into the column `found`. `rest` has further keys.
fn lookup(service: &Endpoint, path: &str, rest: &str) -> String {
    let url = format!("{}{path}", service.origin());
    format!("[[transform]]\nplugin = 'lookup'\nconfig.url = '{url}'\nconfig.into = 'found'\n{rest}")
}

/// A pipeline that has had its first run, so that all rows come from the log.
fn started(db: &Server, transform: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.source("start", "'latest'").transforms(transform).catch_up();
    pipeline
}

/// Adds a row to `items` for each note, with ids from `first`.
fn add_notes(db: &Server, first: i64, notes: &[&str]) {
    fill(db, "items", first..=first + notes.len() as i64 - 1, |id| {
        format!("{id}, 0, '{}'", notes[(id - first) as usize])
    });
}

fn asked(service: &Endpoint) -> Vec<String> {
    service.requests().iter().map(|request| request.path().to_owned()).collect()
}

/// `[id, found]` of each insert.
fn found(pipeline: &Pipeline) -> Value {
    pipeline.rows().iter().filter(|row| row[0] == "insert").map(|row| json!([row[2]["id"], row[2]["found"]])).collect()
}

#[test]
fn replaying_the_output_gives_each_row_with_its_answer() {
    let (db, service) = (shop(0), echo());
    db.sql(
        "ALTER TABLE items ALTER note SET STORAGE EXTERNAL;
         CREATE TABLE visits (note text); ALTER TABLE visits REPLICA IDENTITY FULL;
         CREATE TABLE others (id int PRIMARY KEY)",
    );
    let secret = "config.headers.Authorization = 'Bearer hunter2'";
    let pipeline = started(&db, &lookup(&service, "/by/{note}", secret));
    let long = "x".repeat(4000);
    add_notes(&db, 1, &["../a b?c=d#é~", "unknown", &long, "gone"]);
    db.sql(
        "INSERT INTO items VALUES (5, 0, NULL); UPDATE items SET n = 1 WHERE id = 3; DELETE FROM items WHERE id = 4;
         INSERT INTO others VALUES (1);
         INSERT INTO visits VALUES ('cut'); TRUNCATE visits;
         INSERT INTO visits VALUES ('a'), ('b'); UPDATE visits SET note = 'c' WHERE note = 'a';
         DELETE FROM visits WHERE note = 'b'",
    );
    pipeline.catch_up().never_shows(&["hunter2"]);

    let escaped = "..%2Fa%20b%3Fc%3Dd%23%C3%A9~";
    let expected = json!({
        "items": [
            {"id": 1, "n": 0, "note": "../a b?c=d#é~", "found": format!("/by/{escaped}")},
            {"id": 2, "n": 0, "note": "unknown", "found": null},
            {"id": 3, "n": 1, "note": long, "found": format!("/by/{long}")},
            {"id": 5, "n": 0, "note": null, "found": null},
        ],
        "others": [{"id": 1}],
        "visits": [{"note": "c", "found": "/by/c"}],
    });
    pipeline.replay().assert_same_as(&Tables::parse(&expected.to_string()), "the output");
    let update = pipeline.events().into_iter().find(|event| event["op"] == "update").unwrap();
    assert_eq!(update["omitted"], json!(["note", "found"]));
    let notes = [escaped, "unknown", long.as_str(), "gone", "cut", "a", "b", "a", "c", "b"];
    assert_eq!(asked(&service), notes.map(|note| format!("/by/{note}")));
    assert!(service.requests().iter().all(|request| request.headers["authorization"] == "Bearer hunter2"));
    assert!(!pipeline.read(STATE).contains("hunter2"));
}

#[test]
fn a_fault_of_a_row_rejects_it_and_an_outage_asks_for_no_answered_row_again() {
    let is_back = AtomicBool::new(false);
    let service = Endpoint::serve(move |request| match request.path() {
        "/flaky" if !is_back.swap(true, Ordering::Relaxed) => Response::new(503).header("Retry-After", "0"),
        "/retired" => Response::new(410).body("retired"),
        "/binary" => Response::new(200).body([0xff_u8]),
        "/bulky" => Response::new(200).body("x".repeat((1 << 20) + 1)),
        path => Response::new(200).body(path),
    });
    let db = shop(0);
    let pipeline = started(&db, &lookup(&service, "/{note}", "on-error = 'dead-letter'"));
    add_notes(&db, 1, &["first", "retired", "flaky", "..", "binary", "bulky", &"x".repeat(70_000), "last"]);
    pipeline.catch_up().never_shows(&["retired", "flaky", "bulky"]);

    assert_eq!(asked(&service), ["/first", "/retired", "/flaky", "/flaky", "/binary", "/bulky", "/last"]);
    assert_eq!(found(&pipeline), json!([[1, "/first"], [3, "/flaky"], [8, "/last"]]));
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let place = service.address();
    assert_eq!(
        Value::from_iter(letters.iter().map(|letter| json!([letter["event"]["key"]["id"], letter["reason"]]))),
        json!([
            [2, format!("{place} answered 410")],
            [4, "its values make `.` or `..` a part of the URL's path"],
            [5, format!("the answer from {place} is not UTF-8")],
            [6, format!("the answer from {place} is over 1 MiB")],
            [7, "its values make the URL too long"],
        ])
    );

    // These say nothing of the row, so it must not become a dead letter.
    add_notes(&db, 9, &["later"]);
    for status in [302, 401] {
        service.first(&[Reply::Headed(status, "Location: /elsewhere")]);
        pipeline.try_catch_up().fails(1, &["lookup", &format!("answered {status}")]).never_shows(&["/later"]);
    }
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [1, 3, 8, 9]);
}

#[test]
fn the_cache_keeps_the_answers_used_last_until_they_are_too_old() {
    let (db, service) = (shop(0), echo());
    let mut pipeline = started(&db, &lookup(&service, "/{note}", "config.cache = { size = 2, ttl = '1h' }"));
    let mut run = pipeline.start_streaming();
    add_notes(&db, 1, &["a", "unknown", "unknown", "a", "b", "a", "unknown"]);
    run.wait_until("the rows are through", |_| pipeline.ids("insert").len() == 7);
    assert_eq!(pipeline.status()["transforms"][0]["counters"], json!({"cache_hits": 3, "requests": 4}));
    run.stop();
    assert_eq!(asked(&service), ["/a", "/unknown", "/b", "/unknown"]);
    assert_eq!(found(&pipeline), json!([[1, "/a"], [2, null], [3, null], [4, "/a"], [5, "/b"], [6, "/a"], [7, null]]));

    add_notes(&db, 8, &["c", "c"]);
    pipeline.transforms(&lookup(&service, "/{note}", "config.cache.ttl = '1ns'")).catch_up();
    assert_eq!(asked(&service)[4..], ["/c", "/c"]);
}

#[test]
fn it_keeps_to_its_tables_and_follows_a_column_that_is_renamed() {
    let (db, service) = (shop(0), echo());
    db.sql("CREATE TABLE others (id int PRIMARY KEY, note text)");
    let tables = "config.tables = ['public.items']";
    let mut pipeline = started(&db, &lookup(&service, "/{id}?q={note}", tables));
    insert(&db, 1..=1);
    db.sql("INSERT INTO others VALUES (1, 'other'); ALTER TABLE items RENAME note TO label");
    insert(&db, 2..=2);
    pipeline.transforms(&lookup(&service, "/{id}?q={label}", tables)).catch_up();
    assert_eq!(asked(&service), ["/1?q=item%201", "/2?q=item%202"]);
    assert_eq!(pipeline.rows()[1], json!(["insert", "others", {"id": 1, "note": "other"}]));
}

#[test]
fn a_bad_config_is_refused_before_anything_is_asked() {
    let (db, service) = (shop(1), echo());
    db.sql("CREATE TABLE others (id int PRIMARY KEY)");
    let mut pipeline = Pipeline::new(&db);
    for (transform, words) in [
        (lookup(&service, "/all", ""), "needs a `{column}` slot"),
        (lookup(&service, "/{id", ""), "has a brace"),
        (lookup(&service, "{id}/", ""), "only in its path and its query"),
        (lookup(&service, "/all#{id}", ""), "%23"),
        (lookup(&service, "/{ntoe}", ""), "did you mean `note`?"),
        (lookup(&service, "/{id}", "config.tables = ['public.itmes']"), "did you mean `public.items`?"),
        (lookup(&service, "/{note}", "config.tables = ['public.*']"), "public.others is in `tables`"),
        (lookup(&service, "/{id}", "").replace("'found'", "'note'"), "already has a column `note`"),
        (lookup(&service, "/{id}", "config.cache.size = 0"), "at least 1"),
        (lookup(&service, "/{id}", "config.cache.ttl = 'soon'"), "must be a duration"),
    ] {
        println!("with {transform}");
        pipeline.transforms(&transform).try_catch_up().fails(2, &[words]);
    }
    assert_eq!(service.requests().len(), 0);
}

#[test]
fn calls_that_meet_the_timeout_are_cut_smaller_until_they_pass() {
    let service = Endpoint::serve(|request| {
        let is_slow = request.path()[1..].parse::<i64>().unwrap() > 73;
        std::thread::sleep(std::time::Duration::from_millis(if is_slow { 100 } else { 0 }));
        Response::new(200).body(request.path())
    });
    let db = shop(0);
    let pipeline = started(&db, &lookup(&service, "/{id}", "timeout = '2s'\non-error = 'retry'"));
    insert(&db, 1..=120);
    pipeline.catch_up();
    assert_eq!(found(&pipeline), Value::from_iter((1..=120).map(|id| json!([id, format!("/{id}")]))));
}
