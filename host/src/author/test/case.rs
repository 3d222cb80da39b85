//! Finds the plugin to test, and the files of each case.

use std::fs;
use std::path::{Path, PathBuf};

use crate::author::Language;
use crate::author::build::OUTPUT;
use crate::error::{Error, Result, did_you_mean};

const EVENTS: &str = "events.jsonl";
const EXPECTED: &str = "expected.jsonl";
const CONFIG: &str = "test.toml";

pub struct Case {
    pub name: String,
    pub events: PathBuf,
    /// Without it the output is printed. It need not exist yet.
    pub expected: Option<PathBuf>,
    pub config: Option<PathBuf>,
    /// What the plugin's folders hold at the start.
    pub files: Option<PathBuf>,
}

pub struct Target {
    /// As a pipeline's `plugin` would name it.
    pub plugin: String,
    /// The folder of its cases.
    tests: PathBuf,
}

impl Target {
    /// `name` is that of a project's folder, a component's file or a bundled plugin.
    pub fn find(name: &str) -> Result<Self> {
        let path = Path::new(name);
        if path.join(EVENTS).exists() && !path.join(OUTPUT).exists() && name != "." {
            let case = path.file_name().unwrap_or_default().display();
            return Err(Error::setup(format!("{name} is a case, not a plugin; run it with `--case {case}`")));
        }
        let (component, language) = (path.join(OUTPUT), Language::of(path));
        let is_project = component.exists() || language.is_ok() || name.contains(['/', '.']);
        if !path.is_dir() || !is_project {
            let beside = path.with_file_name("tests");
            return Ok(Self { plugin: name.into(), tests: if beside.is_dir() { beside } else { "tests".into() } });
        }
        let changed = |path: &Path| fs::metadata(path).and_then(|found| found.modified()).ok();
        match (changed(&component), language) {
            (None, Ok(_)) => {
                return Err(Error::setup(format!("there is no {OUTPUT} yet; run `tailrace plugin build` first")));
            }
            (None, Err(error)) => return Err(error.followed_by("Or name a .wasm file or a bundled plugin to test")),
            (built, Ok(language)) if changed(&path.join(language.source())) > built => {
                tracing::warn!("{} is newer than {OUTPUT}; run `tailrace plugin build` to test it", language.source());
            }
            _ => {}
        }
        let tests = if name == "." { "tests".into() } else { path.join("tests") };
        Ok(Self { plugin: component.to_string_lossy().into(), tests })
    }

    /// Those with these names, or without any, all.
    pub fn cases(&self, chosen: &[String]) -> Result<Vec<Case>> {
        let (tests, mut cases) = (self.tests.display(), Vec::new());
        for entry in fs::read_dir(&self.tests).into_iter().flatten().flatten() {
            let (folder, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let existing = |name| Some(folder.join(name)).filter(|path| path.exists());
            if [EVENTS, EXPECTED, CONFIG].into_iter().any(|name| existing(name).is_some()) {
                let (events, expected) = (folder.join(EVENTS), Some(folder.join(EXPECTED)));
                cases.push(Case { name, events, expected, config: existing(CONFIG), files: existing("files") });
            }
        }
        if cases.is_empty() {
            return Err(Error::setup(format!(
                "there is no case to run. Put events in {tests}/NAME/{EVENTS}, or name a file of them with `--events`"
            )));
        }
        let is_named = |case: &Case, name: &String| Path::new(name).file_name().is_some_and(|name| *name == *case.name);
        if let Some(name) = chosen.iter().find(|name| !cases.iter().any(|case| is_named(case, name))) {
            let nearest = did_you_mean(name, cases.iter().map(|case| &case.name));
            return Err(Error::setup(format!("{tests} has no case `{name}`{nearest}")));
        }
        cases.retain(|case| chosen.is_empty() || chosen.iter().any(|name| is_named(case, name)));
        cases.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(cases)
    }
}
