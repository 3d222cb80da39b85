//! Passwords, tokens, NKeys and TLS.

use super::kit::Nats;
use crate::support::certificates::Authority;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, ids, parse_lines};

/// A pair that was made for this test.
const SEED: &str = "SUAB2IL4VY4N7DSIJE3MHFAGM774373XAQAROM6DQX55Y3O44KOS4QUL7I";
const NKEY: &str = "UD3P6YGZBCKXVLWF27F7TXLR7TADP3V4Q2MO2JMOKXN5HQLLVTVMAKKJ";
const SECRETS: [&str; 4] = ["p@ss", "p%40ss", "hunter2", SEED];

#[test]
fn it_publishes_only_with_the_right_login_and_to_a_server_that_it_trusts() {
    let (db, mut nats) = (shop(0), Nats::with("authorization { token: 'p@ss/word' }"));
    let mut pipeline = Pipeline::new(&db);
    let (authority, place) = (Authority::named("Shop"), nats.place());
    let (certificate, key) = authority.issue("127.0.0.1");
    pipeline.write("ca.pem", authority.pem());
    pipeline.write("other.pem", Authority::named("Other").pem());
    pipeline.write("server.pem", certificate);
    pipeline.write("server.key", key);
    pipeline.write("user.nk", SEED);
    let secure = format!(
        "tls {{ cert_file: {:?}, key_file: {:?} }}
         authorization {{ users = [{{ user: app, password: 'p@ss/word' }}, {{ nkey: {NKEY} }}] }}",
        pipeline.path("server.pem"),
        pipeline.path("server.key")
    );
    let mut attempt = |start: &str, rest: &str| {
        let sink = format!("[[sink]]\nplugin = 'nats'\non-error = 'stop'\nconfig.url = '{start}{place}'\n{rest}");
        pipeline.sinks(&sink).try_catch_up().never_shows(&SECRETS)
    };

    attempt("nats://p%40ss%2Fword@", "").succeeds();
    attempt("tls://p%40ss%2Fword@", "").fails(1, &["offers no TLS"]);

    nats.restart_with(&secure);
    insert(&db, 1..=1);
    attempt("tls://app:p%40ss%2Fword@", "tls.ca = 'other.pem'").fails(1, &["issuer"]);
    attempt("tls://app:hunter2@", "tls.ca = 'ca.pem'").fails(1, &["Authorization Violation"]);
    attempt("tls://app@", "tls.ca = 'ca.pem'\nconfig.password = 'p@ss/word'").succeeds();
    insert(&db, 2..=2);
    attempt("nats://", "tls.ca = 'ca.pem'\nconfig.credentials = '${file:user.nk}'").succeeds();

    nats.restart_with("");
    assert_eq!(ids(&parse_lines(&nats.lines("shop")), "insert"), [1, 2]);
}
