//! Getting to the brokers: the config, the grant, TLS and SASL.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::cluster::Cluster;
use super::front::{Front, Rules};
use super::login::{PASSWORD, USER};
use super::{ITEMS, sink, sorted_ids};
use crate::support::Pipeline;
use crate::support::certificates::Authority;
use crate::support::workload::{insert, shop};

/// With a certificate for `host` from this authority. It demands one from the same of its clients.
pub fn demanding(authority: &Authority, host: &str) -> Option<Arc<ServerConfig>> {
    #[expect(deprecated, reason = "ring is the provider that the host is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.pem().as_bytes()).unwrap()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider.clone()).build().unwrap();
    let (certificate, key) = authority.issue(host);
    let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    Some(Arc::new(config.with_client_cert_verifier(clients).with_single_cert(chain, key).unwrap()))
}

fn sasl(mechanism: &str, password: &str) -> String {
    format!("config.sasl = {{ mechanism = '{mechanism}', username = '{USER}', password = '{password}' }}")
}

#[test]
fn a_broker_that_is_advertised_but_not_granted_is_never_contacted() {
    let (db, cluster) = (shop(3), Cluster::start(2));
    cluster.create(ITEMS, 1);
    cluster.mock().partition_leader(ITEMS, 0, Some(2)).unwrap();
    let front = Front::before(&cluster, Rules::default());
    let mut pipeline = Pipeline::new(&db);
    let advice = format!(r#"add "{}" to `allow.net`"#, front.address(2));
    pipeline.sinks(&sink(&front.address(1), "")).try_catch_up().fails(1, &[&advice]);
    assert_eq!(front.connections(2), 0);

    pipeline.sinks(&sink(&front.address(1), &format!("allow.net = ['{}']", front.address(2)))).catch_up();
    assert_ne!(front.connections(2), 0);
    assert_eq!(sorted_ids(&cluster.read(ITEMS), "read"), [1, 2, 3]);
}

#[test]
fn over_tls_it_sends_only_once_each_side_trusts_the_other() {
    let (db, cluster, authority) = (shop(3), Cluster::start(1), Authority::named("Shop"));
    let [front, misnamed] = ["127.0.0.1", "other.invalid"].map(|host| {
        let rules = Rules { tls: demanding(&authority, host), mechanism: Some("PLAIN"), ..Rules::default() };
        Front::before(&cluster, rules)
    });
    let (mut pipeline, (certificate, key)) = (Pipeline::new(&db), authority.issue("tailrace"));
    pipeline.write("ca.pem", authority.pem());
    pipeline.write("other.pem", Authority::named("Other").pem());
    pipeline.write("client.pem", certificate);
    pipeline.write("client.key", key);

    let secure = |front: &Front, tls: &str, on_error: &str| {
        let login = sasl("plain", PASSWORD);
        sink(&front.address(1), &format!("config.tls = true\n{login}\ntls = {{ {tls} }}\non-error = '{on_error}'"))
    };
    let right = "ca = 'ca.pem', cert = 'client.pem', key = 'client.key'";
    for (front, tls, words) in [
        (&front, right.replace("ca.pem", "other.pem"), "certificate verify failed"),
        (&misnamed, right.to_owned(), "certificate verify failed"),
        (&front, "ca = 'ca.pem'".to_owned(), "no answer from a broker"),
    ] {
        pipeline.sinks(&secure(front, &tls, "stop")).try_catch_up().fails(1, &[words]);
        assert_eq!(front.produced().len(), 0);
    }
    pipeline.sinks(&secure(&front, right, "retry")).catch_up();
    assert_eq!(sorted_ids(&cluster.read(ITEMS), "read"), [1, 2, 3]);
}

#[test]
fn each_mechanism_logs_in_and_a_refusal_is_not_retried() {
    let (db, cluster) = (shop(0), Cluster::start(1));
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&sink(&cluster.brokers(), "")).catch_up();
    for (id, mechanism) in (1..).zip(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]) {
        let front = Front::before(&cluster, Rules { mechanism: Some(mechanism), ..Rules::default() });
        let login =
            |mechanism: &str, password: &str| sink(&front.address(1), &sasl(&mechanism.to_lowercase(), password));
        insert(&db, id..=id);
        let refused = pipeline.sinks(&login(mechanism, "hunter3")).try_catch_up();
        refused.fails(1, &["the login was refused", "Invalid username or password"]).never_shows(&["hunter3"]);
        if mechanism == "SCRAM-SHA-512" {
            pipeline.sinks(&login("plain", PASSWORD)).try_catch_up().fails(1, &["the login was refused", mechanism]);
        }
        pipeline.sinks(&login(mechanism, PASSWORD)).catch_up().never_shows(&[PASSWORD]);
    }
    assert_eq!(sorted_ids(&cluster.read(ITEMS), "insert"), [1, 2, 3]);
}

#[test]
fn a_bad_config_is_refused_before_anything_is_made_or_sent() {
    let (db, cluster) = (shop(1), Cluster::start(1));
    let front = Front::before(&cluster, Rules::default());
    let (address, mut pipeline) = (front.address(1), Pipeline::new(&db));
    for (section, word) in [
        ("[[sink]]\nplugin = 'kafka'\nconfig.brokers = []".to_owned(), "at least one broker"),
        (sink(&format!("kafka://{address}"), ""), "`host:port`"),
        (sink(&format!("{address}x"), ""), "`host:port`"),
        (sink(&address, "config.topic = 'two words'"), "ASCII letters"),
        (sink(&address, "config.topic = '{database}'"), "unknown slot {database}"),
        (sink(&address, "config.compression = 'brotli'"), "brotli"),
        (sink(&address, "config.max-message-bytes = 10"), "from 1000"),
        (sink(&address, "config.acks = 1"), "acks"),
        (sink(&address, &sasl("gssapi", PASSWORD)), "gssapi"),
        (sink(&address, &sasl("plain", "")), "needs a `username` and a `password`"),
    ] {
        println!("with {section}");
        pipeline.sinks(&section).try_catch_up().fails(2, &[word]).never_shows(&[PASSWORD]);
    }
    db.assert_left_with(&[]);
    assert_eq!(front.connections(1), 0);
}
