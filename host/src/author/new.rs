//! Makes a project from its template.

use std::io::ErrorKind;
use std::path::Path;

use super::Language;
use super::files::Files;
use crate::config::Role;
use crate::error::{Error, Result};

const LONGEST_NAME: usize = 64;
/// The SDKs have these names, or npm refuses them.
const TAKEN: [&str; 4] = ["tailrace", "tailrace-sdk", "tailrace_sdk", "node_modules"];

/// The plugin takes the folder's name.
pub fn create(folder: &Path, kind: Role, language: Language) -> Result<()> {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = folder.file_name().or(whole.file_name()).unwrap_or_default().to_string_lossy();
    check_name(&name)?;
    let refuse = |fault: &str| Error::setup(format!("can't make a project in {}: {fault}", folder.display()));
    match std::fs::read_dir(folder) {
        // A repository that was just made or cloned is as good as an empty folder.
        Ok(entries) => match entries.flatten().all(|entry| entry.file_name() == ".git") {
            true => {}
            false => return Err(refuse("the folder is not empty; choose another name")),
        },
        Err(cause) if cause.kind() == ErrorKind::NotFound => {}
        Err(cause) => return Err(refuse(&cause.to_string())),
    }
    Files::sdk(language).write(folder)?;
    Files::template(language, kind, &name).write(folder)
}

/// It must do for a crate, a Python project and an npm package.
fn check_name(name: &str) -> Result<()> {
    let is_plain = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
    let fault = if TAKEN.contains(&name) {
        "that name is taken; choose another".into()
    } else if name.len() > LONGEST_NAME {
        format!("the limit is {LONGEST_NAME} letters")
    } else if !name.starts_with(char::is_alphabetic) || name.ends_with(['-', '_']) || !name.chars().all(is_plain) {
        "use a to z, digits, `-` and `_`, with a letter first and a letter or digit last, as in `my-filter`".into()
    } else {
        return Ok(());
    };
    Err(Error::setup(format!("a plugin can't be named `{name:.80}`: {fault}")))
}
