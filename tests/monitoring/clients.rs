//! No client can stall the pipeline or keep a probe out, and a bad `listen` is refused.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::kit::{Site, code_of};
use crate::delivery::kit::FILE;
use crate::support::Pipeline;
use crate::support::workload::{insert, shop};

#[test]
fn rows_and_probes_pass_a_crowd_of_stalled_clients_which_are_then_dropped() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let (site, mut run) = Site::start(&mut pipeline, FILE);
    run.wait_until("it streams", |_| site.status()["phase"] == "streaming");
    let openings = ["", "GET / HT", "GET /metrics HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nContent-Length: 99\r\n\r\nx"];
    let stall = |opening: &&str| {
        let mut client = site.connect().unwrap();
        client.write_all(opening.as_bytes()).ok();
        client
    };
    let mut crowd = Vec::from_iter(openings.iter().cycle().take(300).map(stall));
    assert_eq!(site.code("/healthz"), 200);
    insert(&db, 1..=7);
    run.wait_until("the rows are counted", |_| site.rows(&db)[1] == 7.0 && pipeline.ids("insert").len() == 7);

    // The first has made room for later ones.
    assert_eq!(crowd[0].read(&mut [0]).unwrap(), 0);
    run.stop();
}

#[test]
fn a_bad_request_gets_its_status_and_changes_nothing() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let (site, run) = Site::start(&mut pipeline, FILE);
    let requests: [(&[u8], u16); 7] = [
        (b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc\x03\x03\r\n\r\n", 400),
        (b"GET /status HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"POST /status HTTP/1.1\r\nContent-Length: 0\r\n\r\n", 405),
        (b"GET /../tailrace.toml HTTP/1.1\r\n\r\n", 404),
        (b"GET /healthz?verbose HTTP/1.0\r\n\r\n", 200),
        (b"GET /readyz HTTP/1.1\n\n", 200),
        (b"HEAD /metrics HTTP/1.1\r\n\r\n", 200),
    ];
    assert_eq!(requests.map(|(request, _)| code_of(&site.exchange(request))), requests.map(|(_, code)| code));
    // It hangs up with the rest unread, so its answer may be lost.
    let endless = format!("GET / HTTP/1.1\r\nCookie: {}", "x".repeat(8 << 20));
    assert!(matches!(code_of(&site.exchange(endless.as_bytes())), 0 | 431));
    assert_eq!(site.metric("restarts_total"), Some(0.0));
    run.stop();
}

#[test]
fn an_address_that_is_wrong_or_taken_is_refused_with_its_line() {
    let (db, taken) = (shop(0), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut pipeline = Pipeline::new(&db);
    let mut refuses = |line: &str, advice: &str| {
        pipeline.sinks(&format!("{FILE}[http]\n{line}")).try_catch_up().fails(2, &["tailrace.toml:", advice]);
    };
    for wrong in ["9464", "'9464'", "'127.0.0.1'", "'127.0.0.1:99999'", "'http://127.0.0.1:9464'"] {
        refuses(&format!("listen = {wrong}"), "an IP address and a port");
    }
    refuses("lisen = '127.0.0.1:9464'", "did you mean `listen`");
    refuses(&format!("listen = 'localhost:{}'", taken.local_addr().unwrap().port()), "another port");
    assert!(db.holds("count(*) = 0 FROM pg_replication_slots"));
}
