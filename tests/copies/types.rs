//! The types that created columns get, and their values from a snapshot and from the log.

use super::kit::{ALL_PAIRS, SAME_KIND, assert_copied, key, on_pairs, pick, query, types};
use crate::support::Server;

/// A type, a value of it, the type on the other kind of server, and how that server prints the value.
type Mapping = [&'static str; 4];

const FROM_MYSQL: &[Mapping] = &[
    ["tinyint(1)", "-128", "smallint", "-128"],
    ["tinyint unsigned", "255", "smallint", "255"],
    ["smallint", "-32768", "smallint", "-32768"],
    ["smallint unsigned", "65535", "integer", "65535"],
    ["mediumint unsigned", "16777215", "integer", "16777215"],
    ["int", "-2147483648", "integer", "-2147483648"],
    ["int unsigned", "4294967295", "bigint", "4294967295"],
    ["bigint", "-9223372036854775808", "bigint", "-9223372036854775808"],
    ["bigint unsigned", "18446744073709551615", "numeric(20,0)", "18446744073709551615"],
    ["decimal(30,4)", "-12345678901234567890123456.5", "numeric(30,4)", "-12345678901234567890123456.5000"],
    ["float", "0.1", "real", "0.1"],
    ["double", "0.30000000000000004", "double precision", "0.30000000000000004"],
    ["char(5)", "'ab'", "character varying(5)", "ab"],
    ["varchar(9)", "'é😀 '", "character varying(9)", "é😀 "],
    ["text", r"'\\N ''a'''", "text", r"\N 'a'"],
    ["enum('low','high')", "'high'", "text", "high"],
    ["set('r','w','x')", "'x,r'", "text", "r,x"],
    ["binary(3)", "x'ff5c'", "bytea", r"\xff5c00"],
    ["blob", "x'00ff'", "bytea", r"\x00ff"],
    ["point", "POINT(1, 2)", "bytea", r"\x000000000101000000000000000000f03f0000000000000040"],
    ["bit(5)", "b'00101'", "bit(5)", "00101"],
    ["date", "'1000-01-02'", "date", "1000-01-02"],
    ["datetime(3)", "'2026-03-04 05:06:07.12'", "timestamp(3) without time zone", "2026-03-04 05:06:07.12"],
    ["timestamp(6)", "'2026-03-04 05:06:07.5+02:00'", "timestamp(6) with time zone", "2026-03-04 03:06:07.5+00"],
    ["time", "'-838:59:59'", "interval", "-838:59:59"],
    ["year", "2155", "smallint", "2155"],
    ["json", r#"'{"n": 9007199254740993, "a": [null]}'"#, "jsonb", r#"{"a": [null], "n": 9007199254740993}"#],
];

const FROM_POSTGRES: &[Mapping] = &[
    ["boolean", "true", "tinyint(1)", "1"],
    ["smallint", "-32768", "smallint", "-32768"],
    ["integer", "2147483647", "int", "2147483647"],
    ["bigint", "9223372036854775807", "bigint", "9223372036854775807"],
    ["numeric(30,4)", "-12345678901234567890123456.5", "decimal(30,4)", "-12345678901234567890123456.5000"],
    ["numeric", "1.25", "decimal(65,30)", "1.250000000000000000000000000000"],
    ["real", "0.1", "float", "0.1"],
    ["double precision", "0.30000000000000004", "double", "0.30000000000000004"],
    ["varchar(9)", "'é😀 '", "varchar(9)", "é😀 "],
    ["text", r"'\N ''a'''", "longtext", r"\N 'a'"],
    ["bytea", r"'\x00ff5c'", "longblob", "00FF5C"],
    ["date", "'1000-01-02'", "date", "1000-01-02"],
    ["time", "'24:00:00'", "time(6)", "24:00:00.000000"],
    ["timestamp", "'9999-12-31 23:59:59.999999'", "datetime(6)", "9999-12-31 23:59:59.999999"],
    ["timestamptz", "'1926-03-04 05:06:07.5+02'", "datetime(6)", "1926-03-04 03:06:07.500000"],
    ["uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "char(36)", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    ["json", r#"'{"n":9007199254740993}'"#, "json", r#"{"n": 9007199254740993}"#],
    ["jsonb", "'null'", "json", "null"],
    ["integer[]", "'{{1,NULL},{3,4}}'", "json", "[[1, null], [3, 4]]"],
    ["text[]", r#"'{"a,b",é}'"#, "json", r#"["a,b", "é"]"#],
    ["inet", "'192.0.2.1'", "longtext", "192.0.2.1"],
    ["interval", "'14 months 3 days'", "longtext", "P1Y2M3D"],
];

/// `column|id|value` for each value in `typed`. MySQL's bytes are in hex.
fn values(db: &Server) -> Vec<String> {
    let select = |column: &String| {
        let (name, kind) = column.split_once('|').filter(|&(name, _)| name != "id")?;
        let is_binary = db.kind().is_mysql() && ["blob", "binary", "bit", "point"].iter().any(|it| kind.contains(it));
        Some(format!("SELECT '{name}', id, {}({name}) FROM typed;", if is_binary { "HEX" } else { "" }))
    };
    query(db, &types(db, "typed").iter().filter_map(select).collect::<String>())
}

#[test]
fn each_column_gets_a_faithful_type_and_keys_that_differ_stay_apart() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        let mappings = pick(source, FROM_POSTGRES, FROM_MYSQL);
        let columns = || mappings.iter().enumerate().map(|(number, mapping)| (format!("c{number:02}"), mapping));
        let definitions: String = columns().map(|(name, [kind, ..])| format!(", {name} {kind}")).collect();
        let literals: String = mappings.iter().map(|[_, literal, ..]| format!(", {literal}")).collect();
        source.sql(&format!(
            "CREATE TABLE typed (id smallint PRIMARY KEY{definitions}); INSERT INTO typed VALUES (1{literals});
             CREATE TABLE words (word {} PRIMARY KEY); INSERT INTO words VALUES ('a'), ('A'), ('a '), ('ä')",
            pick(source, "text", "varchar(9) COLLATE utf8mb4_0900_bin")
        ));
        pipeline.catch_up();
        source.sql(&format!(
            "INSERT INTO typed VALUES (2{literals}); INSERT INTO typed (id) VALUES (3);
             INSERT INTO words VALUES ('Ä'), ('a  '); DELETE FROM words WHERE word = 'a'"
        ));
        pipeline.catch_up();

        if source.kind() == copy.kind() {
            assert_eq!(types(copy, "typed"), types(source, "typed"));
            assert_eq!(values(copy), values(source));
        } else {
            let kinds = columns().map(|(name, [_, _, kind, _])| format!("{name}|{kind}"));
            assert_eq!(types(copy, "typed"), kinds.chain(["id|smallint".to_owned()]).collect::<Vec<_>>());
            let rows = columns().flat_map(|(name, [.., value])| {
                [format!("{name}|1|{value}"), format!("{name}|2|{value}"), format!("{name}|3|NULL")]
            });
            assert_eq!(values(copy), rows.collect::<Vec<_>>());
        }
        assert_eq!([key(copy, "typed"), key(copy, "words")], [["id"], ["word"]]);
        assert_eq!(query(copy, "SELECT word FROM words"), ["A", "a ", "a  ", "Ä", "ä"]);
    });
}

/// One odd value would send all its neighbours as text, so each kind of row has a table of its own.
#[test]
fn ordinary_values_in_postgres_binary_form_and_odd_ones_as_text_arrive_unchanged() {
    on_pairs(&SAME_KIND[..1], |source, copy, pipeline| {
        source.sql(
            "SELECT setseed(0.5);
             CREATE TABLE plain AS SELECT n AS id, (n * 31 - 32768)::int2 AS small, (random() * 9e18)::int8 * sign AS big,
                 round((sign * random() * 10 ^ (n % 23 - 9))::numeric, n % 14) AS exact, random()::real AS single,
                 sign * random() * 10 ^ (n % 600 - 300) AS double, n % 2 = 0 AS truth, md5(n::text)::uuid AS uuid,
                 date '0001-01-01' + n * 1826 AS early, date '1999-06-01' + n AS daily,
                 timestamp '1890-01-01' + n * interval '40 days 1:01:01.0101' AS moment,
                 timestamptz '9999-12-31 23:59:59.999999Z' - n * interval '1.00001 s' AS late,
                 sha256(n::text::bytea) AS bytes, E'é\\t\\\\' || n AS text, 'x'::char(3) AS padded,
                 jsonb_build_array(n, 1.50) AS document, NULL::int AS nothing
             FROM generate_series(1, 2000) n, LATERAL (SELECT 1 - n % 2 * 2) AS signs (sign);
             CREATE TABLE odd AS TABLE plain LIMIT 3;
             UPDATE odd SET big = -9223372036854775808, exact = 'NaN', late = 'infinity' WHERE id = 3;
             ALTER TABLE plain ADD PRIMARY KEY (id); ALTER TABLE odd ADD PRIMARY KEY (id)",
        );
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}
