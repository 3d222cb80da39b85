//! Passwords, TLS and the config's faults. The URL's parameters mean what they mean to the server's own client.

use std::fs;

use super::kit::{SAME_KIND, assert_copied, on_pairs, pick, sink_at};
use crate::mysql::kit::{MYSQL, shop};
use crate::support::certificates::Authority;
use crate::support::workload::{create_items, insert};
use crate::support::{Pipeline, Scratch, Server};

const PASSWORD: &str = "config.password = 'p@ss/word'";

/// A pipeline into a server that admits `app` only over TLS. It has the server's authority in `right.pem`, another in
/// `wrong.pem`, and a certificate of its own in `client.pem` and `client.key`.
struct Client {
    source: Server,
    pipeline: Pipeline,
    rows: i64,
}

impl Client {
    fn trusting(issuer: &Authority) -> Self {
        let source = shop(MYSQL, 0);
        let (pipeline, (certificate, key)) = (Pipeline::new(&source), issuer.issue("client.invalid"));
        pipeline.write("right.pem", issuer.pem());
        pipeline.write("wrong.pem", Authority::named("wrong").pem());
        pipeline.write("client.pem", certificate);
        pipeline.write("client.key", key);
        Self { source, pipeline, rows: 0 }
    }

    fn aim(&mut self, copy: &Server, login: &str, parameters: &str) -> &Pipeline {
        println!("as {login} with {parameters}");
        let url = format!("{}?{parameters}", copy.url_as(login));
        self.pipeline.sinks(&sink_at(copy, &url, if login == "app" { PASSWORD } else { "" }))
    }

    /// `login` is `app`, whose password is then a key of its own, or has a password in it.
    #[track_caller]
    fn copies(&mut self, copy: &Server, login: &str, parameters: &str) {
        self.rows += 1;
        insert(&self.source, self.rows..=self.rows);
        self.aim(copy, login, parameters).catch_up().never_shows(&["p@ss", "p%40ss"]);
        assert_copied(&self.source, copy);
    }

    /// It ends, since a retry can't help, as a fault of the set-up or of the run.
    #[track_caller]
    fn is_refused(&mut self, copy: &Server, login: &str, parameters: &str, word: &str) {
        let outcome = self.aim(copy, login, parameters).try_catch_up();
        let code = if outcome.code == Some(1) { 1 } else { 2 };
        outcome.fails(code, &[word]).never_shows(&["p@ss", "p%40ss", "hunter2"]);
    }
}

#[test]
fn postgres_is_reached_by_scram_and_each_sslmode() {
    let (issuer, mut copy) = (Authority::named("right"), Server::start());
    let mut client = Client::trusting(&issuer);
    copy.sql("CREATE ROLE app LOGIN PASSWORD 'p@ss/word'; ALTER DATABASE shop OWNER TO app");
    client.is_refused(&copy, "app", "sslmode=require", "TLS");

    let serve_as = |copy: &mut Server, host: &str, method: &str| {
        let (certificate, key) = issuer.issue(host);
        copy.write_file("server.crt", &certificate);
        copy.write_file("server.key", &key);
        copy.require_login("hostssl", method);
    };
    copy.write_file("root.crt", &issuer.pem());
    copy.sql("ALTER SYSTEM SET ssl = on; ALTER SYSTEM SET ssl_ca_file = 'root.crt'");
    serve_as(&mut copy, "db.invalid", "scram-sha-256");
    client.copies(&copy, "app:p%40ss%2Fword", "");
    client.copies(&copy, "app", "sslmode=require");
    client.copies(&copy, "app", "sslmode=verify-ca&sslrootcert=right.pem");
    client.is_refused(&copy, "app:hunter2", "", "password");
    client.is_refused(&copy, "app", "sslmode=disable", "pg_hba.conf");
    client.is_refused(&copy, "app", "sslmode=verify-ca&sslrootcert=wrong.pem", "certificate");
    // Given a root certificate, libpq's `require` verifies too.
    client.is_refused(&copy, "app", "sslmode=require&sslrootcert=wrong.pem", "certificate");
    client.is_refused(&copy, "app", "sslmode=verify-full&sslrootcert=right.pem", "certificate");
    client.is_refused(&copy, "app", "sslmode=verify-ca&sslrootcert=absent.pem", "absent.pem");

    serve_as(&mut copy, "127.0.0.1", "scram-sha-256 clientcert=verify-ca");
    let verified = "sslmode=verify-full&sslrootcert=right.pem";
    client.is_refused(&copy, "app", verified, "certificate");
    client.copies(&copy, "app", &format!("{verified}&sslcert=client.pem&sslkey=client.key"));
}

