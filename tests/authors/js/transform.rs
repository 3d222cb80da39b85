//! The probes of `transforms.js`.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{around_template, section};
use crate::authors::agreement;
use crate::authors::kit::Project;
use crate::support::endpoint::{Endpoint, Response};
use crate::support::{Outcome, Pipeline, Server, parse_lines};

#[test]
fn a_transform_gets_natural_values_and_the_hosts_services_within_its_memory() {
    let project = around_template("transform", include_str!("transforms.js"));
    a_wrong_config_is_named(&project);
    computed_values_are_exact(&project);
    tables_are_reshaped_split_and_left_out(&project);
    a_renamed_column_reaches_a_copy_with_no_row(&project);
    awkward_values_last_through_json_and_copies(&project);
    agreement::check(&section(&project, "transform", "config.probe = 'agree'"));
    an_exception_rejects_its_row_with_its_stack(&project);
    no_request_keeps_a_handle(&project);
    untouched_values_stay_exact(&project);
    it_has_http_a_clock_randomness_and_state(&project);
    memory_does_not_grow_with_the_rows(&project);
}

fn run(project: &Project, settings: &str, events: &str) -> Outcome {
    project.write("probe.toml", settings);
    project.write("probe.jsonl", events);
    project.command(&["plugin", "test", "--config", "probe.toml", "--events", "probe.jsonl"])
}

fn changes(outcome: &Outcome) -> Vec<Value> {
    parse_lines(&outcome.stdout).into_iter().filter(|line| line["op"] != "schema").collect()
}

const ONE_ROW: &str = r#"{"op":"insert","table":"t","after":{"id":1}}"#;

fn a_wrong_config_is_named(project: &Project) {
    for (config, words) in [
        ("column = 5", ["`column`", "string"]),
        ("probe = 'none'", ["`probe`", "one of"]),
        ("url = 'ftp://host'", ["`url`", "a URL like"]),
    ] {
        run(project, &format!("config.{config}"), ONE_ROW).fails(2, &words);
    }
}

fn computed_values_are_exact(project: &Project) {
    let event = r#"{"op":"insert","table":"t","after":{"id":1,"total":"99999999999999999999.90","big":9007199254740992,
        "doc":{"n":12345678901234567890123,"f":0.1000000000000000000001},"at":"2026-03-04T05:06:07.123456Z"}}"#;
    let after = concat!(
        r#""after":{"id":1,"total":"33333333333333333333.33","big":9007199254740993,"#,
        r#""doc":{"n":12345678901234567890123,"f":0.1000000000000000000001,"seen":true},"#,
        r#""at":"2026-03-04T05:06:07.123456Z","later":"2026-03-04T05:06:08.123Z","#,
        r#""same":"2026-03-04T05:06:07.123456Z","hash":"qZk+"}"#
    );
    run(project, "config.probe = 'compute'", &event.replace('\n', "")).succeeds().prints(&[after]);
}

fn tables_are_reshaped_split_and_left_out(project: &Project) {
    let events = r#"{"op":"insert","table":"t","after":{"id":1,"name":"a","secret":"xyz"}}
        {"op":"insert","table":"logs","after":{"id":1}}
        {"op":"update","table":"t","after":{"id":1,"name":"b"}}
        {"op":"delete","table":"t","key":{"id":1}}
        {"op":"truncate","table":"t"}"#;
    let outline = |line: &Value| json!([line["op"], line["schema"], line["key"], line["after"], line["omitted"]]);
    let output = changes(&run(project, "config.probe = 'reshape'", events).succeeds());
    let expected = json!([
        ["insert", "public", {"id": 1}, {"id": 1, "title": "a", "length": 3}, null],
        ["update", "public", {"id": 1}, {"id": 1, "title": "b"}, ["length"]],
        ["delete", "public", {"id": 1}, null, null],
        ["delete", "audit", {"id": 1}, null, null],
        ["truncate", "public", null, null, null],
        ["truncate", "audit", null, null, null],
    ]);
    assert_eq!(output.iter().map(outline).collect::<Value>(), expected);
}

