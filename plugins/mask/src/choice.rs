//! Which columns are masked. Every doubt is settled by masking, or by stopping.

use std::collections::{HashMap, HashSet};

use tailrace_sdk::{ColumnId, Failure, Level, Result, Shape, TableId, log};
use wildmatch::WildMatch;

type Identity = (TableId, ColumnId);

pub struct Choice {
    masked: Vec<WildMatch>,
    kept: Option<Vec<WildMatch>>,
    /// Columns that `columns` lists under any of their names. The log can be behind the config, and hold rows from
    /// before a rename.
    covered: HashSet<Identity>,
    /// Each column's latest name.
    names: HashMap<Identity, String>,
}

impl Choice {
    pub fn new(masked: &[String], kept: Option<&[String]>, tables: &[Shape]) -> Result<Self> {
        let columns: Vec<(Identity, String)> = tables.iter().flat_map(full_names).collect();
        let mut choice = Self {
            masked: globs("columns", masked, &columns)?,
            kept: kept.map(|kept| globs("keep", kept, &columns)).transpose()?,
            covered: HashSet::new(),
            names: HashMap::new(),
        };
        for (identity, name) in columns {
            if choice.lists(&name) {
                choice.covered.insert(identity);
            }
            choice.names.entry(identity).or_insert(name);
        }
        Ok(choice)
    }

    /// The columns to mask in this shape, with their full names.
    pub fn columns_of(&mut self, table: &Shape) -> Result<Vec<(ColumnId, String)>> {
        let interim = table.interim();
        let mut chosen = Vec::new();
        for (identity, mut name) in full_names(table) {
            match self.names.get(&identity) {
                Some(old) if interim => name.clone_from(old),
                Some(old) if self.covers(old) && !self.covers(&name) => {
                    let remedy = match self.lists(old) {
                        true => "add the new name to `columns`",
                        false => "take the new name out of `keep`, or to let the column through, list both names",
                    };
                    let fault = format!("{old} was renamed to {name}, which would take it out of the mask; {remedy}");
                    return Err(Failure::Fatal(fault));
                }
                _ => {}
            }
            self.names.insert(identity, name.clone());
            if self.covers(&name) || self.covered.contains(&identity) {
                chosen.push((identity.1, name));
            }
        }
        Ok(chosen)
    }

    fn lists(&self, name: &str) -> bool {
        self.masked.iter().any(|glob| glob.matches(name))
    }

    fn covers(&self, name: &str) -> bool {
        self.lists(name) || self.kept.as_ref().is_some_and(|kept| !kept.iter().any(|glob| glob.matches(name)))
    }
}

fn full_names(table: &Shape) -> Vec<(Identity, String)> {
    let (id, prefix) = (table.id(), format!("{}.{}", table.schema(), table.name()));
    table.columns().into_iter().map(|column| ((id, column.id), format!("{prefix}.{}", column.name))).collect()
}

/// Compiles the globs under a config key, and refuses a plain name that is no column's.
fn globs(key: &str, patterns: &[String], columns: &[(Identity, String)]) -> Result<Vec<WildMatch>> {
    let names = || columns.iter().map(|(_, name)| name);
    let compile = |(index, pattern): (usize, &String)| {
        let glob = WildMatch::new(pattern);
        if names().any(|name| glob.matches(name)) {
            return Ok(glob);
        }
        if pattern.contains(['*', '?']) {
            log(Level::Warn, &format!("`{pattern}` matches no column so far"));
            return Ok(glob);
        }
        let nearest = names().min_by_key(|name| strsim::damerau_levenshtein(name, pattern));
        let hint = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(Failure::bad_config(format!("{key}.{index}"), format!("`{pattern}` matches no captured column{hint}")))
    };
    patterns.iter().enumerate().map(compile).collect()
}
