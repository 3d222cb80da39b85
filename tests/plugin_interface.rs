//! What a third party's plugin can do through the WIT and the SDK.

use serde_json::{Value, json};

use crate::support::probes::{probe, probe_transform};
use crate::support::{Pipeline, Server, parse_lines, workload};

fn through(db: &Server, action: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.transforms(&probe_transform(&format!("action = '{action}'"), ""));
    pipeline
}

fn into_probe(db: &Server) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.sinks(&format!("[[sink]]\nplugin = '{}'\nallow.dirs = ['box']", probe("sink"))).catch_up();
    pipeline.write("box/calls", "");
    pipeline
}

fn calls(pipeline: &Pipeline) -> Vec<Value> {
    parse_lines(&pipeline.read("box/calls"))
}

fn inserted(pipeline: &Pipeline) -> Vec<String> {
    let inserts = calls(pipeline).into_iter().filter(|call| call["op"] == "insert");
    inserts.map(|call| call["key"].as_str().unwrap().into()).collect()
}

fn keys(ids: std::ops::RangeInclusive<i64>) -> Vec<String> {
    ids.map(|id| json!({"id": id}).to_string()).collect()
}

#[test]
fn rows_rebuilt_from_typed_or_packed_values_are_unchanged() {
    let db = Server::start();
    db.sql(
        r#"CREATE TABLE t (id int8 PRIMARY KEY, yes bool, r real, d float8, n numeric, b bytea, j jsonb, a text[], at timestamptz, big text,
            day date DEFAULT '2020-02-29', clock time DEFAULT '01:02:03.5', local timestamp DEFAULT '2020-02-29 01:02',
            span interval DEFAULT '1 day', bits bit(3) DEFAULT '101', u uuid DEFAULT md5('')::uuid, o oid DEFAULT 7,
            empty text DEFAULT '', long float8 DEFAULT pi(), doc jsonb DEFAULT '{"a": [1, "é"]}',
            million real DEFAULT 1e6::real, huge float8 DEFAULT 1e15::float8, tiny float8 DEFAULT 1e-5::float8);
        ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (-9223372036854775808, true, 0.1, 'NaN', 12.50, '\x00ff', 'null', '{a,NULL}', 'infinity', repeat('é', 9000))"#,
    );
    let (rebuilt, mut plain) = (through(&db, "rebuild"), Pipeline::new(&db));
    plain.name("plain");
    let mut packed = Pipeline::new(&db);
    packed.name("packed");
    packed.transforms(&format!("[[transform]]\nplugin = '{}'\n", probe("rebuild_packed")));
    let mut by_row = Pipeline::new(&db);
    by_row.name("rows");
    by_row.transforms(&format!("[[transform]]\nplugin = '{}'\n", probe("rebuild")));
    for change in [
        "SELECT",
        "UPDATE t SET id = 1, d = 0.25, j = NULL; INSERT INTO t (id) VALUES (2); DELETE FROM t WHERE id = 2; \
         TRUNCATE t",
    ] {
        db.sql(change);
        rebuilt.catch_up();
        packed.catch_up();
        by_row.catch_up();
        plain.catch_up();
    }
    let shown = |pipeline: &Pipeline| -> Vec<Value> {
        let fields =
            |event: &Value| json!(["op", "key", "before", "after", "omitted", "tx"].map(|field| &event[field]));
        pipeline.events().iter().map(fields).collect()
    };
    assert_eq!(shown(&rebuilt), shown(&plain));
    assert_eq!(shown(&packed), shown(&plain));
    assert_eq!(shown(&by_row), shown(&plain));
    assert_eq!(rebuilt.rows().len(), 5);
}

#[test]
fn a_split_row_keeps_its_id_with_a_suffix() {
    let db = workload::shop(0);
    let pipeline = through(&db, "split");
    pipeline.catch_up();
    workload::insert(&db, 1..=2);
    pipeline.catch_up();
    let inserts: Vec<Value> = pipeline.events().into_iter().filter(|event| event["op"] == "insert").collect();
    let shown: Vec<Value> = inserts.iter().map(|event| json!([event["table"], event["key"]["id"]])).collect();
    assert_eq!(shown, [json!(["items", 1]), json!(["keys", 1]), json!(["items", 2]), json!(["keys", 2])]);
    let ids: Vec<(&str, &str)> =
        inserts.iter().map(|event| event["id"].as_str().unwrap().rsplit_once('-').unwrap()).collect();
    assert!(ids[0].0 == ids[1].0 && ids.is_sorted_by(|a, b| a < b), "{ids:?}");
}

#[test]
fn rows_are_routed_and_filtered_in_one_edit() {
    let db = workload::shop(4);
    let pipeline = through(&db, "route");
    pipeline.catch_up();
    let shown: Vec<Value> = pipeline.rows().iter().map(|row| json!([row[1], row[2]["id"]])).collect();
    assert_eq!(shown, [json!(["keys", 1]), json!(["items", 3]), json!(["keys", 4])]);
}

#[test]
fn columns_follow_the_output_shape_and_the_key_follows_them() {
    let db = workload::shop(0);
    db.sql("INSERT INTO items VALUES (21, 5, 'hi')");
    let pipeline = through(&db, "edit-columns");
    let run = pipeline.start_streaming();
    assert_eq!(pipeline.status()["transforms"][0]["counters"], json!({"rows": 1}));
    run.stop();
    let read = pipeline.events().pop().unwrap();
    assert_eq!(
        json!([read["schema"], read["table"], read["key"], read["after"]]),
        json!(["moved", "things", {"id": "21"}, {"id": "21", "label": "hi", "doubled": 42, "unset": null}])
    );
}

