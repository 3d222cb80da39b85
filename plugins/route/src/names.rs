//! Who has each output name. A sink can't tell two tables of one name apart, so only the shards of a merge share one.

use std::collections::HashMap;

use tailrace_reshape::Name;
use tailrace_sdk::{Result, TableId};

use crate::rules::Target;

#[derive(Default)]
pub struct Names {
    holders: HashMap<Name, Holder>,
    held: HashMap<TableId, Name>,
}

struct Holder {
    /// `None` for a merged table, which outlives its shards.
    table: Option<TableId>,
    input: Name,
}

impl Names {
    pub fn claim(&mut self, table: TableId, input: &Name, target: &Target) -> Result<()> {
        self.release(table);
        let output = &target.name;
        match self.holders.get(output) {
            Some(Holder { table: None, .. }) if target.merges => return Ok(()),
            // No two tables have one name at the source, so that holder is gone.
            Some(holder) if holder.input == *input => {}
            Some(holder) => {
                return Err(target.fault(format!(
                    "{} and {input} would both be {output}; to make them one table, match both by rules with \
                     `merge = true`, or else give one another name by an earlier rule",
                    holder.input
                )));
            }
            None => {}
        }
        self.holders.insert(output.clone(), Holder { table: (!target.merges).then_some(table), input: input.clone() });
        self.held.insert(table, output.clone());
        Ok(())
    }

    pub fn release(&mut self, table: TableId) {
        if let Some(name) = self.held.remove(&table)
            && self.holders.get(&name).is_some_and(|holder| holder.table == Some(table))
        {
            self.holders.remove(&name);
        }
    }
}
