use std::sync::Arc;

use serde_json::json;

use super::{Guess, Line};
use crate::change::{Batch, Kind, Op, Reshape, Shape};
use crate::format::Encoder;

const ID: &str = "19a2b3c4d5e-00000000016b3748-0000000003";
const LOGGED: &str = r#""tx":"771","time":"2026-03-04T05:06:07.12Z","position":{"lsn":"0/16B3790"}"#;

fn encoded(batch: &Batch) -> String {
    String::from_utf8(Encoder::default().encode("native", batch).unwrap().bytes).unwrap()
}

fn again(text: &str, shape: &Arc<Shape>) -> Result<String, String> {
    let mut batch = Batch::default();
    let appended = Line::parse(text)?.append_to(&mut batch, shape);
    assert!(appended.is_ok() || batch.size() == 0, "a bad line leaves the batch as it was");
    appended.map(|()| encoded(&batch).trim_end().into())
}

fn table(kind: &str) -> Arc<Shape> {
    let columns = json!([{"name": "id", "type": "integer"}, {"name": "v\"é", "type": kind}]);
    let text = json!({"op": "schema", "table": "t", "columns": columns, "primary_key": ["id"]}).to_string();
    Line::parse(&text).unwrap().shape(1, None).unwrap().into()
}

#[test]
fn every_kind_of_value_is_encoded_as_it_was_read() {
    let deep = "[".repeat(5000) + &"]".repeat(5000);
    let floats = ["0.1", "-0", "1e+300", "1.5e-7", "3", r#""NaN""#, r#""Infinity""#, r#""-Infinity""#];
    let kinds: [(&str, &[&str]); 17] = [
        ("boolean", &["true", "false"]),
        ("integer", &["0", "-9223372036854775808", "9223372036854775807"]),
        ("unsigned", &["18446744073709551615"]),
        ("float32", &floats),
        ("float64", &floats),
        ("decimal", &[r#""12.50""#, r#""-123456789012345678901234567890.000""#, r#""NaN""#, r#""-Infinity""#]),
        ("text", &[r#""""#, r#""null""#, r#""a\"\\\n\r\t\u0000\u001f é😀""#]),
        ("bytes", &[r#""""#, r#""AP8=""#]),
        ("date", &[r#""0000-00-00""#, r#""-000043-03-15""#, r#""infinity""#]),
        ("time", &[r#""-838:59:59.000001""#]),
        ("datetime", &[r#""2026-03-04T05:06:07.12""#]),
        ("timestamp", &[r#""+012345-01-01T00:00:00Z""#]),
        ("interval", &[r#""P1Y2M3DT4H5M6.5S""#]),
        ("json", &[r#"{"b":1.10,"a":1e400,"b":"\u00e9 \ud800"}"#, r#""text""#, "12345678901234567890123", &deep]),
        ("bits", &[r#""00101""#]),
        ("uuid", &[r#""a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11""#]),
        ("array", &["[]", r#"[[1.50,null],["NaN",2]]"#]),
    ];
    for (kind, values) in kinds {
        for value in values.iter().chain(&["null"]) {
            let row = format!(r#"{{"id":1,"v\"é":{value}}}"#);
            let head = format!(r#""id":"{ID}","op":"update","schema":"public","table":"t","key":{{"id":1}}"#);
            let line = format!(r#"{{{head},"before":{row},"after":{row},"omitted":null,{LOGGED}}}"#);
            assert_eq!(again(&line, &table(kind)), Ok(line));
        }
    }
}

#[test]
fn every_form_of_event_is_encoded_as_it_was_read() {
    let mysql = r#""tx":"b.01:4","time":"2026-03-04T05:06:07Z","position":{"file":"b.01","pos":157,"gtid":"a:1-5"}"#;
    let (snapshot, replayed) =
        (r#""tx":null,"time":null,"position":{"lsn":"0/1"}"#, format!(r#"{LOGGED},"replayed":true"#));
    let (one, two, whole) = (r#"{"id":1}"#, r#"{"id":2}"#, r#"{"id":1,"v\"é":"x"}"#);
    let events = [
        ("-000000000000002a", "read", [one, "null", whole, "null"], snapshot),
        ("-000000000000002a-00000001", "read", [one, "null", whole, "null"], snapshot),
        ("-00000000-00000002", "insert", [one, "null", whole, "null"], &replayed),
        ("", "update", [one, "null", whole, "null"], mysql),
        ("", "update", [one, one, two, r#"["v\"é"]"#], mysql),
        ("", "delete", [one, one, "null", "null"], LOGGED),
        ("", "truncate", ["null"; 4], LOGGED),
        ("", "drop", ["null"; 4], LOGGED),
    ];
    let (shape, mut batches, mut all) = (table("text"), vec![Batch::default()], String::new());
    for (more, op, [key, before, after, omitted], end) in events {
        let images = format!(r#""key":{key},"before":{before},"after":{after},"omitted":{omitted}"#);
        let text = format!(r#"{{"id":"{ID}{more}","op":"{op}","schema":"public","table":"t",{images},{end}}}"#);
        let line = Line::parse(&text).unwrap();
        if !line.joins(batches.last().unwrap(), &shape) {
            batches.push(Batch::default());
        }
        line.append_to(batches.last_mut().unwrap(), &shape).unwrap();
        all += &format!("{text}\n");
    }
    assert_eq!(batches.iter().map(encoded).collect::<String>(), all);
    let counts = batches.iter().map(|batch| (batch.events.len(), batch.transactions.len()));
    assert_eq!(counts.collect::<Vec<_>>(), [(2, 1), (1, 1), (5, 2)]);
}

#[test]
fn a_schema_event_keeps_its_renames_and_its_columns_keep_their_ids() {
    let column = |name| json!({"name": name, "type": "text", "source_type": "varchar(5)", "nullable": false});
    let text = json!({
        "id": ID, "op": "schema", "schema": "s", "table": "u", "key": null, "before": null, "after": null,
        "omitted": null, "tx": "7", "time": null, "position": {"lsn": "0/1"},
        "columns": [column("id"), column("code"), column("v\"é")], "primary_key": ["code"],
        "renamed_from": {"schema": "public", "table": "t"}, "renamed_columns": {"id": "code"}, "ddl": "ALTER TABLE t",
    });
    let (text, previous) = (text.to_string(), table("text"));
    let line = Line::parse(&text).unwrap();
    let shape = Arc::new(line.shape(1, Some(&previous)).unwrap());
    assert_eq!(shape.columns.iter().map(|column| column.id).collect::<Vec<_>>(), [3, 1, 2]);
    for previous in [previous, line.unrenamed(Shape::clone(&shape)).into()] {
        let mut batch = Batch { reshape: Some(Reshape { previous }), ..Batch::default() };
        line.append_to(&mut batch, &shape).unwrap();
        assert_eq!((batch.events[0].op, encoded(&batch).trim_end()), (Op::Schema, &*text));
    }
}

#[test]
fn a_bad_line_is_refused_with_its_cause() {
    let insert = |row: &str| format!(r#"{{"op":"insert","table":"t","after":{row}}}"#);
    for (text, cause) in [
        ("[1]", "it is not a JSON object"),
        (r#"{"op":"insert""#, "EOF while parsing an object at column 14"),
        (r#"{"op":"insert","table":"t"}"#, "the `op` insert needs `after`"),
        (r#"{"op":"delete","table":"t"}"#, "the `op` delete needs `before` or `key`"),
        (r#"{"id":"7","op":"drop","table":"t"}"#, "`id` is none that tailrace made"),
        (&insert(r#"{"id":1,"x":1}"#), "public.t has no column `x`"),
        (&insert(r#"{"id":1,"id":2}"#), "the column `id` is there twice"),
        (&insert(r#"{"id":1.5}"#), "the value does not fit the integer column `id` of public.t"),
        (&insert(r#"{"id":1,"v\"é":"?"}"#), "the value does not fit the bytes column `v\"é` of public.t"),
    ] {
        let fault = again(text, &table("bytes")).unwrap_err();
        assert!(fault.starts_with(cause), "{text}: {fault}");
    }
}

#[test]
fn a_shape_is_guessed_from_all_rows() {
    let first = json!({"id": 1, "a": null, "b": 1, "c": "1.50", "d": "2026-03-04", "e": "2026-03-04T05:06:07.1Z"});
    let second = json!({"id": 2, "a": true, "b": 0.5, "d": "soon", "f": [1], "g": "12"});
    let mut guess = Guess::default();
    for after in [first, second] {
        guess.observe(&Line::parse(&json!({"op": "insert", "table": "t", "after": after}).to_string()).unwrap());
    }
    let shape = guess.shape(1, "public", "t");
    let kinds: Vec<Kind> = shape.columns.iter().map(|column| column.kind).collect();
    use Kind::{Array, Boolean, Decimal, Float64, Integer, Text, Timestamp};
    assert_eq!((kinds, shape.key), (vec![Integer, Boolean, Float64, Decimal, Text, Timestamp, Array, Text], vec![1]));
}
