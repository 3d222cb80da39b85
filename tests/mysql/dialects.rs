//! Rare syntax and settings are followed from the log alone, to the definition that the catalog has.

use serde_json::json;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, caught_up, events_from, on, outline, pick};
use crate::support::{Kind, Pipeline, Server};

const PLAIN: &str = "CREATE TABLE $t (id int PRIMARY KEY, a int, s text) CHARSET latin1;";

/// Each case makes the table `$t`, which must take a row that has only an `id`.
fn are_followed(db: &Server, cases: &[impl AsRef<str>]) {
    let pipeline = caught_up(db);
    let mut expected = Vec::new();
    for (at, case) in cases.iter().enumerate() {
        let (table, case) = (format!("t{at}"), case.as_ref());
        println!("{table}: {case}");
        db.sql(&case.replace("$t", &table));
        db.sql(&format!("SET sql_mode = ''; INSERT INTO {table} (id) VALUES (1)"));
        expected.push(json!(["insert", table]));
    }
    pipeline.catch_up().never_shows(&["differs from the catalog", "from the catalog, with a snapshot"]);
    let rows = |pipeline: &Pipeline| {
        let mut events = pipeline.events();
        events.retain(|event| event["op"] != "schema");
        events
    };
    assert_eq!(pick(&rows(&pipeline), &["op", "table"]), expected);

    let [logged, read] = [pipeline, caught_up(db)].map(|pipeline| {
        let mut rows = pick(&rows(&pipeline), &["table", "key", "after"]);
        rows.sort_by_key(|row| row[0].to_string());
        rows
    });
    assert_eq!(logged, read, "the log and a snapshot disagree");
}

fn altered(change: &str) -> String {
    format!("{PLAIN} ALTER TABLE $t {change}")
}

#[test]
fn rare_declarations_are_followed() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let mut cases = [
            "ADD c int AUTO_INCREMENT NULL UNIQUE",
            "ADD c int NULL AUTO_INCREMENT UNIQUE",
            "ADD c text(0), ADD d blob(0)",
            "MODIFY s text, CONVERT TO CHARACTER SET utf8mb4",
            "MODIFY s tinytext, ADD c text, CONVERT TO CHARACTER SET utf8mb4",
        ]
        .map(altered)
        .to_vec();
        cases.push("CREATE TABLE $t (id int AUTO_INCREMENT NULL, UNIQUE (id))".into());
        are_followed(&Server::shared(kind), &cases);
    });
}

