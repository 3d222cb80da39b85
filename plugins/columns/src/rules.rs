//! What the config does to a column of a given name.

use std::collections::BTreeMap;

use tailrace_reshape::check_column;
use tailrace_sdk::{Failure, Level, Result, log};
use wildmatch::WildMatch;

use crate::Config;
use crate::cast::Kind;

#[derive(Clone, Default)]
pub struct Treatment {
    pub dropped: bool,
    pub rename: Option<String>,
    pub cast: Option<Kind>,
}

impl Treatment {
    /// This, with whatever else `other` does.
    pub fn or(self, other: Self) -> Self {
        Self {
            dropped: self.dropped || other.dropped,
            rename: self.rename.or(other.rename),
            cast: self.cast.or(other.cast),
        }
    }

    /// The config key of something that this does and `next` does not.
    pub fn lost_in(&self, next: &Self) -> Option<&'static str> {
        match (self, next) {
            (_, Self { dropped: true, .. }) => None,
            (Self { dropped: true, .. }, _) => Some("drop"),
            (Self { rename: Some(_), .. }, Self { rename: None, .. }) => Some("rename"),
            (Self { cast: Some(_), .. }, Self { cast: None, .. }) => Some("cast"),
            _ => None,
        }
    }
}

pub struct Rules {
    keep: Option<Vec<WildMatch>>,
    drop: Vec<WildMatch>,
    rename: BTreeMap<String, String>,
    cast: BTreeMap<String, Kind>,
}

impl Rules {
    pub fn new(config: &Config) -> Result<Self> {
        let globs = |patterns: &[String]| -> Vec<_> { patterns.iter().map(|each| WildMatch::new(each)).collect() };
        let rules = Self {
            keep: config.keep.as_deref().map(globs),
            drop: globs(&config.drop),
            rename: config.rename.clone(),
            cast: config.cast.clone(),
        };
        if rules.keep.is_some() && !rules.drop.is_empty() {
            return Err(Failure::bad_config("drop", "can't go with `keep`, which drops all other columns"));
        }
        if rules.keep.is_none() && rules.drop.is_empty() && rules.rename.is_empty() && rules.cast.is_empty() {
            return Err(Failure::bad_config("", "say what to do, in `keep`, `drop`, `rename` or `cast`"));
        }
        if let Some((old, _)) = rules.rename.iter().find(|(_, new)| new.is_empty()) {
            return Err(Failure::bad_config(format!("rename.{old}"), "must be a column's name"));
        }
        match exact_names(config).find(|(_, name)| any_matches(&rules.drop, name)) {
            Some((key, name)) => Err(Failure::bad_config(key, format!("`{name}` is dropped by `drop`"))),
            None => Ok(rules),
        }
    }

    pub fn has_keep(&self) -> bool {
        self.keep.is_some()
    }

    pub fn treatment(&self, name: &str, is_key: bool) -> Treatment {
        let dropped = match &self.keep {
            Some(keep) => !is_key && !any_matches(keep, name),
            None => any_matches(&self.drop, name),
        };
        Treatment { dropped, rename: self.rename.get(name).cloned(), cast: self.cast.get(name).copied() }
    }
}

/// Refuses a plain name that is none of the chosen tables' columns.
pub fn check_names(config: &Config, known: &[String]) -> Result<()> {
    const OWNER: &str = "the chosen tables";
    for (key, patterns) in [("keep", config.keep.as_deref().unwrap_or_default()), ("drop", config.drop.as_slice())] {
        for (index, pattern) in patterns.iter().enumerate() {
            let glob = WildMatch::new(pattern);
            if known.iter().any(|name| glob.matches(name)) {
                continue;
            }
            // A glob with a dot was most likely written with its table, as for `mask`, and would never match.
            match pattern.contains(['*', '?']) && !pattern.contains('.') {
                true => log(Level::Warn, &format!("`{pattern}` matches no column so far")),
                false => check_column(&format!("{key}.{index}"), pattern, OWNER, known)?,
            }
        }
    }
    exact_names(config).try_for_each(|(key, name)| check_column(&key, name, OWNER, known))
}

/// The columns of `rename` and `cast`, each after its place in the config.
fn exact_names(config: &Config) -> impl Iterator<Item = (String, &String)> {
    let renamed = config.rename.keys().map(|name| (format!("rename.{name}"), name));
    renamed.chain(config.cast.keys().map(|name| (format!("cast.{name}"), name)))
}

fn any_matches(globs: &[WildMatch], name: &str) -> bool {
    globs.iter().any(|glob| glob.matches(name))
}
