//! `wasi:http`, `net`, and the TLS of both.

use std::net::{SocketAddr, TcpListener};

use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use super::greeter::Greeter;
use super::{explorer, reach, try_reach};
use crate::support::certificates::Authority;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::{Pipeline, workload};

const HOST: &str = "127.0.0.1";

fn greeter() -> Greeter {
    Greeter::start(&Authority::named("any"), HOST, None)
}

#[test]
fn a_redirect_is_left_to_the_plugin_which_cannot_follow_it_out_of_its_grant() {
    let (db, first, second) = (workload::shop(0), Endpoint::start(), Endpoint::start());
    first.always(Reply::Headed(307, format!("Location: {}", second.url()).leak()));
    let (mut pipeline, steps) = (Pipeline::new(&db), json!([["get", first.url()]]));
    let (near, far) = (first.address(), second.address());

    let (report, outcome) = reach(&db, &mut pipeline, &steps, &format!("allow.net = ['{near}']"));
    assert_eq!(report, json!([["denied"]]));
    outcome.logs(&[&format!("is not allowed to reach {near}")]);

    // A grant without a port is for 80 and 443 only.
    let (report, outcome) = reach(&db, &mut pipeline, &steps, &format!("allow.http = ['{near}', '{HOST}']"));
    assert_eq!(report, json!([[307, "denied"]]));
    outcome.logs(&[&format!("is not allowed to reach {far}")]);
    assert_eq!([first.requests().len(), second.requests().len()], [1, 0]);

    let (report, _) = reach(&db, &mut pipeline, &steps, &format!("allow.http = ['{near}', '{far}']"));
    assert_eq!(report, json!([[307, 200]]));
}

#[test]
fn a_byte_stream_goes_only_to_a_granted_host_and_port() {
    let (db, granted, other) = (workload::shop(0), greeter(), greeter());
    // Bound, so that nobody else has the port, but not listening.
    let deaf = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    deaf.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let down = deaf.local_addr().unwrap().as_socket().unwrap().to_string();
    let places = [&granted.place, &other.place, &down];
    let (mut pipeline, steps) = (Pipeline::new(&db), json!(places.map(|place| json!(["talk", place, "plain"]))));
    let (denied, refused) = (json!({"lasting": true}), json!({"lasting": false}));

    let (report, outcome) = reach(&db, &mut pipeline, &steps, &format!("allow.http = {}", json!(places)));
    assert_eq!(report, json!([denied, denied, denied]));
    outcome.logs(&[&format!("is not allowed to reach {}", granted.place)]);

    // Grants go by name, whatever address a name has.
    let grants = json!([granted.place, other.place.replace(HOST, "localhost"), down]);
    let (report, outcome) = reach(&db, &mut pipeline, &steps, &format!("allow.net = {grants}"));
    assert_eq!(report, json!(["plain", denied, refused]));
    outcome.logs(&[&format!("is not allowed to reach {}", other.place)]);
    assert_eq!([granted.visits(), other.visits()], [1, 0]);
}

#[test]
fn a_silent_server_meets_the_timeout_and_connections_their_limit() {
    let (db, busy, silent) = (workload::shop(0), greeter(), TcpListener::bind((HOST, 0)).unwrap());
    let (mut pipeline, silent_place) = (Pipeline::new(&db), silent.local_addr().unwrap().to_string());
    let grant = format!("allow.net = ['{}', '{silent_place}']", busy.place);
    try_reach(&db, &mut pipeline, &json!([["crowd", busy.place]]), &grant)
        .exits(1)
        .logs(&["holds 64 connections"])
        .never_shows(&["holds 65 connections"]);
    try_reach(&db, &mut pipeline, &json!([["talk", silent_place, "plain"]]), &format!("{grant}\ntimeout = '2s'"))
        .fails(1, &["`timeout` of 2s"]);
}

#[test]
fn tls_trusts_the_systems_roots_or_only_the_plugins_own_and_shows_its_certificate() {
    let (db, system, own) = (workload::shop(0), Authority::named("system"), Authority::named("own"));
    let servers = [
        Greeter::start(&system, HOST, None),
        Greeter::start(&own, HOST, None),
        Greeter::start(&own, HOST, Some(&own)),
        Greeter::start(&own, "misnamed.test", None),
    ];
    let mut pipeline = Pipeline::new(&db);
    let (certificate, key) = own.issue("client.test");
    for (name, pem) in [("roots", system.pem()), ("ca", own.pem()), ("cert", certificate), ("key", key)] {
        pipeline.write(&format!("tls/{name}.pem"), pem);
    }
    let roots = pipeline.path("tls/roots.pem");
    pipeline.env("SSL_CERT_FILE", roots.to_str().unwrap());

    let places = servers.each_ref().map(|server| server.place.as_str());
    let each_way = |place: &str| {
        [
            json!(["talk", place, "tls"]),
            json!(["talk", place, "start-tls"]),
            json!(["get", format!("https://{place}/")]),
        ]
    };
    let steps: Value = places.into_iter().flat_map(each_way).collect();
    let grants = format!("allow = {{ net = {0}, http = {0} }}", json!(places));
    for (tls, admitted) in [
        ("", [true, false, false, false]),
        ("tls.ca = 'tls/ca.pem'", [false, true, false, false]),
        ("tls = { ca = 'tls/ca.pem', cert = 'tls/cert.pem', key = 'tls/key.pem' }", [false, true, true, false]),
    ] {
        let (report, _) = reach(&db, &mut pipeline, &steps, &format!("{grants}\n{tls}"));
        let answers =
            report.as_array().unwrap().chunks(3).map(|ways| json!([ways[0].as_str(), ways[1].as_str(), ways[2][0]]));
        let expected =
            |admitted| if admitted { json!(["encrypted", "encrypted", 200]) } else { json!([null, null, null]) };
        assert_eq!(Vec::from_iter(answers), admitted.map(expected), "with `{tls}`");
    }

    for (tls, word) in [("tls.ca = 'tls/none.pem'", "none.pem"), ("tls.cert = 'tls/cert.pem'", "key")] {
        pipeline.transforms(&explorer(&json!([]), tls));
        let line = pipeline.read("tailrace.toml").lines().position(|line| line == tls).unwrap() + 1;
        pipeline.command(&["check"]).exits(2);
        pipeline.try_catch_up().fails(2, &[&format!("tailrace.toml:{line}"), word]);
    }
}
