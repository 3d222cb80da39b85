//! From a web server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use super::{WASM, digest, pinned, trusting, unpinned};
use crate::support::certificates::Authority;
use crate::support::endpoint::{Endpoint, Reply, Request, Response};
use crate::support::workload::{insert, shop};

fn serving(authority: &Authority, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Endpoint {
    Endpoint::serve_securely(authority.server("127.0.0.1", None), handler)
}

fn component(_: &Request) -> Response {
    Response::new(200).body(WASM.clone())
}

#[test]
fn it_is_fetched_once_through_a_redirect_and_then_starts_from_the_cache() {
    let (db, authority) = (shop(1), Authority::named("Shop"));
    let store = serving(&authority, component);
    let onward = format!("{}/blob?signature=hush", store.origin());
    let front = serving(&authority, move |_| Response::new(302).header("Location", &onward));
    let mut pipeline = trusting(&db, &authority);
    pipeline.transforms(&pinned(&format!("https://ada:se%2Fsame@{}/v1/geo.wasm?key=mum", front.address())));
    pipeline.catch_up().logs(&["fetching", "reached []"]).never_shows(&["hush", "same", "mum"]);

    let (asked, redirected) = (front.requests().remove(0), store.requests().remove(0));
    assert_eq!((asked.path(), &*asked.headers["authorization"]), ("/v1/geo.wasm?key=mum", "Basic YWRhOnNlL3NhbWU="));
    assert_eq!((redirected.path(), redirected.headers.get("authorization")), ("/blob?signature=hush", None));
    let transform = &pipeline.status()["transforms"][0];
    assert_eq!(transform["name"], "geo");
    assert_eq!(transform["plugin"], format!("{}/v1/geo.wasm", front.origin()));

    front.always(Reply::HangUp);
    insert(&db, 2..=2);
    pipeline.catch_up().logs(&["reached []"]);
    assert_eq!((pipeline.ids("insert"), front.requests().len()), (vec![2], 1));

    // A copy that fails its pin is never run.
    let cached = fs::read_dir(pipeline.path("cache/tailrace/plugins")).unwrap().map(|entry| entry.unwrap().path());
    let cached: Vec<_> = cached.filter(|path| path.extension().is_some()).collect();
    fs::write(&cached[0], [&WASM[..], b"\0\x02\x01x"].concat()).unwrap();
    pipeline.try_catch_up().fails(1, &["geo.wasm", "can't be fetched", &front.address().to_string()]);
    front.always(Reply::Status(200));
    pipeline.catch_up();
    assert!(fs::read(&cached[0]).unwrap() == *WASM);
}

#[test]
fn it_runs_only_under_its_own_digest() {
    let (db, authority) = (shop(1), Authority::named("Shop"));
    let newer = [&WASM[..], b"\0\x02\x01x"].concat();
    let newer_digest = digest(&newer);
    let server = serving(&authority, move |request| match request.path() {
        "/v2.wasm" => Response::new(200).body(newer.clone()),
        _ => component(request),
    });
    let (first, second) = (format!("{}/v1.wasm", server.origin()), format!("{}/v2.wasm", server.origin()));
    let mut pipeline = trusting(&db, &authority);
    let line = format!("sha256 = \"{}\"", digest(&WASM));
    pipeline.transforms(&unpinned(&first)).try_catch_up().fails(2, &["tailrace.toml:", "needs a `sha256`", &line]);
    // The first is in the cache by now, and must not stand in for the second.
    pipeline.transforms(&pinned(&second)).try_catch_up().fails(2, &["v2.wasm", "has the sha256", &newer_digest]);
    db.assert_left_with(&[]);

    let shouted = format!("sha256 = ' SHA256:{}'", digest(&WASM).to_uppercase());
    pipeline.transforms(&(unpinned(&first) + &shouted)).catch_up();
    assert_eq!(pipeline.ids("read"), [1]);
}

#[test]
fn a_bad_url_or_answer_is_named_with_its_remedy() {
    let (db, authority, plain) = (shop(0), Authority::named("Shop"), Endpoint::start());
    let (stranger, off_tls) = (serving(&Authority::named("Other"), component), format!("ftp://{}/", plain.address()));
    let server = serving(&authority, move |request| match &request.path()[1..] {
        "loop" => Response::new(307).header("Location", "/loop"),
        "off-tls" => Response::new(301).header("Location", &off_tls),
        "page" => Response::new(200).body("<!doctype html>"),
        status => Response::new(status.parse().unwrap()),
    });
    let at = |path| format!("{}/{path}", server.origin());
    let mut pipeline = trusting(&db, &authority);
    let cases: [(String, i32, &[&str]); 10] = [
        (at("404"), 2, &["404 Not Found", "Check the name"]),
        (at("401"), 2, &["401 Unauthorized", "USER:PASSWORD@"]),
        (at("503"), 1, &["503 Service Unavailable", "Try again"]),
        (at("loop"), 1, &["redirects more than 10 times"]),
        (at("off-tls"), 2, &["not https://"]),
        (at("page"), 2, &["not a WebAssembly file"]),
        (stranger.url(), 1, &["issuer", "SSL_CERT_FILE"]),
        (format!("ftp://me:sesame@{}/a.wasm", plain.address()), 2, &["https://", "oci://"]),
        (format!("https://me:sesame/x@{}/a.wasm", plain.address()), 2, &["not a valid URL", "%2F"]),
        (format!("oci://me:sesame@{}/Geo", plain.address()), 2, &["lower case"]),
    ];
    for (url, status, words) in cases {
        let outcome = pipeline.transforms(&pinned(&url)).try_catch_up().fails(status, words);
        outcome.logs(&["tailrace.toml:"]).never_shows(&["sesame"]);
    }
    assert_eq!(plain.requests().len(), 0);
    db.assert_left_with(&[]);
}

#[test]
fn a_port_without_tls_is_named_as_such() {
    let (db, listener) = (shop(0), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut pipeline = trusting(&db, &Authority::named("Shop"));
    pipeline.transforms(&pinned(&format!("https://{}/geo.wasm", listener.local_addr().unwrap())));
    let server = thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        // The client must have spoken first.
        client.peek(&mut [0]).unwrap();
        client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        client
    });
    pipeline.try_catch_up().fails(1, &["geo.wasm", "does not speak TLS"]);
    server.join().unwrap();
}

