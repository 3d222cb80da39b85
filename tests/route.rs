//! The `route` transform renames tables, and merges shards so that none can harm another's rows.

use serde_json::{Value, json};

use crate::mysql::kit::MYSQL;
use crate::support::{Pipeline, Server, Tables};

const MERGE: &str = "rules = [{ from = 'public.orders_*', to = 'public.orders', merge = true }]";

fn route<'a>(pipeline: &'a mut Pipeline, config: &str) -> &'a mut Pipeline {
    pipeline.transforms(&format!("[[transform]]\nplugin = 'route'\nconfig = {{ {config} }}"))
}

fn shards() -> (Server, Pipeline) {
    let db = Server::start();
    db.sql(
        "CREATE TABLE orders_1 (id int PRIMARY KEY, total int NOT NULL, note varchar(20) NOT NULL);
         CREATE TABLE orders_2 (note varchar(20) NOT NULL, total numeric(8, 2) NOT NULL, id int PRIMARY KEY);
         INSERT INTO orders_1 VALUES (1, 10, 'a'), (2, 20, 'b');
         INSERT INTO orders_2 VALUES ('c', 1.5, 1), ('d', 2.5, 2)",
    );
    let mut pipeline = Pipeline::new(&db);
    route(&mut pipeline, MERGE);
    (db, pipeline)
}

/// The key, and `[type, source_type, nullable]` by column, in a table's last `schema` event.
fn announced(pipeline: &Pipeline, table: &str) -> Value {
    let events = pipeline.events();
    let shape = events.iter().rfind(|it| it["op"] == "schema" && it["table"] == table).unwrap();
    let column =
        |it: &Value| (it["name"].as_str().unwrap().to_owned(), json!([it["type"], it["source_type"], it["nullable"]]));
    json!([shape["primary_key"], Value::Object(shape["columns"].as_array().unwrap().iter().map(column).collect())])
}

/// Compares the output with a table `orders` that holds this query's rows.
#[track_caller]
fn assert_merged(db: &Server, pipeline: &Pipeline, query: &str) {
    let expected = db.sql(&format!("SELECT jsonb_build_object('orders', jsonb_agg(merged)) FROM ({query}) merged"));
    pipeline.replay().assert_same_as(&Tables::parse(&expected), "the output");
}

#[test]
fn the_first_matching_rule_renames_a_table_and_follows_it() {
    let db = Server::start();
    for table in ["a", "b", "c", "other"] {
        db.sql(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY, v text); INSERT INTO {table} VALUES (1, '{table}')"
        ));
    }
    let mut pipeline = Pipeline::new(&db);
    let rules = "rules = [{ from = 'public.a*', to = 'x.first' }, { from = 'public.?', to = 'y.{schema}_{table}' }]";
    route(&mut pipeline, rules).catch_up();
    db.sql(
        "BEGIN; ALTER TABLE b RENAME TO t; ALTER TABLE c RENAME TO b; ALTER TABLE t RENAME TO c; COMMIT;
         INSERT INTO b VALUES (2, 'was c'); INSERT INTO c VALUES (2, 'was b');
         TRUNCATE a; INSERT INTO a VALUES (3, 'new')",
    );
    pipeline.catch_up();
    let expected = r#"{"x.first": [{"id": 3, "v": "new"}], "other": [{"id": 1, "v": "other"}],
        "y.public_b": [{"id": 1, "v": "c"}, {"id": 2, "v": "was c"}],
        "y.public_c": [{"id": 1, "v": "b"}, {"id": 2, "v": "was b"}]}"#;
    assert_eq!(pipeline.replay(), Tables::parse(expected));

    // The table that has the name has no change in this run.
    let run = pipeline.start_streaming();
    db.sql("ALTER TABLE other RENAME TO another; UPDATE another SET v = 'clash'");
    run.wait().fails(2, &["public.a and public.another would both be x.first", "`merge = true`"]);
    assert_eq!(pipeline.replay(), Tables::parse(expected));
}

