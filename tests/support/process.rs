//! Processes and folders that end with their test, even when the test process is killed and drops nothing.

use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// A shell that runs a script if its input closes without a word, which only the death of this process brings about.
struct Watchdog(Child);

impl Watchdog {
    fn arm(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _ || {{ {script}; }}"), "watchdog"])
            .arg(argument)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        Self(shell.expect("sh starts"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        if let Some(mut input) = self.0.stdin.take() {
            input.write_all(b"\n").ok();
        }
        self.0.wait().ok();
    }
}

pub struct Process {
    child: Child,
    last_signal: Signal,
    /// Gone once the child is reaped, as its id may then be given to another process.
    watchdog: Option<Watchdog>,
}

impl Process {
    /// `last_signal` ends the process if it is still there when the test ends.
    pub fn spawn(command: &mut Command, last_signal: Signal) -> Self {
        let child = command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let watchdog = Watchdog::arm(&format!("kill -{} \"$1\"", last_signal.as_raw()), child.id().to_string());
        Self { child, last_signal, watchdog: Some(watchdog) }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().unwrap();
        if status.is_some() {
            self.watchdog = None;
        }
        status
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(self.last_signal);
        self.child.wait().ok();
    }
}

/// A temporary folder. It is not under `target`, whose path may be too long for a socket or closed to `nobody`.
pub struct Scratch {
    folder: TempDir,
    _watchdog: Watchdog,
}

impl Default for Scratch {
    fn default() -> Self {
        let folder = TempDir::with_prefix("tailrace-test-").unwrap();
        // The pause lets the processes that write there die first.
        let watchdog = Watchdog::arm("sleep 2; rm -rf \"$1\"", folder.path());
        Self { folder, _watchdog: watchdog }
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    pub fn entries(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.path()).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// A command that the developer's own database and tailrace settings don't reach.
pub fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let prefixes = ["PG", "MYSQL_", "MARIADB_", "TAILRACE_", "DATABASE_URL", "DEMO_"];
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

#[track_caller]
pub fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