#[test]
fn a_body_past_the_limit_is_refused_whether_or_not_its_length_is_stated() {
    let db = shop(0);
    let mut pipeline = trusting(&db, &Authority::named("Shop"));
    for (header, is_endless) in [("Content-Length: 268435457", false), ("Connection: close", true)] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        pipeline.transforms(&pinned(&format!("http://{}/huge.wasm", listener.local_addr().unwrap())));
        let server = thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            BufReader::new(&client).lines().map(Result::unwrap).find(String::is_empty);
            write!(client, "HTTP/1.1 200 OK\r\n{header}\r\n\r\n").unwrap();
            let zeros = vec![0; 1 << 20];
            while is_endless && client.write_all(&zeros).is_ok() {}
            client
        });
        pipeline.try_catch_up().fails(2, &["huge.wasm", "limit of 256 MiB"]);
        server.join().unwrap();
    }
}

#[test]
fn a_reload_fetches_beside_the_stream_and_a_signal_ends_a_start_that_waits_for_a_fetch() {
    let (db, authority) = (shop(0), Authority::named("Shop"));
    let server = serving(&authority, component);
    server.always(Reply::Hold);
    let mut pipeline = trusting(&db, &authority);
    let mut waiting = pipeline.transforms(&pinned(&server.url())).start();
    waiting.wait_until("it has asked", |_| server.requests().len() == 1);
    waiting.stop();

    let mut run = pipeline.transforms("").start_streaming();
    let mut reload = pipeline.transforms(&pinned(&server.url())).spawn(&["reload"]);
    reload.wait_until("it has asked", |_| server.requests().len() == 2);
    insert(&db, 1..=1);
    run.wait_until("the row has passed meanwhile", |_| pipeline.ids("insert") == [1]);
    server.always(Reply::Status(200));
    reload.wait().succeeds();
    insert(&db, 2..=2);
    run.wait_until("the new plugin has a row", |run| run.stderr().contains("reached []"));
}
