//! `https` with a private authority and a client certificate.

use super::{inserted, posting};
use crate::support::certificates::Authority;
use crate::support::endpoint::Endpoint;
use crate::support::workload::insert;

#[test]
fn it_posts_only_once_each_side_trusts_the_other() {
    let (db, _plain, mut pipeline) = posting("");
    let authority = Authority::named("Shop");
    let endpoint = Endpoint::secure(authority.server("127.0.0.1", Some(&authority)));
    let (certificate, key) = authority.issue("tailrace");
    pipeline.write("ca.pem", authority.pem());
    pipeline.write("other.pem", Authority::named("Other").pem());
    pipeline.write("client.pem", certificate);
    pipeline.write("client.key", key);
    insert(&db, 1..=3);

    let identity = "cert = 'client.pem', key = 'client.key'";
    let sink = |tls: &str| format!("{}on-error = 'stop'\ntls = {{ {tls} }}", endpoint.sink());
    for (tls, words) in [
        (identity.to_owned(), &["no answer", "issuer"][..]),
        (format!("ca = 'other.pem', {identity}"), &["no answer", "issuer"][..]),
        ("ca = 'ca.pem'".to_owned(), &["no answer"][..]),
    ] {
        pipeline.sinks(&sink(&tls)).try_catch_up().fails(1, words);
    }
    assert_eq!(endpoint.requests().len(), 0);

    pipeline.sinks(&sink(&format!("ca = 'ca.pem', {identity}"))).catch_up();
    assert_eq!(inserted(&endpoint.accepted()), [1, 2, 3]);
}
