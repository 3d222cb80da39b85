//! A value has its own type in the files and is exact, or its row is rejected.

use super::kit::{current, duck, folder_sink, lake, log};
use crate::support::{Kind, Pipeline, Server, parse_lines};

/// The source's type and literal, and DuckDB's type and text.
type Case = (&'static str, &'static str, &'static str, &'static str);

const POSTGRES: &[Case] = &[
    ("boolean", "true", "BOOLEAN", "true"),
    ("smallint", "-32768", "SMALLINT", "-32768"),
    ("int", "2147483647", "INTEGER", "2147483647"),
    ("bigint", "-9223372036854775808", "BIGINT", "-9223372036854775808"),
    ("oid", "4294967295", "UINTEGER", "4294967295"),
    ("real", "0.1", "FLOAT", "0.1"),
    ("real", "'NaN'", "FLOAT", "nan"),
    ("float8", "'-Infinity'", "DOUBLE", "-inf"),
    ("numeric(6,2)", "-12.5", "DECIMAL(6,2)", "-12.50"),
    ("numeric(18,4)", "99999999999999.9999", "DECIMAL(18,4)", "99999999999999.9999"),
    ("numeric(38,1)", "-1234567890123456789012345.6", "DECIMAL(38,1)", "-1234567890123456789012345.6"),
    ("numeric(3,-2)", "12300", "DECIMAL(5,0)", "12300"),
    ("numeric(39,1)", "1.5", "VARCHAR", "1.5"),
    ("numeric", "1.50", "VARCHAR", "1.50"),
    ("text", "'naïve 🦆'", "VARCHAR", "naïve 🦆"),
    ("bytea", r"'\x00ff'", "BLOB", r"\x00\xFF"),
    ("date", "'0044-03-15 BC'", "DATE", "0044-03-15 (BC)"),
    ("date", "'12345-01-01'", "DATE", "12345-01-01"),
    ("time", "'23:59:59.999999'", "TIME", "23:59:59.999999"),
    ("timestamp", "'1969-12-31 23:59:59.12'", "TIMESTAMP", "1969-12-31 23:59:59.12"),
    ("timestamptz", "'2026-03-04 05:06:07+02'", "TIMESTAMP WITH TIME ZONE", "2026-03-04 03:06:07+00"),
    ("interval", "'1 day 2 hours'", "VARCHAR", "P1DT2H"),
    ("uuid", "'f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "UUID", "f0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", r#"'{"a":1.50}'"#, "JSON", r#"{"a":1.50}"#),
    ("int[]", "'{{1,NULL},{3,4}}'", "JSON", "[[1,null],[3,4]]"),
    ("int", "NULL", "INTEGER", ""),
];

const MYSQL: &[Case] = &[
    ("tinyint", "-128", "TINYINT", "-128"),
    ("tinyint unsigned", "255", "UTINYINT", "255"),
    ("mediumint", "-8388608", "INTEGER", "-8388608"),
    ("int unsigned", "4294967295", "UINTEGER", "4294967295"),
    ("bigint unsigned", "18446744073709551615", "UBIGINT", "18446744073709551615"),
    ("year", "2155", "SMALLINT", "2155"),
    ("decimal(10,2) unsigned", "12.5", "DECIMAL(10,2)", "12.50"),
    ("time", "'-838:59:59'", "VARCHAR", "-838:59:59"),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "TIMESTAMP", "9999-12-31 23:59:59.999999"),
    ("varbinary(4)", "x'00ff'", "BLOB", r"\x00\xFF"),
    ("bit(5)", "b'101'", "VARCHAR", "00101"),
    ("enum('a','b')", "'b'", "VARCHAR", "b"),
];

/// Has one row come by the snapshot, and one by the log.
fn assert_typed(db: &Server, cases: &[Case]) -> Pipeline {
    let columns: String = cases.iter().enumerate().map(|(at, case)| format!(", c{at} {}", case.0)).collect();
    let values: String = cases.iter().map(|case| format!(", {}", case.1)).collect();
    db.sql(&format!("CREATE TABLE typed (id int PRIMARY KEY{columns})"));
    let pipeline = lake(db);
    for id in [1, 2] {
        db.sql(&format!("INSERT INTO typed VALUES ({id}{values})"));
        pipeline.catch_up();
    }
    let log = log(&format!("{}/typed", db.schema()));
    let queries: String = (0..cases.len()).map(|at| format!("SELECT typeof(c{at}), c{at}::text FROM {log};")).collect();
    let expected = cases.iter().flat_map(|(_, _, kind, text)| vec![format!("{kind}|{text}"); 2]);
    assert_eq!(duck(pipeline.folder.path(), &queries), Vec::from_iter(expected));
    pipeline
}

/// Each dead letter's key and reason.
fn letters(pipeline: &Pipeline) -> Vec<(i64, String)> {
    let listed = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let parts = listed.iter().map(|letter| (&letter["event"]["key"]["id"], &letter["reason"]));
    parts.map(|(id, reason)| (id.as_i64().unwrap(), reason.as_str().unwrap().to_owned())).collect()
}

#[test]
fn postgresqls_values_keep_their_types() {
    assert_typed(&Server::start(), POSTGRES);
}

#[test]
fn mysqls_values_keep_their_types_and_a_zero_date_is_rejected() {
    let db = Server::with(Kind::Mariadb, &[]);
    let pipeline = assert_typed(&db, MYSQL);
    db.sql("SET sql_mode = ''; INSERT INTO typed (id, c8) VALUES (3, '0000-00-00 00:00:00')");
    pipeline.try_catch_up().fails(1, &["typed", "`c8` is a zero, impossible"]);
}

#[test]
fn a_value_that_parquet_lacks_stops_the_run_or_becomes_a_dead_letter_while_its_neighbours_arrive() {
    let db = Server::start();
    db.sql("CREATE TABLE prices (id int PRIMARY KEY, total numeric(6,2), due date, closes time)");
    let mut pipeline = lake(&db);
    pipeline.catch_up();
    db.sql(
        "INSERT INTO prices VALUES (1, 1.5, NULL, NULL), (2, 'NaN', NULL, NULL), (3, NULL, 'infinity', NULL),
                                   (4, NULL, NULL, '24:00'), (5, 5, '2026-03-04', '05:06')",
    );
    pipeline.try_catch_up().fails(1, &["prices", "`total` is NaN", "cast it to text"]);

    pipeline.sinks(&folder_sink("on-error = 'dead-letter'")).catch_up();
    let letters = letters(&pipeline);
    assert_eq!(Vec::from_iter(letters.iter().map(|letter| letter.0)), [2, 3, 4]);
    let reasons = ["`total` is NaN", "`due` is a zero, impossible, infinite", "`closes` is not a time of day"];
    assert!(letters.iter().zip(reasons).all(|(letter, reason)| letter.1.contains(reason)), "{letters:?}");
    assert_eq!(current(pipeline.folder.path(), "prices", Some("id")), ["1|1.50||", "5|5.00|2026-03-04|05:06:00"]);

    db.sql("UPDATE prices SET total = 2 WHERE id = 2");
    pipeline.catch_up();
    assert_eq!(current(pipeline.folder.path(), "prices", Some("id"))[1], "2|2.00||");
}
