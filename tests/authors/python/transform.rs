//! What transform.py finds of the SDK, on a real server.

use serde_json::{Value, json};

use super::{compiled, letters};
use crate::authors::agreement;
use crate::authors::kit::Project;
use crate::support::endpoint::{Endpoint, Reply, Response};
use crate::support::{OUTPUT, Pipeline, Server};

#[test]
fn a_transform_has_natural_values_typed_config_tracebacks_and_the_hosts_services() {
    let project = Project::new("python", "transform");
    project.write("plugin.py", include_str!("transform.py"));
    project.write("helpers/page.py", "\u{feff}TEMPLATE = '{{ text | e }}'\r\n");
    project.write("requirements.txt", "jinja2==3.1.6\nmarkupsafe==3.0.3\ntzdata==2025.2\n");
    let section = format!("[[transform]]\n{}\n", compiled(&project));
    project
        .command(&["plugin", "inspect", "plugin.wasm"])
        .prints(&["1.2.3", "Where to ask"])
        .never_shows(&["built-in"]);
    for check in [config, values, edits, shapes, faults, world, calls] {
        let db = Server::start();
        check(&db, Pipeline::new(&db).transforms(&section), &section);
    }
    agreement::check(&section);
}

fn found(pipeline: &Pipeline) -> Vec<Value> {
    pipeline.events().iter().filter_map(|event| event["after"].get("found")).cloned().collect()
}

fn config(db: &Server, pipeline: &mut Pipeline, section: &str) {
    db.sql("CREATE TABLE items (id int PRIMARY KEY)");
    pipeline.catch_up();
    for (config, fault) in [
        ("limits = [{}, { rows = 0 }]", "`limits.1.rows`: must be above zero"),
        ("limits = [{ rows = true }]", "`limits.0.rows`: must be a whole number"),
        ("rate = 'high'", "`rate`: must be a decimal number"),
        ("url = 'example.com'", "`url`: a URL must be like"),
        ("mode = 'fsat'", "fast"),
        ("tokn = 'x'", "did you mean `token`?"),
    ] {
        pipeline.transforms(&format!("{section}config = {{ {config} }}")).try_catch_up().fails(2, &[fault]);
    }
}

