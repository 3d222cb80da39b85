//! Each way to install gives a binary that works far from the checkout.

mod archive;
mod deployment;
mod git;
mod schema;

use std::fs;
use std::path::Path;

pub use git::later_release;
use serde_json::json;

use crate::support::workload::{insert, shop};
use crate::support::{Run, Scratch, isolated, parse_lines, rows};

const CONFIG: &str = r#"
name = "shop"
source.url = "${DATABASE_URL}"

[[transform]]
plugin = "mask"
config = { columns = ["public.items.note"] }

[[sink]]
plugin = "file"
config = { path = "out/changes.jsonl" }
"#;

/// In an empty folder, with an empty home, and with no program but itself on the `PATH`.
fn assert_does_the_main_job(binary: &Path) {
    let (db, folder, home) = (shop(1), Scratch::default(), Scratch::default());
    let tailrace = |arguments: &[&str]| {
        let mut command = isolated("tailrace");
        command.env_clear().env("PATH", binary.parent().unwrap()).env("HOME", home.path());
        Run::spawn(command.env("DATABASE_URL", db.url()).current_dir(folder.path()).args(arguments)).wait().succeeds()
    };
    assert_eq!(tailrace(&["--version"]).stdout, format!("tailrace {}\n", env!("CARGO_PKG_VERSION")));

    fs::write(folder.join("tailrace.toml"), CONFIG).unwrap();
    tailrace(&["check"]);
    tailrace(&["run", "--until-caught-up"]);
    insert(&db, 2..=2);
    tailrace(&["run", "--until-caught-up"]);
    let events = parse_lines(&fs::read_to_string(folder.join("out/changes.jsonl")).unwrap());
    let masked = |op, id| json!([op, "items", {"id": id, "n": 0, "note": "***"}]);
    assert_eq!(rows(&events), [masked("read", 1), masked("insert", 2)]);

    tailrace(&["plugin", "new", "mine", "--kind", "sink", "--lang", "rust"]);
    assert!(fs::read_to_string(folder.join("mine/sdk/wit/sink.wit")).unwrap().contains("world sink"));
}
