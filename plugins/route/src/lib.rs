//! Renames tables, and merges shards into one table.

mod merge;
mod names;
mod origins;
mod rules;
mod stored;

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_reshape::Name;
use tailrace_sdk::{
    Batch, Description, Failure, Op, Plugin, Result, Shape, Tables, Transform, TransformSetup, export_transform,
};

use crate::merge::Merges;
use crate::names::Names;
use crate::rules::{Rule, Rules, Target};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The first one that matches a table decides. A table that none matches passes as it is.
    rules: Vec<Rule>,
    /// The column of a merged table that names each row's shard. Default: `_origin`.
    origin: Option<String>,
}

struct Route {
    rules: Rules,
    names: Names,
    /// `None` where no rule merges, and so the plugin has no state.
    merges: Option<Merges>,
}

impl Config {
    fn merges(&self) -> bool {
        self.rules.iter().any(|rule| rule.merge)
    }
}

impl Plugin for Route {
    const NAME: &str = "route";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        Rules::new(&config.rules)?;
        if config.merges() {
            needs.keeps_state();
        }
        match config.origin.as_deref() {
            Some("") => Err(Failure::bad_config("origin", "must be a column's name")),
            Some(_) if !config.merges() => Err(Failure::bad_config("origin", "needs a rule with `merge = true`")),
            _ => Ok(()),
        }
    }
}

impl Transform for Route {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let (rules, tables) = (Rules::new(&config.rules)?, setup.tables());
        let known: Vec<String> = tables.iter().map(Shape::full_name).collect();
        for (index, rule) in config.rules.iter().enumerate() {
            Tables::check(&format!("rules.{index}.from"), &rule.from, &known)?;
        }

        // A table is mapped only once it has a change, but its name and its columns count from the start.
        let mut merges = config.merges().then(|| Merges::new(config.origin.as_deref().unwrap_or("_origin")));
        let (mut names, mut seen) = (Names::default(), HashSet::new());
        for table in &tables {
            let input = Name::of(table);
            let target = rules.target(&input);
            if seen.insert(table.id()) {
                // A clash is reported when the later table is mapped, by when the other may have left.
                names.claim(table.id(), &input, &target).ok();
            }
            if target.merges
                && let Some(merges) = &mut merges
            {
                merges.seed(table, &target.name);
            }
        }
        Ok(Self { rules, names, merges })
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        let (id, input) = (table.id(), Name::of(&table));
        // While two tables swap names, a shard stays in its merge, and any other table needs the third name too.
        let target = match table.interim() {
            true => self.merges.as_ref().and_then(|merges| merges.target_of(id)).unwrap_or(Target::unrouted(&input)),
            false => self.rules.target(&input),
        };
        self.names.claim(id, &input, &target)?;
        match &mut self.merges {
            Some(merges) if target.merges => return Ok(vec![merges.map_shard(&table, target)?]),
            Some(merges) => merges.map_other(&table)?,
            None => {}
        }
        if target.name != input {
            table.rename(&target.name.schema, &target.name.table);
        }
        Ok(vec![table])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        if let Some(merges) = &self.merges {
            merges.fill_origins(batch);
        }
        let ops = batch.ops();
        if !ops.iter().any(|op| matches!(op, Op::Truncate | Op::Drop)) {
            return Ok(());
        }
        for (op, table) in ops.into_iter().zip(batch.row_tables()) {
            if op == Op::Drop {
                self.names.release(table);
            }
            match (op, &mut self.merges) {
                (Op::Truncate, Some(merges)) => merges.truncated(table),
                (Op::Drop, Some(merges)) => merges.dropped(table)?,
                _ => {}
            }
        }
        Ok(())
    }
}

export_transform!(Route);
