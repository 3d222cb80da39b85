//! Passes the rows that meet a condition, so that the output replays as `SELECT … WHERE`.

mod fate;

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_expression::{Expression, Scope, WHOLE_ROWS};
use tailrace_sdk::{
    Batch, Description, Level, Op, Plugin, Result, Shape, TableId, Transform, TransformSetup, export_transform, log,
};

use crate::fate::Fate;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The CEL expression that is true of the rows to pass.
    #[serde(rename = "where")]
    condition: String,
    /// The tables to filter, as `schema.table` globs. Default: all.
    #[serde(default)]
    tables: Vec<String>,
}

struct Filter {
    scope: Scope,
    /// The tables of which a row may have entered without some of its values.
    warned: HashSet<TableId>,
}

impl Plugin for Filter {
    const NAME: &str = "filter";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, _: &Description) -> Result<()> {
        Expression::parse("where", &config.condition).map(drop)
    }
}

impl Transform for Filter {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let condition = Expression::parse("where", &config.condition)?;
        Ok(Self { scope: Scope::new(vec![condition], &config.tables, &setup.tables())?, warned: HashSet::new() })
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        self.scope.learn(&table)?;
        Ok(vec![table])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let (condition, corrects) = (&self.scope.expressions()[0], batch.corrects());
        let mut routes: Vec<Option<TableId>> = batch.row_tables().into_iter().map(Some).collect();
        let (mut ops, mut turned) = (batch.ops(), false);
        let omissions = batch.omissions();
        let omits = |index: u32| omissions[index as usize];
        for rows in self.scope.rows(batch) {
            for (nth, &(index, _)) in rows.changes.iter().enumerate() {
                match Fate::of(condition, &rows, nth, corrects) {
                    Err(reason) => batch.reject(index, &reason),
                    Ok(Fate::Passes) => {}
                    Ok(Fate::LeftOut) => routes[index as usize] = None,
                    Ok(Fate::Enters) if omits(index) => {
                        batch.reject(index, &format!("it enters the filter with omitted values; {WHOLE_ROWS}"));
                    }
                    Ok(Fate::Enters) => (ops[index as usize], turned) = (Op::Insert, true),
                    Ok(Fate::Leaves) => (ops[index as usize], turned) = (Op::Delete, true),
                    // Rejecting would stop most updates to a table with large values, and few of them enter.
                    Ok(Fate::MayEnter) if !self.warned.contains(&rows.table.id) && omits(index) => {
                        self.warned.insert(rows.table.id);
                        warn_of_omissions(&rows.table.full_name());
                    }
                    Ok(Fate::MayEnter) => {}
                }
            }
        }
        if turned {
            batch.set_ops(&ops);
        }
        if routes.contains(&None) {
            batch.route(&routes);
        }
        Ok(())
    }
}

fn warn_of_omissions(table: &str) {
    let warning = format!(
        "an update of {table} has omitted values, which the sinks lack if it brought its row into the filter. To \
         prevent that, {WHOLE_ROWS}; to repair it, run `tailrace snapshot start {table}`"
    );
    log(Level::Warn, &warning);
}

export_transform!(Filter);