fn values(db: &Server, pipeline: &mut Pipeline, _: &str) {
    let huge = format!("1{}", "0".repeat(5000));
    let cases = [
        ("bigint", "9223372036854775807", "9223372036854775807"),
        ("boolean", "false", "False"),
        ("float8", "'-Infinity'", "-inf"),
        ("real", "0.1", "0.1"),
        ("numeric", "0.000000012345678901234567890123456789000", "Decimal('1.2345678901234567890123456789000E-8')"),
        ("text", "'\u{feff}é😀'", r"'\ufeffé😀'"),
        ("text", "NULL", "None"),
        ("bytea", r"'\x00ff'", r"b'\x00\xff'"),
        ("date", "'0999-03-04'", "datetime.date(999, 3, 4)"),
        ("date", "'0044-03-15 BC'", "'-000043-03-15'"),
        ("time", "'05:06:00.12'", "datetime.time(5, 6, 0, 120000)"),
        ("time", "'24:00'", "'24:00:00'"),
        ("timestamp", "'2026-03-04 05:06:10'", "datetime.datetime(2026, 3, 4, 5, 6, 10)"),
        ("timestamp", "'infinity'", "'infinity'"),
        ("timestamptz", "'2026-03-04 05:06+01'", "datetime.datetime(2026, 3, 4, 4, 6, tzinfo=datetime.timezone.utc)"),
        ("interval", "'1 month'", "'P1M'"),
        ("json", r#"'{"b":[12.50,1e400,18446744073709551616]}'"#, "{'b': [12.50, 1e400, 18446744073709551616]}"),
        ("json", r#"'["\ud800"]'"#, r"['\ud800']"),
        ("jsonb", "'1e5000'", huge.as_str()),
        ("int[]", "'{{1,NULL}}'", "[[1, None]]"),
    ];
    let columns: Vec<_> =
        cases.iter().enumerate().map(|(nth, (kind, value, _))| format!("({value})::{kind} AS c{nth}")).collect();
    for table in ["plain", "rebuilt", "seen"] {
        db.sql(&format!("CREATE TABLE {table} AS SELECT {}", columns.join(", ")));
        db.sql(&format!("ALTER TABLE {table} ADD PRIMARY KEY (c0)"));
    }
    pipeline.catch_up();
    // As text, since no parser here keeps all of these exact.
    let output = pipeline.read(OUTPUT);
    let after = |table: &str| {
        let line = output.lines().find(|line| line.contains(&format!(r#""read","schema":"public","table":"{table}""#)));
        line.unwrap().split_once(r#""after":"#).unwrap().1.split_once(r#","omitted":"#).unwrap().0
    };
    assert!(after("plain").contains(r#""c16":{"b":[12.50,1e400,18446744073709551616]}"#), "{}", after("plain"));
    assert_eq!(after("rebuilt"), after("plain"));
    let (untouched, seen) = after("seen").strip_suffix('}').unwrap().split_once(r#","found":"#).unwrap();
    assert_eq!(format!("{untouched}}}"), after("plain"));
    let expected: Value = cases.iter().enumerate().map(|(nth, case)| (format!("c{nth}"), case.2)).collect();
    assert_eq!(serde_json::from_str::<Value>(seen).unwrap(), expected);
}

/// A document is edited in place, and what is computed from an omitted one is omitted too.
fn edits(db: &Server, pipeline: &mut Pipeline, _: &str) {
    db.sql("CREATE TABLE documents (id int PRIMARY KEY, n int, doc jsonb)");
    db.sql("ALTER TABLE documents ALTER doc SET STORAGE EXTERNAL");
    pipeline.catch_up();
    db.sql(r#"INSERT INTO documents VALUES (1, 1, '{"flag": 1, "price": 1.10}')"#);
    db.sql("INSERT INTO documents VALUES (2, 1, jsonb_build_object('long', repeat('x', 9000)))");
    db.sql("UPDATE documents SET n = 2 WHERE id = 2");
    pipeline.catch_up();
    assert!(pipeline.read(OUTPUT).contains(r#""after":{"id":1,"n":1,"doc":{"flag":true,"price":1.10},"found":2}"#));
    let update = pipeline.events().pop().unwrap();
    assert_eq!([&update["after"], &update["omitted"]], [&json!({"id": 2, "n": 2}), &json!(["doc", "found"])]);
}

fn shapes(db: &Server, pipeline: &mut Pipeline, _: &str) {
    db.sql("CREATE TABLE orders (id int PRIMARY KEY, price numeric, card text); CREATE TABLE hidden (LIKE orders)");
    db.sql("ALTER TABLE hidden ADD PRIMARY KEY (id)");
    pipeline.catch_up();
    db.sql("INSERT INTO hidden VALUES (1); INSERT INTO orders VALUES (1, 10.00, '4111'), (2, 1, 'test')");
    db.sql("DELETE FROM orders WHERE id = 1; TRUNCATE orders, hidden");
    pipeline.catch_up();
    let row = json!({"id": 1, "net": "10.00", "gross": "15.000"});
    let changes = [("insert", row), ("delete", Value::Null), ("truncate", Value::Null)];
    let both = changes.iter().flat_map(|(op, row)| ["orders", "audit"].map(|table| json!([op, table, row])));
    assert_eq!(pipeline.rows(), both.collect::<Vec<_>>());
}

fn faults(db: &Server, pipeline: &mut Pipeline, section: &str) {
    db.sql("CREATE TABLE faulty (id int PRIMARY KEY, fault text)");
    pipeline.catch_up();
    db.sql("INSERT INTO faulty VALUES (1, 'raise'), (2, 'none'), (3, 'reject'), (4, 'misfit'), (5, 'unknown')");
    let words =
        ["public.faulty", "ZeroDivisionError: division by zero", "File \"plugin.py\", line", "return 1 / parts"];
    pipeline.try_catch_up().fails(1, &words).never_shows(&["_rows.py"]);
    pipeline.transforms(&format!("{section}on-error = 'dead-letter'")).catch_up();
    assert_eq!(pipeline.ids("insert"), [2]);
    let letters = letters(pipeline);
    let first_lines: Vec<_> = letters.iter().map(|(id, reason)| (*id, reason.lines().next().unwrap())).collect();
    let expected = [
        (1, "ZeroDivisionError: division by zero"),
        (3, "not this one"),
        (4, "TypeError: the integer column `id` can't hold this int"),
        (5, "ValueError: public.faulty has no column `extra`; declare it in `columns`, or add it in `shape`"),
    ];
    assert_eq!(first_lines, expected);

    // A key that is read again, and now filtered out, must leave the copy.
    db.sql("UPDATE faulty SET fault = 'skip' WHERE id <> 2");
    pipeline.command(&["dead-letters", "replay"]).succeeds();
    pipeline.catch_up();
    assert_eq!(pipeline.ids("update"), [0; 0]);
    assert_eq!(pipeline.ids("delete"), [1, 3, 4, 5]);
}

/// Each run starts from the same saved memory, and must still get other random numbers.
fn world(db: &Server, pipeline: &mut Pipeline, _: &str) {
    db.sql("CREATE TABLE world (id int PRIMARY KEY)");
    pipeline.catch_up();
    for id in [1, 2] {
        db.sql(&format!("INSERT INTO world VALUES ({id})"));
        pipeline.catch_up().logs(&["WARN", &format!("it has seen {id}")]);
    }
    let mut found = found(pipeline);
    let random: Vec<_> = found.iter_mut().map(|each| each.as_object_mut().unwrap().remove("random").unwrap()).collect();
    assert!((0..3).all(|source| random[0][source] != random[1][source]), "{random:?}");
    let (summer, page) = ("2026-06-30T22:00:00Z", "&lt;b&gt;");
    let expected = |rows| json!({"slept": true, "now": true, "rows": rows, "summer": summer, "page": page});
    assert_eq!(found, [expected(1), expected(2)]);
}

fn calls(db: &Server, pipeline: &mut Pipeline, section: &str) {
    let answer = json!({"text": "x".repeat(200_000)}).to_string();
    let api = Endpoint::serve(move |_| Response::new(200).header("x-answer", "42").body(answer.clone()));
    api.first(&[Reply::HangUp, Reply::Status(503), Reply::Status(404)]);
    db.sql("CREATE TABLE calls (id int PRIMARY KEY, text text); INSERT INTO calls VALUES (1, 'a&b=é#')");
    let (origin, place) = (api.origin(), api.address());
    let allow = format!("allow = {{ http = ['{place}'], env = ['REGION'] }}");
    pipeline.transforms(&format!("{section}on-error = 'retry'\nconfig.url = '{origin}'\n{allow}")).env("REGION", "eu");
    pipeline.try_catch_up().fails(1, &[&format!("{place} answered 404")]);
    pipeline.catch_up();
    assert_eq!(found(pipeline), [json!(["42", 200_000])]);
    let requests = api.requests();
    assert_eq!(requests.len(), 4);
    assert_eq!(requests[3].line, "POST /a%20b?q=a%26b%3D%C3%A9%23&n=1&n=2 HTTP/1.1");
    assert_eq!(requests[3].headers["x-region"], "eu");
    assert!(requests[3].body == "é".repeat(300_000));
}
