//! The `outbox` transform makes one message of each row that is inserted into an outbox table.

use serde_json::{Value, json};

use crate::support::{Pipeline, Server, Tables, parse_lines};

fn outbox(settings: &str) -> (Server, Pipeline) {
    let db = Server::start();
    db.sql(
        "CREATE TABLE events (id int PRIMARY KEY, aggregatetype text, aggregateid text, payload jsonb);
         CREATE TABLE orders (id int PRIMARY KEY)",
    );
    let mut pipeline = Pipeline::new(&db);
    configure(&mut pipeline, settings);
    (db, pipeline)
}

fn configure<'a>(pipeline: &'a mut Pipeline, settings: &str) -> &'a mut Pipeline {
    pipeline.transforms(&format!("[[transform]]\nplugin = 'outbox'\n{settings}"))
}

/// `[op, schema, table, key]` of each event but `schema` events.
fn addresses(pipeline: &Pipeline) -> Value {
    let rows = pipeline.events().into_iter().filter(|it| it["op"] != "schema");
    rows.map(|it| json!([it["op"], it["schema"], it["table"], it["key"]])).collect()
}

#[test]
fn inserts_become_messages_in_commit_order_and_nothing_else_does() {
    let (db, pipeline) = outbox("workers = 2\nconfig = { tables = ['public.events'] }");
    db.sql("INSERT INTO events VALUES (1, 'order', 'o1', '{\"total\": 5}')");
    pipeline.catch_up();
    let mut run = pipeline.start_streaming();
    db.sql(
        "BEGIN; INSERT INTO events VALUES (2, 'customer', 'c1', '[]'); INSERT INTO orders VALUES (2);
         INSERT INTO events VALUES (3, 'order', 'o2', NULL); DELETE FROM events WHERE id = 3; COMMIT;
         UPDATE events SET payload = '0'; TRUNCATE events;
         ALTER TABLE events ADD trace text; INSERT INTO events VALUES (4, 'order', 'o1', '{\"total\": 6}', 't')",
    );
    run.wait_until("the last message arrives", |_| pipeline.rows().len() == 5);
    assert_eq!(pipeline.status()["transforms"][0]["counters"], json!({"updates_left_out": 2}));
    run.stop().logs(&["updates of public.events are left out"]);
    db.sql("DROP TABLE events");
    pipeline.catch_up();

    assert_eq!(
        addresses(&pipeline),
        json!([
            ["insert", "outbox", "order", {"aggregateid": "o1"}],
            ["insert", "outbox", "customer", {"aggregateid": "c1"}],
            ["insert", "public", "orders", {"id": 2}],
            ["insert", "outbox", "order", {"aggregateid": "o2"}],
            ["insert", "outbox", "order", {"aggregateid": "o1"}],
        ])
    );
    let expected = r#"{"orders": [{"id": 2}],
        "outbox.customer": [{"id": 2, "aggregatetype": "customer", "aggregateid": "c1", "payload": []}],
        "outbox.order": [
            {"id": 3, "aggregatetype": "order", "aggregateid": "o2", "payload": null, "trace": null},
            {"id": 4, "aggregatetype": "order", "aggregateid": "o1", "payload": {"total": 6}, "trace": "t"}]}"#;
    assert_eq!(pipeline.replay(), Tables::parse(expected));
    assert!(pipeline.events().iter().all(|it| it["table"] != "events"));
}

#[test]
fn outboxes_that_differ_feed_one_table_with_the_chosen_key_and_columns() {
    let (db, pipeline) = outbox(
        "[transform.config]
         tables = ['public.events*']
         to = 'app_{aggregatetype}.v1.events'
         key = ['aggregatetype', 'id']
         columns = ['payload', 'trace']",
    );
    db.sql("CREATE TABLE events_2 (trace text, payload text, aggregatetype text, id int PRIMARY KEY)");
    pipeline.catch_up();
    db.sql(
        "BEGIN; INSERT INTO events VALUES (1, 'a.b', 'x', '[1]'); INSERT INTO events_2 VALUES ('t', 'p', 'a.b', 2);
         COMMIT",
    );
    pipeline.catch_up().logs(&["public.events has no column `trace`"]);
    let address = |id: i64| json!(["insert", "app_a.b", "v1.events", {"aggregatetype": "a.b", "id": id}]);
    assert_eq!(addresses(&pipeline), json!([address(1), address(2)]));
    let expected = r#"{"app_a.b.v1.events": [{"id": 1, "aggregatetype": "a.b", "payload": "[1]", "trace": null},
        {"id": 2, "aggregatetype": "a.b", "payload": "p", "trace": "t"}]}"#;
    assert_eq!(pipeline.replay(), Tables::parse(expected));
}

#[test]
fn a_row_without_an_address_is_rejected_and_its_replay_is_one_message() {
    let config = "config = { tables = ['public.events'], to = 'public.{aggregatetype}' }";
    let (db, mut pipeline) = outbox(config);
    pipeline.catch_up();
    db.sql(
        "INSERT INTO events VALUES (1, NULL, 'k'), (2, 'topic', NULL), (3, repeat('x', 1025), 'k'), (4, '', 'k'),
                                   (5, 'orders', 'k'), (6, 'topic', 'k')",
    );
    pipeline.try_catch_up().fails(1, &["rejected the insert of public.events", "its `aggregatetype` is null"]);
    configure(&mut pipeline, &format!("on-error = 'dead-letter'\n{config}")).catch_up();
    let letters = parse_lines(&pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout);
    let reasons: Value = letters.iter().map(|it| json!([it["event"]["key"]["id"], it["reason"]])).collect();
    assert_eq!(
        reasons,
        json!([
            [1, "its `aggregatetype` is null"],
            [2, "its `aggregateid` is null"],
            [3, "`to` gives it a name of over 1 KiB"],
            [4, "`to` gives it an empty name"],
            [5, "`to` gives it the name of a captured table; give the messages a schema of their own"],
        ])
    );

    configure(&mut pipeline, "on-error = 'dead-letter'\nconfig = { tables = ['public.events'] }");
    pipeline.command(&["dead-letters", "replay", letters[4]["id"].as_str().unwrap()]).succeeds();
    pipeline.catch_up();
    let key = json!({"aggregateid": "k"});
    assert_eq!(addresses(&pipeline), json!([["insert", "public", "topic", key], ["insert", "outbox", "orders", key]]));
}

#[test]
fn a_config_that_names_what_is_not_there_is_refused_by_check() {
    let (_db, mut pipeline) = outbox("");
    let refused: [(&str, &[&str]); 7] = [
        ("tables = []", &["at least one"]),
        ("tables = ['events']", &["did you mean `public.events`"]),
        ("tables = ['public.orders']", &["`aggregatetype` is no column of public.orders"]),
        ("tables = ['public.events'], to = '{aggregatetype}'", &["tailrace.toml:", "`schema.table`"]),
        ("tables = ['public.events'], key = ['aggregate_id']", &["`key.0`", "did you mean `aggregateid`"]),
        ("tables = ['public.events'], key = ['id', 'id']", &["`key.1`", "twice"]),
        ("tables = ['public.events'], columns = ['paylod']", &["`columns.0`", "did you mean `payload`"]),
    ];
    for (config, words) in refused {
        configure(&mut pipeline, &format!("config = {{ {config} }}")).command(&["check"]).exits(2).prints(words);
    }
}
