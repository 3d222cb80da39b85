//! Runs the fuzz target that `FUZZ_TARGET` names under libFuzzer; see `run` beside this file.

#![no_main]

use std::sync::LazyLock;

use tailrace::fuzz;

static TARGET: LazyLock<fn(&[u8]) -> usize> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("ddl") => fuzz::ddl,
    Ok("binlog") => fuzz::binlog,
    Ok("pgoutput") => fuzz::pgoutput,
    _ => panic!("set FUZZ_TARGET to ddl, binlog or pgoutput"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    TARGET(input);
});
