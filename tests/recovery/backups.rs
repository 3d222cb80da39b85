//! A source or a destination that has gone back in time.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::page::recipe;
use super::{
    MISSED, MYSQL, POSTGRES, REPLACED, assert_whole, deliver, delivered, file_and_probe, in_probe, since_snapshot,
};
use crate::kit::empty_database;
use crate::support::workload::insert;
use crate::support::{Kind, OUTPUT, Scratch, Server};

/// Runs `between`, and then puts the server's disk back as it was before.
fn restore_after(db: &mut Server, between: impl FnOnce(&Server)) {
    let (data, backup) = (db.file(""), Scratch::default());
    db.crash();
    copy_folder(&data, backup.path());
    db.recover();
    between(db);
    db.crash();
    fs::remove_dir_all(&data).unwrap();
    copy_folder(backup.path(), &data);
    db.recover();
}

fn copy_folder(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-a").arg(from.join(".")).arg(to).status().unwrap().success());
}

#[test]
fn the_sinks_go_back_with_a_restored_source() {
    let recipe = recipe("Of the source");
    for (kind, words) in [(POSTGRES, "as after a restore"), (Kind::Mariadb, "reset or restored")] {
        let (mut db, mut pipeline) = delivered(kind, &[]);
        restore_after(&mut db, |db| {
            if kind == POSTGRES {
                // More log than the restored server writes by itself.
                db.sql("SELECT pg_logical_emit_message(false, 'padding', repeat('x', 4000000))");
            }
            db.sql(MISSED);
            pipeline.catch_up();
        });
        recipe.assert_symptom(&pipeline, 1, words);

        recipe.follow(&mut pipeline, &[]);
        assert_eq!(since_snapshot(&pipeline), ["delete 1", "update 2", "insert 3", "truncate", "read 1", "read 2"]);
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn a_restored_destination_with_a_watermark_is_filled_alone_and_the_backlog_is_kept() {
    let recipe = recipe("Of a destination");
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        insert(&db, 4..=4);
        pipeline.sinks(&file_and_probe()).catch_up();
        let backup = ["box/calls", "box/watermark"].map(|name| (name, fs::read(pipeline.path(name)).unwrap()));
        db.sql(MISSED);
        pipeline.catch_up();
        backup.iter().for_each(|(name, content)| pipeline.write(name, content));
        db.sql("DELETE FROM items WHERE id = 4");
        recipe.assert_symptom(&pipeline, 1, "has lost changes");

        recipe.follow(&mut pipeline, &[("SINK", "copy")]);
        // The snapshot and the stream take turns, in no fixed order.
        let (changes, rest): (Vec<_>, Vec<_>) = in_probe(&pipeline).into_iter().partition(|event| event == "delete 4");
        assert_eq!(changes, ["delete 4"]);
        assert_eq!(rest, ["insert 4", "truncate", "read 2", "read 3"]);
        assert_eq!(since_snapshot(&pipeline), ["insert 4", "delete 1", "update 2", "insert 3", "delete 4"]);
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn a_restored_file_is_filled_again() {
    let recipe = recipe("Of a destination");
    let (db, mut pipeline) = delivered(POSTGRES, &[]);
    let backup = pipeline.read(OUTPUT);
    db.sql(MISSED);
    pipeline.catch_up();
    pipeline.write(OUTPUT, backup);
    recipe.assert_quotes("as this sink left it", &pipeline.catch_up().stderr);

    recipe.follow(&mut pipeline, &[("SINK", "file")]);
    assert_eq!(since_snapshot(&pipeline), REPLACED);
    assert_whole(&db, &pipeline);
}
