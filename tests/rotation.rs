//! The `file` sink's rotation by size and by time.

use std::fs;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::workload::{insert, shop};
use crate::support::{OUTPUT, Pipeline, Server, ids, parse_lines, wait_until};

/// `rest` has further keys of the sink.
fn rotating(db: &Server, rotate: &str, rest: &str) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    pipeline.sinks(&sink(rotate, rest));
    pipeline
}

fn sink(rotate: &str, rest: &str) -> String {
    format!("[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'\nconfig.rotate = {{ {rotate} }}\n{rest}")
}

/// The names of the rotated files, sorted.
fn rotated(pipeline: &Pipeline) -> Vec<String> {
    let entries = fs::read_dir(pipeline.path("out")).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with("changes-")).collect();
    names.sort();
    names
}

/// The text of each rotated file, and then of the present one.
fn texts(pipeline: &Pipeline) -> Vec<String> {
    let paths = rotated(pipeline).into_iter().map(|name| format!("out/{name}")).chain([OUTPUT.to_owned()]);
    paths.map(|path| pipeline.read(&path)).collect()
}

fn inserted(text: &str) -> Vec<i64> {
    ids(&parse_lines(text), "insert")
}

#[test]
fn files_rotate_at_their_size_and_hold_each_change_once_through_kills() {
    const ROWS: i64 = 3000;
    let db = shop(0);
    let pipeline = rotating(&db, "size = '8KiB'", "max-rows = 20");
    pipeline.catch_up();
    insert(&db, 1..=ROWS / 2);
    insert(&db, ROWS / 2 + 1..=ROWS);
    let mut rng = Rng::with_seed(71);
    for round in 0..6 {
        // An event takes well over 150 bytes, so there will be over 30 files.
        let (target, mut run) = (round * 5 + rng.usize(1..5), pipeline.start());
        run.wait_until("files are rotated", |_| rotated(&pipeline).len() >= target);
        run.kill();
    }
    pipeline.catch_up();

    let texts = texts(&pipeline);
    assert!(inserted(&texts.concat()).into_iter().eq(1..=ROWS), "rows are missing, repeated or out of order");
    let (present, full) = texts.split_last().unwrap();
    assert!(present.len() < 8192);
    for text in full {
        assert!((8192..8192 + 20 * 400).contains(&text.len()) && text.ends_with('\n'), "{} bytes", text.len());
    }
    for name in rotated(&pipeline) {
        assert_eq!(name.replace(|c: char| c.is_ascii_digit(), "0"), "changes-00000000T000000000Z.jsonl");
    }
}

#[test]
fn a_file_rotates_once_its_first_line_is_old_also_across_restarts() {
    let db = shop(0);
    let mut pipeline = rotating(&db, "interval = '1h'", "");
    pipeline.catch_up();
    for id in 1..=2 {
        insert(&db, id..=id);
        pipeline.catch_up();
    }
    assert_eq!(Vec::from_iter(texts(&pipeline).iter().map(|text| inserted(text))), [[1, 2]]);

    // No one run lasts as long as the interval.
    pipeline.sinks(&sink("interval = '2s'", ""));
    let mut last = 2;
    wait_until("the file is rotated", || {
        last += 1;
        insert(&db, last..=last);
        pipeline.catch_up();
        !rotated(&pipeline).is_empty()
    });
    assert_eq!(inserted(&texts(&pipeline).concat()), Vec::from_iter(1..=last));
}

#[test]
fn a_rotation_needs_a_limit_that_makes_sense() {
    let db = shop(0);
    for (rotate, cause) in [("", "or both"), ("size = '0'", "must be a size"), ("interval = 'soon'", "a duration")] {
        rotating(&db, rotate, "").try_catch_up().fails(2, &["rotate", cause]);
    }
}

#[test]
fn lines_in_another_tools_format_are_cut_back_and_rotated_too() {
    let db = shop(0);
    for (format, row) in [("debezium", "/after/id"), ("debezium-schema", "/payload/after/id"), ("maxwell", "/data/id")]
    {
        db.sql("DELETE FROM items");
        let mut pipeline = rotating(&db, "size = '1'", &format!("config.format = '{format}'\nflush.interval = '1h'"));
        pipeline.name(&format.replace('-', "_")).catch_up();
        assert_eq!(texts(&pipeline), [""]);
        insert(&db, 1..=2);
        let mut run = pipeline.start();
        run.wait_until("the rows are written", |_| pipeline.events().len() == 2);
        run.kill();
        pipeline.catch_up();
        let rows = |text: &String| Value::from_iter(parse_lines(text).iter().map(|line| line.pointer(row).cloned()));
        assert_eq!(Value::from_iter(texts(&pipeline).iter().map(rows)), json!([[1, 2], []]), "in {format}");
    }
}

#[test]
fn another_pipelines_lines_are_not_cut_where_the_format_has_no_ids() {
    let db = shop(0);
    let (mut first, mut second) = (Pipeline::new(&db), Pipeline::new(&db));
    let sink = format!("[[sink]]\nplugin = 'file'\nconfig = {{ path = {:?}, format = 'maxwell' }}", first.path(OUTPUT));
    first.sinks(&sink).catch_up();
    second.name("other").sinks(&sink).catch_up();
    for id in 1..=2 {
        insert(&db, id..=id);
        second.catch_up();
        first.catch_up().logs(&["keeping all that it holds"]);
    }
    assert_eq!(Value::from_iter(first.events().iter().map(|line| line["data"]["id"].clone())), json!([1, 1, 2, 2]));
}