#[test]
fn a_merge_replays_as_the_union_of_its_shards_while_they_change_and_are_renamed() {
    let (db, pipeline) = shards();
    let mut run = pipeline.start_streaming();
    db.sql(
        "UPDATE orders_1 SET id = 3 WHERE id = 1; DELETE FROM orders_2 WHERE id = 2;
         ALTER TABLE orders_2 ADD colour text; INSERT INTO orders_2 VALUES ('e', 3.5, 3, 'red');
         INSERT INTO orders_1 VALUES (4, 40, 'f')",
    );
    run.wait_until("the rows arrive", |_| pipeline.ids("insert") == [3, 4]);
    run.stop();
    assert_eq!(
        announced(&pipeline, "orders"),
        json!([["_origin", "id"], {
            "_origin": ["text", "text", false],
            "id": ["integer", "integer", false],
            "total": ["decimal", "decimal", false],
            "note": ["text", "character varying(20)", false],
            "colour": ["text", "text", true],
        }])
    );

    db.sql(
        "ALTER TABLE orders_1 RENAME TO orders_9; UPDATE orders_9 SET total = 21 WHERE id = 2;
         CREATE TABLE orders_1 (id int PRIMARY KEY, total int); INSERT INTO orders_1 VALUES (2, 200)",
    );
    pipeline.catch_up();
    db.sql("DELETE FROM orders_9 WHERE id = 3; UPDATE orders_1 SET total = 201");
    pipeline.catch_up();
    assert_merged(
        &db,
        &pipeline,
        "SELECT 'public.orders_2' AS _origin, id, total::text, note, colour FROM orders_2
         UNION ALL SELECT 'public.orders_1', id, total::text, note, NULL FROM orders_9
         UNION ALL SELECT 'public.orders_1#2', id, total::text, NULL, NULL FROM orders_1",
    );
}

#[test]
fn a_shards_truncate_drop_or_leaving_erases_no_row_and_no_column() {
    let (db, pipeline) = shards();
    db.sql("CREATE TABLE orders_3 (id int PRIMARY KEY, rare text); INSERT INTO orders_3 VALUES (1, 'kept')");
    pipeline.catch_up();
    let (merged, shape) = (pipeline.replay(), announced(&pipeline, "orders"));
    db.sql("TRUNCATE orders_1; ALTER TABLE orders_2 RENAME TO archive; DROP TABLE orders_3");
    pipeline.catch_up().logs(&[
        "public.orders_1 was truncated",
        "public.orders_3 was dropped",
        "public.archive has left a merge",
        "remain in public.orders, with the origin `public.orders_1`",
        "remain in public.orders, with the origin `public.orders_2`",
        "remain in public.orders, with the origin `public.orders_3`",
    ]);
    db.sql("INSERT INTO orders_1 VALUES (1, 10, 'a')");
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [1]);
    assert_eq!((pipeline.replay(), announced(&pipeline, "orders")), (merged, shape));
}

#[test]
fn the_snapshot_that_a_warning_names_mends_a_merge_after_a_rename() {
    let (db, pipeline) = shards();
    db.sql("CREATE TABLE staged (id int PRIMARY KEY, note text); INSERT INTO staged VALUES (1, 'late')");
    pipeline.catch_up();
    db.sql("ALTER TABLE staged RENAME TO orders_3; ALTER TABLE orders_1 RENAME note TO remark");
    pipeline.catch_up().logs(&[
        "renamed its column `note` to `remark`",
        "`tailrace snapshot start public.orders_1`",
        "was renamed into the merge",
        "`tailrace snapshot start public.orders_3`",
    ]);
    pipeline.command(&["snapshot", "start", "public.orders_1", "public.orders_3"]).succeeds();
    pipeline.catch_up();
    assert_merged(
        &db,
        &pipeline,
        "SELECT 'public.orders_1' AS _origin, id, total::text, NULL::text AS note, remark FROM orders_1
         UNION ALL SELECT 'public.orders_2', id, total::text, note, NULL FROM orders_2
         UNION ALL SELECT 'public.orders_3', id, NULL, note, NULL FROM orders_3",
    );
}

