//! MySQL's binary JSON. MariaDB's `JSON` is text.

use fastrand::Rng;

use super::Capture;
use crate::support::{Kind, Server};

const SERVERS: [Kind; 3] = [Kind::Mysql(57), Kind::Mysql(80), Kind::Mysql(84)];

/// Values that JSON's own syntax can't give.
const OPAQUE: [&str; 12] = [
    "-1200.50",
    "0.000",
    "12345678901234567890123456789012345.123456789012345678901234567890",
    "DATE '2026-03-04'",
    "TIME '-838:59:58.5'",
    "TIME '00:00:00'",
    "TIMESTAMP '0001-03-04 05:06:07.000120'",
    "CAST('9999-12-31 23:59:59' AS DATETIME)",
    "x'00ff10'",
    "x''",
    "CAST(REPEAT('long', 40) AS BINARY)",
    "CAST(7 AS UNSIGNED)",
];

#[test]
fn random_documents_are_what_select_shows() {
    for db in SERVERS.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(8));
        // Past 64 kB, a document has wider offsets and holds more kinds of value in line.
        let padding = |row| if row % 50 == 0 { 70000 } else { 0 };
        capture.fill("t", &[("json".into(), ())], 400, |(), row| match row % 5 {
            0 => format!("JSON_ARRAY(REPEAT('x', {}), {})", padding(row), list(&mut rng, 20, |rng| value(rng, 1))),
            1 => format!(
                "JSON_OBJECT('pad', REPEAT('x', {}), {})",
                padding(row - 1),
                list(&mut rng, 20, |rng| member(rng, 1))
            ),
            _ => format!("JSON_EXTRACT(JSON_ARRAY({}), '$[0]')", value(&mut rng, 4)),
        });
        capture.gives_what_select_does();
    }
}

#[test]
fn values_of_other_columns_inside_a_document_are_what_select_shows() {
    for db in SERVERS.map(Server::shared) {
        let mut capture = Capture::start(&db);
        capture.sql(
            "CREATE TABLE t (id int PRIMARY KEY, b bit(9), y year, ts timestamp(3) NULL, f float, v varbinary(4),
                 l blob, e enum('é'), p point, j json);
             INSERT INTO t VALUES (1, 257, 2026, '2026-03-04 05:06:07.12', 0.1, 'ab', 'cd', 1, POINT(1, 2), NULL);
             UPDATE t SET j = JSON_ARRAY(b, y, ts, f, v, l, e, p)",
        );
        capture.gives_what_select_does();
    }
}

#[test]
fn partial_updates_give_the_whole_new_document() {
    let paths =
        ["$.a", "$.new", "$.list[0]", "$.list[2]", "$.list[9]", "$.list[last]", r#"$."two words""#, r#"$."é😀".b"#];
    for db in [Kind::Mysql(80), Kind::Mysql(84)].map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(9));
        // The padding makes a difference smaller than the document, without which the server logs the document.
        let document = |rng: &mut Rng| {
            let [a, b, c, d, e] = [(); 5].map(|()| value(rng, 2));
            format!(
                "JSON_OBJECT('pad', REPEAT('x', 2000), 'a', {a}, 'list', JSON_ARRAY({b}, 1, {c}), 'two words', {d},
                     'é😀', JSON_OBJECT('b', {e}))"
            )
        };
        capture.sql("CREATE TABLE t (id int PRIMARY KEY, one json, n int, other json)");
        capture.insert("t", (0..150).map(|_| format!("{}, 0, {}", document(&mut rng), document(&mut rng))));

        let mut edits = |column: &str| {
            (0..rng.u8(..4)).fold(column.to_owned(), |inner, _| match (rng.choice(paths).unwrap(), rng.u8(..4)) {
                (path, 0) => format!("JSON_REMOVE({inner}, '{path}')"),
                (path, 1) => format!("JSON_REPLACE({inner}, '{path}', {})", value(&mut rng, 1)),
                (path, _) => format!("JSON_SET({inner}, '{path}', {})", value(&mut rng, 1)),
            })
        };
        let updates = (1..=150).map(|id| {
            format!("UPDATE t SET one = {}, n = 1, other = {} WHERE id = {id}", edits("one"), edits("other"))
        });
        capture
            .sql(&format!("SET binlog_row_value_options = PARTIAL_JSON; {}", updates.collect::<Vec<_>>().join(";\n")));
        assert!(capture.sql("SHOW BINLOG EVENTS").contains("Update_rows_partial"));
        capture.gives_what_select_does();
    }
}

/// An SQL expression for a value inside a document.
fn value(rng: &mut Rng, depth: u8) -> String {
    match rng.u8(..if depth == 0 { 8 } else { 12 }) {
        0 => rng.choice(["NULL", "TRUE", "FALSE", "JSON_ARRAY()", "JSON_OBJECT()"]).unwrap().into(),
        1 => format!("CAST('{}' AS JSON)", rng.i64(..) >> rng.u8(..64)),
        2 => {
            let edge = (1_i128 << rng.choice([15, 16, 31, 32, 63, 64]).unwrap()) - rng.i128(0..2);
            format!("CAST('{}' AS JSON)", if rng.bool() { edge } else { -edge })
        }
        3 => format!("{:e}", Some(f64::from_bits(rng.u64(..))).filter(|number| number.is_finite()).unwrap_or(0.0)),
        4 => format!("{}e{}", rng.i16(-999..1000), rng.i8(-20..25)),
        5 => rng.choice(OPAQUE).unwrap().into(),
        6 | 7 => string(rng),
        8 | 9 => format!("JSON_ARRAY({})", list(rng, 4, |rng| value(rng, depth - 1))),
        _ => format!("JSON_OBJECT({})", list(rng, 4, |rng| member(rng, depth - 1))),
    }
}

fn member(rng: &mut Rng, depth: u8) -> String {
    format!("{}, {}", string(rng), value(rng, depth))
}

fn list(rng: &mut Rng, longest: u8, item: impl Fn(&mut Rng) -> String) -> String {
    (0..rng.u8(1..=longest)).map(|_| item(rng)).collect::<Vec<_>>().join(", ")
}

fn string(rng: &mut Rng) -> String {
    let alphabet = [
        'a', 'b', ' ', ',', ':', '"', '\\', '/', '\0', '\u{8}', '\u{c}', '\n', '\u{1f}', '\u{7f}', 'é', '\u{2028}',
        '😀',
    ];
    let length = if rng.u8(..20) == 0 { 150 } else { rng.usize(..6) };
    format!("_utf8mb4 x'{}'", hex::encode((0..length).map(|_| rng.choice(alphabet).unwrap()).collect::<String>()))
}
