//! Passwords and TLS, with the URL's parameters meaning what they mean to the `mysql` client.

use std::fs;

use super::kit::{FLAVOURS, MYSQL, on, own_shop, shop, user};
use crate::support::certificates::Authority;
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Scratch, Server};

const PRIVILEGES: &str = "SELECT, REPLICATION SLAVE, REPLICATION CLIENT";

/// A server with a certificate for `host`, and a pipeline that has its authority in `right.pem`, another in
/// `wrong.pem`, and a certificate of its own in `client.pem` and `client.key`.
fn serve_as(kind: Kind, host: &str) -> (Server, Pipeline) {
    let (issuer, folder) = (Authority::named("right"), Scratch::default());
    let (certificate, key) = issuer.issue(host);
    let settings = [("ssl-ca", issuer.pem()), ("ssl-cert", certificate), ("ssl-key", key)].map(|(name, pem)| {
        fs::write(folder.join(name), pem).unwrap();
        format!("{name}={}", folder.join(name).display())
    });
    let db = own_shop(kind, &settings.each_ref().map(String::as_str), 1);

    let (pipeline, (certificate, key)) = (Pipeline::new(&db), issuer.issue("client.invalid"));
    pipeline.write("right.pem", issuer.pem());
    pipeline.write("wrong.pem", Authority::named("wrong").pem());
    pipeline.write("client.pem", certificate);
    pipeline.write("client.key", key);
    (db, pipeline)
}

/// The URL, up to its parameters, of a user whom the server admits only on this condition.
fn url_requiring(db: &Server, condition: &str) -> String {
    let name = user(db, PRIVILEGES);
    db.sql(&format!("ALTER USER {name} REQUIRE {condition}"));
    db.url_as(&format!("{name}:secret"))
}

#[test]
fn every_mode_but_disabled_encrypts_the_snapshot_and_the_stream() {
    on(FLAVOURS, |kind| {
        let (db, mut pipeline) = serve_as(kind, "127.0.0.1");
        let url = url_requiring(&db, "SSL");
        let modes = ["VERIFY_IDENTITY&ssl-ca=right.pem", "VERIFY_CA&ssl-ca=right.pem", "REQUIRED", "preferred"];
        for (id, mode) in (2..).zip(modes) {
            insert(&db, id..=id);
            pipeline.url(&format!("{url}?ssl-mode={mode}")).catch_up();
        }
        pipeline.url(&url).catch_up();
        pipeline.assert_replays(&db);
        pipeline.url(&format!("{url}?ssl-mode=DISABLED")).try_catch_up().fails(2, &["denied"]);
    });
}

#[test]
fn the_authority_is_checked_by_both_verifying_modes_and_the_name_by_one() {
    on(FLAVOURS, |kind| {
        let (db, mut pipeline) = serve_as(kind, "db.invalid");
        for (parameters, word) in [
            ("ssl-mode=VERIFY_CA&ssl-ca=wrong.pem", "certificate"),
            ("ssl-mode=VERIFY_IDENTITY&ssl-ca=wrong.pem", "certificate"),
            ("ssl-mode=VERIFY_IDENTITY&ssl-ca=right.pem", "certificate"),
            // An authority without a mode means `VERIFY_CA`.
            ("ssl-ca=wrong.pem", "certificate"),
            ("ssl-mode=VERIFY_CA&ssl-ca=absent.pem", "absent.pem"),
            ("ssl-mode=VERIFY", "VERIFY_IDENTITY"),
        ] {
            println!("with {parameters}");
            pipeline.url(&format!("{}?{parameters}", db.url())).try_catch_up().fails(2, &[word]);
        }
        pipeline.url(&format!("{}?ssl-mode=VERIFY_CA&ssl-ca=right.pem", db.url())).catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_client_certificate_is_presented() {
    on(FLAVOURS, |kind| {
        let (db, mut pipeline) = serve_as(kind, "127.0.0.1");
        let url = format!("{}?ssl-mode=REQUIRED", url_requiring(&db, "X509"));
        pipeline.url(&url).try_catch_up().fails(2, &["denied"]);
        pipeline.url(&format!("{url}&ssl-cert=client.pem&ssl-key=client.key")).catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn the_certificates_that_a_server_makes_for_itself_pass_all_but_the_check_of_the_name() {
    on([Kind::Mysql(80), MYSQL], |kind| {
        let db = shop(kind, 1);
        let mut pipeline = Pipeline::new(&db);
        let [ca, cert, key] = ["ca", "client-cert", "client-key"].map(|name| db.file(&format!("{name}.pem")));
        let files = format!("ssl-ca={}&ssl-cert={}&ssl-key={}", ca.display(), cert.display(), key.display());
        let url = format!("{}?{files}", url_requiring(&db, "X509"));
        pipeline.url(&format!("{url}&ssl-mode=VERIFY_IDENTITY")).try_catch_up().fails(2, &["certificate"]);
        pipeline.url(&format!("{url}&ssl-mode=VERIFY_CA")).catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn only_preferred_falls_back_to_plain_text() {
    let db = shop(Kind::Mariadb, 1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&format!("{}?ssl-mode=REQUIRED", db.url())).try_catch_up().fails(2, &["TLS"]);
    pipeline.url(&format!("{}?ssl-mode=PREFERRED", db.url())).catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn caching_sha2_password_works_on_a_cold_cache_with_and_without_tls() {
    on([Kind::Mysql(80), MYSQL], |kind| {
        let db = shop(kind, 1);
        let name = user(&db, PRIVILEGES);
        // Longer than the server's nonce, which the password is mixed with.
        let (password, encoded) = ("p@ss/word, and then some more", "p%40ss%2Fword,%20and%20then%20some%20more");
        for mode in ["DISABLED", "REQUIRED"] {
            // Setting a password takes the user out of the cache.
            db.sql(&format!("ALTER USER {name} IDENTIFIED WITH caching_sha2_password BY '{password}'"));
            let url = |password| format!("{}?ssl-mode={mode}", db.url_as(&format!("{name}:{password}")));
            let mut pipeline = Pipeline::new(&db);
            pipeline.url(&url("guess")).try_catch_up().fails(2, &["password"]).never_shows(&["guess"]);
            pipeline.url(&url(encoded)).catch_up();
            pipeline.assert_replays(&db);
        }
    });
}

#[test]
fn a_password_too_long_for_the_servers_key_needs_tls() {
    let db = shop(MYSQL, 1);
    let name = user(&db, PRIVILEGES);
    let catch_up = |length, mode| {
        let password = "x".repeat(length);
        db.sql(&format!("ALTER USER {name} IDENTIFIED WITH caching_sha2_password BY '{password}'"));
        let url = format!("{}?ssl-mode={mode}", db.url_as(&format!("{name}:{password}")));
        Pipeline::new(&db).url(&url).try_catch_up().never_shows(&["panicked", &password])
    };
    catch_up(213, "DISABLED").succeeds();
    catch_up(214, "DISABLED").fails(2, &["password", "TLS"]);
    catch_up(250, "DISABLED").fails(2, &["password", "TLS"]);
    catch_up(250, "REQUIRED").succeeds();
}
