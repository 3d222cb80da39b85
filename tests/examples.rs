//! All that is in `examples` runs as it stands.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::support::workload::shop;
use crate::support::{Pipeline, Run, Scratch, Server, parse_lines, rows, servers_folder};

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(name)
}

#[test]
fn postgres_to_file_copies_a_database() {
    let db = shop(3);
    let mut pipeline = Pipeline::new(&db);
    fs::copy(example("postgres-to-file.toml"), pipeline.path("example.toml")).unwrap();
    pipeline.env("DATABASE_URL", &db.url()).command(&["check", "-c", "example.toml"]).succeeds();
    pipeline.command(&["run", "--until-caught-up", "-c", "example.toml"]).succeeds();
    pipeline.assert_replays(&db);
}

#[test]
fn the_demo_shows_masked_changes_and_removes_all_that_it_made() {
    let temporary = Scratch::default();
    fs::set_permissions(temporary.path(), Permissions::from_mode(0o755)).unwrap();
    let place = Pipeline::new(&Server::start());
    let mut demo = place.program(example("demo"));
    demo.env("TMPDIR", temporary.path()).env("TAILRACE_SERVERS", servers_folder());

    let mut run = Run::spawn_ending_with(&mut demo, Signal::TERM);
    run.wait_until("a live change shows", |run| {
        ["Ada", "***", "shipped"].iter().all(|word| run.stdout().contains(word))
    });
    run.stop().never_shows(&["@example.com"]);
    assert_eq!(temporary.entries(), [""; 0]);
}

#[test]
fn the_demos_config_prints_json_when_asked() {
    let db = Server::start();
    db.sql(&fs::read_to_string(example("demo.sql")).unwrap());
    let mut pipeline = Pipeline::new(&db);
    fs::copy(example("demo.toml"), pipeline.path("tailrace.toml")).unwrap();
    let printed = pipeline.env("DATABASE_URL", &db.url()).env("DEMO_FORMAT", "native").catch_up().stdout;
    let customers = rows(&parse_lines(&printed)).into_iter().filter(|row| row[1] == "customers");
    assert_eq!(customers.map(|row| row[2]["email"].clone()).collect::<Vec<_>>(), ["***", "***"]);
}
