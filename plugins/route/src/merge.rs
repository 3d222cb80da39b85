//! Merged tables. No event says "these rows of one shard", so where a shard changes without logging rows, the merged
//! table can't follow, and the user is told.

use std::collections::{HashMap, HashSet};

use tailrace_reshape::{Name, Union};
use tailrace_sdk::{Batch, Column, ColumnId, Failure, Level, Result, Shape, TableId, Value, log};

use crate::origins::{self, Membership};
use crate::rules::Target;
use crate::stored::{load, save};

pub struct Merges {
    origin_column: String,
    merges: HashMap<Name, Merge>,
    shards: HashMap<TableId, Shard>,
    /// Every table that this instance has mapped.
    mapped: HashSet<TableId>,
}

#[derive(Default)]
struct Merge {
    /// The union of the shards that were known at the start.
    seed: Union,
    /// The shards' key, and the first one that had it. It is not stored, so a run can begin with a new one.
    key: Option<(Vec<String>, String)>,
}

struct Shard {
    target: Target,
    columns: Vec<Column>,
    origin_column: ColumnId,
    origin: String,
    name: String,
}

impl Merges {
    pub fn new(origin_column: &str) -> Self {
        let origin_column = origin_column.into();
        Self { origin_column, merges: HashMap::new(), shards: HashMap::new(), mapped: HashSet::new() }
    }

    pub fn seed(&mut self, table: &Shape, merged: &Name) {
        let (merge, columns) = (self.merges.entry(merged.clone()).or_default(), table.columns());
        let key = key_names(table, &columns);
        if !key.is_empty() {
            merge.key.get_or_insert_with(|| (key, table.full_name()));
        }
        merge.seed.join(&Union::of(columns));
    }

    pub fn target_of(&self, table: TableId) -> Option<Target> {
        self.shards.get(&table).map(|shard| shard.target.clone())
    }

    /// Returns the merged table's shape.
    pub fn map_shard(&mut self, table: &Shape, target: Target) -> Result<Shape> {
        let (id, name, columns) = (table.id(), table.full_name(), table.columns());
        if columns.iter().any(|column| column.name == self.origin_column) {
            let fault = format!("{name} has a column `{}` of its own; set `origin` to another", self.origin_column);
            return Err(Failure::bad_config("origin", fault));
        }
        let merge = self.merges.entry(target.name.clone()).or_default();
        let key = merge.admit(&name, key_names(table, &columns), &target)?;

        let output = Shape::new(&target.name.schema, &target.name.table);
        let mut union = merge.grow(output.id(), &target.name, &columns)?;
        union.remove(&self.origin_column);
        let origin_column = output.add_column(&self.origin_column, "text", false);
        let mut key = union.append_to(&output, &key);
        key.insert(0, origin_column);
        output.set_key(&key);
        output.share();

        if origins::membership(id)?.is_some_and(|known| known.merged_id != output.id()) {
            leave(table)?;
        }
        let origin = origins::assign(id, &name, output.id(), &target.name.to_string())?;
        let was_mapped = !self.mapped.insert(id);
        let shard = Shard { target, columns, origin_column, origin, name };
        match self.shards.get(&id).filter(|earlier| earlier.target.name == shard.target.name) {
            Some(earlier) => shard.warn_of_lost_columns(earlier),
            None if was_mapped => shard.warn_to_read("was renamed into the merge, which lacks its earlier rows"),
            None => {}
        }
        self.shards.insert(id, shard);
        Ok(output)
    }

    /// For a table that is no shard, or no longer one.
    pub fn map_other(&mut self, table: &Shape) -> Result<()> {
        self.mapped.insert(table.id());
        self.shards.remove(&table.id());
        leave(table)
    }

    pub fn fill_origins(&self, batch: &Batch) {
        for table in batch.tables() {
            if let Some(shard) = self.shards.get(&table) {
                batch.fill_column(table, shard.origin_column, &Value::Text(shard.origin.clone()));
            }
        }
    }

