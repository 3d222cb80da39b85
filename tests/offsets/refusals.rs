//! A position that can't be kept exactly is exit 2, and changes nothing.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, SOURCES, caught_up, head, history, next_rows, offsets, on, own_shop, shop, shown};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Server};

/// Makes the attempts on a pipeline that has yet to deliver row 9.
fn change_nothing(db: &Server, pipeline: &Pipeline, attempts: impl FnOnce()) {
    let before = shown(pipeline);
    insert(db, 9..=9);
    attempts();
    assert_eq!((shown(pipeline), history(pipeline)), (before, vec![]));
    assert_eq!(next_rows(pipeline), json!([["insert", 9]]));
}

#[track_caller]
fn refuse(pipeline: &Pipeline, position: &str, words: &[&str]) {
    println!("{position}");
    for command in ["set", "skip-to"] {
        offsets(pipeline, &[command, position]).fails(2, words);
    }
}

fn with(position: &Value, field: &str, value: Value) -> String {
    let mut position = position.clone();
    position[field] = value;
    position.to_string()
}

#[test]
fn a_malformed_position_is_refused_with_the_expected_form() {
    on(SOURCES, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        change_nothing(&db, &pipeline, || {
            let (form, foreign) = match kind.is_mysql() {
                true => (r#"{"file":"#, [r#"{"lsn":"0/1000000"}"#, r#"{"lsn":7}"#]),
                false => (r#"{"lsn":"#, [r#"{"file":"binlog.000001","pos":4}"#, r#"{"gtid":"0-1-1"}"#]),
            };
            let malformed = [
                "",
                "[]",
                "null",
                "{}",
                "{\"pos\":",
                "earliest",
                r#"{"lsn":"1/2/3"}"#,
                r#"{"lsn":1.5}"#,
                r#"{"lsn":"18446744073709551616"}"#,
                r#"{"pos":4}"#,
                r#"{"file":"binlog.000001"}"#,
                r#"{"file":"binlog.000001","pos":-4}"#,
                r#"{"file":1,"pos":4}"#,
                r#"{"gtid":"one:two"}"#,
                r#"{"lsn":"0/1","file":"binlog.000001","pos":4}"#,
                &with(&head(&db), "offset", json!(4)),
            ];
            malformed.iter().chain(&foreign).for_each(|position| refuse(&pipeline, position, &[form]));
        });
    });
}

#[test]
fn arguments_that_do_not_go_together_are_refused() {
    let db = shop(Kind::NEWEST, 0);
    let pipeline = caught_up(&db);
    change_nothing(&db, &pipeline, || {
        for (arguments, word) in [
            (&["set"][..], "--time"),
            (&["set", "latest"], "offsets reset"),
            (&["set", &head(&db).to_string(), "--time", "2020-01-01T00:00:00Z"], "--time"),
            (&["set", "--time", "2020-01-01T00:00:00Z"], "MySQL"),
            (&["reset"], "--to"),
            (&["reset", "--to", "snapshot"], "initial"),
            (&["reset", "--to", "earliest"], "earliest"),
            (&["reset", "--to", "latest", "--keep-rows"], "--keep-rows"),
        ] {
            offsets(&pipeline, arguments).fails(2, &[word]);
        }
    });
}

#[test]
fn an_lsn_below_the_slot_or_in_the_future_is_refused() {
    let db = shop(Kind::NEWEST, 0);
    let pipeline = caught_up(&db);
    let passed = head(&db).to_string();
    insert(&db, 1..=1);
    pipeline.catch_up();
    change_nothing(&db, &pipeline, || {
        let future = json!({"lsn": db.sql("SELECT pg_current_wal_lsn() + 100000000")}).to_string();
        for position in [&passed, r#"{"lsn":0}"#, &future, r#"{"lsn":"FFFFFFFF/FFFFFFFF"}"#] {
            refuse(&pipeline, position, &[]);
        }
    });
}

#[test]
fn a_binlog_position_that_is_purged_in_the_future_or_inside_a_transaction_is_refused() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &[], 0);
        let purged = [head(&db), json!({"gtid": db.gtids()})];
        insert(&db, 1..=1);
        db.purge_binlogs();
        let pipeline = caught_up(&db);
        change_nothing(&db, &pipeline, || {
            purged.iter().for_each(|position| refuse(&pipeline, &position.to_string(), &["purged"]));
            for time in ["2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z", "2020-01-01T00:00:00", "yesterday"] {
                offsets(&pipeline, &["set", "--time", time]).fails(2, &[time]);
            }

            let (end, gtids) = (head(&db), db.gtids());
            let listing = db.sql(&format!("SHOW BINLOG EVENTS IN {}", end["file"]));
            let start_of = |event: &str| -> u64 {
                let line = listing.lines().find(|line| line.contains(&format!("\t{event}"))).unwrap();
                line.split('\t').nth(1).unwrap().parse().unwrap()
            };
            let [map, rows, commit] = ["Table_map", "Write_rows", "Xid"].map(start_of);
            for pos in [0, 5, map, rows, rows + 1, commit, 1 << 30, u64::MAX] {
                refuse(&pipeline, &with(&end, "pos", json!(pos)), &[]);
            }
            for file in ["binlog.000099", "other.000002", "binlog", ""] {
                refuse(&pipeline, &with(&end, "file", json!(file)), &[]);
            }
            let of_mysql = "11111111-2222-3333-4444-555555555555:1";
            let other_flavour = if kind == Kind::Mariadb { of_mysql } else { "0-1-1" };
            for set in [&format!("{gtids}00"), other_flavour] {
                refuse(&pipeline, &json!({"gtid": set}).to_string(), &[]);
                refuse(&pipeline, &with(&end, "gtid", json!(set)), &[]);
            }
        });
    });
}

#[test]
fn skip_to_never_goes_back() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        let passed = [head(&db), json!({"gtid": db.gtids()})];
        insert(&db, 1..=1);
        pipeline.catch_up();
        change_nothing(&db, &pipeline, || {
            for position in passed {
                offsets(&pipeline, &["skip-to", &position.to_string()]).fails(2, &["forward"]);
            }
        });
    });
}

#[test]
fn a_refused_move_on_an_empty_state_leaves_start_in_force() {
    on(SOURCES, |kind| {
        let db = shop(kind, 1);
        let pipeline = Pipeline::new(&db);
        refuse(&pipeline, r#"{"file":"binlog.900000","pos":4}"#, &[]);
        refuse(&pipeline, r#"{"lsn":"0/1"}"#, &[]);
        assert_eq!((shown(&pipeline), history(&pipeline)), (json!(null), vec![]));
        assert_eq!(next_rows(&pipeline), json!([["read", 1]]));
    });
}

#[test]
fn a_wrong_file_or_pos_is_refused_beside_a_valid_gtid() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        let pipeline = caught_up(&db);
        let valid = shown(&pipeline);
        let pos = valid["pos"].as_u64().unwrap();
        let refuses_all = |pipeline: &Pipeline| {
            let before = shown(pipeline);
            for (field, value) in [("pos", json!(pos - 3)), ("pos", json!(1 << 30)), ("file", json!("binlog.999999"))] {
                refuse(pipeline, &with(&valid, field, value), &["`gtid` alone"]);
            }
            assert_eq!(shown(pipeline), before);
        };
        refuses_all(&pipeline);
        offsets(&pipeline, &["set", &json!({"gtid": valid["gtid"]}).to_string()]).succeeds();
        refuses_all(&pipeline);
        refuses_all(&Pipeline::new(&db));
    });
}
