//! A body's idempotency key, compression and signature.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::{ONE_FLUSH, inserted, posting};
use crate::support::endpoint::{Reply, Request};
use crate::support::workload::insert;
use crate::support::{STATE, ids};

fn key(post: &Request) -> &str {
    &post.headers["idempotency-key"]
}

/// HMAC-SHA256 as RFC 2104 has it, for a secret of at most one block.
fn signature(secret: &str, body: &[u8]) -> String {
    let padded = |pad: u8| Vec::from_iter(secret.bytes().chain([0; 64]).take(64).map(|byte| byte ^ pad));
    let inner = Sha256::new().chain_update(padded(0x36)).chain_update(body).finalize();
    format!("sha256={}", hex::encode(Sha256::new().chain_update(padded(0x5c)).chain_update(inner).finalize()))
}

#[test]
fn the_idempotency_key_repeats_only_when_a_post_does() {
    let (db, endpoint, mut pipeline) = posting(ONE_FLUSH);
    let posts_since = |earlier: usize| endpoint.requests().split_off(earlier);
    insert(&db, 1..=1);
    endpoint.first(&[Reply::Status(503), Reply::Status(403)]);
    pipeline.try_catch_up().fails(1, &["403"]);
    pipeline.catch_up();
    let again = posts_since(0);
    assert_eq!(Vec::from_iter(again.iter().map(key)), [key(&again[0]); 3]);

    // Halving sends the table's announcement alone. It has no id, and the same text in both runs.
    for id in 2..=3 {
        insert(&db, id..=id);
        endpoint.first(&[Reply::Status(413)]);
        pipeline.catch_up();
    }
    let distinct = posts_since(2);
    assert_eq!((distinct.len(), &distinct[2].body), (7, &distinct[5].body));
    assert_eq!(BTreeSet::from_iter(distinct.iter().map(key)).len(), 7);

    for (id, name, expected) in [(4, "X-Once", &["x-once"][..]), (5, "", &[][..])] {
        insert(&db, id..=id);
        pipeline.sinks(&format!("{}config.idempotency-header = '{name}'\n{ONE_FLUSH}", endpoint.sink())).catch_up();
        let names = endpoint.requests().pop().unwrap().headers.into_keys();
        let added = names.filter(|name| name != "host" && !name.starts_with("content-"));
        assert_eq!(Vec::from_iter(added), expected);
    }
}

#[test]
fn the_signature_is_of_the_body_as_sent_even_if_that_is_larger_than_the_plugins_memory() {
    let signed = format!("{ONE_FLUSH}memory = '24MiB'\nconfig.signature.secret = 'hunter2'\n");
    let (db, endpoint, mut pipeline) = posting(&signed);
    db.sql("INSERT INTO items SELECT id, 0, repeat(md5(id::text), 3000) FROM generate_series(1, 300) id");
    pipeline.catch_up().never_shows(&["hunter2"]);

    insert(&db, 301..=3000);
    pipeline.sinks(&format!("{}{signed}config.signature.header = 'X-Seal'\nconfig.gzip = true", endpoint.sink()));
    pipeline.catch_up().never_shows(&["hunter2"]);
    assert!(!pipeline.read(STATE).contains("hunter2"));

    let [plain, packed] = &endpoint.requests()[..] else { panic!("not one post a run") };
    assert!(plain.raw.len() > 24 << 20);
    assert_eq!(plain.headers["x-signature-256"], signature("hunter2", &plain.raw));
    assert_eq!(inserted(&plain.body), Vec::from_iter(1..=300));

    assert!(packed.raw.len() < packed.body.len() / 4);
    assert_eq!(packed.headers["content-encoding"], "gzip");
    assert_eq!(packed.headers["x-seal"], signature("hunter2", &packed.raw));
    assert_eq!(ids(&packed.events(), "insert"), Vec::from_iter(301..=3000));
}
