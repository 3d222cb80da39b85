//! What a snapshot command may ask for, as far as every source judges that alike.

use std::fmt::Display;

use wildmatch::WildMatch;

use crate::error::{Error, Result, did_you_mean};

/// The tables that these globs name. Each glob must name one.
pub fn choose<T>(globs: &[String], mut tables: Vec<T>, name: impl Fn(&T) -> String) -> Result<Vec<T>> {
    let (names, compiled): (Vec<_>, Vec<_>) =
        (tables.iter().map(&name).collect(), globs.iter().map(|glob| WildMatch::new(glob)).collect());
    let unmatched = globs.iter().zip(&compiled).filter(|(_, glob)| !names.iter().any(|name| glob.matches(name)));
    let fault = |(glob, _): (&String, _)| {
        Error::setup(format!("`{glob}` is not a table that this pipeline captures{}", did_you_mean(glob, &names)))
    };
    Error::all(unmatched.map(fault).collect())?;
    tables.retain(|table| compiled.iter().any(|glob| glob.matches(&name(table))));
    Ok(tables)
}

/// The two ways to write a filter that the server must both accept. What is not one expression fails in one of them: a
/// bracket that it closes has no partner in the second, and a clause or a statement that it adds is out of place in the
/// first. So it can't reach beyond the brackets that a snapshot puts it in.
pub fn filter_trials(filter: &str) -> [String; 2] {
    [format!("(\n{filter}\n)"), format!("\n{filter}\n")]
}

pub fn bad_filter(table: impl Display, cause: impl Display) -> Error {
    Error::setup(format!("--where must be one condition on the columns of {table}, such as \"id <= 100\": {cause}"))
}

pub fn keyless_filter(table: impl Display) -> Error {
    Error::setup(format!("{table} has no key, so it can only be read whole; leave out --where"))
}
