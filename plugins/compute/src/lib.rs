//! Adds and replaces columns by expressions.

mod kind;
mod target;

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_expression::{Expression, Scope};
use tailrace_sdk::{
    Batch, Description, Failure, Image, Plugin, Result, Shape, TableId, Transform, TransformSetup, Value,
    export_transform,
};

use crate::kind::Kind;
use crate::target::Target;

/// The host's limit.
const MAX_NAME: usize = 1024;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The columns to add or replace. Each is computed from the row as it came in.
    columns: Vec<Computed>,
    /// The tables to work on, as `schema.table` globs. Default: all.
    #[serde(default)]
    tables: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Computed {
    /// A new column's name, or that of the column to replace.
    name: String,
    /// The CEL expression that gives its value.
    value: String,
    /// Its type.
    #[serde(rename = "type")]
    kind: Kind,
}

impl Config {
    fn expressions(&self) -> Result<Vec<Expression>> {
        let columns = self.columns.iter().enumerate();
        columns.map(|(index, column)| Expression::parse(&format!("columns.{index}.value"), &column.value)).collect()
    }
}

struct Compute {
    columns: Vec<Computed>,
    scope: Scope,
    /// One for each of `columns`.
    targets: HashMap<TableId, Vec<Target>>,
}

impl Plugin for Compute {
    const NAME: &str = "compute";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, _: &Description) -> Result<()> {
        if config.columns.is_empty() {
            return Err(Failure::bad_config("columns", "list the columns to compute, each as { name, value, type }"));
        }
        for (index, Computed { name, .. }) in config.columns.iter().enumerate() {
            let key = format!("columns.{index}.name");
            if name.is_empty() || name.len() > MAX_NAME {
                return Err(Failure::bad_config(key, format!("a name has 1 to {MAX_NAME} bytes")));
            }
            if config.columns[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Failure::bad_config(key, format!("`{name}` is computed twice")));
            }
        }
        config.expressions().map(drop)
    }
}

impl Transform for Compute {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let scope = Scope::new(config.expressions()?, &config.tables, &setup.tables())?;
        Ok(Self { columns: config.columns, scope, targets: HashMap::new() })
    }

    fn map_shape(&mut self, shape: Shape) -> Result<Vec<Shape>> {
        let reads_op = self.scope.expressions().iter().position(Expression::reads_op);
        let Some(table) = self.scope.learn(&shape)? else { return Ok(vec![shape]) };
        let table_name = table.full_name();
        if let Some(index) = reads_op.filter(|_| table.key.is_empty()) {
            let fault = format!(
                "{table_name} has no key, so an old row must equal the one that was sent, and can't depend on `op`; \
                 leave the table out of `tables`"
            );
            return Err(Failure::bad_config(format!("columns.{index}.value"), fault));
        }
        let mut targets = Vec::new();
        for (index, Computed { name, kind, .. }) in self.columns.iter().enumerate() {
            let (id, nullable) = match table.column(name) {
                Some(column) if table.key.contains(&column.id) => {
                    let fault = format!("{table_name}.{name} is a key column; give the result another name");
                    return Err(Failure::bad_config(format!("columns.{index}.name"), fault));
                }
                Some(column) => {
                    shape.retype_column(column.id, &kind.name());
                    (column.id, column.nullable)
                }
                None => {
                    let earlier = self.targets.get(&table.id).map(|targets| targets[index].id);
                    if let Some(renamed) = table.columns.iter().find(|column| Some(column.id) == earlier) {
                        return Err(Failure::Fatal(format!(
                            "{table_name}.{name} was renamed to {}, which would no longer be replaced; give that as \
                             its `name`",
                            renamed.name
                        )));
                    }
                    (shape.add_column(name, &kind.name(), true), true)
                }
            };
            targets.push(Target { id, name: name.clone(), kind: *kind, nullable });
        }
        self.targets.insert(table.id, targets);
        Ok(vec![shape])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let mut rejected = HashSet::new();
        for rows in self.scope.rows(batch) {
            let (table, count) = (rows.table.id, rows.changes.len());
            for (target, expression) in self.targets[&table].iter().zip(self.scope.expressions()) {
                let (mut before, mut after) = (vec![Value::Absent; count], vec![Value::Absent; count]);
                for (nth, &(index, _)) in rows.changes.iter().enumerate() {
                    match target.images(expression, &rows, nth) {
                        Ok(images) => (before[nth], after[nth]) = images,
                        Err(reason) if rejected.insert(index) => batch.reject(index, &reason),
                        Err(_) => {}
                    }
                }
                batch.set_column(table, target.id, Image::Before, &before);
                batch.set_column(table, target.id, Image::After, &after);
            }
        }
        Ok(())
    }
}

export_transform!(Compute);
