//! All that is in `examples` runs as it stands.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::json;

use crate::kit::use_example;
use crate::support::endpoint::{Endpoint, Response};
use crate::support::workload::{create_items, shop};
use crate::support::{Kind, Pipeline, Run, Scratch, Server, checkout, parse_lines, rows, servers_folder};

fn example(name: &str) -> PathBuf {
    checkout("examples").join(name)
}

#[test]
fn postgres_to_file_copies_a_database() {
    copies_a_database("postgres-to-file.toml", &shop(3));
}

#[test]
fn mysql_to_file_copies_a_database() {
    let db = Server::with(Kind::Mysql(84), &[]);
    create_items(&db, 3);
    copies_a_database("mysql-to-file.toml", &db);
}

fn copies_a_database(config: &str, db: &Server) {
    let mut pipeline = Pipeline::new(db);
    fs::copy(example(config), pipeline.path("example.toml")).unwrap();
    pipeline.env("DATABASE_URL", &db.url()).command(&["check", "-c", "example.toml"]).succeeds();
    pipeline.command(&["run", "--until-caught-up", "-c", "example.toml"]).succeeds();
    pipeline.assert_replays(db);
}

#[test]
fn enrich_to_webhook_posts_the_items_in_stock_with_their_prices() {
    let (db, prices, webhook) = (shop(3), Endpoint::serve(|_| Response::new(200).body("9.50")), Endpoint::start());
    db.sql("UPDATE items SET n = id - 1 WHERE id < 3; UPDATE items SET n = 0 WHERE id = 3");
    let mut pipeline = Pipeline::new(&db);
    pipeline.env("DATABASE_URL", &db.url()).env("PRICES_URL", &prices.origin());
    pipeline.env("WEBHOOK_URL", &webhook.url()).env("WEBHOOK_SECRET", "pepper");
    use_example(&pipeline, "enrich-to-webhook");
    pipeline.catch_up();
    let item = json!({"id": 2, "in_stock": 1, "note": "item 2", "price": "9.50"});
    assert_eq!(rows(&parse_lines(&webhook.accepted())), [json!(["read", "items", item])]);
}

#[test]
fn the_demo_shows_masked_changes_and_removes_all_that_it_made() {
    shows_masked_changes_and_cleans_up(&[], "psql");
}

#[test]
fn the_demo_runs_on_mysql_when_asked() {
    shows_masked_changes_and_cleans_up(&["mysql"], "mysql");
}

fn shows_masked_changes_and_cleans_up(arguments: &[&str], client: &str) {
    let temporary = Scratch::default();
    fs::set_permissions(temporary.path(), Permissions::from_mode(0o755)).unwrap();
    let place = Pipeline::new(&Server::start());
    let mut demo = place.program(example("demo"));
    demo.args(arguments).env("TMPDIR", temporary.path()).env("TAILRACE_SERVERS", servers_folder());

    let mut run = Run::spawn_ending_with(&mut demo, Signal::TERM);
    run.wait_until("a live change shows", |run| {
        ["Ada", "***", "shipped"].iter().all(|word| run.stdout().contains(word))
    });
    run.stop().logs(&[&format!("/bin/{client} ")]).never_shows(&["@example.com"]);
    assert_eq!(temporary.entries(), [""; 0]);
}

#[test]
fn the_demos_config_prints_json_when_asked() {
    let db = Server::start();
    db.sql(&fs::read_to_string(example("demo.sql")).unwrap());
    let mut pipeline = Pipeline::new(&db);
    use_example(&pipeline, "demo");
    let printed = pipeline.env("DATABASE_URL", &db.url()).env("DEMO_FORMAT", "native").catch_up().stdout;
    let customers = rows(&parse_lines(&printed)).into_iter().filter(|row| row[1] == "customers");
    assert_eq!(customers.map(|row| row[2]["email"].clone()).collect::<Vec<_>>(), ["***", "***"]);
}
