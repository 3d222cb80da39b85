//! Which columns are masked. Every doubt is settled by masking, or by stopping.

use std::collections::{HashMap, HashSet};

use tailrace_sdk::{ColumnId, Failure, Level, Result, Shape, TableId, did_you_mean, log};
use wildmatch::WildMatch;

type Identity = (TableId, ColumnId);
/// Columns with their full names.
type Masked = Vec<(ColumnId, String)>;

pub struct Choice {
    masked: Vec<WildMatch>,
    kept: Option<Vec<WildMatch>>,
    /// The entries of `columns` that have no wildcard.
    named: Vec<String>,
    /// Columns that `columns` lists under any of their names. The log can be behind the config, and hold rows from
    /// before a rename.
    covered: HashSet<Identity>,
    /// Each column's latest name in the stream.
    names: HashMap<Identity, String>,
    /// Every column under every name that the host vouched for at the start.
    vouched: HashSet<(Identity, String)>,
    /// Each column's name in the source at the start.
    today: HashMap<Identity, String>,
    /// The columns of each table's latest shape, and the masked ones among them.
    latest: HashMap<TableId, (Vec<ColumnId>, Masked)>,
}

impl Choice {
    pub fn new(masked: &[String], kept: Option<&[String]>, tables: &[Shape]) -> Result<Self> {
        let columns: Vec<(Identity, String)> = tables.iter().flat_map(full_names).collect();
        let mut choice = Self {
            masked: globs("columns", masked, &columns)?,
            kept: kept.map(|kept| globs("keep", kept, &columns)).transpose()?,
            named: masked.iter().filter(|name| !name.contains(['*', '?'])).cloned().collect(),
            covered: HashSet::new(),
            names: HashMap::new(),
            vouched: tables.iter().filter(|table| !table.guessed()).flat_map(full_names).collect(),
            today: columns.iter().cloned().collect(),
            latest: HashMap::new(),
        };
        for (identity, name) in columns {
            if choice.lists(&name) {
                choice.covered.insert(identity);
            }
        }
        Ok(choice)
    }

    /// The columns to mask in this shape.
    pub fn columns_of(&mut self, table: &Shape) -> Result<Masked> {
        let interim = table.interim();
        let (columns, mut chosen) = (full_names(table), Vec::new());
        if !interim && !self.latest.contains_key(&table.id()) {
            self.check_newcomer(table, &columns)?;
        }
        let is_gone = |(id, _): &&(ColumnId, String)| columns.iter().all(|((_, kept), _)| kept != id);
        let (before, masked_before) = self.latest.remove(&table.id()).unwrap_or_default();
        let lost = masked_before.iter().find(is_gone);
        let ids = columns.iter().map(|((_, id), _)| *id).collect();
        for (identity, mut name) in columns {
            // Where the source can't tell, a rename comes as a drop and an add.
            if let Some((_, lost)) = lost
                && !before.contains(&identity.1)
                && !self.covers(&name)
                && !self.vouched.contains(&(identity, name.clone()))
            {
                return Err(Failure::Fatal(format!(
                    "the masked {lost} went just as {name} came, which may be a rename. Run again to settle that by \
                     the catalog; if this comes again, mask the new column with the glob `{name}*`, or take \
                     the old one out of the mask"
                )));
            }
            match self.names.get(&identity) {
                Some(old) if interim => name.clone_from(old),
                Some(old) if self.covers(old) && !self.covers(&name) && !self.is_earlier_name(identity, &name) => {
                    let remedy = match self.lists(old) {
                        true => {
                            format!("in `columns`, put the new name in place of the old, or add the glob `{name}*`")
                        }
                        false => "make `keep` leave out the new name, or match both with a glob".into(),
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
        self.latest.insert(table.id(), (ids, chosen.clone()));
        Ok(chosen)
    }

    /// A table that has taken a masked one's name may be that table, with the column under another name.
    fn check_newcomer(&self, table: &Shape, columns: &[(Identity, String)]) -> Result<()> {
        let prefix = format!("{}.{}.", table.schema(), table.name());
        let was_masked =
            |name: &String| self.latest.values().flat_map(|(_, masked)| masked).any(|(_, own)| own == name);
        let has_other = || columns.iter().any(|(_, own)| self.names.values().all(|known| known != own));
        let has =
            |name: &String| columns.iter().any(|(identity, own)| own == name || self.today.get(identity) == Some(name));
        let is_lacking = |name: &&String| name.starts_with(&prefix) && !has(name);
        match self.named.iter().filter(is_lacking).find(|name| was_masked(name) && has_other()) {
            Some(name) => Err(Failure::Fatal(format!(
                "a new table has come without the masked {name}, and with another column; mask that one if it is the \
                 same, and run again"
            ))),
            None => Ok(()),
        }
    }

    /// After a move back in the log, a column that is listed today takes its old name again, and stays masked.
    fn is_earlier_name(&self, identity: Identity, name: &str) -> bool {
        self.vouched.contains(&(identity, name.into())) && self.today.get(&identity).is_some_and(|now| self.lists(now))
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

/// Compiles the globs under a config key, and refuses a plain name that is no column's, or a glob without its schema.
fn globs(key: &str, patterns: &[String], columns: &[(Identity, String)]) -> Result<Vec<WildMatch>> {
    let names = || columns.iter().map(|(_, name)| name);
    let (mut faults, mut first) = (Vec::new(), None);
    let compiled: Vec<WildMatch> = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect();
    for (index, pattern) in
        patterns.iter().enumerate().filter(|&(index, _)| !names().any(|name| compiled[index].matches(name)))
    {
        let in_any_schema = WildMatch::new(&format!("*.{pattern}"));
        let qualified = names().find(|name| in_any_schema.matches(name));
        if qualified.is_none() && pattern.contains(['*', '?']) {
            log(Level::Warn, &format!("`{pattern}` matches no column so far"));
            continue;
        }
        let hint = qualified.map_or_else(|| did_you_mean(pattern, names()), |name| did_you_mean(pattern, [name]));
        faults.push(format!("`{pattern}` matches no captured column{hint}"));
        first.get_or_insert(index);
    }
    first.map_or(Ok(compiled), |index| Err(Failure::bad_config(format!("{key}.{index}"), faults.join("\n"))))
}
