//! Users, databases and TLS.

use super::kit::Redis;
use crate::support::certificates::Authority;
use crate::support::workload::shop;
use crate::support::{Pipeline, reserve_port};

#[test]
fn it_writes_only_as_a_permitted_user_and_to_a_server_that_it_trusts() {
    let (db, authority, port) = (shop(1), Authority::named("Shop"), reserve_port().to_string());
    let mut pipeline = Pipeline::new(&db);
    let (certificate, key) = authority.issue("127.0.0.1");
    pipeline.write("ca.pem", authority.pem());
    pipeline.write("other.pem", Authority::named("Other").pem());
    pipeline.write("server.pem", certificate);
    pipeline.write("server.key", key);
    let [certificate, key] = ["server.pem", "server.key"].map(|name| pipeline.path(name).display().to_string());
    let tls =
        ["--tls-port", &port, "--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-auth-clients", "no"];
    let redis = Redis::with(&tls);
    redis.call(&["ACL", "SETUSER", "app", "on", ">p@ss/word", "~tailrace:*", "+@all", "-@admin"]);
    let mut attempt = |login: &str, rest: &str| {
        let url = format!("rediss://{login}@127.0.0.1:{port}/2");
        let sink = format!("[[sink]]\nplugin = 'redis'\non-error = 'stop'\nconfig.url = '{url}'\n{rest}");
        pipeline.sinks(&sink).try_catch_up().never_shows(&["p@ss", "p%40ss", "hunter2"])
    };

    attempt("app:p%40ss%2Fword", "tls.ca = 'other.pem'").fails(1, &["issuer"]);
    attempt("app:hunter2", "tls.ca = 'ca.pem'").fails(1, &["WRONGPASS"]);
    attempt("app:p%40ss%2Fword", "tls.ca = 'ca.pem'").fails(1, &["denies the user a key"]);
    redis.call(&["ACL", "SETUSER", "app", "~shop.*"]);
    attempt("app", "tls.ca = 'ca.pem'\nconfig.password = 'p@ss/word'").succeeds();

    assert_eq!(redis.call(&["DBSIZE"]), 0);
    let mut client = redis.connect();
    client.call(&["SELECT", "2"]).unwrap();
    // The table's announcement, and its row.
    assert_eq!(client.call(&["XLEN", "shop.public.items"]).unwrap(), 2);
}
