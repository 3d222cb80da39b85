//! A transform's output, its diff, its failures and its scripted world.

use serde_json::{Value, json};

use super::{CUSTOMERS, Desk, MASK};
use crate::support::probes::probe;
use crate::support::{parse_lines, rows};

const GATE: &str = "config = { action = 'number', folder = 'gate' }\ndirs = ['gate']";
const LOOKUP: &str = "config = { url = 'https://geo.invalid/who?id={id}', into = 'name' }\n";

#[test]
fn update_writes_the_output_and_a_later_difference_is_shown() {
    let desk = Desk::new(CUSTOMERS, MASK);
    desk.test(&["mask"])
        .fails(1, &["1 of 1 case failed"])
        .prints(&["There is no tests/one/expected.jsonl", "--update"]);
    desk.test(&["mask", "--update"]).succeeds().prints(&["wrote 5 lines"]);
    let written = parse_lines(&desk.expected());
    let after = json!({"id": 1, "email": "***", "due": "12.50"});
    let first = json!({"op": "insert", "schema": "public", "table": "customers", "key": {"id": 1}, "after": after});
    assert_eq!(written[1], first);
    let kinds: Vec<&Value> = written[0]["columns"].as_array().unwrap().iter().map(|column| &column["type"]).collect();
    assert_eq!(kinds, ["integer", "text", "decimal"]);
    desk.test(&["mask"]).succeeds().prints(&["ok   one: 4 rows, ", " µs a row in a batch of "]);

    desk.write("test.toml", format!("{MASK}\nconfig.with = 'hidden'"));
    let removed = format!("-{first}\n");
    let added = format!("+{}\n", first.to_string().replace("***", "hidden"));
    let hint = r#"`after.email` is "hidden", and should be "***""#;
    desk.test(&["mask"]).exits(1).prints(&["FAIL one", &removed, &added, hint]);
}

