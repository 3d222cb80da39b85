//! A sink's own `tables`, and sinks that come and go.

use serde_json::{Value, json};

use super::kit::{FILE, SLOW, changes, slot_has_passed, started, store, stored, stored_tables};
use crate::support::probes::probe_transform;
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Tables, ids, parse_lines, rows};

fn with_picky(tables: &str) -> String {
    format!("{FILE}{}", store("picky", &format!("tables = [{tables}]")))
}

#[test]
fn a_sink_gets_only_its_tables_and_does_not_hold_the_position_for_the_others() {
    let db = shop(1);
    db.sql("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)");
    let pipeline = started(&db, "", &format!("{}flush.interval = '1h'", with_picky("'*.it*'")));
    db.sql(
        "BEGIN; INSERT INTO other VALUES (2); INSERT INTO items (id) VALUES (2); INSERT INTO other VALUES (3); COMMIT;
         ALTER TABLE other ADD n int; UPDATE other SET n = 1; TRUNCATE other, items",
    );
    pipeline.catch_up();

    let mut run = pipeline.start_streaming();
    db.sql("INSERT INTO other VALUES (4)");
    run.wait_until("the row arrives", |_| pipeline.ids("insert").contains(&4));
    let last = pipeline.events().pop().unwrap();
    run.wait_until("it is confirmed", |_| slot_has_passed(&db, &last));
    run.stop();
    pipeline.assert_replays(&db);
    let of_items: Vec<Value> = pipeline.events().into_iter().filter(|event| event["table"] == "items").collect();
    let given = stored(&pipeline, "picky");
    assert_eq!(changes(&given), changes(&of_items));
    assert!(given.iter().all(|event| event["table"] == "items"), "{given:?}");
}

#[test]
fn its_tables_go_by_the_names_that_the_transforms_leave() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&probe_transform("action = 'split'", ""));
    pipeline.sinks(&with_picky("'derived.key'"));
    pipeline.try_catch_up().fails(2, &["tailrace.toml:", "did you mean", "derived.keys"]);
    pipeline.sinks(&with_picky("'derived.keys'")).catch_up();
    assert_eq!(rows(&stored(&pipeline, "picky")), [json!(["read", "keys", {"id": 1}])]);
}

#[test]
fn a_table_that_leaves_its_list_is_dropped_and_one_that_enters_is_warned_of() {
    const REMEDY: [&str; 2] = ["snapshot start", "--sink picky"];
    let db = shop(1);
    db.sql("CREATE TABLE other (id int PRIMARY KEY); INSERT INTO other VALUES (1)");
    let mut pipeline = started(&db, "", &with_picky("'public.item*'"));
    let earlier = stored(&pipeline, "picky").len();
    db.sql("ALTER TABLE items RENAME TO goods; INSERT INTO goods (id) VALUES (2)");
    pipeline.catch_up().never_shows(&["--sink picky"]);
    db.sql("ALTER TABLE other RENAME TO itemised; INSERT INTO itemised VALUES (2)");
    pipeline.catch_up().logs(&REMEDY);
    assert_eq!(
        rows(&stored(&pipeline, "picky")[earlier..]),
        [json!(["drop", "items", null]), json!(["insert", "itemised", {"id": 2}])]
    );
    assert_eq!(stored_tables(&db, &pipeline, "picky"), Tables::parse(r#"{"itemised": [{"id": 2}]}"#));

    pipeline.sinks(&with_picky("'public.item*', 'public.goods'")).catch_up().logs(&REMEDY);
    pipeline.command(&["snapshot", "start", "public.*", "--sink", "picky"]).succeeds();
    pipeline.catch_up();
    stored_tables(&db, &pipeline, "picky").assert_same_as(&db.tables(), "the sink with a list");
    pipeline.assert_replays(&db);
}

#[test]
fn a_removed_sink_holds_nothing_back_and_starts_at_the_committed_position_when_it_returns() {
    let db = shop(0);
    let mut pipeline = started(&db, "", &format!("{FILE}{SLOW}"));
    insert(&db, 1..=1);
    let mut run = pipeline.start();
    run.wait_until("the quick sink has the row", |_| pipeline.ids("insert") == [1]);
    run.kill();

    let mut run = pipeline.sinks(FILE).start_streaming();
    insert(&db, 2..=2);
    run.wait_until("the next row arrives", |_| pipeline.ids("insert").contains(&2));
    let last = pipeline.events().pop().unwrap();
    run.wait_until("it is confirmed", |_| slot_has_passed(&db, &last));
    run.stop();

    insert(&db, 3..=3);
    pipeline.sinks(&format!("{FILE}{}", SLOW.replace("slow.jsonl", "again.jsonl"))).catch_up().logs(&["--sink slow"]);
    assert_eq!(pipeline.ids("insert"), [1, 2, 3]);
    assert_eq!(ids(&parse_lines(&pipeline.read("again.jsonl")), "insert"), [3]);
}
