//! Builds a Python project. This installs the packages; the SDK's `build/main.py` then checks and componentizes them.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::tool::Tool;
use crate::author::files::write_whole;
use crate::error::{Error, Result};

const INSTALL: &str = "Install Python 3.9 or later, with pip: `apt install python3-pip` (Debian, Ubuntu), `dnf install \
                       python3-pip` (Fedora) or `brew install python` (macOS)";
const PYTHON: Tool = Tool { program: "python3", install: INSTALL };
const OLDEST_MINOR: u32 = 9;

const WORK: &str = ".tailrace/python";
const TOOL: &str = "sdk/build/tool.txt";
const REQUIREMENTS: &str = "requirements.txt";
/// The user's settings for pip count, such as its index, but not those that say where packages may go.
const PIP_SETTINGS: [(&str, &str); 3] =
    [("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_USER", "0"), ("PIP_ROOT_USER_ACTION", "ignore")];
const QUIETLY: [&str; 5] =
    ["--quiet", "--no-input", "--no-compile", "--no-warn-conflicts", "--disable-pip-version-check"];

pub fn build(project: &Path) -> Result<()> {
    check_python(project)?;
    if !project.join(TOOL).is_file() {
        return Err(Error::setup(format!(
            "{TOOL} is missing. Delete the folder `sdk`, and the next build restores it"
        )));
    }
    // Without a wheel for this machine, pip would spend minutes on compiling the tool, or fail obscurely.
    install(project, TOOL, "tool", "--only-binary=:all:")?;
    install(project, REQUIREMENTS, "packages", "--prefer-binary")?;
    let refusal = PYTHON.read(PYTHON.command(project).args(["-B", "-E", "-S", "sdk/build/main.py", WORK]))?;
    if refusal.is_empty() { Ok(()) } else { Err(Error::failure(refusal.trim_end())) }
}

fn check_python(project: &Path) -> Result<()> {
    let version = PYTHON.read(PYTHON.command(project).arg("--version"))?;
    match version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok()) {
        Some(minor) if minor < OLDEST_MINOR => {
            Err(Error::setup(format!("{} is too old", version.trim())).followed_by(INSTALL))
        }
        _ => Ok(()),
    }
}

/// Leaves in the folder just what the list names. It needs no network where that is there already.
fn install(project: &Path, list: &str, folder: &str, choice: &str) -> Result<()> {
    let wanted = match std::fs::read(project.join(list)) {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|cause| Error::setup(format!("can't read {list}: {cause}")))?,
    };
    let text = String::from_utf8_lossy(&wanted);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let entries: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let target = project.join(WORK).join(folder);
    // It is written last, so an install that was cut short has none.
    let mark = target.join(".installed");
    if std::fs::read(&mark).is_ok_and(|installed| installed == wanted) && !entries.iter().any(|line| is_local(line)) {
        return Ok(());
    }
    if target.exists() {
        let fault = |cause| Error::setup(format!("can't remove {}: {cause}", target.display()));
        std::fs::remove_dir_all(&target).map_err(fault)?;
    }
    if !entries.is_empty() {
        let mut pip = pip(project)?;
        let what = if list == TOOL { "componentize-py" } else { "the requirements" };
        tracing::info!("fetching {what} into {WORK}");
        pip.args(["install", choice, "--requirement", list, "--target"]).arg(&target).args(QUIETLY);
        PYTHON.read(pip.envs(PIP_SETTINGS)).map_err(|error| error.within(format!("pip can't install {what}")))?;
    }
    write_whole(&mark, &wanted)
}

/// Whether a requirement names files, which may have changed while the list has not.
fn is_local(line: &str) -> bool {
    let is_option = line.starts_with('-') && !line.starts_with("--hash");
    is_option || line.starts_with('.') || line.contains("file:") || (line.contains('/') && !line.contains("://"))
}

/// Debian and uv have Pythons without pip, which a virtual environment may still get.
fn pip(project: &Path) -> Result<Command> {
    let run = |python: &Path, arguments: &[&str]| {
        let mut command = Command::new(python);
        command.current_dir(project).stdin(Stdio::null()).args(["-I", "-m"]).args(arguments);
        command
    };
    let works = |mut command: Command| command.output().is_ok_and(|output| output.status.success());
    let (system, environment) = (PathBuf::from(PYTHON.program), format!("{WORK}/pip"));
    let own = project.join(&environment).join("bin/python3");
    if let Some(python) = [&system, &own].into_iter().find(|python| works(run(python, &["pip", "--version"]))) {
        return Ok(run(python, &["pip"]));
    }
    if works(run(&system, &["venv", "--clear", &environment])) {
        return Ok(run(&own, &["pip"]));
    }
    Err(Error::setup("`python3` has no pip").followed_by(INSTALL))
}