#[test]
fn mysql_is_reached_by_password_and_each_ssl_mode() {
    let (issuer, folder) = (Authority::named("right"), Scratch::default());
    let mut client = Client::trusting(&issuer);
    let write_files = |host: &str| {
        let (certificate, key) = issuer.issue(host);
        [("ssl-ca", issuer.pem()), ("ssl-cert", certificate), ("ssl-key", key)].map(|(name, pem)| {
            fs::write(folder.join(name), pem).unwrap();
            format!("{name}={}", folder.join(name).display())
        })
    };
    let copy = Server::with(MYSQL, &write_files("db.invalid").each_ref().map(String::as_str));
    copy.sql("CREATE USER app IDENTIFIED BY 'p@ss/word'; GRANT ALL ON shop.* TO app");
    client.copies(&copy, "app", "ssl-mode=DISABLED");

    copy.sql("ALTER USER app REQUIRE SSL");
    client.copies(&copy, "app:p%40ss%2Fword", "");
    client.copies(&copy, "app", "ssl-mode=REQUIRED");
    client.copies(&copy, "app", "ssl-mode=VERIFY_CA&ssl-ca=right.pem");
    client.is_refused(&copy, "app:hunter2", "", "password");
    client.is_refused(&copy, "app", "ssl-mode=DISABLED", "denied");
    // An authority without a mode means `VERIFY_CA`.
    client.is_refused(&copy, "app", "ssl-ca=wrong.pem", "certificate");
    client.is_refused(&copy, "app", "ssl-mode=VERIFY_IDENTITY&ssl-ca=right.pem", "certificate");
    client.is_refused(&copy, "app", "ssl-mode=VERIFY_CA&ssl-ca=absent.pem", "absent.pem");

    write_files("127.0.0.1");
    copy.sql("ALTER INSTANCE RELOAD TLS; ALTER USER app REQUIRE X509");
    let verified = "ssl-mode=VERIFY_IDENTITY&ssl-ca=right.pem";
    client.is_refused(&copy, "app", verified, "denied");
    client.copies(&copy, "app", &format!("{verified}&ssl-cert=client.pem&ssl-key=client.key"));
}

#[test]
fn a_bad_config_is_named_without_its_password() {
    on_pairs(&SAME_KIND, |source, copy, pipeline| {
        create_items(source, 1);
        let url = copy.url_as("app:hunter2");
        let (mode, valid) = pick(copy, ("sslmode", "verify-full"), ("ssl-mode", "VERIFY_IDENTITY"));
        let address = url.split_once("://").unwrap().1;
        for (url, rest, word) in [
            (format!("{}://{address}", pick(copy, "mysql", "postgres")), "", pick(copy, "postgres://", "mysql://")),
            (address.to_owned(), "", "url"),
            (format!("{url}?{mode}=strict"), "", valid),
            (format!("{url}?colour=red"), "", "colour"),
            (url.clone(), "config.destructive_ddl = true", "destructive-ddl"),
            (url.clone(), "config.destructive-ddl = 'perhaps'", "destructive-ddl"),
            (url.clone(), "config.bookkeeping = ''", "bookkeeping"),
        ] {
            println!("with {url} {rest}");
            pipeline.sinks(&sink_at(copy, &url, rest)).try_catch_up().fails(2, &[word]).never_shows(&["hunter2"]);
        }
    });
}
