//! A row that the destination can't hold as it is, is refused and never altered.

use serde_json::Value;

use super::kit::{ALL_PAIRS, on_pairs, query, sink};
use crate::delivery::kit::KEEP_LETTERS;
use crate::support::workload::shop;
use crate::support::{Kind, Pipeline, Server, parse_lines};

/// Each dead letter's key, event id and reason, by key.
fn letters(pipeline: &Pipeline) -> Vec<(i64, String, String)> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let parts = |of: &Value| (of["event"]["key"]["id"].as_i64().unwrap(), text(&of["id"]), text(&of["reason"]));
    let listed = pipeline.command(&["dead-letters", "list", "--json"]).succeeds().stdout;
    let mut letters: Vec<_> = parse_lines(&listed).iter().map(parts).collect();
    letters.sort();
    letters
}

#[test]
fn a_refused_row_stops_the_run_or_becomes_a_dead_letter_while_its_neighbours_arrive() {
    const VALUES: [&str; 4] = ["987654", "confidential", "4321.87", "hush"];
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        source.sql("CREATE TABLE prices (id int PRIMARY KEY, n int, code varchar(20), total decimal(6,2))");
        source.sql("ALTER TABLE prices ADD due date, ADD rate double precision, ADD note text");
        copy.sql("CREATE TABLE prices (id int PRIMARY KEY, n smallint, code varchar(4), total decimal(6,1))");
        pipeline.catch_up();

        let mut bad = vec![("n", "987654"), ("code", "'confidential'"), ("total", "4321.87")];
        match [source, copy].map(|db| db.kind().is_mysql()) {
            [true, false] => bad.extend([("due", "'0000-00-00'"), ("note", "'hush\\0'")]),
            [false, true] => bad.extend([("due", "'infinity'"), ("rate", "'NaN'")]),
            _ => {}
        }
        // Bad rows have even ids, each after a good one.
        let insert = |(id, (column, value)): (i64, &(&str, &str))| {
            format!(
                "INSERT INTO prices (id, n, code, total) VALUES (2 * {id} - 1, 1, 'fits', 1.50);
                 INSERT INTO prices (id, {column}) VALUES (2 * {id}, {value});"
            )
        };
        let lenient = if source.kind().is_mysql() { "SET sql_mode = '';" } else { "" };
        let inserts: String = (1..).zip(&bad).map(insert).collect();
        source.sql(&format!("{lenient} BEGIN; {inserts} UPDATE prices SET n = 2 WHERE id = 1; COMMIT"));

        let stopped = pipeline.try_catch_up().fails(1, &["prices"]).never_shows(&VALUES).stderr;
        assert_eq!(query(copy, "SELECT id FROM prices"), [""; 0]);

        pipeline.sinks(&sink(copy, KEEP_LETTERS)).catch_up().never_shows(&VALUES);
        let count = bad.len() as i64;
        let good = (1..=count).map(|id| format!("{}|{}|fits|1.5", 2 * id - 1, if id == 1 { 2 } else { 1 }));
        assert_eq!(query(copy, "SELECT id, n, code, total FROM prices"), good.collect::<Vec<_>>());

        let letters = letters(pipeline);
        assert!(letters.iter().map(|letter| letter.0).eq((1..=count).map(|id| 2 * id)), "{letters:?}");
        assert!(letters[0].2.contains("range") && letters[1].2.contains("long"), "{letters:?}");
        assert!(letters.iter().all(|letter| VALUES.iter().all(|value| !letter.2.contains(value))), "{letters:?}");
        let is_named = letters.iter().any(|(_, id, reason)| stopped.contains(id) && stopped.contains(reason));
        assert!(is_named, "none of {letters:?} in:\n{stopped}");
    });
}

#[test]
fn a_snapshots_row_beyond_max_allowed_packet_is_refused_and_many_that_add_up_to_more_are_not() {
    let (source, copy) = (shop(0), Server::with(Kind::Mariadb, &["max-allowed-packet=1M"]));
    source.sql(
        "INSERT INTO items
         SELECT id, 0, repeat('x', CASE id WHEN 5 THEN 2000000 ELSE 300000 END) FROM generate_series(1, 9) id",
    );
    let mut pipeline = Pipeline::new(&source);
    pipeline.sinks(&sink(&copy, KEEP_LETTERS)).catch_up().never_shows(&["xxxx"]);
    let rows = [1, 2, 3, 4, 6, 7, 8, 9].map(|id| format!("{id}|300000"));
    assert_eq!(query(&copy, "SELECT id, length(note) FROM items"), rows);
    let letters = letters(&pipeline);
    assert!(matches!(&letters[..], [(5, _, reason)] if reason.contains("max_allowed_packet")), "{letters:?}");
}
