use std::collections::HashSet;

use wildmatch::WildMatch;

use crate::{Column, Failure, Level, Result, Shape, TableId, did_you_mean, log};

/// The tables that a transform works on, by globs on `schema.table`.
pub struct Tables {
    globs: Vec<WildMatch>,
    chosen: HashSet<TableId>,
}

impl Tables {
    /// No patterns choose every table. `key` is their place in the config, and `known` are the setup's tables.
    pub fn new(key: &str, patterns: &[String], known: &[Shape]) -> Result<Self> {
        let names: Vec<String> = known.iter().map(Shape::full_name).collect();
        for (index, pattern) in patterns.iter().enumerate() {
            Self::check(&format!("{key}.{index}"), pattern, &names)?;
        }
        Ok(Self { globs: patterns.iter().map(|pattern| WildMatch::new(pattern)).collect(), chosen: HashSet::new() })
    }

    /// Refuses a plain name that is none of `names`, and a glob that lacks its schema.
    pub fn check(key: &str, pattern: &str, names: &[String]) -> Result<()> {
        let first_match = |pattern: &str| {
            let glob = WildMatch::new(pattern);
            names.iter().find(|name| glob.matches(name))
        };
        if first_match(pattern).is_some() {
            return Ok(());
        }
        let qualified = first_match(&format!("*.{pattern}"));
        if qualified.is_none() && pattern.contains(['*', '?']) {
            log(Level::Warn, &format!("`{pattern}` matches no table so far"));
            return Ok(());
        }
        let hint = qualified.map_or_else(|| did_you_mean(pattern, names), |name| did_you_mean(pattern, [name]));
        Err(Failure::bad_config(key, format!("`{pattern}` matches no table{hint}")))
    }

    /// Call this from `map_shape`. Under an interim name, a table stays as it was.
    pub fn choose(&mut self, table: &Shape) -> bool {
        if !table.interim() {
            let name = table.full_name();
            match self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(&name)) {
                true => self.chosen.insert(table.id()),
                false => self.chosen.remove(&table.id()),
            };
        }
        self.chosen.contains(&table.id())
    }
}

impl Shape {
    /// `schema.table`
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.schema(), self.name())
    }

    pub fn column(&self, name: &str) -> Option<Column> {
        self.columns().into_iter().find(|column| column.name == name)
    }
}
