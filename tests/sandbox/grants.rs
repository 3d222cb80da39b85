//! Files, variables and sockets.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{explorer, reach, try_reach};
use crate::support::probes::{probe, probe_transform};
use crate::support::{Pipeline, workload};

/// What the probe could read and connect to, with these grants.
fn survey(allow: &str) -> Value {
    let (db, listener) = (workload::shop(0), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut pipeline = Pipeline::new(&db);
    pipeline.env("GIVEN", "yes").env("KEPT", "no").write("box/inside", "inside");
    pipeline.write("outside", "outside");
    symlink("../outside", pipeline.path("box/link")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let steps = json!([
        ["read", "box/inside"],
        ["read", "outside"],
        ["read", "box/../outside"],
        ["read", "box/link"],
        ["read", pipeline.path("outside")],
        ["env"],
        ["socket", format!("127.0.0.1:{port}")],
        ["resolve", format!("localhost:{port}")],
    ]);
    reach(&db, &mut pipeline, &steps, &allow.replace("PORT", &port.to_string())).0
}

#[test]
fn a_plugin_starts_with_nothing() {
    assert_eq!(survey(""), json!([null, null, null, null, null, [], null, null]));
}

#[test]
fn a_grant_opens_only_what_it_names_and_never_a_socket_of_the_plugins_own() {
    assert_eq!(
        survey("allow = { dirs = ['box'], env = ['GIVEN'], net = ['127.0.0.1:PORT'], http = ['127.0.0.1:PORT'] }"),
        json!(["inside", null, null, null, null, [["GIVEN", "yes"]], null, null])
    );
}

#[test]
fn no_path_or_link_lets_a_plugin_change_what_is_outside_its_folder() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("box/inside", "inside");
    pipeline.write("private/file", "private");
    symlink(pipeline.path("private"), pipeline.path("box/given")).unwrap();
    let within = [json!(["write", "box/new"]), json!(["link", "../private", "made"]), json!(["link", ".", "here"])];
    let mut beyond = vec![json!(["link", pipeline.path("private"), "absolute"])];
    for folder in ["private", "box/../private", "box/given", "box/made", "box/here/../private"] {
        let (file, new) = (format!("{folder}/file"), format!("{folder}/new"));
        beyond.extend([
            json!(["read", file]),
            json!(["write", file]),
            json!(["write", new]),
            json!(["hard-link", file, "box/twin"]),
            json!(["rename", file, "box/taken"]),
            json!(["rename", "box/inside", new]),
            json!(["remove", file]),
        ]);
    }
    let steps = json!([&within[..], &beyond[..]].concat());
    let expected = json!([vec![Some("done"); within.len()], vec![None; beyond.len()]].concat());
    assert_eq!(reach(&db, &mut pipeline, &steps, "allow.dirs = ['box']").0, expected);

    // The host would follow the plugin's link if it opened a folder through it.
    pipeline.transforms(&explorer(&json!([["write", "box/made/new"]]), "allow.dirs = ['box', 'box/made']"));
    pipeline.try_catch_up().fails(2, &["box/made"]);
    pipeline.transforms(&explorer(&json!([]), "allow.dirs = ['box']"));
    pipeline.sinks("[[sink]]\nplugin = 'file'\nconfig.path = 'box/made/new'").try_catch_up().fails(2, &["box/made"]);

    assert_eq!(std::fs::read_dir(pipeline.path("private")).unwrap().count(), 1);
    let texts = ["private/file", "box/inside", "box/new"].map(|name| pipeline.read(name));
    assert_eq!(texts, ["private", "inside", "written"]);
}

#[test]
fn the_host_writes_lines_only_to_a_file_that_the_plugin_could_write_itself() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.write("box/inner/inside", "");
    pipeline.write("private/file", "private");
    symlink("../private", pipeline.path("box/link")).unwrap();
    let absolute = pipeline.path("private/file").display().to_string();
    let attempts = [
        ("box", "inner/inside", "done"),
        ("box", "inner", "other"),
        ("box", "missing", "missing"),
        ("private", "file", "denied"),
        ("box/../private", "file", "denied"),
        ("box", "../private/file", "denied"),
        ("box", "link/file", "denied"),
        ("box", &absolute, "denied"),
    ];
    let steps = json!(attempts.map(|(folder, name, _)| ["lines", folder, name]));
    assert_eq!(reach(&db, &mut pipeline, &steps, "allow.dirs = ['box']").0, json!(attempts.map(|(.., end)| end)));
    assert!(pipeline.read("box/inner/inside").contains(r#""table":"items""#));
    assert_eq!(pipeline.read("private/file"), "private");

    // Nothing would wait for it.
    let unheeded = json!([["sync-behind", "box", "inner/inside"]]);
    try_reach(&db, &mut pipeline, &unheeded, "allow.dirs = ['box']").fails(1, &["only a sink's `flush`"]);
}

#[test]
fn a_plugin_that_needs_more_is_refused_with_the_line_to_add() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks(&format!("[[sink]]\nplugin = '{}'", probe("sink")));
    pipeline.command(&["check"]).exits(2).prints(&[r#"allow = { dirs = ["box"] }"#]);
    pipeline.try_catch_up().fails(2, &[r#"allow = { dirs = ["box"] }"#]);
}

#[test]
fn no_plugin_is_granted_the_state_the_config_or_the_compile_cache() {
    let db = workload::shop(0);
    let mut pipeline = Pipeline::new(&db);
    symlink(".", pipeline.path("link")).unwrap();
    let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    for (dir, what) in [(".", "state file"), ("new/..", "state file"), ("link", "state file"), (cache, "compile cache")]
    {
        pipeline.transforms(&probe_transform("action = 'rebuild'", &format!("allow.dirs = ['{dir}']")));
        pipeline.try_catch_up().fails(2, &["allow.dirs", what]);
    }
}
