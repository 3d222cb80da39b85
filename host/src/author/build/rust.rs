//! Builds a Rust project with cargo.

use std::path::{Path, PathBuf};
use std::process::Command;

use memchr::memmem;
use serde_json::Value;

use super::OUTPUT;
use super::tool::Tool;
use crate::author::files::write_whole;
use crate::error::{Error, Result};

const TARGET: &str = "wasm32-wasip2";
const OLDEST: &str = env!("CARGO_PKG_RUST_VERSION");
/// How the names of a plugin's functions begin. The types of both worlds are in every component.
const EXPORTS: [&str; 2] = ["tailrace:plugin/transform-plugin@1.0.0#", "tailrace:plugin/sink-plugin@1.0.0#"];
const NO_LINKER: &str = "Rust needs the C compiler `cc`, which is not installed: `sudo apt install build-essential` on \
                         Debian, or `xcode-select --install` on macOS";
const INSTALL: &str = "Install Rust: `curl --proto '=https' -sSf https://sh.rustup.rs | sh`, and then \
                       `rustup target add wasm32-wasip2`";
const CARGO: Tool = Tool { program: "cargo", install: INSTALL };
const RUSTC: Tool = Tool { program: "rustc", install: INSTALL };

/// Cargo keeps the versions that it finds here and drops the rest, so a first build has those that the SDK was tested
/// with, whatever has been published since.
const LOCK: &[u8] = include_bytes!("../../../../Cargo.lock");

pub fn build(project: &Path) -> Result<()> {
    check_toolchain(project)?;
    let lock = project.join("Cargo.lock");
    if !lock.exists() && is_own_workspace(project) {
        write_whole(&lock, LOCK)?;
    }

    let mut cargo = CARGO.command(project);
    cargo.args(["build", "--release", "--target", TARGET, "--message-format=json-render-diagnostics"]);
    // Cargo runs in the project, and this is relative to where the user is.
    if let Some(folder) = std::env::var_os("CARGO_TARGET_DIR").and_then(|folder| std::path::absolute(folder).ok()) {
        cargo.env("CARGO_TARGET_DIR", folder);
    }
    let messages = CARGO.read(&mut cargo).map_err(|error| match Command::new("cc").arg("--version").output() {
        Ok(_) => error,
        Err(_) => error.followed_by(NO_LINKER),
    })?;
    let built = messages.lines().rev().find_map(component).ok_or_else(|| {
        Error::setup("cargo built no component. Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
    })?;
    let wasm =
        std::fs::read(&built).map_err(|cause| Error::failure(format!("can't read {}: {cause}", built.display())))?;
    if !EXPORTS.iter().any(|export| memmem::find(&wasm, export.as_bytes()).is_some()) {
        let remedy = "End src/lib.rs with `export_row_transform!(TYPE);` or `export_row_sink!(TYPE);`";
        return Err(Error::setup("the crate exports no plugin").followed_by(remedy));
    }
    write_whole(&project.join(OUTPUT), &wasm)
}

fn check_toolchain(project: &Path) -> Result<()> {
    CARGO.read(CARGO.command(project).arg("--version"))?;
    let version = RUSTC.read(RUSTC.command(project).arg("--version"))?;
    let version = version.split_whitespace().nth(1).unwrap_or_default();
    let numbers = |version: &str| version.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
    if numbers(version) < numbers(OLDEST) {
        return Err(Error::setup(format!("plugins need Rust {OLDEST} or later, not {version}. Run `rustup update`")));
    }
    let libraries = RUSTC.read(RUSTC.command(project).args(["--print", "target-libdir", "--target", TARGET]))?;
    if !Path::new(libraries.trim()).is_dir() {
        return Err(Error::setup(format!("Rust lacks its target for plugins. Run `rustup target add {TARGET}`")));
    }
    Ok(())
}

/// A member of another workspace has that one's lock file.
fn is_own_workspace(project: &Path) -> bool {
    let manifest = std::fs::read_to_string(project.join("Cargo.toml")).unwrap_or_default();
    manifest.lines().any(|line| line.starts_with("[workspace]"))
}

/// The `.wasm` file that one of cargo's messages announces.
fn component(line: &str) -> Option<PathBuf> {
    let message: Value = serde_json::from_str(line).ok()?;
    let mut files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
    files.find(|file| file.ends_with(".wasm")).map(PathBuf::from)
}