#[test]
fn mariadbs_own_declarations_are_followed() {
    let mut cases = [
        "ADD c int DEFAULT CASE WHEN a > 0 THEN 1 ELSE CASE a WHEN 0 THEN 2 ELSE 3 END END NOT NULL",
        "ADD c date DEFAULT {d '2020-01-01'} NOT NULL",
        "ADD c int DEFAULT @@server_id",
        r"ADD c int DEFAULT \N",
        "ADD c double(0, 0)",
    ]
    .map(altered)
    .to_vec();
    cases.extend([
        format!(r#"{PLAIN} SET STATEMENT sql_mode = 'ANSI_QUOTES' FOR ALTER TABLE $t ADD c enum("a")"#),
        format!(r#"{PLAIN} SET sql_mode = ANSI_QUOTES; SET STATEMENT sql_mode = '' FOR ALTER TABLE "$t" ADD c int"#),
        format!("CREATE SEQUENCE IF NOT EXISTS counter; SELECT NEXTVAL(counter); {PLAIN}"),
    ]);
    are_followed(&Server::shared(Kind::Mariadb), &cases);
}

#[test]
fn a_hashed_unique_index_is_not_the_key_where_there_is_a_plain_one() {
    let cases = [
        altered("DROP PRIMARY KEY, MODIFY s text NOT NULL, ADD UNIQUE (s), ADD UNIQUE (id)"),
        altered("DROP PRIMARY KEY, MODIFY s varchar(4000) CHARSET utf8mb4 NOT NULL, ADD UNIQUE (s), ADD UNIQUE (id)"),
        altered("DROP PRIMARY KEY, MODIFY a int NOT NULL, ADD UNIQUE (a) USING HASH, ADD UNIQUE (id)"),
        "CREATE TABLE $t (b blob NOT NULL UNIQUE, id int NOT NULL UNIQUE)".into(),
        "CREATE TABLE $t (id int PRIMARY KEY, b varbinary(9) UNIQUE); ALTER TABLE $t MODIFY b tinyblob".into(),
        "CREATE TABLE $t (b varbinary(9) NOT NULL UNIQUE, id int NOT NULL UNIQUE);
         ALTER TABLE $t MODIFY b tinyblob NOT NULL"
            .into(),
    ];
    are_followed(&Server::shared(Kind::Mariadb), &cases);
}

#[test]
fn a_generated_invisible_key_stays_the_first_column() {
    let cases = ["ADD c text FIRST", "MODIFY s text FIRST"].map(|change| {
        format!(
            "SET sql_generate_invisible_primary_key = ON; CREATE TABLE $t (id int, s text); ALTER TABLE $t {change}"
        )
    });
    are_followed(&Server::shared(MYSQL), &cases);
}

#[test]
fn a_table_that_is_created_from_a_query_keeps_its_backslashes_whatever_the_sql_mode() {
    on(FLAVOURS, |kind| {
        let case = r"SET sql_mode = NO_BACKSLASH_ESCAPES;
            CREATE TABLE $t (e enum('a\b', 'c') DEFAULT 'a\b', s varchar(9) DEFAULT 'x\y') SELECT 0 AS id LIMIT 0";
        are_followed(&Server::shared(kind), &[case]);
    });
}

#[test]
fn utf8_has_four_bytes_where_old_mode_says_so() {
    let db = Server::with(Kind::Mariadb, &["old-mode="]);
    let cases = [
        "CREATE TABLE $t (id int PRIMARY KEY, s varchar(5) DEFAULT 'é') CHARSET utf8",
        "CREATE TABLE $t (id int PRIMARY KEY, s varchar(5) COLLATE utf8_bin, n nchar(5), o char(5) CHARSET utf8mb3)",
    ];
    are_followed(&db, &cases);
}

#[test]
fn a_key_without_overlaps_causes_no_snapshot_under_full_row_metadata() {
    let db = Server::with(Kind::Mariadb, &["binlog-row-metadata=FULL"]);
    db.sql("CREATE TABLE t (id int, s date, e date, PERIOD FOR p (s, e), PRIMARY KEY (id, p WITHOUT OVERLAPS))");
    let pipeline = caught_up(&db);
    for id in 1..=2 {
        let events = events_from(&db, &pipeline, &format!("INSERT INTO t VALUES ({id}, '2020-01-01', '2021-01-01')"));
        assert_eq!(outline(&events), [json!(["insert", "t", {"id": id, "s": "2020-01-01", "e": "2021-01-01"}])]);
    }
}

#[test]
fn names_and_globs_match_in_any_case_under_lower_case_table_names() {
    on([Kind::Mariadb, Kind::Mysql(57)], |kind| {
        let db = Server::with(kind, &["lower-case-table-names=1"]);
        db.sql(
            "CREATE TABLE Orders (id int PRIMARY KEY); CREATE TABLE OrderKeys LIKE ORDERS;
             CREATE TABLE ΟΔΟΣ LIKE orders",
        );
        let mut pipeline = Pipeline::new(&db);
        pipeline.source("tables", "['Shop.Order*', 'shop.ΟΔΟΣ']").source("exclude", "['SHOP.*Keys']").catch_up();
        let earlier = pipeline.events().len();
        db.sql(
            "ALTER TABLE SHOP.ORDERS ADD c int; INSERT INTO oRDERS VALUES (1, 2); INSERT INTO OrderKeys VALUES (1);
             ALTER TABLE ΟΔΟΣ ADD d int; INSERT INTO ΟΔΟΣ VALUES (3, 4)",
        );
        pipeline.catch_up().never_shows(&["differs from the catalog"]);
        assert_eq!(
            outline(&pipeline.events()[earlier..]),
            [
                json!(["schema", "orders", ["id", "c"], null, null]),
                json!(["insert", "orders", {"id": 1, "c": 2}]),
                json!(["schema", "οδοσ", ["id", "d"], null, null]),
                json!(["insert", "οδοσ", {"id": 3, "d": 4}]),
            ]
        );
    });
}
