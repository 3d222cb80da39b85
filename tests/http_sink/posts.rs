//! Each flush is a POST, and only a 2xx acknowledges it.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{ONE_FLUSH, inserted, posting};
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::workload::{insert, shop};
use crate::support::{OUTPUT, Pipeline, STATE, ids, parse_lines};

#[test]
fn it_posts_the_lines_that_a_file_gets_in_each_format() {
    let db = shop(0);
    for format in ["native", "pretty"] {
        insert(&db, 1..=3000);
        let (endpoint, mut pipeline) = (Endpoint::start(), Pipeline::new(&db));
        let file = format!("[[sink]]\nplugin = 'file'\nconfig = {{ path = '{OUTPUT}', format = '{format}' }}");
        pipeline.name(format).sinks(&format!("{}config.format = '{format}'\n{file}", endpoint.sink())).catch_up();
        db.sql("UPDATE items SET note = 'é' WHERE id = 1; DELETE FROM items");
        pipeline.catch_up();
        assert!(endpoint.accepted().lines().count() > 6000, "lines are missing in {format}");
        assert!(endpoint.accepted() == pipeline.read(OUTPUT), "the lines differ in {format}");
    }
}

#[test]
fn a_flush_is_one_post_with_the_configs_headers_which_stay_secret() {
    let (db, endpoint, mut pipeline) = posting(ONE_FLUSH);
    let config = format!(
        "url = '{}?topic=a%20b', headers = {{ Authorization = 'Bearer hunter2', X-Shop = '7' }}",
        endpoint.url()
    );
    pipeline.sinks(&format!("[[sink]]\nplugin = 'http'\nconfig = {{ {config} }}\n{ONE_FLUSH}"));
    (1..=3).for_each(|id| insert(&db, id..=id));
    pipeline.catch_up().never_shows(&["hunter2"]);
    pipeline.catch_up();
    let shown = endpoint.requests().into_iter().map(|post| {
        json!([post.line, post.headers.get("authorization"), post.headers.get("x-shop"), inserted(&post.body)])
    });
    assert_eq!(
        Value::from_iter(shown),
        json!([["POST /changes?topic=a%20b HTTP/1.1", "Bearer hunter2", "7", [1, 2, 3]]])
    );

    insert(&db, 4..=4);
    endpoint.first(&[Reply::Status(500), Reply::Status(401)]);
    pipeline.try_catch_up().fails(1, &["401"]).never_shows(&["hunter2"]);
    for command in [&["check"][..], &["status", "--json"]] {
        pipeline.command(command).succeeds().never_shows(&["hunter2"]);
    }
    assert!(!pipeline.read(STATE).contains("hunter2"));
}