fn a_renamed_column_reaches_a_copy_with_no_row(project: &Project) {
    run(project, "config.probe = 'rowless'", ONE_ROW).succeeds().prints(&[r#""after":{"number":1}"#]);
}

fn awkward_values_last_through_json_and_copies(project: &Project) {
    let at = "2026-03-04T05:06:07.000456Z";
    let row = |id: i64| json!({"id": id, "f": "NaN", "at": at, "__proto__": "a"});
    let columns = [("id", "integer"), ("f", "float64"), ("at", "timestamp"), ("__proto__", "text")];
    let columns = columns.map(|(name, kind)| json!({"name": name, "type": kind}));
    let schema = json!({"op": "schema", "table": "t", "columns": columns, "primary_key": ["id"]});
    let [first, second] = [1, 2].map(|id| json!({"op": "insert", "table": "t", "time": at, "after": row(id)}));
    let output = changes(&run(project, "config.probe = 'awkward'", &format!("{schema}\n{first}\n{second}")).exits(1));
    let line = |id: i64| output.iter().find(|line| line["key"]["id"] == id).unwrap();

    let mut after = line(1)["after"].clone();
    let text = after.as_object_mut().unwrap().remove("text").unwrap();
    assert_eq!(serde_json::from_str::<Value>(text.as_str().unwrap()).unwrap(), json!([at, row(1)]));
    let next = json!({"at": "2026-03-04T05:06:08.000Z"});
    assert_eq!(after, json!({"id": 1, "f": "NaN", "at": at, "__proto__": "a\0b", "list": ["NaN", null], "next": next}));
    let reason = line(2)["rejected"].as_str().unwrap();
    assert!(reason.starts_with("TypeError: the timestamp column `at` can't hold this String"), "{reason}");
}

fn an_exception_rejects_its_row_with_its_stack(project: &Project) {
    let events: Vec<String> = (1..=6).map(|id| ONE_ROW.replace('1', &id.to_string())).collect();
    let outcome = run(project, "config.probe = 'fail'", &events.join("\n")).exits(1);
    let output =
        changes(&outcome.logs(&["at share (plugin.js:10)", "at row (plugin.js:59)", "at endless (plugin.js:14)"]));
    let reasons = [
        "RangeError: no parts",
        "not this one",
        "TypeError: the integer column `id` can't hold this Number",
        "TypeError: public.t has no column `typo`; declare it in `columns`",
        "InternalError: too much recursion",
    ];
    assert_eq!(output.len(), 6);
    for (id, reason) in (1..).zip(reasons) {
        let line = output.iter().find(|line| line["key"]["id"] == id).unwrap();
        assert!(line["rejected"].as_str().unwrap().starts_with(reason), "{line}");
    }
    assert!(output.iter().any(|line| line["after"] == json!({"id": 6})));
}

fn no_request_keeps_a_handle(project: &Project) {
    let settings = "config = { probe = 'chatty', url = 'https://example.com/' }\nenv.REGION = 'eu'\ntimeout = '10m'\n\
                    [[http]]\nurl = 'https://example.com/'\nbody = 'yes'\ntimes = 2100";
    run(project, settings, ONE_ROW).succeeds();
}

fn untouched_values_stay_exact(project: &Project) {
    let db = Server::start();
    db.sql(
        r#"CREATE TABLE t (id bigint PRIMARY KEY, yes bool, f float8, d numeric, text text, data bytea, day date,
            at timestamptz, doc json, list numeric[], span interval);
        INSERT INTO t VALUES
            (1, true, 0.1::float8 + 0.2, 12.50, U&'\FEFFé😀', '\x00ff', '0044-03-15 BC',
                '2026-03-04 05:06:07.000001Z', '{"b":1.0,"1":1e400,"b":2}', '{1.10,NULL}', '1 day'),
            (9007199254740993, false, '-0', 'NaN', '', '', 'infinity', '294276-01-01Z', 'null', '{}', NULL)"#,
    );
    let (mut pipeline, mut plain) = (Pipeline::new(&db), Pipeline::new(&db));
    pipeline.transforms(&section(project, "transform", "config.probe = 'types'")).catch_up();
    plain.name("plain").catch_up();
    // As text, since parsing would hide a changed number.
    let rows = |pipeline: &Pipeline, end: &str| -> Vec<(String, String)> {
        let output = pipeline.read(crate::support::OUTPUT);
        let reads = output.lines().filter(|line| line.contains(r#""op":"read""#));
        let afters = reads.map(|line| line.split_once(r#""after":"#).unwrap().1.split_once(end).unwrap());
        afters.map(|(values, rest)| (values.into(), rest.split('}').next().unwrap().replace('"', ""))).collect()
    };
    let (values, types): (Vec<_>, Vec<_>) = rows(&pipeline, r#","types":"#).into_iter().unzip();
    assert_eq!(values, Vec::from_iter(rows(&plain, r#"},"omitted""#).into_iter().map(|(values, _)| values)));
    let expected = [
        "[number,boolean,number,Decimal,string,Uint8Array,Date,Date,object,Array,string]",
        "[bigint,boolean,number,Decimal,string,Uint8Array,string,string,null,Array,null]",
    ];
    assert_eq!(types, expected);
}

fn it_has_http_a_clock_randomness_and_state(project: &Project) {
    let (db, api) = (Server::start(), Endpoint::serve(|request| Response::new(200).body(request.body.clone())));
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let (url, place) = (api.url(), api.address());
    let rest =
        format!("config = {{ probe = 'world', url = '{url}' }}\nallow.http = ['{place}']\nallow.env = ['REGION']");
    let mut pipeline = Pipeline::new(&db);
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let earliest = now();
    pipeline.transforms(&section(project, "transform", &rest)).env("REGION", "eu").catch_up();
    db.sql("INSERT INTO t VALUES (2)");
    pipeline.catch_up();
    let answers: Vec<Value> =
        pipeline.events().iter().filter_map(|line| line["after"].get("answer").cloned()).collect();
    assert_eq!(answers.len(), 2);
    for (nth, answer) in (1..).zip(&answers) {
        assert_eq!(json!([answer["nth"], answer["reply"], answer["region"]]), json!([nth, {"id": nth}, "eu"]));
        let [start, end] = ["start", "end"].map(|name| answer[name].as_u64().unwrap());
        assert!(earliest <= start && start + 29 <= end && end <= now(), "{answer}");
    }
    assert!((0..2).all(|nth| answers[0]["random"][nth] != answers[1]["random"][nth]), "{answers:?}");
}

/// Twice as much as its `memory` passes through it.
fn memory_does_not_grow_with_the_rows(project: &Project) {
    let db = Server::start();
    db.sql("CREATE TABLE t (id int PRIMARY KEY, email text, body text)");
    db.sql("INSERT INTO t SELECT n, 'A@B', repeat('x', 100000) FROM generate_series(1, 2700) n");
    let mut pipeline = Pipeline::new(&db);
    let slim = "[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.t.body']";
    pipeline.transforms(&format!("{}\n{slim}", section(project, "transform", "memory = '128MiB'"))).catch_up();
    assert_eq!(pipeline.events().iter().filter(|line| line["after"]["email"] == "a@b").count(), 2700);
}
