//! The files that others' tools read: the systemd unit, the workflow and the Dockerfile.

use std::fs;

use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Run, binary, checkout, isolated, program};

#[test]
fn systemd_accepts_the_unit_and_its_commands_run_and_reload_a_pipeline() {
    let db = shop(0);
    let mut pipeline = Pipeline::new(&db);
    let unit = fs::read_to_string(checkout("examples/tailrace.service")).unwrap();
    std::os::unix::fs::symlink(binary(), pipeline.path("tailrace")).unwrap();
    let unit = unit.replace("/usr/local/bin", pipeline.folder.path().to_str().unwrap());
    pipeline.write("tailrace.service", &unit);
    let mut verify = pipeline.program(program("systemd", "systemd-analyze"));
    let verdict = Run::spawn(verify.args(["verify", "--recursive-errors=no", "./tailrace.service"])).wait();
    verdict.succeeds().never_shows(&["tailrace.service"]);

    let execute = |pipeline: &Pipeline, key: &str| {
        let mut words = unit.lines().find_map(|line| line.strip_prefix(key)).unwrap().split(' ');
        Run::spawn(pipeline.program(words.next().unwrap()).args(words))
    };
    let mut service = execute(&pipeline, "ExecStart=");
    service.wait_until("it streams", |_| pipeline.status()["phase"] == "streaming");
    pipeline.transforms("[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.items.note']");
    execute(&pipeline, "ExecReload=").wait().succeeds();
    insert(&db, 1..=1);
    service.wait_until("the row is there", |_| pipeline.ids("insert") == [1]);
    service.stop();
    assert_eq!(pipeline.rows()[0][2]["note"], "***");
}

#[test]
fn actionlint_accepts_the_workflow() {
    let mut actionlint = isolated(program("linters", "actionlint"));
    Run::spawn(actionlint.arg(checkout(".github/workflows/ci.yml"))).wait().succeeds();
}

#[test]
fn the_workflow_and_the_dockerfile_build_with_the_oldest_supported_rust() {
    let version = env!("CARGO_PKG_RUST_VERSION");
    for (file, line) in [
        (".github/workflows/ci.yml", format!("RUSTUP_TOOLCHAIN: \"{version}\"")),
        ("examples/Dockerfile", format!("FROM rust:{version}-")),
    ] {
        assert!(fs::read_to_string(checkout(file)).unwrap().contains(&line), "{file} lacks {line}");
    }
}
