//! Passwords, values from files and keys that a plugin marks secret appear in no output or state.

use crate::support::workload::{insert, shop};
use crate::support::{OUTPUT, Pipeline, STATE, Server};

const SECRETS: [&str; 2] = ["swordfish", "pepper"];

fn guarded_shop() -> Server {
    let mut db = shop(1);
    db.sql("CREATE ROLE app SUPERUSER LOGIN PASSWORD 'swordfish'");
    db.require_login("host", "scram-sha-256");
    db
}

#[test]
fn no_command_shows_or_stores_a_secret() {
    let db = guarded_shop();
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&db.url_as("app:swordfish")).transforms(
        "[[transform]]\nplugin = 'mask'\nconfig = { columns = ['public.items.note'], mode = 'hash', secret = \
         'pepper' }",
    );
    for command in [&["check"][..], &["run", "--until-caught-up"], &["status"], &["status", "--json"]] {
        pipeline.command(command).succeeds().never_shows(&SECRETS);
    }
    for file in [STATE, OUTPUT] {
        let content = pipeline.read(file);
        assert!(!SECRETS.iter().any(|secret| content.contains(secret)), "{file} holds a secret");
    }
    pipeline.command(&["teardown", "--yes"]).succeeds().never_shows(&SECRETS);
}

#[test]
fn no_error_shows_a_secret() {
    let mut db = guarded_shop();
    let mut pipeline = Pipeline::new(&db);
    let url = db.url_as("app:swordfish");
    for wrong in [db.url_as("app:swordfish2"), url.replace("/shop", "x/shop"), format!("{url}?sslmode=always")] {
        pipeline.url(&wrong).try_catch_up().exits(2).never_shows(&SECRETS);
        pipeline.command(&["tail", &wrong]).exits(2).never_shows(&SECRETS);
    }
    // A parser would like to quote the line with the mistake.
    pipeline.source("url", &format!("'{url}")).try_catch_up().exits(2).never_shows(&SECRETS);
    db.crash();
    pipeline.url(&url).try_catch_up().exits(1).never_shows(&SECRETS);
}

#[test]
fn a_value_from_a_file_is_not_quoted_when_it_is_wrong() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("secret", "swordfish");
    pipeline.source("start", "'${file:secret}'").try_catch_up().exits(2).never_shows(&SECRETS);
}

#[test]
fn a_password_file_is_read_again_at_each_connect() {
    let db = guarded_shop();
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("password", "swordfish\n");
    let mut run = pipeline.url(&db.url_as("app")).source("password", "'${file:password}'").start_streaming();
    db.sql("ALTER ROLE app PASSWORD 'pepper'");
    pipeline.write("password", "pepper\n");
    db.cut_connections();
    insert(&db, 2..=2);
    run.wait_until("the row arrives", |_| pipeline.ids("insert") == [2]);
    run.stop().never_shows(&SECRETS);
}
