//! `tail --sink` shows what a sink is given, and never holds it back.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::workload::{insert, shop};
use crate::support::{OUTPUT, Pipeline, Run, ids, parse_lines, rows, wait_until};

const SECOND_SINK: &str = "[[sink]]\nname = 'second'\nplugin = 'file'\nconfig.path = 'second/changes.jsonl'";

fn watch(pipeline: &Pipeline, arguments: &[&str]) -> Run {
    let mut watcher = pipeline.spawn(&[&["tail", "--sink"], arguments].concat());
    watcher.wait_until("it watches", |watcher| watcher.stderr().contains("watching"));
    watcher
}

fn await_insert(watcher: &mut Run, id: i64) {
    watcher.wait_until("the row shows", |watcher| ids(&parse_lines(&watcher.stdout()), "insert").contains(&id));
}

#[test]
fn it_prints_the_transformed_events_after_their_shape_and_ends_with_the_pipeline() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms("[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.items.note']");
    let mut run = pipeline.start_streaming();
    let mut watcher = watch(&pipeline, &["file"]);
    db.sql("UPDATE items SET n = 1; ALTER TABLE items ADD COLUMN price numeric");
    db.sql("INSERT INTO items VALUES (2, 0, 'private', 1.50)");
    await_insert(&mut watcher, 2);
    run.wait_until("the file has it", |_| pipeline.ids("insert") == [2]);
    run.stop();

    let shown = watcher.wait().succeeds().logs(&["has stopped"]).never_shows(&["private"]).stdout;
    let given: Vec<Value> = pipeline.events().into_iter().filter(|event| event["op"] != "read").collect();
    assert_eq!(parse_lines(&shown), given);
    assert_eq!(given.iter().map(|event| &event["op"]).collect::<Vec<_>>(), ["schema", "update", "schema", "insert"]);
}

#[test]
fn it_shows_only_that_sinks_tables_and_the_chosen_ones() {
    let db = shop(0);
    db.sql("CREATE TABLE other (id int PRIMARY KEY); CREATE TABLE items_log (id int PRIMARY KEY)");
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("[[sink]]\nplugin = 'stdout'\n{SECOND_SINK}\ntables = ['public.item*']"));
    let _run = pipeline.start_streaming();
    let mut watcher = watch(&pipeline, &["second", "--exclude", "*.*_log"]);
    db.sql("INSERT INTO other VALUES (7); INSERT INTO items_log VALUES (8); INSERT INTO items (id) VALUES (9)");
    await_insert(&mut watcher, 9);
    let shown = watcher.stop().never_shows(&["other", "items_log"]).stdout;
    assert_eq!(rows(&parse_lines(&shown)), [json!(["insert", "items", {"id": 9, "n": null, "note": null}])]);
}

#[test]
fn a_stalled_watcher_misses_events_and_is_told_how_many_while_the_sink_gets_them_all() {
    const ROWS: usize = 600;
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    let mut watcher = watch(&pipeline, &["file"]);
    insert(&db, 0..=0);
    await_insert(&mut watcher, 0);

    watcher.send(Signal::STOP);
    db.sql(&format!("INSERT INTO items SELECT i, 0, repeat('x', 50000) FROM generate_series(1, {ROWS}) i"));
    run.wait_until("the sink has them all", |_| pipeline.output_size() > ROWS as u64 * 50_000);
    watcher.send(Signal::CONT);

    let missed = |watcher: &Run| -> usize {
        let log = watcher.stderr();
        log.lines().filter_map(|line| line.split_once("count=")?.1.parse::<usize>().ok()).sum()
    };
    // Beside the table's shape and the first row.
    watcher
        .wait_until("all are accounted for", |watcher| watcher.stdout().lines().count() + missed(watcher) == ROWS + 2);
    assert!(missed(&watcher) >= ROWS / 3, "only 16 MiB may wait for it, yet it missed just {}", missed(&watcher));

    insert(&db, 1000..=1000);
    await_insert(&mut watcher, 1000);
    run.stop();
    assert_eq!(pipeline.ids("insert").len(), ROWS + 2);
}

#[test]
fn it_outlasts_a_reload_unless_that_removes_its_sink() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let first = format!("[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'\n");
    let _run = pipeline.sinks(&format!("{first}{SECOND_SINK}")).start_streaming();
    let (mut kept, removed) = (watch(&pipeline, &["file"]), watch(&pipeline, &["second"]));
    pipeline.sinks(&first).command(&["reload"]).succeeds();
    removed.wait().succeeds().logs(&["no longer has the sink `second`"]);
    insert(&db, 1..=1);
    await_insert(&mut kept, 1);
}

#[test]
fn it_refuses_a_stopped_pipeline_a_bare_table_an_unknown_sink_and_a_ninth_watcher() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    pipeline.command(&["tail", "--sink", "file"]).fails(2, &["is not running", "tailrace run"]);
    pipeline.command(&["tail", "--sink", "file", &db.url()]).fails(2, &["cannot be used with"]);
    pipeline.command(&["tail"]).fails(2, &["URL", "--sink"]);
    for flag in ["--table", "--exclude"] {
        pipeline.command(&["tail", "--sink", "file", flag, "items"]).fails(2, &["lacks its schema", "'*.items'"]);
    }
    assert_eq!(pipeline.folder.entries(), ["tailrace.toml"]);

    let _run = pipeline.start_streaming();
    pipeline.command(&["tail", "--sink", "fiel"]).fails(2, &["no sink `fiel`", "did you mean `file`"]);
    let mut watchers: Vec<Run> = (0..8).map(|_| watch(&pipeline, &["file"])).collect();
    pipeline.command(&["tail", "--sink", "file"]).fails(1, &["8 watchers"]);
    watchers.pop().unwrap().kill();
    wait_until("its place is free, though no event has come", || {
        let mut next = pipeline.spawn(&["tail", "--sink", "file"]);
        next.wait_until("it is answered", |next| next.stderr().ends_with('\n'));
        next.stderr().contains("watching")
    });
}
