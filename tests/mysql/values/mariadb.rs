//! What only MariaDB has.

use fastrand::Rng;
use serde_json::json;

use super::Capture;
use crate::support::{Kind, Server};

#[test]
fn uuids_and_addresses_are_the_servers_text() {
    let db = Server::shared(Kind::Mariadb);
    let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(10));
    // Zeros decide how an address is shortened, and the log leaves them off a value's end.
    let mut bytes = |pairs: usize| {
        let pairs = (0..pairs).map(|_| [0, 0, 0, 0xffff, rng.u16(..256), rng.u16(..)][rng.usize(..6)]);
        pairs.map(|pair| format!("{pair:04x}")).collect::<String>()
    };
    let types = [("uuid".into(), 8), ("inet4".into(), 2), ("inet6".into(), 8)];
    capture.fill("t", &types, 600, |&pairs, row| match row % 6 {
        0 if pairs == 8 => format!("x'00000000000000000000{}'", bytes(3)),
        _ => format!("x'{}'", bytes(pairs)),
    });
    capture.sql("CREATE TABLE versions (id int PRIMARY KEY, v uuid)");
    capture
        .insert("versions", (0..=255).map(|n| format!("'0a1b2c3d-4e5f-{:x}a6b-{:x}c7d-9e0f1a2b3c4d'", n / 16, n % 16)));
    capture.gives_what_select_does();
}

#[test]
fn json_is_a_string_as_it_was_written() {
    let db = Server::shared(Kind::Mariadb);
    let mut capture = Capture::start(&db);
    capture.sql(r#"CREATE TABLE t (id int PRIMARY KEY, j json); INSERT INTO t VALUES (1, '{"b": 1.0,  "é": []}')"#);
    capture.gives(&json!({"t": [{"id": 1, "j": r#"{"b": 1.0,  "é": []}"#}]}).to_string());
}

#[test]
fn compressed_columns_give_their_plain_values() {
    let db = Server::shared(Kind::Mariadb);
    let mut capture = Capture::start(&db);
    let types = ["varchar(254)", "varchar(255)", "varchar(9000)", "varbinary(9000)", "tinytext", "text", "longblob"];
    let types = types
        .map(|name| format!("{name} COMPRESSED"))
        .into_iter()
        .chain(["mediumtext COMPRESSED CHARSET utf16".into()]);
    let types: Vec<_> = types.map(|name| (name, ())).collect();
    for wrap in ["OFF", "ON"] {
        capture.sql(&format!("SET column_compression_zlib_wrap = {wrap}"));
        // Values under 100 bytes are stored as they are.
        capture.fill(&format!("wrap_{wrap}"), &types, 6, |(), row| {
            format!("REPEAT('é ', {})", [0, 1, 33, 60, 200, 40000][row])
        });
    }
    capture.gives_what_select_does();
}

#[test]
fn only_the_current_rows_of_a_system_versioned_table_count() {
    let db = Server::shared(Kind::Mariadb);
    db.sql("CREATE TABLE early (id int PRIMARY KEY, v int) WITH SYSTEM VERSIONING");
    let mut capture = Capture::start(&db);
    capture.sql(
        "CREATE TABLE late (id int PRIMARY KEY, v int) WITH SYSTEM VERSIONING;
         CREATE TABLE altered (id int PRIMARY KEY, v int);
         ALTER TABLE altered ADD SYSTEM VERSIONING",
    );
    for table in ["early", "late", "altered"] {
        capture.sql(&format!(
            "INSERT INTO {table} VALUES (1, 0), (2, 0), (3, 0), (4, 0);
             UPDATE {table} SET v = 1 WHERE id < 3;
             DELETE FROM {table} WHERE id IN (2, 3);
             INSERT INTO {table} VALUES (3, 2);
             DELETE HISTORY FROM {table};
             REPLACE INTO {table} VALUES (4, 3)"
        ));
    }
    let rows = json!([{"id": 1, "v": 1}, {"id": 3, "v": 2}, {"id": 4, "v": 3}]);
    capture.gives(&json!({"early": rows, "late": rows, "altered": rows}).to_string());
}
