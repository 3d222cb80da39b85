//! The programs that a build runs.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

pub struct Tool {
    pub program: &'static str,
    /// A sentence that says how to get it.
    pub install: &'static str,
}

impl Tool {
    pub fn command(&self, project: &Path) -> Command {
        let mut command = Command::new(self.program);
        command.current_dir(project).stdin(Stdio::null());
        command
    }

    /// All its output passes through.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        self.read(command.stdout(Stdio::inherit())).map(drop)
    }

    /// Returns its standard output. Its errors pass through.
    pub fn read(&self, command: &mut Command) -> Result<String> {
        let output = command.stderr(Stdio::inherit()).output().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => {
                Error::setup(format!("`{}` is not installed", self.program)).followed_by(self.install)
            }
            _ => Error::setup(format!("can't run `{}`: {cause}", self.program)),
        })?;
        if !output.status.success() {
            let program = Path::new(command.get_program()).file_name().unwrap_or_default().display();
            return Err(Error::failure(format!("`{program}` failed ({}); its messages are above", output.status)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
