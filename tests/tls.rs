//! Passwords and TLS, with `sslmode` meaning what it means to libpq.

use crate::support::certificates::Authority;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Server};

const LOGIN: &str = "app:p%40ss%2Fword";

/// A server that admits `app` only over TLS, with a certificate for `host`, and a pipeline that has its authority in
/// `right.pem` and another in `wrong.pem`.
fn serve_as(host: &str) -> (Server, Pipeline) {
    let issuer = Authority::named("right");
    let (certificate, key) = issuer.issue(host);
    let mut db = shop(1);
    db.write_file("server.crt", &certificate);
    db.write_file("server.key", &key);
    db.sql("CREATE ROLE app SUPERUSER LOGIN PASSWORD 'p@ss/word'; ALTER SYSTEM SET ssl = on");
    db.require_login("hostssl", "scram-sha-256");

    let pipeline = Pipeline::new(&db);
    pipeline.write("right.pem", issuer.pem());
    pipeline.write("wrong.pem", Authority::named("wrong").pem());
    (db, pipeline)
}

fn url(db: &Server, parameters: &str) -> String {
    format!("{}?{parameters}", db.url_as(LOGIN))
}

#[test]
fn every_mode_that_encrypts_carries_the_snapshot_and_the_stream() {
    let (db, mut pipeline) = serve_as("127.0.0.1");
    let modes = ["verify-full&sslrootcert=right.pem", "verify-ca&sslrootcert=right.pem", "require", "prefer"];
    for (id, mode) in (2..).zip(modes) {
        insert(&db, id..=id);
        pipeline.url(&url(&db, &format!("sslmode={mode}"))).catch_up();
    }
    pipeline.url(&db.url_as(LOGIN)).catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn a_certificate_from_another_authority_is_refused() {
    let (db, mut pipeline) = serve_as("127.0.0.1");
    // Given a root certificate, libpq's `require` verifies too.
    for mode in ["verify-full", "verify-ca", "require"] {
        pipeline.url(&url(&db, &format!("sslmode={mode}&sslrootcert=wrong.pem")));
        pipeline.try_catch_up().fails(2, &["certificate"]);
    }
    pipeline.url(&url(&db, "sslmode=verify-ca&sslrootcert=absent.pem")).try_catch_up().fails(2, &["absent.pem"]);
    db.assert_left_with(&[]);
}

#[test]
fn only_verify_full_checks_the_hosts_name() {
    let (db, mut pipeline) = serve_as("db.invalid");
    pipeline.url(&url(&db, "sslmode=verify-full&sslrootcert=right.pem")).try_catch_up().fails(2, &["certificate"]);
    pipeline.url(&url(&db, "sslmode=verify-ca&sslrootcert=right.pem")).catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn disable_does_not_encrypt() {
    let (db, mut pipeline) = serve_as("127.0.0.1");
    pipeline.url(&url(&db, "sslmode=disable")).try_catch_up().fails(2, &["pg_hba.conf"]);
}

#[test]
fn require_never_falls_back_to_plain_text() {
    let db = shop(1);
    Pipeline::new(&db).url(&format!("{}?sslmode=require", db.url())).try_catch_up().fails(2, &["TLS"]);
}

#[test]
fn each_password_method_admits_the_right_password_only() {
    let mut db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    db.sql("CREATE ROLE app SUPERUSER LOGIN");
    for (method, stored_as) in [("scram-sha-256", "scram-sha-256"), ("md5", "md5"), ("password", "scram-sha-256")] {
        db.sql(&format!("SET password_encryption = '{stored_as}'; ALTER ROLE app PASSWORD 'p@ss/word'"));
        db.require_login("host", method);
        for login in ["app:guess", "app"] {
            pipeline.url(&db.url_as(login)).try_catch_up().fails(2, &["password"]);
        }
        pipeline.url(&db.url_as(LOGIN)).catch_up();
    }
    pipeline.assert_replays(&db);
}
