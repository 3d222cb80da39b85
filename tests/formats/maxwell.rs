//! Maxwell's values. What is expected here comes from its manual and its source, not from a run of it.

use serde_json::{Value, json};

use super::kit::{as_shop, run_script, writing, written};
use crate::kit::empty_database;
use crate::mysql::kit::MYSQL;
use crate::support::workload::create_items;
use crate::support::{Json, Kind};

/// The rows that `mysql.sql` has both in the snapshot and in the log.
const ROWS: &str = r#"{
"numbers": [
    {"id": 1, "yes": 1, "tiny": -128, "utiny": 255, "small": -32768, "usmall": 65535, "medium": -8388608,
        "umedium": 16777215, "uint": 4294967295, "big": -9223372036854775808, "ubig": 18446744073709551615,
        "single": 1.1, "twice": 0.1, "exact": 12.5, "whole": 128, "flag": 1, "bits": 515, "wide": 18446744073709551615},
    {"id": 2, "yes": 5, "tiny": 0, "utiny": 0, "small": 0, "usmall": 0, "medium": 0, "umedium": 0, "uint": 0, "big": 0,
        "ubig": 7, "single": 1e20, "twice": 5, "exact": -12345678901234567890123456.7891, "whole": -129, "flag": 0,
        "bits": 1, "wide": 1},
    {"id": 3, "yes": null, "tiny": null, "utiny": null, "small": null, "usmall": null, "medium": null, "umedium": null,
        "uint": null, "big": null, "ubig": null, "single": null, "twice": null, "exact": null, "whole": null,
        "flag": null, "bits": null, "wide": null}],
"times": [
    {"id": 1, "day": "2026-03-04", "clock": "05:06:07", "clock3": "05:06:07.120", "moment": "2026-03-04 05:06:07",
        "moment3": "2026-03-04 05:06:07.120", "moment6": "2026-03-04 05:06:07.120000", "instant": "2026-03-04 05:06:07",
        "instant3": "2026-03-04 05:06:07.120", "instant6": "2026-03-04 05:06:07.120000", "yr": 2026},
    {"id": 2, "day": "1000-01-01", "clock": "-838:59:59", "clock3": "-00:00:00.500", "moment": "1000-01-01 00:00:00",
        "moment3": "1969-12-31 23:59:59.999", "moment6": "9999-12-31 23:59:59.999999", "instant": "1970-01-01 00:00:01",
        "instant3": "2026-03-04 00:00:00.000", "instant6": "2026-03-04 00:00:00.000000", "yr": 1901},
    {"id": 3, "day": "0000-00-00", "clock": "838:59:59", "clock3": "00:00:00.000", "moment": "0000-00-00 00:00:00",
        "moment3": "2026-00-00 00:00:00.000", "moment6": "0000-00-00 00:00:00.000000", "instant": "0000-00-00 00:00:00",
        "instant3": "0000-00-00 00:00:00.000", "instant6": "0000-00-00 00:00:00.000000", "yr": 0}],
"texts": [
    {"id": 1, "plain": "é😀 \"a\"\n\\", "short": "b", "padded": "c", "latin": "é", "raw": "AP8=", "some_raw": "AQ==",
        "padded_raw": "AQAAAA==", "doc": {"a": [1.5, null], "b": "x, y:z"}, "mood": "it's", "tags": ["a", "c"],
        "spot": "POINT (1.5 -2)", "shape": "POLYGON ((0 0, 1 0, 1 1, 0 0))"},
    {"id": 2, "plain": "", "short": "", "padded": "", "latin": "", "raw": "", "some_raw": "", "padded_raw": "AAAAAA==",
        "doc": null, "mood": "a,b", "tags": [], "spot": null,
        "shape": "GEOMETRYCOLLECTION (MULTIPOINT ((1 2), (3 4)), LINESTRING (0 0, 1 1))"}]
}"#;

#[test]
fn each_type_has_maxwells_form_in_a_snapshot_and_in_the_log() {
    let db = empty_database(MYSQL);
    let pipeline = writing(&db, &["maxwell"]);
    run_script(&db, &pipeline);
    let messages: Vec<Json> = pipeline.read("maxwell").lines().map(Json::parse).collect();
    for (table, rows) in Json::parse(ROWS).members() {
        for kind in ["bootstrap-insert", "insert"] {
            let is_sought =
                |message: &&Json| message.get("table").text() == table && message.get("type").text() == kind;
            let sent: Vec<Json> =
                messages.iter().filter(is_sought).map(|message| message.get("data").clone()).collect();
            assert_eq!(sent, rows.items(), "{kind} of {table}");
        }
    }
}