#[test]
fn a_value_that_does_not_fit_its_column_stops_the_run() {
    let db = workload::shop(1);
    let pipeline = through(&db, "misfit");
    pipeline.try_catch_up().fails(1, &["probe_transform", "does not fit the integer column `n`"]);
    assert_eq!(pipeline.rows(), [] as [Value; 0]);
}

#[test]
fn a_rejected_row_is_named_and_not_passed() {
    let db = workload::shop(0);
    let mut pipeline = through(&db, "reject");
    pipeline.catch_up();
    workload::insert(&db, 1..=3);
    pipeline.try_catch_up().fails(1, &["rejected the insert of public.items with id", "it is even"]);
    pipeline.transforms("").catch_up();
    assert_eq!(pipeline.ids("insert"), [1, 2, 3]);
}

#[test]
fn a_failed_call_leaves_no_edits_and_is_repeated_only_under_retry() {
    let db = workload::shop(2);
    let mut pipeline = through(&db, "retry-once");
    pipeline.try_catch_up().fails(1, &["not yet"]);
    pipeline.transforms(&probe_transform("action = 'retry-once'", "on-error = 'retry'")).catch_up();
    assert_eq!(pipeline.ids("read"), [1, 2]);
}

#[test]
fn a_sink_learns_the_old_shape_before_a_rename_even_after_a_restart() {
    let db = workload::shop(0);
    let pipeline = into_probe(&db);
    db.sql("ALTER TABLE items RENAME TO goods; INSERT INTO goods (id) VALUES (1), (2)");
    pipeline.catch_up();
    assert_eq!(
        calls(&pipeline),
        [
            json!({"learn": "items"}),
            json!({"learn": "goods"}),
            json!({"op": "schema", "key": null, "last": false}),
            json!({"op": "insert", "key": r#"{"id":1}"#, "last": false}),
            json!({"op": "insert", "key": r#"{"id":2}"#, "last": true}),
            json!("flush"),
        ]
    );
}

#[test]
fn a_sink_that_asks_for_whole_transactions_gets_one_flush_for_a_large_one() {
    let db = workload::shop(0);
    let pipeline = into_probe(&db);
    workload::insert(&db, 1..=20_000);
    pipeline.catch_up();
    let calls = calls(&pipeline);
    assert_eq!(calls.iter().position(|call| call == "flush"), Some(calls.len() - 1));
    assert_eq!(inserted(&pipeline), keys(1..=20_000));
}

#[test]
fn a_retry_a_lost_buffer_and_a_death_after_the_destinations_commit_repeat_nothing() {
    let db = workload::shop(0);
    let pipeline = into_probe(&db);
    for (id, mishap, status) in [(1, "retry", 0), (2, "lose", 0), (3, "die", 1)] {
        workload::insert(&db, id..=id);
        pipeline.write(&format!("box/{mishap}"), "");
        pipeline.try_catch_up().exits(status).logs(&["probe_sink"]);
    }
    workload::insert(&db, 4..=4);
    pipeline.catch_up();
    assert_eq!(inserted(&pipeline), keys(1..=4));
}

#[test]
fn a_destination_that_went_back_in_time_stops_the_run() {
    let db = workload::shop(0);
    let pipeline = into_probe(&db);
    let old = pipeline.read("box/watermark");
    workload::insert(&db, 1..=1);
    pipeline.catch_up();
    pipeline.write("box/watermark", old);
    pipeline.try_catch_up().fails(1, &["has lost changes"]);
}

#[test]
fn a_plugin_under_the_wrong_heading_or_pin_is_refused() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&format!("[[transform]]\nplugin = '{}'", probe("sink")));
    pipeline.try_catch_up().fails(2, &["is a sink", "[[sink]]"]);
    pipeline.transforms(&probe_transform("action = 'rebuild'", "sha256 = 'abc'"));
    pipeline.try_catch_up().fails(2, &["has the sha256"]);
    db.assert_left_with(&[]);
}

#[test]
fn a_truncate_reaches_every_output_of_its_table() {
    let db = workload::shop(0);
    let pipeline = through(&db, "route");
    pipeline.catch_up();
    db.sql("TRUNCATE items");
    pipeline.catch_up();
    assert_eq!(pipeline.rows(), [json!(["truncate", "items", null]), json!(["truncate", "keys", null])]);
}

#[test]
fn a_sink_that_is_stuck_does_not_keep_the_server_from_shutting_down() {
    let mut db = workload::shop(0);
    let pipeline = into_probe(&db);
    pipeline.write("box/stall", "");
    let mut run = pipeline.start_streaming();
    workload::insert(&db, 1..=1);
    run.wait_until("the sink is stuck", |_| pipeline.status()["sinks"][0]["error"] != Value::Null);
    db.sql(
        "ALTER TABLE items ADD pad text; INSERT INTO items (id, pad) SELECT generate_series(2, 200), repeat('x', \
        1000000)",
    );
    run.wait_until("the queues are full", |_| {
        db.holds("count(*) = 1 FROM pg_stat_activity WHERE wait_event ILIKE 'WalSenderWriteData'")
    });
    db.restart();
    run.kill();
}

#[test]
fn a_truncate_beside_rebuilt_rows_does_not_reach_a_shared_table() {
    let db = Server::start();
    db.sql("CREATE TABLE t (id int PRIMARY KEY)");
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&format!("[[transform]]\nplugin = '{}'\nconfig.shared = true", probe("rebuild"))).catch_up();
    db.sql("BEGIN; INSERT INTO t VALUES (1), (2); TRUNCATE t; INSERT INTO t VALUES (3); COMMIT");
    pipeline.catch_up();
    let ops: Vec<Value> =
        pipeline.events().iter().map(|event| event["op"].clone()).filter(|op| op != "schema").collect();
    assert_eq!(ops, ["insert"; 3]);
}
