//! A plugin's project outside the checkout, driven as its author would.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use crate::support::{Outcome, Scratch, checkout, isolated, succeed};

const BINARY: &str = env!("CARGO_BIN_EXE_tailrace");

pub struct Project {
    /// The folder that holds the project's.
    pub outer: Scratch,
    name: String,
}

impl Project {
    /// What `plugin new` makes, under the name `my-KIND`.
    #[track_caller]
    pub fn new(language: &str, kind: &str) -> Self {
        let project = Self { outer: Scratch::default(), name: format!("my-{kind}") };
        let arguments = ["plugin", "new", &project.name, "--kind", kind, "--lang", language];
        finish(tailrace(project.outer.path()).args(arguments)).succeeds();
        project
    }

    /// A copy of a folder in `examples/plugins`, less what a build may have left there.
    #[track_caller]
    pub fn example(name: &str) -> Self {
        let project = Self { outer: Scratch::default(), name: name.into() };
        let original = checkout("examples/plugins").join(name);
        let built = ["sdk", ".tailrace", "target", "node_modules", "plugin.wasm", "Cargo.lock"];
        fs::create_dir(project.path("")).unwrap();
        for entry in fs::read_dir(original).unwrap().map(Result::unwrap) {
            if !built.iter().any(|name| entry.file_name() == *name) {
                succeed(Command::new("cp").arg("-R").arg(entry.path()).arg(project.path("")));
            }
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.outer.join(&self.name).join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    #[track_caller]
    pub fn command(&self, arguments: &[&str]) -> Outcome {
        self.command_with(arguments, &[])
    }

    /// With these environment variables.
    #[track_caller]
    pub fn command_with(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Outcome {
        let _turn = await_cargo(&self.path(""), arguments);
        finish(tailrace(&self.path("")).args(arguments).envs(variables.iter().copied()))
    }

    #[track_caller]
    pub fn build(&self) -> Outcome {
        self.command(&["plugin", "build"]).succeeds()
    }
}

/// The binary in this folder. It shares its compile cache with every `Pipeline`, and cargo's with every project.
pub fn tailrace(folder: &Path) -> Command {
    let mut command = isolated(BINARY);
    command.current_dir(folder).env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    command.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/authors"));
    command
}

/// Takes a turn if this command will run cargo. In the shared folder, that takes projects of one name for the same one,
/// and goes by the times of their files.
pub fn await_cargo(project: &Path, arguments: &[&str]) -> Option<File> {
    let source = File::open(project.join("src/lib.rs")).ok().filter(|_| arguments == ["plugin", "build"])?;
    let turn = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/authors.lock")).unwrap();
    turn.lock().unwrap();
    source.set_modified(SystemTime::now()).unwrap();
    Some(turn)
}

/// Waits without a limit, since a first build fetches and compiles its tools.
#[track_caller]
pub fn finish(command: &mut Command) -> Outcome {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let outcome = Outcome { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) };
    assert!(!outcome.stderr.contains("panicked at host"), "{}", outcome.stderr);
    outcome
}
