//! Turns the rows that are inserted into an outbox table into messages, each in the table that its values name.

mod address;

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_reshape::{Name, Template, Union, check_column};
use tailrace_sdk::{
    Batch, Column, Description, Failure, Level, Op, Plugin, Result, Shape, TableId, Tables, Transform, TransformSetup,
    count, export_transform, log,
};

use crate::address::{Address, Addresses};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The outbox tables, as globs on `schema.table`.
    tables: Vec<String>,
    /// The `schema.table` of a message, with `{column}` slots.
    #[serde(default = "default_to")]
    to: String,
    /// The columns that make a message's key.
    #[serde(default = "default_key")]
    key: Vec<String>,
    /// The columns that a message has beside its key. Default: all.
    columns: Option<Vec<String>>,
}

fn default_to() -> String {
    "outbox.{aggregatetype}".into()
}

fn default_key() -> Vec<String> {
    vec!["aggregateid".into()]
}

struct Outbox {
    tables: Tables,
    to: Template,
    key: Vec<String>,
    columns: Option<Vec<String>>,
    /// The columns of every message. They follow from the shapes alone, so all workers have the same.
    union: Union,
    outboxes: HashMap<TableId, Source>,
    /// The tables that pass through.
    others: HashMap<TableId, Name>,
}

struct Source {
    name: Name,
    columns: Vec<Column>,
    has_warned: bool,
}

impl Plugin for Outbox {
    const NAME: &str = "outbox";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, about: &Description) -> Result<()> {
        about.makes_tables();
        Template::parse("to", &config.to)?;
        if config.tables.is_empty() {
            return Err(Failure::bad_config("tables", "must name at least one outbox table"));
        }
        if config.key.is_empty() && config.columns.as_ref().is_some_and(Vec::is_empty) {
            return Err(Failure::bad_config("columns", "must name at least one column, as `key` names none"));
        }
        match config.key.iter().enumerate().find(|&(index, name)| config.key[..index].contains(name)) {
            Some((index, name)) => Err(Failure::bad_config(format!("key.{index}"), format!("`{name}` is there twice"))),
            None => Ok(()),
        }
    }
}

impl Transform for Outbox {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let known = setup.tables();
        let mut plugin = Self {
            tables: Tables::new("tables", &config.tables, &known)?,
            to: Template::parse("to", &config.to)?,
            key: config.key,
            columns: config.columns,
            union: Union::default(),
            outboxes: HashMap::new(),
            others: HashMap::new(),
        };
        let outboxes: Vec<&Shape> = known.iter().filter(|table| plugin.learn(table)).collect();
        plugin.check_names(&outboxes)?;
        Ok(plugin)
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        if !self.learn(&table) {
            return Ok(vec![table]);
        }
        let Source { name, columns, .. } = &self.outboxes[&table.id()];
        for listed in self.columns.iter().flatten() {
            if columns.iter().all(|column| column.name != *listed) {
                log(Level::Warn, &format!("{name} has no column `{listed}`, so that is null in its messages"));
            }
        }
        Ok(Vec::new())
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let mut addressed: HashMap<TableId, Addresses> = HashMap::new();
        for table in batch.tables() {
            if let Some(source) = self.outboxes.get(&table) {
                addressed.insert(table, Addresses::read(batch, table, &source.columns, &self.to, &self.key));
            }
        }
        if addressed.is_empty() {
            return Ok(());
        }

        // A row that is read again to correct the sinks has been sent, and is no new message.
        let (corrects, mut ops) = (batch.corrects(), batch.ops());
        let (mut outputs, mut routes) = (HashMap::new(), Vec::with_capacity(ops.len()));
        for (row, (table, op)) in (0_u32..).zip(batch.row_tables().into_iter().zip(&mut ops)) {
            let Some(address) = addressed.get_mut(&table).map(|rows| rows.advance(&self.to)) else {
                routes.push(Some(table));
                continue;
            };
            let route = match *op {
                _ if corrects => None,
                Op::Insert | Op::Read => {
                    *op = Op::Insert;
                    let output = self.output(batch, table, address, &mut outputs);
                    output.inspect_err(|reason| batch.reject(row, reason)).ok()
                }
                Op::Update => {
                    self.note_update(table);
                    None
                }
                _ => None,
            };
            routes.push(route);
        }
        batch.set_ops(&ops);
        batch.route(&routes);
        Ok(())
    }
}

impl Outbox {
    /// Returns whether this is an outbox.
    fn learn(&mut self, table: &Shape) -> bool {
        let (id, name) = (table.id(), Name::of(table));
        if !self.tables.choose(table) {
            self.outboxes.remove(&id);
            self.others.insert(id, name);
            return false;
        }
        let columns = table.columns();
        let is_sent = |column: &&Column| {
            self.key.contains(&column.name) || self.columns.as_ref().is_none_or(|listed| listed.contains(&column.name))
        };
        let sent = Union::of(columns.iter().filter(is_sent).cloned());
        self.union.join(&sent);
        self.others.remove(&id);
        self.outboxes.insert(id, Source { name, columns, has_warned: false });
        true
    }

    /// The config may be ahead of the log, so a column need only be in one of a table's shapes.
    fn check_names(&self, outboxes: &[&Shape]) -> Result<()> {
        let names = |table: &&Shape| table.columns().into_iter().map(|column| column.name);
        for table in outboxes {
            let known: Vec<String> = outboxes.iter().filter(|other| other.id() == table.id()).flat_map(names).collect();
            let owner = table.full_name();
            for slot in self.to.slots() {
                check_column("to", slot, &owner, &known)?;
            }
            for (index, name) in self.key.iter().enumerate() {
                check_column(&format!("key.{index}"), name, &owner, &known)?;
            }
        }
        let known: Vec<String> = outboxes.iter().flat_map(names).collect();
        if !known.is_empty() {
            for (index, name) in self.columns.iter().flatten().enumerate() {
                check_column(&format!("columns.{index}"), name, "an outbox table", &known)?;
            }
        }
        Ok(())
    }

    /// The table for a message, or why its row is rejected. `added` has the outputs that this batch has been given.
    fn output(
        &self,
        batch: &Batch,
        outbox: TableId,
        address: Address,
        added: &mut HashMap<(TableId, Name), TableId>,
    ) -> std::result::Result<TableId, String> {
        let entry = match added.entry((outbox, address?)) {
            Entry::Occupied(entry) => return Ok(*entry.get()),
            Entry::Vacant(entry) => entry,
        };
        let (_, name) = entry.key();
        if self.others.values().any(|other| other == name) {
            return Err("`to` gives it the name of a captured table; give the messages a schema of their own".into());
        }
        let shape = Shape::new(&name.schema, &name.table);
        shape.set_key(&self.union.append_to(&shape, &self.key));
        batch.add_output(outbox, &shape);
        Ok(*entry.insert(shape.id()))
    }

    fn note_update(&mut self, table: TableId) {
        count("updates_left_out", 1);
        if let Some(source) = self.outboxes.get_mut(&table)
            && !std::mem::replace(&mut source.has_warned, true)
        {
            log(Level::Warn, &format!("updates of {} are left out: only an insert is a message", source.name));
        }
    }
}

export_transform!(Outbox);
