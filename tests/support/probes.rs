//! The third-party plugins in `tests/plugins`, built once.

use std::process::Command;
use std::sync::Once;

/// The path of the `transform`, the `sink`, `rebuild`, `rebuild_packed`, or the `frozen` one, which is both.
pub fn probe(role: &str) -> String {
    static BUILD: Once = Once::new();
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/../plugins");
    BUILD.call_once(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "build",
            "--quiet",
            "--locked",
            "--profile=plugin",
            "--target=wasm32-wasip2",
            "--target-dir",
            folder,
        ]);
        cargo.args(["--package=probe-transform", "--package=probe-sink", "--package=probe-frozen"]);
        cargo.args(["--package=probe-rebuild", "--package=probe-rebuild-packed"]);
        assert!(cargo.status().unwrap().success());
    });
    format!("{folder}/wasm32-wasip2/plugin/probe_{role}.wasm")
}

/// A `[[transform]]` section for the probe, with further keys in `rest`.
pub fn probe_transform(config: &str, rest: &str) -> String {
    format!("[[transform]]\nplugin = '{}'\nconfig = {{ {config} }}\n{rest}\n", probe("transform"))
}
