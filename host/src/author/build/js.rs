//! Builds a JavaScript project. This installs the packages; the SDK's `build/main.js` then bundles and componentizes.

use std::path::Path;

use serde_json::Value;

use super::tool::Tool;
use crate::author::files::write_whole;
use crate::error::{Error, Result};

const OLDEST_NODE: u32 = 20;
const INSTALL: &str = "Install Node.js 20 or later, with npm: `apt install nodejs npm` (Debian 13), `dnf install \
                       nodejs npm` (Fedora), `brew install node` (macOS), or see https://nodejs.org/en/download";
const NODE: Tool = Tool { program: "node", install: INSTALL };
const NPM: Tool = Tool { program: "npm", install: INSTALL };

const TOOLS: &str = ".tailrace/js";
/// What the SDK has in `build` for that folder.
const TOOL_FILES: [&str; 3] = ["package.json", "package-lock.json", "tools.js"];
/// Scripts would only compile or fetch native code, which no plugin can use.
const QUIETLY: [&str; 5] = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"];
const OTHER_LOCKS: [&str; 3] = ["pnpm-lock.yaml", "yarn.lock", "bun.lock"];

pub fn build(project: &Path) -> Result<()> {
    check_node(project)?;
    let has_dependencies = has_dependencies(project)?;
    install_tools(project)?;
    // npm would undo what another package manager has installed.
    let is_installed_otherwise =
        project.join("node_modules").is_dir() && OTHER_LOCKS.iter().any(|lock| project.join(lock).exists());
    if has_dependencies && !is_installed_otherwise {
        NPM.read(NPM.command(project).arg("install").args(QUIETLY))?;
    }
    let refusal = project.join(TOOLS).join("refusal");
    write_whole(&refusal, b"")?;
    NODE.run(NODE.command(project).args(["sdk/build/main.js", TOOLS]))?;
    match std::fs::read_to_string(&refusal) {
        Ok(message) if message.is_empty() => Ok(()),
        Ok(message) => Err(Error::failure(message)),
        Err(cause) => Err(Error::failure(format!("can't read {}: {cause}", refusal.display()))),
    }
}

fn check_node(project: &Path) -> Result<()> {
    let version = NODE.read(NODE.command(project).arg("--version"))?;
    let version = version.trim().trim_start_matches('v');
    match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
        Some(major) if major < OLDEST_NODE => {
            Err(Error::setup(format!("Node.js {version} is too old")).followed_by(INSTALL))
        }
        _ => Ok(()),
    }
}

fn has_dependencies(project: &Path) -> Result<bool> {
    let remedy = r#"It needs at least {"name": "my-plugin", "version": "0.1.0", "type": "module"}"#;
    let fault = |cause: String| Error::setup(format!("can't read package.json: {cause}")).followed_by(remedy);
    let text = std::fs::read_to_string(project.join("package.json")).map_err(|cause| fault(cause.to_string()))?;
    let manifest: serde_json::Map<String, Value> =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| fault(cause.to_string()))?;
    Ok(manifest.get("dependencies").and_then(Value::as_object).is_some_and(|packages| !packages.is_empty()))
}

/// Does nothing, and needs no network, where the SDK asks for the tools that are there.
fn install_tools(project: &Path) -> Result<()> {
    let tools = project.join(TOOLS);
    // `npm ci` empties that folder first, so an install that was cut short has no mark.
    let mark = tools.join("node_modules/.installed");
    let mut wanted = Vec::new();
    for name in TOOL_FILES {
        let content = std::fs::read(project.join("sdk/build").join(name)).map_err(|cause| {
            Error::setup(format!("can't read sdk/build/{name}: {cause}"))
                .followed_by("Delete the folder `sdk`, and the next build restores it")
        })?;
        write_whole(&tools.join(name), &content)?;
        wanted.extend(content);
    }
    if std::fs::read(&mark).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }
    tracing::info!("fetching ComponentizeJS and esbuild into {TOOLS}");
    // The tools' programs are optional packages, one for each platform.
    NPM.read(NPM.command(&tools).args(["ci", "--prefer-offline", "--include=optional"]).args(QUIETLY))?;
    write_whole(&mark, &wanted)
}
