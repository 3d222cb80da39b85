//! Bearer tokens by OAuth client credentials.

use std::sync::atomic::{AtomicU32, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{ONE_FLUSH, inserted, posting};
use crate::support::STATE;
use crate::support::endpoint::{Endpoint, Reply, Response};
use crate::support::workload::insert;

const SECRETS: [&str; 2] = ["hunter", "ticket-"];

/// Gives out `ticket-1`, `ticket-2` and so on. Those for the scope `brief` expire at once, and `admin` is refused.
fn issuer() -> Endpoint {
    let issued = AtomicU32::new(0);
    Endpoint::serve(move |request| {
        if request.body.contains("scope=admin") {
            let refusal = json!({"error": "invalid_scope", "error_description": request.body});
            return Response::new(400).body(refusal.to_string());
        }
        let token = format!("ticket-{}", issued.fetch_add(1, Ordering::Relaxed) + 1);
        let seconds = if request.body.contains("scope=brief") { json!("0") } else { json!(3600) };
        Response::new(200).body(json!({"access_token": token, "expires_in": seconds}).to_string())
    })
}

#[test]
fn a_token_is_kept_until_it_expires_or_is_refused_and_shows_nowhere() {
    let ((db, service, mut pipeline), issuer) = (posting(ONE_FLUSH), issuer());
    let sink = |rest: &str| {
        let client = format!("token-url = '{}/token', client-id = 'shop', client-secret = 'hunter:2'", issuer.origin());
        format!("{}{ONE_FLUSH}config.oauth = {{ {client}, {rest} }}", service.sink())
    };
    let mut seen = 0;
    let mut new_tickets = || -> Vec<u32> {
        let posts = service.requests().split_off(seen);
        seen += posts.len();
        let numbers = posts.iter().map(|post| post.headers["authorization"].strip_prefix("Bearer ticket-").unwrap());
        numbers.map(|number| number.parse().unwrap()).collect()
    };
    let last_asked = || {
        let request = issuer.requests().pop().unwrap();
        json!([request.line, request.headers.get("authorization"), request.body])
    };

    insert(&db, 1..=1);
    issuer.first(&[Reply::Status(503)]);
    service.first(&[Reply::Status(503), Reply::Status(401)]);
    pipeline.sinks(&sink("scope = 'read write', audience = 'a&b'"));
    pipeline.catch_up().logs(&["no OAuth token"]).never_shows(&SECRETS);
    assert_eq!(new_tickets(), [1, 1, 2]);
    let basic = format!("Basic {}", STANDARD.encode("shop:hunter%3A2"));
    let form = "grant_type=client_credentials&scope=read%20write&audience=a%26b";
    assert_eq!(last_asked(), json!(["POST /token HTTP/1.1", basic, form]));

    insert(&db, 2..=2);
    service.first(&[Reply::Status(401); 2]);
    pipeline.try_catch_up().fails(1, &["answered 401"]).never_shows(&SECRETS);
    assert_eq!(new_tickets(), [3, 4]);

    pipeline.sinks(&sink("scope = 'admin', credentials = 'body'"));
    pipeline.try_catch_up().fails(1, &["no OAuth token", "400 (invalid_scope)"]).never_shows(&SECRETS);

    service.first(&[Reply::Status(503)]);
    pipeline.sinks(&sink("scope = 'brief', credentials = 'body'")).catch_up().never_shows(&SECRETS);
    assert_eq!(new_tickets(), [5, 6]);
    let form = "grant_type=client_credentials&scope=brief&client_id=shop&client_secret=hunter%3A2";
    assert_eq!(last_asked(), json!(["POST /token HTTP/1.1", null, form]));

    assert_eq!(inserted(&service.accepted()), [1, 2]);
    for command in [&["check"][..], &["status", "--json"]] {
        pipeline.command(command).succeeds().never_shows(&SECRETS);
    }
    assert!(SECRETS.iter().all(|secret| !pipeline.read(STATE).contains(secret)));
}