#[test]
fn rules_that_would_mix_rows_up_are_refused_by_check() {
    let (db, mut pipeline) = shards();
    db.sql(
        "CREATE TABLE log (line text); ALTER TABLE log REPLICA IDENTITY FULL;
         CREATE TABLE offers (code text PRIMARY KEY)",
    );
    let refused: [(&str, &[&str]); 10] = [
        ("", &["at least one"]),
        ("{ from = 'public.ofers', to = 'a.b' }", &["tailrace.toml:", "did you mean `public.offers`"]),
        ("{ from = 'public.log', to = 'journal' }", &["`rules.0.to`", "`schema.table`"]),
        ("{ from = 'public.log', to = 'a.{name}' }", &["no slot `{name}`"]),
        ("{ from = 'public.log', to = 'a.{table' }", &["brace"]),
        ("{ from = 'public.orders_*', to = 'a.b' }", &["public.orders_1", "public.orders_2", "`merge = true`"]),
        ("{ from = 'public.offers', to = 'public.log' }", &["would both be public.log"]),
        ("{ from = 'public.orders_*', to = 'public.log', merge = true }", &["would both be public.log"]),
        ("{ from = 'public.l*', to = 'a.b', merge = true }", &["public.log can't be merged", "no key"]),
        ("{ from = 'public.o*', to = 'a.b', merge = true }", &["(code)", "(id)", "an earlier rule"]),
    ];
    for (rules, words) in refused {
        route(&mut pipeline, &format!("rules = [{rules}]")).command(&["check"]).exits(2).prints(words);
    }
    route(&mut pipeline, &format!("{MERGE}, origin = 'note'")).command(&["check"]).exits(2).prints(&["set `origin`"]);
    pipeline.transforms(&format!("[[transform]]\nplugin = 'route'\nworkers = 2\nconfig = {{ {MERGE} }}"));
    pipeline.command(&["check"]).exits(2).prints(&["keeps state"]);
}

#[test]
fn the_tables_of_two_mysql_databases_merge_and_keep_their_origins_through_a_swap() {
    let servers = [Server::shared(MYSQL), Server::shared(MYSQL)];
    let (db, east, west) = (&servers[0], servers[0].schema(), servers[1].schema());
    db.sql(&format!(
        "CREATE TABLE {east}.items (id int PRIMARY KEY, n bigint, tag varbinary(4));
         CREATE TABLE {west}.items (id int PRIMARY KEY, n bigint unsigned, tag text);
         INSERT INTO {east}.items VALUES (1, -1, 'a'), (2, -2, NULL);
         INSERT INTO {west}.items VALUES (1, 18446744073709551615, 'b'), (2, 2, NULL)"
    ));
    let mut pipeline = Pipeline::new(db);
    pipeline.source("tables", &format!("['{east}.*', '{west}.*']"));
    route(&mut pipeline, "rules = [{ from = 'shop*.*', to = 'all.{table}', merge = true }], origin = 'shard'");
    pipeline.catch_up();
    db.sql(&format!(
        "ALTER TABLE {west}.items ADD size int FIRST; UPDATE {west}.items SET size = 9 WHERE id = 1;
         RENAME TABLE {east}.items TO {east}.aside, {west}.items TO {east}.items, {east}.aside TO {west}.items;
         DELETE FROM {east}.items WHERE id = 2; UPDATE {west}.items SET id = 3 WHERE id = 2"
    ));
    pipeline.catch_up();
    let (east, west) = (format!("{east}.items"), format!("{west}.items"));
    let expected = json!({"all.items": [
        {"shard": east, "id": 1, "n": "-1", "tag": "YQ==", "size": null},
        {"shard": east, "id": 3, "n": "-2", "tag": null, "size": null},
        {"shard": west, "id": 1, "n": "18446744073709551615", "tag": "b", "size": 9},
    ]});
    assert_eq!(pipeline.replay(), Tables::parse(&expected.to_string()));
}

#[test]
fn a_rename_that_a_mask_behind_a_merge_would_miss_stops_the_run() {
    let (db, mut pipeline) = shards();
    let mask = |columns: &str| format!("[[transform]]\nplugin = 'mask'\nconfig.columns = [{columns}]\n");
    let merge = format!("[[transform]]\nplugin = 'route'\nconfig = {{ {MERGE} }}\n");
    pipeline.transforms(&(merge.clone() + &mask("'public.orders.note'"))).catch_up();
    db.sql("ALTER TABLE orders_1 RENAME note TO remark; INSERT INTO orders_1 VALUES (3, 30, 'private')");
    pipeline.try_catch_up().fails(1, &["public.orders_1 was renamed", "`mask`", "put it before"]);

    pipeline.transforms(&(mask("'public.orders_*.note', 'public.orders_*.remark'") + &merge)).catch_up();
    assert_eq!(pipeline.events().pop().unwrap()["after"]["remark"], "***");

    db.sql("CREATE TABLE people (id int PRIMARY KEY, email text)");
    pipeline.transforms(&(merge + &mask("'public.people.email*'"))).catch_up();
    db.sql("ALTER TABLE people RENAME TO orders_3; INSERT INTO orders_3 VALUES (1, 'private')");
    pipeline.try_catch_up().fails(1, &["public.orders_3 was renamed", "put it before"]);
    assert!(!pipeline.read("out/changes.jsonl").contains("private"));
}