#[test]
fn an_expected_line_is_compared_as_far_as_it_goes() {
    let event = r#"{"op":"insert","table":"t","after":{"id":9007199254740993,"email":"a","doc":{"n":1.10,"s":"é x"}}}"#;
    let desk = Desk::new(event, "config.columns = ['public.t.email']");
    let row = |id: &str, doc: &str| format!(r#"{{"after": {{"doc": {doc}, "email": "***", "id": {id}}}}}"#);
    let (id, doc) = ("9007199254740993", r#"{"s": "\u00e9 x", "n": 1.10}"#);
    for (expected, code) in [
        (row(id, doc), 0),
        (row("\"<any>\"", r#"{"n": "<any>", "s": "é<any>"}"#), 0),
        (r#"{"op": "insert", "before": null, "tx": "1"}"#.into(), 0),
        (row("9007199254740992", doc), 1),
        (row(id, &doc.replace("1.10", "1.1")), 1),
        (row(id, r#"{"n": 1.10}"#), 1),
        (row(id, r#"{"n": 1.10, "s": "e<any>"}"#), 1),
        (r#"{"op": "insert", "rejected": "<any>"}"#.into(), 1),
        (r#"{"afer": {}}"#.into(), 1),
        ("{}\n{}".into(), 1),
        (String::new(), 1),
    ] {
        assert_eq!(desk.write("expected.jsonl", &expected).test(&["mask"]).code, Some(code), "{expected}");
    }
}

#[test]
fn update_keeps_the_lines_that_still_match() {
    let desk = Desk::new(CUSTOMERS, MASK);
    let (loose, last) = (r#"{"op":"insert","after":"<any>"}"#, r#"{"op":"delete"}"#);
    desk.write("expected.jsonl", [loose, loose, last].join("\n")).test(&["mask", "--update"]).succeeds();
    let update = r#"{"op":"update","schema":"public","table":"customers","key":{"id":1},"after":"#;
    let update = format!(r#"{update}{{"id":1,"email":"***","due":"0.00"}}}}"#);
    assert_eq!(desk.expected().lines().collect::<Vec<_>>(), [loose, loose, &update, last]);
}

#[test]
fn every_case_runs_unless_some_are_named() {
    let desk = Desk::new(CUSTOMERS, MASK);
    desk.write("../two/events.jsonl", CUSTOMERS).write("../two/test.toml", MASK).write("../other/notes.txt", "");
    desk.test(&["mask", "--case", "two", "--update"]).succeeds().never_shows(&["one"]);
    desk.test(&["mask"]).fails(1, &["1 of 2 cases failed"]).prints(&["FAIL one", "ok   two"]);
    desk.test(&["mask", "--case", "tests/two/"]).succeeds();
    desk.test(&["mask", "--case", "tow"]).fails(2, &["no case `tow`; did you mean `two`?"]);
}

#[test]
fn a_project_is_tested_from_inside_or_by_its_path() {
    let desk = Desk::new(CUSTOMERS, GATE);
    std::fs::write(desk.0.join("plugin.py"), "").unwrap();
    desk.test(&[]).fails(2, &["no plugin.wasm yet", "tailrace plugin build"]);
    std::fs::copy(probe("transform"), desk.0.join("plugin.wasm")).unwrap();
    desk.test(&["--update"]).succeeds();
    for path in [desk.0.path(), &desk.0.join("plugin.wasm")] {
        Desk::new("", "").test(&[path.to_str().unwrap()]).succeeds().prints(&["ok   one: 4 rows"]);
    }
}

#[test]
fn a_panic_is_shown_with_its_message_its_stack_and_its_row() {
    let event =
        |id| format!("{}\n", json!({"op": "insert", "table": "t", "after": {"id": id, "v": format!("v{id}.")}}));
    for (count, culprit) in [(3, 2), (1000, 777)] {
        let desk = Desk::new(&(1..=count).map(event).collect::<String>(), GATE);
        desk.write("files/gate/cues", format!("apply trap v{culprit}."));
        let row = format!(r#""after":{{"id":{culprit},"v":"v{culprit}."}}"#);
        desk.test(&[&probe("transform"), "--update"]).exits(1).prints(&["cued to panic", "cues.rs:", "    in ", &row]);
        assert!(!desk.0.join("tests/one/expected.jsonl").exists());
    }
}

#[test]
fn a_rejected_row_is_shown_and_can_be_expected() {
    let (desk, plugin) = (Desk::new(CUSTOMERS, GATE), probe("transform"));
    desk.write("files/gate/cues", "apply reject bob@");
    let shown = ["It rejected a row: cued to refuse", r#""email":"bob@example.com""#];
    desk.test(&[&plugin]).exits(1).prints(&shown);
    desk.test(&[&plugin, "--update"]).succeeds().prints(&shown);
    let lines = parse_lines(&desk.expected());
    let ops: Vec<&Value> = lines.iter().map(|line| &line["op"]).collect();
    assert_eq!(ops, ["schema", "insert", "update", "delete", "insert"]);
    assert_eq!((&lines[4]["rejected"], &lines[4]["key"]), (&json!("cued to refuse"), &json!({"id": 2})));
    assert_eq!(lines[1]["after"]["serial"], 1, "it has its state");
    desk.test(&[&plugin]).succeeds().never_shows(&["rejected"]);
}

#[test]
fn requests_get_the_scripted_replies_and_retries_do_not_wait() {
    let busy = "[[http]]\nurl = '*'\nstatus = 429\nheaders.retry-after = 3600\ntimes = 2\n";
    let ann = "[[http]]\nmethod = 'get'\nurl = 'https://geo.invalid/who?id=1'\nbody = { name = 'Ann' }\n";
    let desk = Desk::new(CUSTOMERS, &format!("{LOOKUP}{busy}{ann}[[http]]\nurl = '*=2'\nbody = '${{file:bob.txt}}'"));
    let output = parse_lines(&desk.write("bob.txt", "Bob\n").try_out("lookup").succeeds().stdout);
    let names: Vec<&Value> = output[1..4].iter().map(|event| &event["after"]["name"]).collect();
    assert_eq!(names, [r#"{"name":"Ann"}"#, "Bob", r#"{"name":"Ann"}"#]);

    for (script, words) in [
        (ann.into(), &["GET https://geo.invalid/who?id=2, for which no reply", "[[http]]"][..]),
        (busy.into(), &["more often than `times` allows at tests/one/test.toml:2"]),
        (busy.replace("times = 2", ""), &["429", "still asks for a retry after 21 calls"]),
        (format!("[[http]]\nurl = '*'\n{busy}"), &["test.toml:4: this reply has `times = 2`, and was asked for 0"]),
        ("[[http]]\nurl = '*'\nstatus = 401".into(), &["Its last request was GET", "401 Unauthorized"]),
        ("[[http]]\nurl = '*'\nstatus = 422".into(), &["It rejected a row", "ann@example.com"]),
    ] {
        desk.write("test.toml", format!("{LOOKUP}{script}")).try_out("lookup").exits(1).logs(words);
    }
}

#[test]
fn a_plugin_sees_only_the_cases_variables_and_files_and_leaves_none() {
    let steps = "[['env'], ['read', 'data/in'], ['write', 'data/out'], ['read', 'data/../tests/one/test.toml']]";
    let config = format!("config = {{ action = 'reach', steps = {steps} }}\nenv.REGION = 'eu'\ndirs = ['data']");
    let desk = Desk::new(CUSTOMERS, &config);
    let outcome = desk.write("files/data/in", "seed").test(&[&probe("transform"), "--update"]);
    outcome.succeeds().prints(&[r#"| reached [[["REGION","eu"]],"seed","done",null]"#]);
    assert_eq!(desk.0.entries(), ["tests"]);
    assert!(!desk.0.join("tests/one/files/data/out").exists());
}

#[test]
fn changes_of_shape_reach_a_transform_as_in_a_pipeline() {
    let columns = |name| json!([{"name": "id", "type": "integer"}, {"name": name, "type": "text"}]);
    let events = [
        json!({"op": "schema", "table": "customers", "columns": columns("email"), "primary_key": ["id"]}),
        json!({"op": "read", "table": "customers", "after": {"id": 1, "email": "ann"}}),
        json!({
            "op": "schema", "table": "people", "columns": columns("mail"), "primary_key": ["id"],
            "renamed_from": {"table": "customers"}, "renamed_columns": {"email": "mail"},
        }),
        json!({"op": "insert", "table": "people", "after": {"id": 2, "mail": "bob"}}),
    ];
    let desk = Desk::new(&format!("{:#}", json!(events)), MASK);
    desk.try_out("mask").exits(1).logs(&["would take it out of the mask", r#""op":"schema""#]);
    desk.write("test.toml", "config.columns = ['public.*.*mail']");
    let output = parse_lines(&desk.try_out("mask").succeeds().stdout);
    let expected = [
        json!(["read", "customers", {"id": 1, "email": "***"}]),
        json!(["insert", "people", {"id": 2, "mail": "***"}]),
    ];
    assert_eq!(rows(&output), expected);
    assert_eq!(output[2]["renamed_columns"], json!({"email": "mail"}));
}
