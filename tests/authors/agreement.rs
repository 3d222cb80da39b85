//! What the Python and the JavaScript SDK must do alike. Each has a transform that does this, by the table's name:
//!
//! - `accounts` gains `made`, which is never set, and loses `card`. Its `email` goes into lower case, and a row's
//!   `note` can say `reject` or `leave out`.
//! - `prices` is copied to `copies`. Its `price` becomes `net`, and in the copy `cost`.

use serde_json::{Value, json};

use crate::support::{Kind, Pipeline, Server};

pub fn check(section: &str) {
    let db = Server::with(Kind::Mysql(84), &[]);
    db.sql("CREATE TABLE accounts (email varchar(20) PRIMARY KEY, note text, card text)");
    db.sql("CREATE TABLE spare LIKE accounts; CREATE TABLE prices (id int PRIMARY KEY, price decimal(5, 2))");
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&format!("{section}\non-error = 'dead-letter'")).catch_up();
    let mut seen = pipeline.events().len();
    let mut after = |sql: &str| -> Vec<Value> {
        db.sql(sql);
        pipeline.catch_up();
        let new = pipeline.events().split_off(seen);
        seen += new.len();
        new
    };
    let outline = |events: Vec<Value>| -> Value {
        let rows = events.iter().filter(|event| event["op"] != "schema");
        rows.map(|event| json!([event["op"], event["table"], event["key"], event["after"]])).collect()
    };

    // These cross as edits to columns, where the host would make an added one null.
    let events = after(
        "INSERT INTO accounts VALUES ('Ann', '', '4111'), ('Bob', 'reject', '');
         SET binlog_row_image = MINIMAL; UPDATE accounts SET card = '' WHERE email = 'Ann'",
    );
    let update = events.last().unwrap();
    assert_eq!([&update["op"], &update["key"]], [&json!("update"), &json!({"email": "ann"})]);
    assert!(update["omitted"].as_array().unwrap().contains(&json!("made")), "{update}");

    let expected = json!([
        ["insert", "prices", {"id": 1}, {"id": 1, "net": "1.50"}],
        ["insert", "copies", {"id": 1}, {"id": 1, "cost": "1.50"}],
    ]);
    assert_eq!(outline(after("INSERT INTO prices VALUES (1, 1.5)")), expected);

    // The replay reads the key again. The sinks know the row that is now left out by the key that the transform gave.
    after("UPDATE accounts SET note = 'leave out' WHERE email = 'Bob'");
    pipeline.command(&["dead-letters", "replay"]).succeeds();
    assert_eq!(outline(after("SELECT 1")), json!([["delete", "accounts", {"email": "bob"}, null]]));

    let events = after("RENAME TABLE accounts TO t, spare TO accounts, t TO spare");
    let columns = |event: &Value| -> Value {
        event["columns"].as_array().unwrap().iter().map(|column| column["name"].clone()).collect()
    };
    let renames = events.iter().filter(|event| !event["renamed_from"].is_null());
    let shapes: Vec<Value> = renames.map(|event| json!([event["renamed_from"]["table"], columns(event)])).collect();
    assert_eq!(shapes[..2], ["accounts", "spare"].map(|from| json!([from, ["email", "note", "made"]])), "{shapes:?}");
}