#[test]
fn a_transaction_ends_in_commit_old_has_what_changed_and_a_truncate_is_a_warning() {
    let db = empty_database(MYSQL);
    create_items(&db, 1);
    let pipeline = writing(&db, &["maxwell"]);
    let now = || db.sql("SELECT UNIX_TIMESTAMP()").parse::<i64>().unwrap();
    let start = now();
    pipeline.catch_up();
    db.sql(
        "BEGIN; INSERT INTO items VALUES (2, NULL, 'b'); UPDATE items SET n = 5 WHERE id = 2;
         UPDATE items SET id = 3, note = NULL WHERE id = 1; COMMIT;
         DELETE FROM items WHERE id = 3;
         SET binlog_row_image = MINIMAL; UPDATE items SET n = 6; TRUNCATE items",
    );
    pipeline.catch_up().logs(&["items was truncated"]);

    // Each line loses its opening and its time, and has its transaction's number, from 1, as `xid`.
    let (seconds, mut xids) = (start..=now(), Vec::<Value>::new());
    let mut lines = Vec::new();
    for (line, message) in as_shop(&db, &pipeline.read("maxwell")).lines().zip(written(&db, &pipeline, "maxwell")) {
        let (time, xid) = (message["ts"].as_i64().unwrap(), &message["xid"]);
        assert!(seconds.contains(&time), "{line}");
        if xid.is_u64() && !xids.contains(xid) {
            xids.push(xid.clone());
        }
        let line = line.replace(&format!(r#"{{"database":"shop","table":"items","type":{}"#, message["type"]), "");
        let line = line.replace(&format!(r#","ts":{time},"#), "");
        let line = line.replace(&format!(r#""xid":{xid}"#), &format!(r#""xid":{}"#, xids.len()));
        lines.push(format!("{} {line}", message["type"].as_str().unwrap()));
    }
    assert_eq!(
        lines,
        [
            r#"bootstrap-insert "data":{"id":1,"n":0,"note":"item 1"}}"#,
            r#"insert "xid":1,"xoffset":0,"data":{"id":2,"n":null,"note":"b"}}"#,
            r#"update "xid":1,"xoffset":1,"data":{"id":2,"n":5,"note":"b"},"old":{"n":null}}"#,
            r#"update "xid":1,"commit":true,"data":{"id":3,"n":0,"note":null},"old":{"id":1,"note":"item 1"}}"#,
            r#"delete "xid":2,"commit":true,"data":{"id":3,"n":0,"note":null}}"#,
            r#"update "xid":3,"commit":true,"data":{"id":2,"n":6}}"#,
        ]
    );
}

#[test]
fn a_batch_that_is_cut_after_a_transactions_last_row_leaves_it_its_commit() {
    let db = empty_database(Kind::NEWEST);
    create_items(&db, 0);
    db.sql("CREATE TABLE other (id int PRIMARY KEY); CREATE PUBLICATION everything FOR ALL TABLES");
    let mut pipeline = writing(&db, &["maxwell"]);
    pipeline.source("publication", "'everything'").source("exclude", "['public.other']");
    pipeline.catch_up();
    // The row 6 fills a batch, which is cut before the change that is not captured.
    db.sql(
        "BEGIN; INSERT INTO items SELECT id, 0, repeat('x', 100000) FROM generate_series(1, 6) id;
         INSERT INTO other VALUES (1); COMMIT",
    );
    pipeline.catch_up();
    let brief = |message: &Value| json!([message["data"]["id"], message["commit"]]);
    let sent: Value = written(&db, &pipeline, "maxwell").iter().map(brief).collect();
    assert_eq!(sent, json!([[1, null], [2, null], [3, null], [4, null], [5, null], [6, true]]));

    // A transform's first call has one row, and nothing is left of its second.
    pipeline.transforms("[[transform]]\nplugin = 'filter'\nconfig = { where = 'row.id < 8' }");
    db.sql("INSERT INTO items VALUES (7), (8)");
    pipeline.catch_up();
    assert_eq!(written(&db, &pipeline, "maxwell").last().map(brief), Some(json!([7, true])));
}
