//! Loading a component.

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use crate::support::probes::probe;
use crate::support::{Pipeline, Run, Scratch, binary, isolated, workload};

#[test]
fn a_component_for_an_unknown_version_of_the_interface_is_refused() {
    let db = workload::shop(0);
    let mut wasm = std::fs::read(probe("sink")).unwrap();
    let places: Vec<usize> = memchr::memmem::find_iter(&wasm, b"@1.0.0").collect();
    for place in places {
        wasm[place..][..6].copy_from_slice(b"@2.0.0");
    }
    let mut pipeline = Pipeline::new(&db);
    pipeline.sinks("[[sink]]\nplugin = './future.wasm'\nallow.dirs = ['box']").write("future.wasm", wasm);
    pipeline.try_catch_up().fails(2, &["tailrace.toml:", "future.wasm", "was built for version 2.0.0"]);
    db.assert_left_with(&[]);
}

#[test]
fn a_damaged_compile_cache_is_rebuilt() {
    let db = workload::shop(1);
    let mut pipeline = Pipeline::new(&db);
    let cache = pipeline.path("cache");
    pipeline.env("XDG_CACHE_HOME", cache.to_str().unwrap()).command(&["check"]).succeeds();
    let cached = std::fs::read_dir(cache.join("tailrace/plugins")).unwrap().next().unwrap().unwrap().path();
    let whole = std::fs::read(&cached).unwrap();
    let mut damaged = whole.clone();
    damaged[whole.len() / 4..whole.len() / 2].fill(0);
    std::fs::write(&cached, &damaged).unwrap();
    pipeline.catch_up();
    assert_eq!(pipeline.ids("read"), [1]);
    assert!(std::fs::read(&cached).unwrap() == whole);
}

#[test]
fn past_a_gibibyte_the_compile_cache_drops_what_was_used_longest_ago_but_nothing_fetched() {
    let home = Scratch::default();
    let cache = home.join("tailrace/plugins");
    let load = |plugin| {
        let mut command = isolated(binary());
        Run::spawn(command.env("XDG_CACHE_HOME", home.path()).args(["plugin", "inspect", plugin])).wait().succeeds();
    };
    let entries = || -> Vec<String> {
        std::fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    };
    load("stdout");
    let used = entries().remove(0);
    File::open(cache.join(&used)).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let planted = ["fetched.wasm", ".tmp-left", "old", "newer", "newest"];
    for (second, name) in (1..).zip(planted) {
        // It is all a hole, and takes no space.
        let file = File::create(cache.join(name)).unwrap();
        file.set_len(400 << 20).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(second)).unwrap();
    }

    load("stdout");
    assert_eq!(entries().len(), 6, "only a new entry evicts");
    load("mask");
    let left = entries();
    assert_eq!(planted.map(|name| left.contains(&name.into())), [true, false, false, true, true]);
    assert!(left.contains(&used) && left.len() == 5, "{left:?}");
}
