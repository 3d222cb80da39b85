//! Which tables are looked up, and which of their columns fill the slots.

use std::collections::{HashMap, HashSet};

use tailrace_sdk::{Column, ColumnId, Failure, Level, Result, Shape, TableId, Tables, did_you_mean, log};

pub struct Choice {
    tables: Tables,
    /// Whether the config has `tables`. A table that it lists must have the slots' columns.
    is_listed: bool,
    slots: Vec<String>,
    /// The columns that have had the slots' names. The log can be behind the config or ahead of it, and hold rows in
    /// which they go by other names.
    known: HashMap<TableId, Vec<ColumnId>>,
    /// The tables whose latest shape is looked up.
    served: HashSet<TableId>,
}

impl Choice {
    pub fn new(patterns: &[String], slots: &[String], shapes: &[Shape]) -> Result<Self> {
        let mut tables = Tables::new("tables", patterns, shapes)?;
        let chosen: Vec<(TableId, Vec<Column>)> =
            shapes.iter().filter(|shape| tables.choose(shape)).map(|shape| (shape.id(), shape.columns())).collect();
        let known: HashMap<_, _> =
            chosen.iter().filter_map(|(table, columns)| Some((*table, by_name(slots, columns)?))).collect();
        if known.is_empty() && !chosen.is_empty() {
            let columns: Vec<Column> = chosen.into_iter().flat_map(|(_, columns)| columns).collect();
            let fault = match first_missing(slots, &columns) {
                Some(missing) => format!("no table to look up has the column {missing}"),
                None => "no table to look up has all the slots' columns".into(),
            };
            return Err(Failure::bad_config("url", fault));
        }
        Ok(Self { tables, is_listed: !patterns.is_empty(), slots: slots.into(), known, served: HashSet::new() })
    }

    /// A column for each slot, or `None` to leave the table alone.
    pub fn columns_of(&mut self, table: &Shape) -> Result<Option<Vec<ColumnId>>> {
        let found = if self.tables.choose(table) { self.find(table)? } else { None };
        if found.is_some() {
            self.served.insert(table.id());
        } else if self.served.remove(&table.id()) {
            let name = table.full_name();
            log(Level::Warn, &format!("{name} is no longer looked up: it has left `tables`, or lost a slot's column"));
        }
        Ok(found)
    }

    fn find(&mut self, table: &Shape) -> Result<Option<Vec<ColumnId>>> {
        let (name, columns) = (table.full_name(), table.columns());
        let Some(missing) = first_missing(&self.slots, &columns) else {
            let ids = by_name(&self.slots, &columns);
            self.known.extend(ids.clone().map(|ids| (table.id(), ids)));
            return Ok(ids);
        };
        let Some(known) = self.known.get(&table.id()) else {
            let fault = format!("{name} is in `tables`, but has no column {missing}");
            return if self.is_listed { Err(Failure::bad_config("url", fault)) } else { Ok(None) };
        };
        let still_there = |id: &ColumnId| columns.iter().find(|column| column.id == *id);
        let Some(renamed) = known.iter().map(still_there).collect::<Option<Vec<_>>>() else { return Ok(None) };
        for (slot, column) in self.slots.iter().zip(renamed).filter(|(slot, column)| column.name != **slot) {
            let warning = format!(
                "`{{{slot}}}` is filled from {name}.{}, which is that column under another name. If that name is \
                 the new one, put it in `url` before the next run",
                column.name
            );
            log(Level::Warn, &warning);
        }
        Ok(Some(known.clone()))
    }
}

fn by_name(slots: &[String], columns: &[Column]) -> Option<Vec<ColumnId>> {
    slots.iter().map(|slot| Some(columns.iter().find(|column| column.name == *slot)?.id)).collect()
}

/// The first slot that is none of the columns, quoted and with the nearest name.
fn first_missing(slots: &[String], columns: &[Column]) -> Option<String> {
    let slot = slots.iter().find(|slot| columns.iter().all(|column| column.name != **slot))?;
    let hint = did_you_mean(slot, columns.iter().map(|column| &column.name));
    Some(format!("`{slot}`{hint}"))
}
