//! From a project in any of the languages to its `plugin.wasm`.

mod js;
mod python;
mod rust;
mod tool;

use std::path::Path;

use super::Language;
use super::files::{Files, write_whole};
use crate::error::{Error, Result};

pub const OUTPUT: &str = "plugin.wasm";

/// After a failure, the project has the `plugin.wasm` that it had before, if any.
pub async fn build(folder: &Path) -> Result<()> {
    let project =
        folder.canonicalize().map_err(|cause| Error::setup(format!("can't open {}: {cause}", folder.display())))?;
    let language = Language::of(&project)?;
    provide_sdk(&project, language)?;
    let output = project.join(OUTPUT);
    let earlier = std::fs::read(&output).ok();
    let outcome = compile(&project, language);
    if outcome.is_err() && std::fs::read(&output).ok() != earlier {
        match earlier {
            Some(wasm) => write_whole(&output, &wasm)?,
            None => std::fs::remove_file(&output).unwrap_or_default(),
        }
    }
    outcome
}

fn compile(project: &Path, language: Language) -> Result<()> {
    match language {
        Language::Rust => rust::build(project),
        Language::Js => js::build(project),
        Language::Python => python::build(project),
    }
}

/// One that is there stays as it is, since its author may have changed it, or may not want to move on yet.
fn provide_sdk(project: &Path, language: Language) -> Result<()> {
    let sdk = Files::sdk(language);
    if !project.join("sdk").exists() {
        return sdk.write(project);
    }
    if let Some(file) = sdk.first_difference(project) {
        tracing::warn!(
            "{} differs from the SDK of this tailrace. To use that one, delete the folder `sdk` and build again",
            file.display()
        );
    }
    Ok(())
}
