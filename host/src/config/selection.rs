use std::fmt;

use wildmatch::WildMatch;

use super::{Located, Location};
use crate::error::{Error, did_you_mean};

type Globs = Vec<(Located<String>, WildMatch)>;

/// The tables to capture, as globs on `schema.table`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Empty for all tables.
    included: Globs,
    excluded: Globs,
}

impl Selection {
    pub fn new(included: &[Located<String>], excluded: &[Located<String>]) -> Self {
        let compile =
            |globs: &[Located<String>]| globs.iter().map(|glob| (glob.clone(), WildMatch::new(&glob.value))).collect();
        Self { included: compile(included), excluded: compile(excluded) }
    }

    /// Where no table is listed, those of one schema.
    pub fn or_within(mut self, schema: &str) -> Self {
        let glob = Located { value: format!("{schema}.*"), at: Location::default() };
        self.included.extend(self.included.is_empty().then(|| (glob.clone(), WildMatch::new(&glob.value))));
        self
    }

    /// The same globs with other letters, for a server that ignores their case.
    pub fn respelt(&self, spell: impl Fn(&str) -> String) -> Self {
        let respell = |globs: &Globs| -> Vec<_> {
            globs.iter().map(|(glob, _)| Located { value: spell(&glob.value), at: glob.at.clone() }).collect()
        };
        Self::new(&respell(&self.included), &respell(&self.excluded))
    }

    pub fn matches(&self, name: &str) -> bool {
        let any = |globs: &Globs| globs.iter().any(|(_, glob)| glob.matches(name));
        (self.included.is_empty() || any(&self.included)) && !any(&self.excluded)
    }

    /// Whether the table is listed by name, and not merely under a wildcard.
    pub fn names(&self, name: &str) -> bool {
        self.included.iter().any(|(entry, _)| entry.value == name)
    }

    /// Faults and warnings for the entries that match none of these tables.
    pub fn unmatched(&self, tables: &[String], usual_schema: &str) -> (Vec<Error>, Vec<String>) {
        let (mut faults, mut warnings) = (Vec::new(), Vec::new());
        for (globs, includes) in [(&self.included, true), (&self.excluded, false)] {
            for (entry, _) in globs.iter().filter(|(_, glob)| !tables.iter().any(|name| glob.matches(name))) {
                let (name, in_any_schema) = (&entry.value, WildMatch::new(&format!("*.{}", entry.value)));
                let misspelt = || format!("`{name}` matches no table{}", did_you_mean(name, tables));
                match (name.contains(['*', '?']), includes, tables.iter().find(|table| in_any_schema.matches(table))) {
                    (_, _, Some(table)) => {
                        faults.push(entry.at.fault(format!("`{name}` lacks its schema, as in `{table}`")))
                    }
                    (true, _, None) if !name.contains('.') && !name.starts_with('*') => {
                        faults
                            .push(entry.at.fault(format!("`{name}` lacks its schema, as in `{usual_schema}.{name}`")));
                    }
                    (false, true, None) => faults.push(entry.at.fault(misspelt())),
                    (false, false, None) => warnings.push(format!("the excluded {}", misspelt())),
                    (true, true, None) => warnings.push(format!("`{name}` matches no table so far")),
                    (true, false, None) => {}
                }
            }
        }
        (faults, warnings)
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |globs: &Globs| globs.iter().map(|(glob, _)| glob.value.clone()).collect::<Vec<_>>();
        write!(f, "{:?} less {:?}", list(&self.included), list(&self.excluded))
    }
}
