//! `plugin new`, `build`, `inspect` and `list`, as far as they need no compiler.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::kit::{Project, finish, tailrace};
use crate::support::{Outcome, Scratch, parse_lines, succeed};

#[track_caller]
fn plugin(folder: &Scratch, arguments: &[&str]) -> Outcome {
    finish(tailrace(folder.path()).arg("plugin").args(arguments))
}

#[test]
fn new_refuses_a_bad_name_and_leaves_a_used_folder_alone() {
    let folder = Scratch::default();
    let new = |name| plugin(&folder, &["new", name, "--kind", "sink", "--lang", "rust"]);
    for name in ["My Sink", "1st", "sink-", "a\"b"] {
        new(name).fails(2, &["can't be named", "as in `my-filter`"]);
    }
    new("tailrace-sdk").fails(2, &["that name is taken"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    new("deep/mine").succeeds().prints(&["cd deep/mine", "tailrace plugin build"]);
    fs::write(folder.join("deep/mine/src/lib.rs"), "mine").unwrap();
    new("deep/mine").fails(2, &["deep/mine", "not empty"]);
    assert_eq!(fs::read_to_string(folder.join("deep/mine/src/lib.rs")).unwrap(), "mine");
}

#[test]
fn build_names_what_is_missing_and_the_command_that_installs_it() {
    plugin(&Scratch::default(), &["build"]).fails(2, &["is not a plugin's project", "tailrace plugin new"]);

    let (project, programs) = (Project::new("rust", "sink"), Scratch::default());
    let build = || project.command_with(&["plugin", "build"], &[("PATH", programs.path().to_str().unwrap())]);
    let install = |name: &str, script: &str| {
        // A file that this process has written may still be open in another test's child, and so can't be run.
        fs::write(programs.join("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(programs.join("script"), PermissionsExt::from_mode(0o755)).unwrap();
        succeed(Command::new("cp").args([programs.join("script"), programs.join(name)]));
    };
    build().fails(2, &["`cargo` is not installed", "https://sh.rustup.rs", "rustup target add wasm32-wasip2"]);
    install("cargo", r#"[ "$1" = --version ]"#);
    install("rustc", "echo rustc 1.63.0");
    build().fails(2, &["not 1.63.0", "`rustup update`"]);
    install("rustc", r#"[ "$1" = --version ] && echo rustc 1.100.0-nightly || echo /missing"#);
    build().fails(2, &["Run `rustup target add wasm32-wasip2`"]);
    install("rustc", r#"[ "$1" = --version ] && echo rustc 1.100.0-nightly || echo /"#);
    build().fails(1, &["the C compiler `cc`", "apt install build-essential"]);
}

#[test]
fn list_gives_every_bundled_plugin_with_its_kind() {
    let folder = Scratch::default();
    let listed = parse_lines(&plugin(&folder, &["list", "--json"]).succeeds().stdout);
    let names = |kind: &str| -> Vec<&str> {
        listed.iter().filter(|each| each["kind"] == kind).map(|each| each["name"].as_str().unwrap()).collect()
    };
    assert_eq!(names("transform"), ["mask", "filter", "compute", "columns", "route", "outbox", "lookup"]);
    assert_eq!(names("sink"), ["file", "stdout", "http", "postgres", "mysql", "kafka", "nats", "redis", "parquet"]);
    plugin(&folder, &["list"]).succeeds().prints(&["stdout    sink       The sink that prints\n"]);
}

#[test]
fn inspect_shows_the_keys_and_the_access_that_a_config_takes() {
    let folder = Scratch::default();
    let heads = ["name       http\n", "kind       sink\ninterface  1.0.0\n", "access     depends on its config"];
    plugin(&folder, &["inspect", "http"]).succeeds().prints(&heads).prints(&["string, required", "oauth.", "secret"]);
    plugin(&folder, &["inspect", "stdout"]).succeeds().prints(&["allow = { stdout = true }"]);
    let with = "url = 'https://example.com/hook'";
    let access = "access     allow = { http = [\"example.com:443\"] }\n";
    plugin(&folder, &["inspect", "http", "--with", with]).succeeds().prints(&[access]);

    let shown = plugin(&folder, &["inspect", "file", "--json", "--with", "{ path = 'out/a.jsonl' }"]).succeeds();
    let shown: Value = serde_json::from_str(&shown.stdout).unwrap();
    let access = json!({"dirs": ["out"], "http": [], "net": [], "env": [], "stdout": false, "aws": false});
    assert_eq!([&shown["access"], &shown["config_schema"]["required"]], [&access, &json!(["path"])]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn inspect_says_what_is_wrong_with_its_input() {
    let folder = Scratch::default();
    fs::write(folder.join("notes"), "hello").unwrap();
    fs::write(folder.join("core.wasm"), b"\0asm\x01\0\0\0").unwrap();
    fs::write(folder.join("empty.wasm"), b"\0asm\x0d\0\x01\0").unwrap();
    for (arguments, words) in [
        (&[][..], "Run `tailrace plugin build`"),
        (&["maks"], "did you mean `mask`?"),
        (&["missing.wasm"], "can't be read"),
        (&["notes"], "is not a WebAssembly file"),
        (&["core.wasm"], "not a component"),
        (&["empty.wasm"], "exports neither a transform nor a sink"),
        (&["file", "--with", "paht = 'a'"], "did you mean `path`?"),
        (&["file", "--with", "path = a b"], "--with:1: this is not valid TOML"),
    ] {
        plugin(&folder, &[&["inspect"], arguments].concat()).fails(2, &[words]);
    }
}
