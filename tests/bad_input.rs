//! Each mistake gives one clear message and the documented exit status, and a refused first run leaves nothing.

use std::fs::File;

use crate::support::workload::{create_items, shop};
use crate::support::{Kind, Pipeline, Proxy, Server};

#[test]
fn a_url_that_is_not_postgresqls_is_refused() {
    let db = Server::start();
    let mut pipeline = Pipeline::new(&db);
    let url = db.url();
    for wrong in ["", "shop", &url.replace("postgres://", "redis://"), &url.replace("/shop", "999/shop")] {
        pipeline.url(wrong).try_catch_up().fails(2, &["tailrace.toml:4"]);
    }
    pipeline.url(&format!("{url}?sslmode=always")).try_catch_up().fails(2, &["sslmode", "verify-full"]);
}

#[test]
fn an_unreachable_server_is_named_by_host_and_port() {
    let mut db = Server::start();
    db.crash();
    Pipeline::new(&db).try_catch_up().fails(1, &[&format!("127.0.0.1:{}", db.port())]);
}

#[test]
fn a_wrong_database_or_user_is_named() {
    let db = Server::start();
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&format!("{}ping", db.url())).try_catch_up().fails(2, &["shopping"]);
    pipeline.url(&db.url_as("stranger")).try_catch_up().fails(2, &["stranger"]);
}

#[test]
fn a_server_that_is_not_set_up_for_capture_is_given_the_setting() {
    for (setting, name) in [
        ("wal_level=replica", "wal_level"),
        ("max_replication_slots=0", "max_replication_slots"),
        ("max_wal_senders=0", "max_wal_senders"),
    ] {
        let db = Server::with(Kind::NEWEST, &[setting]);
        create_items(&db, 1);
        Pipeline::new(&db).try_catch_up().fails(2, &[name]);
        db.assert_left_with(&[]);
    }
}

#[test]
fn a_connection_pooler_is_named_as_such() {
    let db = shop(1);
    let pooler = Proxy::pooler(&db);
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(pooler.url()).command(&["check"]).exits(2).prints(&["pooler"]);
    pipeline.try_catch_up().fails(2, &["pooler"]);
    db.assert_left_with(&[]);
}

#[test]
fn a_misspelt_table_is_given_the_nearest_name() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("tables", "['public.itmes']").try_catch_up().fails(2, &["tailrace.toml:4", "public.items"]);
    db.assert_left_with(&[]);
}

#[test]
fn a_file_that_is_no_plugin_is_refused() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("empty.wasm", "");
    pipeline.write("text.wasm", "not WebAssembly");
    pipeline.write("module.wasm", b"\0asm\x01\0\0\0");
    pipeline.write("no-exports.wasm", b"\0asm\x0d\0\x01\0");
    pipeline.write("cut-short.wasm", b"\0asm\x0d\0\x01\0\x01\x7f\0as");
    for name in ["absent.wasm", "empty.wasm", "text.wasm", "module.wasm", "no-exports.wasm", "cut-short.wasm"] {
        pipeline.transforms(&format!("[[transform]]\nplugin = './{name}'")).try_catch_up().fails(2, &[name]);
    }
    File::create(pipeline.path("huge.wasm")).unwrap().set_len((256 << 20) + 1).unwrap();
    pipeline.transforms("[[transform]]\nplugin = './huge.wasm'").try_catch_up().fails(2, &["huge.wasm", "256 MiB"]);
    pipeline.transforms("[[transform]]\nplugin = 'stdout'").try_catch_up().fails(2, &["stdout", "transform"]);
    db.assert_left_with(&[]);
}

#[test]
fn an_unknown_command_or_flag_is_refused() {
    let pipeline = Pipeline::new(&Server::start());
    pipeline.command(&["stauts"]).fails(2, &["status"]);
    pipeline.command(&["run", "--forever"]).fails(2, &["--forever"]);
}

#[test]
fn a_disk_too_full_for_the_output_stops_the_run_and_loses_nothing() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    db.sql("INSERT INTO items SELECT i, 0, repeat('x', 100000) FROM generate_series(1, 100) i");
    pipeline.catch_up_within(8 * 1024).fails(1, &["changes.jsonl"]);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), Vec::from_iter(1..=100));
}

#[test]
fn a_disk_too_full_for_the_state_stops_a_first_run_and_spoils_no_later_one() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    // Fills the cache of compiled plugins, so that the state is the first file to be written.
    pipeline.command(&["check"]).succeeds();
    pipeline.catch_up_within(4).fails(1, &["shop.redb"]);
    db.assert_left_with(&[]);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}
