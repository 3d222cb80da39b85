//! `init` writes a config that runs as it is.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::mysql::kit::{self, MYSQL, reader_url};
use crate::support::workload::{create_items, shop};
use crate::support::{Kind, Pipeline, Server, Tables, reserve_port};

const CONFIG: &str = "tailrace.toml";

pub fn without_config(db: &Server) -> Pipeline {
    let pipeline = Pipeline::new(db);
    fs::remove_file(pipeline.path(CONFIG)).unwrap();
    pipeline
}

#[test]
fn the_config_runs_as_it_is_and_is_never_overwritten() {
    let db = kit::shop(MYSQL, 2);
    let pipeline = without_config(&db);
    pipeline.command(&["init", &reader_url(&db)]).succeeds().prints(&[CONFIG, "tailrace check"]);
    pipeline.command(&["check"]).succeeds();
    pipeline.catch_up();
    pipeline.assert_replays(&db);

    let written = pipeline.read(CONFIG);
    pipeline.command(&["init", &db.url()]).fails(2, &[CONFIG, "exists"]);
    assert_eq!(pipeline.read(CONFIG), written);
}

#[test]
fn the_password_goes_into_a_private_file_and_nowhere_else() {
    let mut db = shop(1);
    db.sql(r#"CREATE ROLE app SUPERUSER LOGIN PASSWORD 'hunter @/${x}"%%:'"#);
    db.require_login("host", "scram-sha-256");
    let encoded = "hunter%20%40%2F${x}\"%25%25:";
    let (in_login, in_query) = (db.url_as(&format!("app:{encoded}")), db.url_as("app"));
    for url in [in_login, format!("{in_query}?PASSWORD={encoded}&sslmode=disable")] {
        let pipeline = without_config(&db);
        pipeline.command(&["init", &url]).succeeds().prints(&["shop.password"]).never_shows(&["hunter"]);
        assert!(!pipeline.read(CONFIG).contains("hunter"));
        assert_eq!(fs::metadata(pipeline.path("shop.password")).unwrap().permissions().mode() & 0o777, 0o600);
        pipeline.command(&["check"]).succeeds();

        fs::remove_file(pipeline.path(CONFIG)).unwrap();
        pipeline.command(&["init", &db.url_as("app:another")]).fails(2, &["shop.password", "another password"]);
        assert_eq!(pipeline.folder.entries(), ["shop.password"]);
    }
}

#[test]
fn a_variable_stays_a_variable_and_the_examples_work_once_uncommented() {
    let (db, copy) = (Server::start(), Server::start());
    db.sql("CREATE TABLE customers (id int PRIMARY KEY, email text); INSERT INTO customers VALUES (1, 'a@b.c')");
    db.sql("CREATE PUBLICATION tailrace_shop FOR ALL TABLES");
    let mut pipeline = without_config(&db);
    pipeline.env("DATABASE_URL", &db.url()).env("DATABASE_PASSWORD", "unused").env("COPY_URL", &copy.url());
    pipeline.command(&["init", "${DATABASE_URL}", "-c", "deep/shop.toml"]).succeeds().prints(&["-c deep/shop.toml"]);
    let written = pipeline.read("deep/shop.toml");
    assert!(written.contains(r#"url = "${DATABASE_URL}""#), "{written}");

    let is_example = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = written.lines().map(|line| line.strip_prefix("# ").filter(is_example).unwrap_or(line));
    let free_port = format!(":{}", reserve_port());
    pipeline.write(CONFIG, lines.collect::<Vec<_>>().join("\n").replace(":9464", &free_port));
    pipeline.catch_up();
    assert_eq!(copy.sql("TABLE customers"), "1|***");
}

#[test]
fn a_variable_within_the_url_stays_one_too() {
    let mut db = shop(1);
    db.sql("CREATE ROLE app SUPERUSER LOGIN PASSWORD 'hunter'");
    db.require_login("host", "scram-sha-256");
    for url in [db.url_as("app:${SECRET}"), db.url_as("${ROLE}")] {
        let mut pipeline = without_config(&db);
        pipeline.env("SECRET", "hunter").env("ROLE", "app:hunter").command(&["init", &url]).succeeds();
        assert_eq!(pipeline.folder.entries(), [CONFIG]);
        assert!(pipeline.read(CONFIG).contains(&format!("url = \"{url}\"")));
        pipeline.command(&["check"]).succeeds();
    }
}

#[test]
fn a_name_that_would_exclude_a_sound_table_is_left_to_check() {
    let db = shop(1);
    db.sql(r#"CREATE TABLE "item?" (n int)"#);
    let pipeline = without_config(&db);
    pipeline.command(&["init", &db.url()]).succeeds();
    pipeline.command(&["check"]).exits(2).prints(&["public.items", "item?", "REPLICA IDENTITY"]);
}

#[test]
fn the_manuals_config_for_many_databases_runs_for_each() {
    let page = include_str!("../docs/scaling.md");
    let config = page.split("```toml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let mut db = Server::start();
    let mut pipeline = without_config(&db);
    let local = config.replace("/var/lib/tailrace/", "").replace("/run/secrets/", "").replace("0.0.0.0", "127.0.0.1");
    pipeline.write(CONFIG, local);
    pipeline.write("tailrace", "unused");
    db.sql("CREATE ROLE tailrace SUPERUSER LOGIN");
    pipeline.env("DATABASE_HOST", &format!("127.0.0.1:{}", db.port())).env("PORT", &reserve_port().to_string());
    for (tenant, rows) in [("north", 1), ("south", 2)] {
        db.switch_to_new_database(tenant, "");
        create_items(&db, rows);
        pipeline.env("TENANT", tenant).catch_up();
        assert_eq!(Tables::replay(&pipeline.read(&format!("{tenant}.jsonl"))), db.tables());
    }
}

#[test]
fn odd_names_stay_text_and_a_table_that_cant_be_captured_is_excluded() {
    let mut db = Server::with(Kind::OLDEST, &[]);
    db.switch_to_new_database("\"Café-Orders\"", "");
    db.switch_to_database("Caf%C3%A9-Orders");
    create_items(&db, 1);
    db.sql("CREATE TABLE \"a\"\"\n[${x}%%name%%\" (n int); CREATE TABLE \"b\"\"\n[${y}\" (id int PRIMARY KEY)");
    let pipeline = without_config(&db);
    pipeline.command(&["init", &db.url()]).succeeds().logs(&["can't be captured", "exclude"]);
    db.assert_left_with(&[]);
    pipeline.catch_up();
    assert_eq!(pipeline.status()["name"], "caf_orders");
    assert_eq!(pipeline.ids("read"), [1]);
}

#[test]
fn a_bad_url_writes_nothing_and_a_server_that_is_down_is_only_a_warning() {
    let mut db = Server::start();
    db.crash();
    let pipeline = without_config(&db);
    for (url, words) in [
        ("app:hunter@localhost/shop".into(), "must begin with"),
        (db.url_as("app:hunter").replace("postgres:", "kafka:"), "must begin with"),
        (db.url_as("app:hunter#2"), "must have the form"),
        (db.url_as("app:hunter") + "?sslmod=disable", "sslmode"),
        (db.url_as("app:hunter%0A"), "line break"),
        ("${DATABASE_URL}".into(), "not set"),
    ] {
        pipeline.command(&["init", &url]).fails(2, &[words]).never_shows(&["hunter"]);
    }
    assert_eq!(pipeline.folder.entries(), [""; 0]);

    pipeline.command(&["init", &db.url()]).succeeds().logs(&["not tested", &db.port().to_string()]);
    db.recover();
    pipeline.command(&["check"]).succeeds();
}
