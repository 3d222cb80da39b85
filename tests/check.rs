//! `check` reports every fault with its fix, and changes nothing.

use crate::support::workload::{create_items, insert, shop};
use crate::support::{Kind, Pipeline, Proxy, Server, wait_until};

/// In the first query after the state is read.
const SURVEY: &str = "max_replication_slots";

#[test]
fn a_sound_set_up_passes_and_is_left_as_it_was() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.command(&["check"]).succeeds();
    assert_eq!(pipeline.folder.entries(), ["tailrace.toml"]);
    db.assert_left_with(&[]);
}

#[test]
fn several_faults_are_reported_at_once_each_with_its_fix() {
    let db = Server::with(Kind::NEWEST, &["wal_level=replica"]);
    create_items(&db, 1);
    db.sql("CREATE TABLE visits (n int); CREATE ROLE reader LOGIN");
    let mut pipeline = Pipeline::new(&db);
    pipeline.url(&db.url_as("reader")).transforms("[[transform]]\nplugin = './absent.wasm'");
    pipeline.command(&["check"]).exits(2).prints(&[
        "wal_level",
        "logical",
        "ALTER ROLE",
        "REPLICATION",
        "GRANT SELECT",
        "public.visits",
        "REPLICA IDENTITY FULL",
        "CREATE PUBLICATION",
        "absent.wasm",
    ]);
    assert_eq!(pipeline.folder.entries(), ["tailrace.toml"]);
    db.assert_left_with(&[]);
}

#[test]
fn it_warns_only_where_nothing_limits_the_log_that_a_slot_holds() {
    let mut db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.command(&["check"]).succeeds().prints(&["max_slot_wal_keep_size"]);
    db.sql("ALTER SYSTEM SET max_slot_wal_keep_size = '1GB'");
    db.restart();
    pipeline.command(&["check"]).succeeds().never_shows(&["max_slot_wal_keep_size"]);
}

#[test]
fn it_does_not_disturb_a_running_pipeline() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    pipeline.command(&["check"]).succeeds();
    insert(&db, 1..=1);
    run.wait_until("the row arrives", |_| pipeline.ids("insert") == [1]);
    run.stop();
}

#[test]
fn a_slot_that_the_run_makes_meanwhile_is_not_taken_for_another_pipelines() {
    let db = shop(0);
    let (proxy, mut pipeline) = (Proxy::to(&db), Pipeline::new(&db));
    let hold = proxy.hold_query(SURVEY);
    let mut check = pipeline.url(proxy.url()).spawn(&["check"]);
    check.wait_until("it has found no state, and asks the server", |_| proxy.has_met_the_query());
    let run = pipeline.start_streaming();
    drop(hold);
    check.wait().succeeds().prints(&["ready to run"]);
    run.stop();
}

#[test]
fn a_slot_that_the_run_moves_on_meanwhile_is_no_fault_and_hides_none() {
    let db = shop(0);
    let (proxy, mut pipeline) = (Proxy::to(&db), Pipeline::new(&db));
    let run = pipeline.url(proxy.url()).start_streaming();
    // Each time that the command has read the state, the slot passes it.
    let overtaken = |pipeline: &Pipeline, command: &str| {
        let mut hold = proxy.hold_query(SURVEY);
        let mut command = pipeline.spawn(&[command]);
        command.wait_until("it asks the server", |_| proxy.has_met_the_query());
        wait_until("it ends", || {
            if proxy.has_met_the_query() {
                db.sql("INSERT INTO items (id) SELECT count(*) + 1 FROM items");
                let head = db.sql("SELECT pg_current_wal_lsn()");
                let moved = format!("bool_and(confirmed_flush_lsn >= '{head}') FROM pg_replication_slots");
                wait_until("the slot has moved", || db.holds(&moved));
                hold = proxy.hold_query(SURVEY);
            }
            command.has_ended()
        });
        command.wait().never_shows(&["someone else"])
    };
    overtaken(&pipeline, "check").succeeds();
    overtaken(&pipeline, "reload").succeeds();
    pipeline.transforms("[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.items.absent']");
    overtaken(&pipeline, "check").exits(2).prints(&["absent"]);
    run.stop();
}

#[test]
fn a_slot_that_a_reset_is_making_is_not_blamed_on_someone_else() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let (run, mut writer) = (pipeline.start_streaming(), db.session());
    writer.sql("BEGIN; SELECT pg_current_xact_id()");
    let mut reset = pipeline.spawn(&["offsets", "reset", "--to", "latest"]);
    reset.wait_until("its slot waits", |_| db.holds("bool_or(confirmed_flush_lsn IS NULL) FROM pg_replication_slots"));
    pipeline.command(&["check"]).exits(1).prints(&["is being made anew"]).never_shows(&["someone else"]);
    writer.sql("COMMIT");
    reset.wait().succeeds();
    pipeline.command(&["check"]).succeeds();
    run.stop();
}

#[test]
fn an_unreachable_server_is_a_failure_and_no_fault_of_the_config() {
    let mut db = Server::start();
    db.crash();
    Pipeline::new(&db).command(&["check"]).exits(1);
}
