//! `cargo install` from a git URL.
//!
//! It compiles only the host's own crate, and takes the rest from the build that made these tests. Even that is too
//! slow to do twice, so what it installs is also the later release that `frozen` needs: the working tree, with more in
//! its plugin interface.
//!
//! Other tests run meanwhile, so it must write no file of that build. Cargo names a workspace's files by its features
//! and not by its place, so the host gets a feature of its own. The bundled plugins keep their names, and are fresh.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::assert_does_the_main_job;
use crate::support::{checkout, isolated, succeed};

/// A function, a method and an interface are added to a copy of the text, which only the host is bound to.
const GROW: &str = r#"
sed -i '/^\[features\]/a grown = []' host/Cargo.toml
cp -r wit grown
sed -i 's/^package .*/package tailrace:plugin@1.99.0;/' grown/*.wit
sed -i 's|path: "../wit"|path: "../grown"|' $(grep -rl 'path: "../wit"' host/src)
sed -i 's|/wit/data.wit|/grown/data.wit|' host/src/plugin/encoded.rs

sed -i '/^interface host {/a uptime: func() -> u64;' grown/host.wit
sed -i '/^impl Host for State {/a fn uptime(&mut self) -> Result<u64> { Ok(0) }' host/src/plugin/report.rs

sed -i '/resource description {/a set-homepage: func(url: string);' grown/host.wit
sed -i '/^impl HostDescription for State {/a \
    fn set_homepage(&mut self, _: Resource<Description>, _: String) -> Result<()> { Ok(()) }' host/src/plugin/report.rs

echo 'interface tides { height: func() -> u32; }' >>grown/host.wit
sed -i '/^world imports {/a import tides;' grown/sink.wit
echo 'impl super::bindings::tailrace::plugin::tides::Host for State { fn height(&mut self) -> Result<u32> { Ok(0) } }' \
    >>host/src/plugin/report.rs
"#;

/// The installed binary.
pub fn later_release() -> &'static Path {
    static INSTALLED: LazyLock<PathBuf> = LazyLock::new(install);
    &INSTALLED
}

#[test]
fn cargo_installs_a_working_binary_from_a_git_url() {
    assert_does_the_main_job(later_release());
}

fn install() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    fs::remove_dir_all(&folder).ok();
    let commit = publish(&folder.join("tailrace"));

    // Asked for a package that is not there, cargo only makes its checkout. Once all but the host seems old there,
    // the bundled plugins are fresh, provided that it has all of their files.
    let refusal = cargo_install(&folder).arg("absent").output().unwrap().stderr;
    let home = std::env::var_os("CARGO_HOME").map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), Into::into);
    let mut checkouts = fs::read_dir(home.join("git/checkouts")).into_iter().flatten().flatten();
    let own = checkouts.find(|each| each.path().join(&commit[..7]).exists());
    let own = own.unwrap_or_else(|| panic!("cargo made no checkout: {}", String::from_utf8_lossy(&refusal)));
    let age = "find . -path ./host -prune -o -exec touch -h -t 200001010000 {} +";
    succeed(isolated("sh").args(["-c", age]).current_dir(own.path().join(&commit[..7])));

    // With the feature that the tests' own dependencies turn on, tokio is the same build as theirs. Every crate
    // is here already, and online it would ask the registry about each.
    let arguments = ["--offline", "--features", "grown,tokio/test-util", "tailrace-cdc"];
    let installed = cargo_install(&folder).args(arguments).output().unwrap();
    for part in ["git/checkouts", "git/db"] {
        fs::remove_dir_all(home.join(part).join(own.file_name())).unwrap();
    }
    assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    folder.join("bin/tailrace")
}

/// Commits all that git does not ignore to a new repository, and returns the commit's id.
fn publish(repository: &Path) -> String {
    fs::create_dir_all(repository).unwrap();
    let script = format!(
        "git init -q; git --work-tree=\"$1\" add -A; git checkout-index -a\n{GROW}\n\
         git add -A; git -c user.name=Test -c user.email=test@example.com commit -qm Release; git rev-parse HEAD"
    );
    let mut shell = isolated("bash");
    shell.args(["-ec", &script, "bash"]).arg(checkout("")).current_dir(repository);
    // Under a hook, these would lead to the developer's own repository.
    shell.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    let published = shell.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
    assert!(published.status.success(), "{}", String::from_utf8_lossy(&published.stderr));
    String::from_utf8(published.stdout).unwrap()
}

fn cargo_install(folder: &Path) -> Command {
    let url = url::Url::from_file_path(folder.join("tailrace")).unwrap();
    let mut cargo = isolated(env!("CARGO"));
    cargo.args(["install", "--locked", "--debug", "--git", url.as_str(), "--root"]).arg(folder);
    // The finished binary goes elsewhere, since other tests are running the one in the shared folder.
    cargo
        .arg("--target-dir")
        .arg(folder.join("target"))
        .env("CARGO_BUILD_BUILD_DIR", folder.ancestors().nth(2).unwrap());
    // Build scripts watch these, and must find them as they were for the tests' build.
    let is_cargos =
        |name: &String| ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|own| name.starts_with(own));
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_cargos) {
        cargo.env_remove(name);
    }
    cargo.envs(option_env!("CFLAGS").map(|flags| ("CFLAGS", flags)));
    cargo
}
