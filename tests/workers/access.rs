//! Getting to the brokers: TLS, SASL, and an outage.

use super::kit::{BRISK, Relay, TOPIC};
use crate::kafka::access::demanding;
use crate::kafka::front::{Front, Rules};
use crate::kafka::login::{PASSWORD, USER};
use crate::support::certificates::Authority;
use crate::support::workload::{insert, shop};

#[test]
fn a_worker_logs_in_over_tls_once_each_side_trusts_the_other() {
    let (db, authority) = (shop(3), Authority::named("Shop"));
    let relay = Relay::new(&db, 2);
    relay.reader.catch_up();
    let rules = Rules { tls: demanding(&authority, "127.0.0.1"), mechanism: Some("SCRAM-SHA-512"), ..Rules::default() };
    let (front, mut worker) = (Front::before(&relay.cluster, rules), relay.worker(&db));
    let (certificate, key) = authority.issue("tailrace");
    worker.write("ca.pem", authority.pem());
    worker.write("other.pem", Authority::named("Other").pem());
    worker.write("client.pem", certificate);
    worker.write("client.key", key);
    let tls = "tls-ca=ca.pem&tls-cert=client.pem&tls-key=client.key";
    let url = format!("kafka://{USER}@{0},{0}/{TOPIC}?sasl=scram-sha-512&{tls}", front.address(1));

    worker.write("password", "hunter3\n");
    worker.url(&url).source("password", "'${file:password}'");
    worker.try_catch_up().fails(1, &["the login was refused"]).never_shows(&["hunter3"]);
    worker.write("password", PASSWORD);
    worker.url(&url.replace("ca.pem", "other.pem")).try_catch_up().fails(1, &["certificate verify failed"]);
    assert_ne!(worker.url(&url.replace("client.key", "lost.key")).try_catch_up().logs(&["lost.key"]).code, Some(0));
    worker.url(&url).catch_up().never_shows(&[PASSWORD]);
    worker.assert_replays(&db);
}

#[test]
fn a_worker_outlasts_an_outage_of_the_brokers_and_a_reload() {
    let db = shop(3);
    let relay = Relay::new(&db, 2);
    let (front, mut worker) = (Front::before(&relay.cluster, Rules::default()), relay.worker(&db));
    let mut run = worker.url(&format!("kafka://{}/{TOPIC}?{BRISK}", front.address(1))).start();
    run.wait_until("it waits for its reader", |run| run.stderr().contains("has no table yet"));
    relay.reader.catch_up();
    relay.drain(&mut run);
    worker.command(&["reload"]).succeeds();

    front.set_down(true);
    insert(&db, 4..=6);
    relay.reader.catch_up();
    run.wait_until("it notices", |run| run.stderr().contains("starting again"));
    front.set_down(false);
    relay.drain(&mut run);
    run.stop();
    assert_eq!(worker.rows().len(), 6);
    worker.assert_replays(&db);
}
