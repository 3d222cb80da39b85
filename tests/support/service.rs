//! Any other server that a sink delivers to, on a port and in a folder of its own.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::installation::installed;
use super::process::Process;
use super::{Scratch, eventually, reserve_port};

/// One of the programs that `tests/setup KIND` installs.
pub fn program(kind: &str, name: &str) -> PathBuf {
    installed(kind).join("bin").join(name)
}

type Launcher = Box<dyn Fn(&Path, u16) -> Command + Send + Sync>;

pub struct Service {
    command: Launcher,
    port: u16,
    process: Option<Process>,
    folder: Scratch,
    /// Apart from the folder, which is the server's alone.
    output: Scratch,
}

impl Service {
    /// `command` is given the folder and the port, at each start. This returns once the port accepts.
    pub fn start(command: impl Fn(&Path, u16) -> Command + Send + Sync + 'static) -> Self {
        let (folder, output) = (Scratch::default(), Scratch::default());
        let mut service = Self { command: Box::new(command), port: reserve_port(), process: None, folder, output };
        service.recover();
        service
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Stops the server with SIGKILL.
    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Starts a stopped server, in the same folder and on the same port.
    pub fn recover(&mut self) {
        assert!(self.process.is_none(), "the server is running");
        let log = File::options().create(true).append(true).open(self.output.join("log")).unwrap();
        let mut command = (self.command)(self.path(), self.port);
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        let (mut process, mut accepts) = (Process::spawn(&mut command, Signal::KILL), false);
        eventually(|| {
            accepts = TcpStream::connect(("127.0.0.1", self.port)).is_ok();
            accepts || process.exit_status().is_some()
        });
        assert!(accepts, "the server did not start");
        self.process = Some(process);
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = fs::read(self.output.join("log")).unwrap_or_default();
            let end = String::from_utf8_lossy(&log[log.len().saturating_sub(4000)..]);
            eprintln!("the log of the server on port {} ends:\n{end}", self.port);
        }
    }
}