    pub fn truncated(&self, table: TableId) {
        if let Some(shard) = self.shards.get(&table) {
            shard.warn_of_remains("truncated");
        }
    }

    pub fn dropped(&mut self, table: TableId) -> Result<()> {
        self.mapped.remove(&table);
        if let Some(shard) = self.shards.remove(&table) {
            shard.warn_of_remains("dropped");
        }
        origins::release(table).map(drop)
    }
}

impl Merge {
    /// Returns the shards' key, if this shard has it too, in any order.
    fn admit(&mut self, shard: &str, own: Vec<String>, target: &Target) -> Result<Vec<String>> {
        let fault = |what: String| {
            target.fault(format!(
                "{shard} can't be merged into {}: {what}. Until that has changed, leave it out by an earlier rule, \
                 such as `{{ from = \"{shard}\", to = \"{{schema}}.{{table}}\" }}`; once it is back, run \
                 `tailrace snapshot start {shard}`",
                target.name
            ))
        };
        if own.is_empty() {
            return Err(fault("it has no key".into()));
        }
        let (key, first) = self.key.get_or_insert_with(|| (own.clone(), shard.into()));
        if own.len() != key.len() || own.iter().any(|column| !key.contains(column)) {
            return Err(fault(format!("its key is ({}), and that of {first} ({})", own.join(", "), key.join(", "))));
        }
        Ok(key.clone())
    }

    /// The union is stored, or a restart would take from the sinks a column that only a dropped shard had.
    fn grow(&self, id: TableId, merged: &Name, columns: &[Column]) -> Result<Union> {
        let key = format!("union/{id}");
        let stored: Union = load(&key)?.unwrap_or_default();
        let mut union = stored.clone();
        union.join(&self.seed);
        union.join(&Union::of(columns.iter().cloned()));
        for (column, kind) in union.widened_since(&stored) {
            warn(format!(
                "{merged}.{column} becomes {kind}, to hold the values of all its shards; if a sink does not convert \
                 the rows that it has, empty that table there and run `tailrace snapshot start` on the shards"
            ));
        }
        if union != stored {
            save(&key, &union)?;
        }
        Ok(union)
    }
}

impl Shard {
    fn warn_of_lost_columns(&self, earlier: &Self) {
        for Column { id, name: old, .. } in &earlier.columns {
            match self.columns.iter().find(|column| column.id == *id).map(|column| &column.name) {
                Some(new) if new == old => {}
                Some(new) => self.warn_to_read(&format!(
                    "renamed its column `{old}` to `{new}`, but its earlier rows keep their values under the old name"
                )),
                None => self.warn_to_read(&format!("lost its column `{old}`, but its earlier rows keep their values")),
            }
        }
    }

    fn warn_to_read(&self, what: &str) {
        let (name, merged) = (&self.name, &self.target.name);
        warn(format!("{name}, a shard of {merged}, {what}; run `tailrace snapshot start {name}`"));
    }

    fn warn_of_remains(&self, what: &str) {
        let Self { name, origin, target, .. } = self;
        warn(format!(
            "{name} was {what}, which is not passed on: its rows remain in {}, with the origin `{origin}`",
            target.name
        ));
    }
}

fn leave(table: &Shape) -> Result<()> {
    if let Some(Membership { merged, origin, .. }) = origins::release(table.id())? {
        let name = table.full_name();
        warn(format!(
            "{name} has left a merge: its rows remain in {merged}, with the origin `{origin}`; to send them under \
             its new name, run `tailrace snapshot start {name}`"
        ));
    }
    Ok(())
}

fn key_names(table: &Shape, columns: &[Column]) -> Vec<String> {
    let name = |id: ColumnId| columns.iter().find(|column| column.id == id).map(|column| column.name.clone());
    table.key().into_iter().filter_map(name).collect()
}

fn warn(message: String) {
    log(Level::Warn, &message);
}
