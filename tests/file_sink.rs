//! The `file` sink cuts back what it wrote and did not commit, and nothing else.

use std::fs;

use crate::support::workload::{insert, shop};
use crate::support::{OUTPUT, Pipeline, ids, parse_lines};

#[test]
fn it_keeps_what_the_file_held_before_the_first_run() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.write(OUTPUT, "{\"op\":\"older\"}\n");
    pipeline.catch_up();
    assert_eq!(pipeline.events().iter().map(|event| &event["op"]).collect::<Vec<_>>(), ["older", "schema", "read"]);
}

#[test]
fn it_cuts_off_a_torn_line_after_the_committed_length() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    pipeline.write(OUTPUT, pipeline.read(OUTPUT) + r#"{"id":"0"#);
    insert(&db, 2..=2);
    pipeline.catch_up();
    pipeline.assert_replays(&db);
}

#[test]
fn without_a_state_it_removes_a_torn_last_line_of_its_format_and_no_other() {
    let db = shop(0);
    let whole = r#"{"id":"0123456789a-0000000000000001-0000000001","op":"insert","after":{"n":-1}}"#;
    let long = format!("{}{}", &whole[..whole.len() - 4], "1".repeat(200_000));
    let zeroed = format!("{whole}\0\0");
    let torn = [&whole[..whole.len() - 1], &whole[..whole.len() - 3], &whole[..3], &long, &zeroed, "\0\0"];
    let kept = [whole, r#"{"id":"order-7","note":"#, "a note"];
    let mut cases = Vec::from(torn.map(|last| ("native", format!("{whole}\n{last}"), format!("{whole}\n"))));
    cases.extend(kept.map(|last| ("native", format!("{whole}\n{last}"), format!("{whole}\n{last}\n"))));
    cases.push(("native", "a note\n{".into(), "a note\n{\n".into()));
    // No note says that a sink has written this.
    cases.push(("debezium", r#"{"before":nu"#.into(), "{\"before\":nu\n".into()));

    let (mut pipeline, mut sinks) = (Pipeline::new(&db), String::new());
    for (number, (format, found, _)) in cases.iter().enumerate() {
        pipeline.write(&format!("out/{number}"), found);
        sinks += &format!("[[sink]]\nplugin = 'file'\nname = 'file{number}'\n");
        sinks += &format!("config = {{ path = 'out/{number}', format = '{format}' }}\n");
    }
    pipeline.source("exclude", "['*.items']").sinks(&sinks).catch_up().logs(&["out/0 ends in a line that a crash"]);
    for (number, (.., left)) in cases.iter().enumerate() {
        assert_eq!(&pipeline.read(&format!("out/{number}")), left, "case {number}");
    }
}

#[test]
fn it_starts_a_new_file_if_the_old_one_was_moved_while_stopped() {
    let db = shop(1);
    let pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let old = pipeline.read(OUTPUT);
    fs::rename(pipeline.path("out"), pipeline.path("archive")).unwrap();
    insert(&db, 2..=2);
    pipeline.catch_up();
    assert_eq!((pipeline.ids("read"), pipeline.ids("insert")), (vec![], vec![2]));
    assert_eq!(pipeline.read("archive/changes.jsonl"), old);
}

#[test]
fn it_starts_a_new_file_if_the_old_one_is_moved_while_running() {
    let db = shop(0);
    let pipeline = Pipeline::new(&db);
    let mut run = pipeline.start_streaming();
    insert(&db, 1..=1);
    run.wait_until("the first row arrives", |_| pipeline.ids("insert") == [1]);
    fs::rename(pipeline.path(OUTPUT), pipeline.path("rotated")).unwrap();
    // A write that is under way may still go to the old file.
    let mut last = 1;
    run.wait_until("a row arrives in a new file", |_| {
        last += 1;
        insert(&db, last..=last);
        !pipeline.ids("insert").is_empty()
    });
    run.stop();
    pipeline.catch_up();
    let both = pipeline.read("rotated") + &pipeline.read(OUTPUT);
    assert_eq!(ids(&parse_lines(&both), "insert"), Vec::from_iter(1..=last));
}

#[test]
fn it_never_cuts_a_file_that_took_the_place_of_its_own() {
    // Overwriting keeps the inode, and a pipeline with no rows has written nothing to know its file by.
    for (rows, overwrite) in [(1, false), (1, true), (0, false)] {
        let db = shop(rows);
        let pipeline = Pipeline::new(&db);
        pipeline.catch_up();
        if !overwrite {
            fs::rename(pipeline.path(OUTPUT), pipeline.path("moved")).ok();
        }
        let foreign = "{\"op\":\"foreign\"}\n".repeat(500);
        pipeline.write(OUTPUT, &foreign);
        insert(&db, 2..=2);
        pipeline.catch_up();
        assert!(pipeline.read(OUTPUT).starts_with(&foreign), "cut, with {rows} rows and overwrite = {overwrite}");
        assert_eq!(pipeline.ids("insert"), [2]);
    }
}

#[test]
fn it_never_cuts_the_file_that_a_changed_path_names() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    pipeline.catch_up();
    let foreign = "{\"op\":\"foreign\"}\n".repeat(500);
    pipeline.write("out/other.jsonl", &foreign);
    pipeline.sinks("[[sink]]\nplugin = 'file'\nconfig = { path = 'out/other.jsonl' }").catch_up();
    assert!(pipeline.read("out/other.jsonl").starts_with(&foreign));
}

#[test]
fn another_pipelines_lines_are_never_cut() {
    let db = shop(0);
    let (mut first, mut second) = (Pipeline::new(&db), Pipeline::new(&db));
    first.source("start", "'latest'").catch_up();
    second
        .name("other")
        .sinks(&format!("[[sink]]\nplugin = 'file'\nconfig.path = {:?}", first.path(OUTPUT)))
        .catch_up();
    for id in 1..=2 {
        insert(&db, id..=id);
        second.catch_up();
        first.catch_up().logs(&["keeping all that it holds"]);
    }
    assert_eq!(first.ids("insert"), [1, 1, 2, 2]);
}

#[test]
fn rows_cut_away_before_their_flush_are_sent_again() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'\nflush.interval = '1h'"));
    let mut run = pipeline.start_streaming();
    insert(&db, 1..=1);
    run.wait_until("the row is written", |_| pipeline.ids("insert") == [1]);
    pipeline.write(OUTPUT, "");
    insert(&db, 2..=2);
    run.wait_until("both rows are written", |_| pipeline.ids("insert") == [1, 2]);

    fs::remove_file(pipeline.path(OUTPUT)).unwrap();
    run.signal(rustix::process::Signal::TERM).fails(1, &["deleted or changed", "Nothing is lost"]);
    pipeline.catch_up();
    assert_eq!(pipeline.ids("insert"), [1, 2]);
}

#[test]
fn a_path_that_must_not_be_written_is_refused_and_the_null_device_is_not() {
    let db = shop(1);
    let mut pipeline = Pipeline::new(&db);
    let sink = |name: &str, path: &str| format!("[[sink]]\nplugin = 'file'\nname = '{name}'\nconfig.path = '{path}'\n");
    pipeline.write("folder/file", "");
    for (sinks, cause) in [
        (sink("a", "shop.redb"), "it is the state file"),
        (sink("a", "folder"), "it is a folder"),
        (sink("a", "folder/file/x"), "is not a folder"),
        (sink("a", "~/x"), "${HOME}"),
        (sink("a", "x") + &sink("b", "./x"), "the same file as the sink `a`"),
    ] {
        pipeline.sinks(&sinks).command(&["check"]).exits(2).prints(&[cause]);
    }
    pipeline.sinks(&sink("a", "/dev/null")).catch_up();
}
