//! A sink's output, and the rules of its life cycle.

use serde_json::{Value, json};

use super::{CUSTOMERS, Desk};
use crate::support::parse_lines;
use crate::support::probes::probe;

const KEPT: [&str; 4] = ["empty-flushes: ok", "reopening: ok", "redelivery: ok", "schema-changes: ok"];
const FOLLOWED: &str = "followed 4 of 4 rows";

fn ops<'a>(events: impl IntoIterator<Item = &'a Value>) -> Vec<&'a str> {
    events.into_iter().map(|event| event["op"].as_str().unwrap()).collect()
}

#[test]
fn files_and_prints_are_the_output_and_the_bundled_sinks_keep_the_rules() {
    for (plugin, config, field, repeats) in [
        ("file", "config.path = 'out/all.jsonl'", "line", "each row arrived once"),
        ("stdout", "", "print", "2 rows arrived again"),
    ] {
        let desk = Desk::new(CUSTOMERS, config);
        let output = parse_lines(&desk.try_out(plugin).succeeds().logs(&KEPT).logs(&[FOLLOWED, repeats]).stdout);
        assert_eq!(ops(output.iter().map(|line| &line[field])), ["schema", "insert", "insert", "update", "delete"]);
        assert_eq!(desk.0.entries(), ["tests"]);
    }
}

#[test]
fn requests_are_the_output_without_their_secrets() {
    let oauth = "{ token-url = 'https://auth.invalid/token', client-id = 'me', client-secret = 'hunter22' }";
    let config = format!(
        "config = {{ url = 'https://api.invalid/rows', gzip = true, oauth = {oauth} }}\n\
         [[http]]\nurl = '*/token'\nbody = {{ access_token = 'abc', token_type = 'Bearer', expires_in = 3600 }}\n\
         [[http]]\nurl = '*/rows'\nstatus = 503\ntimes = 1\n[[http]]\nurl = '*/rows'"
    );
    let desk = Desk::new(CUSTOMERS, &config);
    desk.test(&["http", "--update"]).succeeds().prints(&KEPT).prints(&["outage: ok\n", FOLLOWED]);
    let lines = parse_lines(&desk.expected());
    let requests: Vec<Value> =
        lines.iter().map(|line| json!([line["request"], line["headers"]["authorization"], line["status"]])).collect();
    let post = |status| json!(["POST https://api.invalid/rows", "Bearer abc", status]);
    assert_eq!(requests, [json!(["POST https://auth.invalid/token", "Basic me:[secret]", 200]), post(503), post(200)]);
    assert_eq!(ops(lines[2]["lines"].as_array().unwrap()), ["schema", "insert", "insert", "update", "delete"]);
    desk.test(&["http"]).succeeds();
}

#[test]
fn each_mistake_breaks_its_own_rule() {
    let plugin = probe("sink");
    for (flaw, parts, words) in [
        ("waits-for-close", &["empty-flushes", "redelivery"][..], "lacks 4 rows when `flush` returned"),
        ("keeps-its-buffer", &["empty-flushes"], "sent every row again"),
        ("needs-a-row", &["empty-flushes", "reopening"], "no first row"),
        ("empties-its-file", &["reopening", "redelivery"], "`open` must keep all that was flushed"),
        ("forgets-its-watermark", &["reopening", "redelivery"], "a watermark older than that of its last flush"),
        ("knows-one-shape", &["schema-changes"], "it fails after a column is added"),
        ("ignores-the-status", &["outage"], "lacks 4 rows after a request got a 503"),
    ] {
        let config = |skipped: &[&str]| format!("config.flaw = '{flaw}'\nskip = {skipped:?}\n[[http]]\nurl = '*'");
        let desk = Desk::new(CUSTOMERS, &config(&[]));
        let report = desk.try_out(&plugin).exits(1).logs(&[words]).stderr;
        let broken: Vec<&str> = report.lines().filter_map(|line| Some(line.split_once(": BROKEN")?.0.trim())).collect();
        assert_eq!(broken, parts, "{report}");
        desk.write("test.toml", config(parts)).try_out(&plugin).succeeds();
    }
    Desk::new(CUSTOMERS, "config.flaw = 'none'").try_out(&plugin).succeeds().logs(&KEPT).logs(&[FOLLOWED]);
}

#[test]
fn a_server_that_it_did_not_declare_is_pointed_out() {
    let desk = Desk::new(CUSTOMERS, "config.flaw = 'ignores-the-status'\nskip = 'outage'\n[[http]]\nurl = '*'");
    desk.try_out(&probe("sink")).succeeds().logs(&["ids.invalid:443 without declaring it"]);
}

#[test]
fn a_sink_that_remembers_its_watermark_is_sent_nothing_twice() {
    let snapshot = r#"{"op":"read","table":"items","after":{"id":31337}}"#;
    let insert = |id| json!({"op": "insert", "table": "items", "tx": "7", "after": {"id": id}});
    let events =
        format!("{snapshot}\n{}\n{}\n{}", insert(40001), insert(40002), insert(40003).to_string().replace('7', "8"));
    let outcome = Desk::new(&events, "").try_out(&probe("sink")).succeeds().logs(&KEPT);
    let output = parse_lines(&outcome.logs(&["each row arrived once", FOLLOWED]).stdout);
    let inserts = output.iter().filter(|line| line["line"]["op"] == "insert");
    assert_eq!(inserts.map(|line| &line["line"]["last"]).collect::<Vec<_>>(), [false, true, true]);
}

#[test]
fn a_lost_buffer_is_sent_again_until_that_is_hopeless() {
    let (desk, plugin) = (Desk::new(CUSTOMERS, ""), probe("sink"));
    desk.test(&[&plugin, "--update"]).succeeds();
    desk.write("files/box/lose", "").write("files/box/retry", "").test(&[&plugin]).succeeds().prints(&KEPT);

    desk.write("test.toml", "config.folder = 'store'").write("files/store/cues", "flush lose bob@");
    desk.test(&[&plugin]).exits(1).prints(&["cued to forget", "lost its buffer 20 times in a row"]);
}

#[test]
fn a_panic_in_a_flush_is_narrowed_to_its_row() {
    let desk = Desk::new(CUSTOMERS, "config.folder = 'store'");
    let outcome = desk.write("files/store/cues", "flush trap anna@").test(&[&probe("sink")]).exits(1);
    outcome.prints(&["cued to panic", r#""op":"update""#, "anna@example.org"]).never_shows(&["bob@", "skip-to"]);
}

#[test]
fn a_sink_that_needs_a_connection_is_refused() {
    let desk = Desk::new(CUSTOMERS, "config.url = 'postgres://ann:hunter22@db.invalid/copy'");
    desk.try_out("postgres").fails(2, &["db.invalid:5432", "only for HTTP"]).never_shows(&["hunter22"]);
}
