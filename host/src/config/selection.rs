use wildmatch::WildMatch;

use super::Located;
use crate::error::{Error, did_you_mean};

/// The tables to capture, as globs on `schema.table`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Empty for all tables.
    included: Vec<(Located<String>, WildMatch)>,
    excluded: Vec<WildMatch>,
}

impl Selection {
    pub fn new(included: Vec<Located<String>>, excluded: &[Located<String>]) -> Self {
        Self {
            included: included.into_iter().map(|glob| (glob.clone(), WildMatch::new(&glob.value))).collect(),
            excluded: excluded.iter().map(|glob| WildMatch::new(&glob.value)).collect(),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        (self.included.is_empty() || self.included.iter().any(|(_, glob)| glob.matches(name)))
            && !self.excluded.iter().any(|glob| glob.matches(name))
    }

    /// Whether the table is listed by name, and not merely under a wildcard.
    pub fn names(&self, name: &str) -> bool {
        self.included.iter().any(|(entry, _)| entry.value == name)
    }

    /// For the entries that match none of these tables: faults for plain names, and warnings for wildcards.
    pub fn unmatched(&self, tables: &[String]) -> (Vec<Error>, Vec<String>) {
        let (mut faults, mut warnings) = (Vec::new(), Vec::new());
        for (entry, _) in self.included.iter().filter(|(_, glob)| !tables.iter().any(|name| glob.matches(name))) {
            let name = &entry.value;
            if name.contains(['*', '?']) {
                warnings.push(format!("`{name}` matches no table so far"));
            } else {
                faults.push(entry.at.fault(format!("`{name}` matches no table{}", did_you_mean(name, tables))));
            }
        }
        (faults, warnings)
    }
}