#[test]
fn a_passing_failure_makes_it_post_the_same_body_again() {
    let (db, endpoint, pipeline) = posting(ONE_FLUSH);
    endpoint.always(Reply::Status(204));
    let failures = [408, 429, 500, 503].map(Reply::Status).into_iter();
    for (id, failure) in (1..).zip(failures.chain([Reply::HangUp, Reply::Headed(503, "Retry-After: soon")])) {
        let earlier = endpoint.requests().len();
        endpoint.first(&[failure]);
        insert(&db, id..=id);
        pipeline.catch_up();
        let [first, second] = &endpoint.requests()[earlier..] else { panic!("not two posts after {failure:?}") };
        assert_eq!((inserted(&first.body), &first.body), (vec![id], &second.body));
    }
    assert_eq!(inserted(&endpoint.accepted()), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn it_waits_as_long_as_retry_after_says() {
    let (db, patient, mut pipeline) = posting("");
    // The other sink's back-off serves as the clock.
    let eager = Endpoint::start();
    patient.always(Reply::Headed(429, "Retry-After: 3600"));
    eager.always(Reply::Status(429));
    let mut run = pipeline.sinks(&format!("{}{}name = 'eager'", patient.sink(), eager.sink())).start_streaming();
    insert(&db, 1..=1);
    run.wait_until("the first sink has posted", |_| !patient.requests().is_empty());
    let target = eager.requests().len() + 3;
    run.wait_until("the other has tried again and again", |_| eager.requests().len() >= target);
    assert_eq!(patient.requests().len(), 1);
    assert!(pipeline.status()["sinks"][0]["error"].to_string().contains("429"));
    run.kill();
}

#[test]
fn retry_after_may_be_a_date_and_counts_up_to_an_hour() {
    let (db, endpoint, pipeline) = posting("");
    insert(&db, 1..=1);
    for (minutes, expected) in [(30, 1500.0..=1800.0), (600, 3600.0..=3600.0)] {
        let moment = format!("now() AT TIME ZONE 'UTC' + interval '{minutes} min'");
        let date = db.sql(&format!("SELECT to_char({moment}, 'Dy, DD Mon YYYY HH24:MI:SS')"));
        endpoint.always(Reply::Headed(429, format!("Retry-After: {date} GMT").leak()));
        let (mut run, mut delay) = (pipeline.start(), None);
        run.wait_until("it says how long it waits", |run| {
            let log = run.stderr();
            let rest = log.lines().find_map(|line| line.split_once("429")?.1.split_once("trying again in "));
            delay = rest.and_then(|(_, rest)| rest.split_once(" s")?.0.parse::<f64>().ok());
            delay.is_some()
        });
        run.kill();
        assert!(expected.contains(&delay.unwrap()), "it waits {delay:?} s for {date}");
    }
}

#[test]
fn an_answer_counts_although_the_server_leaves_a_large_body_unread() {
    let (db, _endpoint, mut pipeline) = posting("");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    // Far more than the sockets hold.
    db.sql("INSERT INTO items VALUES (1, 0, repeat('x', 20000000))");
    pipeline.sinks(&format!("[[sink]]\nplugin = 'http'\nconfig.url = '{url}'\ntimeout = '1h'\n{ONE_FLUSH}"));
    let (mut run, mut accepted) = (pipeline.spawn(&["run", "--until-caught-up"]), None);
    run.wait_until("it connects", |_| {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let (mut client, _) = accepted.unwrap();
    client.set_nonblocking(false).unwrap();
    client.read_exact(&mut [0; 4096]).unwrap();
    client.write_all(b"HTTP/1.1 401 Mock\r\nContent-Length: 0\r\n\r\n").unwrap();
    run.wait().fails(1, &["401"]);
}

#[test]
fn any_other_status_stops_the_run_and_loses_nothing() {
    let (db, endpoint, pipeline) = posting(ONE_FLUSH);
    insert(&db, 1..=1);
    let statuses = [301, 307, 403, 404];
    for status in statuses {
        endpoint.first(&[Reply::Headed(status, "Location: /elsewhere")]);
        pipeline.try_catch_up().fails(1, &["http", &status.to_string()]);
    }
    pipeline.catch_up();
    let posts = endpoint.requests().into_iter().map(|post| (post.line, inserted(&post.body)));
    assert_eq!(Vec::from_iter(posts), vec![("POST /changes HTTP/1.1".to_owned(), vec![1]); statuses.len() + 1]);
}

#[test]
fn a_post_that_was_not_answered_comes_again_after_a_crash_or_a_timeout() {
    let (db, endpoint, mut pipeline) = posting("");
    let posts = || endpoint.requests().len();
    endpoint.always(Reply::Hold);
    insert(&db, 1..=1);
    let mut run = pipeline.start();
    run.wait_until("it has posted", |_| posts() == 1);
    run.kill();

    let mut run = pipeline.sinks(&format!("{}timeout = '1s'", endpoint.sink())).start();
    run.wait_until("it has posted twice more", |_| posts() >= 3);
    run.kill();
    // What is still held would count as accepted otherwise.
    let fresh = Endpoint::start();
    pipeline.sinks(&fresh.sink()).catch_up();
    assert_eq!(inserted(&fresh.accepted()), [1]);
}

#[test]
fn loaded_by_its_path_it_needs_a_grant_for_its_host() {
    let (db, endpoint) = (shop(1), Endpoint::start());
    let component = concat!(env!("OUT_DIR"), "/http.wasm");
    let sink = endpoint.sink().replace("'http'", &format!("'{component}'"));
    let grant = format!(r#"allow = {{ http = ["{}"] }}"#, endpoint.address());
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sink).command(&["check"]).exits(2).prints(&[&grant]);
    pipeline.try_catch_up().fails(2, &[&grant]);
    let other = Endpoint::start();
    pipeline.sinks(&format!("{sink}allow.http = ['{}']", other.address())).try_catch_up().fails(2, &["allow"]);
    assert_eq!(endpoint.requests().len(), 0);

    pipeline.sinks(&format!("{sink}{grant}")).catch_up();
    assert_eq!(ids(&parse_lines(&endpoint.accepted()), "read"), [1]);
}

#[test]
fn a_bad_config_is_refused_before_anything_is_made_or_sent() {
    let (db, endpoint) = (shop(1), Endpoint::start());
    let client = "client-id = 'shop', client-secret = 'hunter2'";
    let (url, mut pipeline) = (format!("url = '{}'", endpoint.url()), Pipeline::new(&db));
    for (config, word) in [
        (String::new(), "url"),
        ("url = 'no address'".into(), "url"),
        (url.replace("http:", "ftp:"), "url"),
        (format!("{url}, format = 'xml'"), "xml"),
        (format!("{url}, headers = {{ 'two words' = 'hunter2' }}"), "header"),
        (format!(r#"{url}, headers = {{ token = "hunter2\nmore" }}"#), "header"),
        (format!("{url}, idempotency-header = 'two words'"), "can't be sent as a header"),
        (format!("{url}, headers = {{ idempotency-key = 'hunter2' }}"), "Idempotency-Key"),
        (format!("{url}, signature = {{ secret = '' }}"), "must not be empty"),
        (format!("{url}, oauth = {{ token-url = 'nowhere', {client} }}"), "https://host/path"),
        (format!("{url}, oauth = {{ token-{url}, {client} }}, headers.authorization = 'x y'"), "Authorization"),
    ] {
        println!("with {config}");
        pipeline.sinks(&format!("[[sink]]\nplugin = 'http'\nconfig = {{ {config} }}"));
        pipeline.try_catch_up().fails(2, &[word]).never_shows(&["hunter2"]);
    }
    db.assert_left_with(&[]);
    assert_eq!(endpoint.requests().len(), 0);
}
