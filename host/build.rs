//! Builds the bundled plugins from source, for `include_bytes!`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const TRANSFORMS: &[&str] = &["mask", "filter", "compute", "columns", "route", "outbox", "lookup"];
const SINKS: &[&str] = &["file", "stdout", "http", "postgres", "mysql", "kafka", "nats", "redis", "parquet"];
const TARGET: &str = "wasm32-wasip2";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    for input in ["plugins", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let libraries = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", TARGET]).output()?;
    if !Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir() {
        println!("cargo::error=the bundled plugins need a Wasm target: run `rustup target add {TARGET}`");
        return Ok(());
    }

    // The outer cargo holds the lock on its own folder. This one is shared by all of its profiles.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let profile_folder = out.ancestors().find(|folder| folder.ends_with("build")).and_then(Path::parent);
    let folder = profile_folder.and_then(Path::parent).unwrap_or(&out).join("plugins");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(&root).args(["build", "--profile", "plugin", "--target", TARGET, "--target-dir"]).arg(&folder);
    cargo.env("CARGO_BUILD_BUILD_DIR", &folder);
    let plugins = [TRANSFORMS, SINKS].concat();
    cargo.args(plugins.iter().map(|name| format!("--package=tailrace-{name}")));
    // These are meant for the host's target, or for clippy.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(variable);
    }
    if !cargo.status()?.success() {
        return Err("the bundled plugins did not build".into());
    }

    let (mut entries, mut listed) = (String::new(), String::new());
    for name in plugins {
        let built = folder.join(TARGET).join("plugin").join(format!("tailrace_{name}.wasm"));
        std::fs::copy(built, out.join(format!("{name}.wasm")))?;
        entries += &format!("({name:?}, include_bytes!(\"{name}.wasm\")),\n");
        let manifest = std::fs::read_to_string(root.join("plugins").join(name).join("Cargo.toml"))?;
        let description = manifest.lines().find_map(|line| line.strip_prefix("description = "));
        let kind = if SINKS.contains(&name) { "sink" } else { "transform" };
        listed += &format!("[{name:?}, {kind:?}, {}],\n", description.ok_or("a bundled plugin has no description")?);
    }
    std::fs::write(out.join("bundled.rs"), format!("&[\n{entries}]"))?;
    std::fs::write(out.join("listed.rs"), format!("&[\n{listed}]"))?;
    Ok(())
}
