//! `https` with a private authority and a client certificate.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::{inserted, posting};
use crate::support::certificates::Authority;
use crate::support::endpoint::Endpoint;
use crate::support::workload::insert;

/// A server with a certificate from this authority, which demands the same of its clients.
fn demanding(authority: &Authority) -> Endpoint {
    #[expect(deprecated, reason = "ring is the provider that the host is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.pem().as_bytes()).unwrap()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build().unwrap();
    let (certificate, key) = authority.issue("127.0.0.1");
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    Endpoint::secure(config.with_client_cert_verifier(clients).with_single_cert(chain, key).unwrap())
}

#[test]
fn it_posts_only_once_each_side_trusts_the_other() {
    let (db, _plain, mut pipeline) = posting("");
    let authority = Authority::named("Shop");
    let (endpoint, (certificate, key)) = (demanding(&authority), authority.issue("tailrace"));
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
