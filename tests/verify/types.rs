//! A value equals its copy and no other value, whichever database holds each.

use super::{STOPPED, verify};
use crate::copies::kit::{ALL_PAIRS, on_pairs, pick};

/// Each is a type, a value of it, and the nearest other value.
const MYSQL_TYPES: &[[&str; 3]] = &[
    ["tinyint(1)", "2", "1"],
    ["bigint unsigned", "18446744073709551615", "18446744073709551614"],
    ["decimal(30,4)", "-12345678901234567890123456.5", "-12345678901234567890123456.5001"],
    ["float", "0.1", "0.1001"],
    ["double", "0.30000000000000004", "0.3"],
    ["char(5)", "'ab'", "'aB'"],
    ["varchar(9)", "'é😀 '", "'é😀'"],
    ["text", "''", "NULL"],
    ["enum('low','high')", "'high'", "'low'"],
    ["set('r','w','x')", "'x,r'", "'x'"],
    ["binary(3)", "x'ff5c'", "x'ff5d'"],
    ["blob", "x'00ff'", "x'00ff00'"],
    ["bit(5)", "b'00101'", "b'00100'"],
    ["date", "'1000-01-02'", "'1000-01-03'"],
    ["datetime(3)", "'2026-03-04 05:06:10.12'", "'2026-03-04 05:06:10.012'"],
    ["timestamp(6)", "'2026-03-04 05:06:00+02:00'", "'2026-03-04 05:06:00+01:00'"],
    ["time(1)", "'-838:59:58.5'", "'838:59:58.5'"],
    ["year", "2155", "2154"],
    ["json", r#"'{"n": 9007199254740993, "aa": [1.5]}'"#, r#"'{"n": 9007199254740992, "aa": [1.5]}'"#],
];

const POSTGRES_TYPES: &[[&str; 3]] = &[
    ["boolean", "true", "false"],
    ["bigint", "9223372036854775807", "9223372036854775806"],
    ["numeric", "1.250", "1.2501"],
    ["real", "0.1", "0.1001"],
    ["double precision", "0.30000000000000004", "0.3"],
    ["char(5)", "'ab'", "'aB'"],
    ["varchar(9)", "'é😀 '", "'é😀'"],
    ["text", "''", "NULL"],
    ["bytea", r"'\x00ff5c'", r"'\x00ff5c00'"],
    ["date", "'1000-01-02'", "'1000-01-03'"],
    ["time", "'10:00:00'", "'10:00:00.000001'"],
    ["timestamp", "'2026-03-04 05:06:10.12'", "'2026-03-04 05:06:10.012'"],
    ["timestamptz", "'1926-03-04 05:06:00+02'", "'1926-03-04 05:06:00+01'"],
    ["interval", "'14 months 3 days'", "'14 months 4 days'"],
    ["uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A12'"],
    ["json", r#"'{"bb":9007199254740993,  "a":1}'"#, r#"'{"bb":9007199254740992,  "a":1}'"#],
    ["jsonb", "'null'", "NULL"],
    ["integer[]", "'{{1,NULL},{3,4}}'", "'{1,NULL,3,4}'"],
    ["text[]", r#"'{"a,b",é}'"#, "'{a,b,é}'"],
    ["inet", "'192.0.2.1'", "'192.0.2.2'"],
];

#[test]
fn values_of_every_type_equal_their_copies_and_differ_from_their_neighbours() {
    on_pairs(&ALL_PAIRS, |source, _, pipeline| {
        let types = pick(source, POSTGRES_TYPES, MYSQL_TYPES);
        let columns: String = types.iter().enumerate().map(|(at, [kind, ..])| format!(", c{at} {kind}")).collect();
        let values: String = types.iter().map(|[_, value, _]| format!(", {value}")).collect();
        let rows: Vec<_> = (0..types.len()).map(|at| format!("({}{values})", 10 + at)).collect();
        source.sql(&format!(
            "CREATE TABLE typed (id int PRIMARY KEY{columns});
             INSERT INTO typed VALUES {}; INSERT INTO typed (id) VALUES (1)",
            rows.join(", ")
        ));
        pipeline.catch_up();
        let count = format!("typed: {} at the source", types.len() + 1);
        assert_eq!(
            verify(pipeline, source, 0),
            [format!("{count}, 0 differing").as_str(), "tables: 1 equal, 0 different, 0 not compared"]
        );

        let change = |at: usize| format!("UPDATE typed SET c{at} = {} WHERE id = {};", types[at][2], 10 + at);
        source.sql(&(0..types.len()).map(change).collect::<String>());
        let mut expected: Vec<_> =
            (0..types.len()).map(|at| format!(r#"typed {{"id":{}}} different"#, 10 + at)).collect();
        expected.push(format!("{count}, {} differing", types.len()));
        expected.extend(["tables: 0 equal, 1 different, 0 not compared", STOPPED].map(String::from));
        assert_eq!(verify(pipeline, source, 1), expected);
    });
}
