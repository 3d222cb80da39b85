//! Keeps, drops, renames and casts columns.

mod cast;
mod moment;
mod number;
mod rules;
mod tracker;

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{
    Batch, Column, ColumnId, Description, Failure, Image, Plugin, Result, Shape, TableId, Tables, Transform,
    TransformSetup, Value, export_transform,
};

use crate::cast::{Cast, Kind};
use crate::rules::Rules;
use crate::tracker::Tracker;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Globs on `schema.table`. Default: every table.
    #[serde(default)]
    tables: Vec<String>,
    /// Drops every column but these globs and the key.
    keep: Option<Vec<String>>,
    /// Globs on the columns to drop.
    #[serde(default)]
    drop: Vec<String>,
    /// New names, by the old ones.
    #[serde(default)]
    rename: BTreeMap<String, String>,
    /// New types, by the columns' old names.
    #[serde(default)]
    cast: BTreeMap<String, Kind>,
}

struct Columns {
    tracker: Tracker,
    /// The casts that the host can't be left to make.
    checked: HashMap<TableId, Vec<Checked>>,
}

struct Checked {
    column: ColumnId,
    name: String,
    cast: Cast,
    /// Consumers find a row by this column's old value.
    identifies: bool,
}

impl Plugin for Columns {
    const NAME: &str = "columns";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        if config.keep.is_some() || !config.drop.is_empty() {
            needs.hides_values();
        }
        Rules::new(config).map(drop)
    }
}

impl Transform for Columns {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let known = setup.tables();
        let mut tables = Tables::new("tables", &config.tables, &known)?;
        let chosen = known.iter().filter(|table| tables.choose(table));
        let names: Vec<String> = chosen.flat_map(Shape::columns).map(|column| column.name).collect();
        if !names.is_empty() {
            rules::check_names(&config, &names)?;
        }
        Ok(Self { tracker: Tracker::new(tables, Rules::new(&config)?, &known), checked: HashMap::new() })
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        let (owner, key) = (table.full_name(), table.key());
        let (mut checked, mut names) = (Vec::new(), HashSet::new());
        for (Column { id, name, kind, .. }, treatment) in self.tracker.follow(&table)? {
            let is_key = key.contains(&id);
            if treatment.dropped {
                if is_key {
                    let fault = format!("{owner}.{name} is a key column, so it can't be dropped");
                    return Err(Failure::bad_config("drop", fault));
                }
                table.drop_column(id);
                continue;
            }
            if let Some(to) = treatment.cast.filter(|to| to.name() != kind) {
                let cast = Cast::new(&kind, to, is_key).map_err(|fault| {
                    Failure::bad_config(format!("cast.{name}"), format!("{owner}.{name} is {kind}, {fault}"))
                })?;
                let identifies = is_key || key.is_empty();
                checked.extend(cast.map(|cast| Checked { column: id, name: name.clone(), cast, identifies }));
                table.retype_column(id, to.name());
            }
            if let Some(new) = &treatment.rename {
                table.rename_column(id, new);
            }
            if let Some(twice) = names.replace(treatment.rename.unwrap_or(name)) {
                let fault = format!("{owner} would have two columns named `{twice}`; rename or drop the other too");
                return Err(Failure::bad_config("rename", fault));
            }
        }
        self.checked.insert(table.id(), checked);
        Ok(vec![table])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let (mut row_tables, mut rejected) = (None::<Vec<TableId>>, BTreeMap::<u32, String>::new());
        for table in batch.tables() {
            let mut misfits = BTreeMap::new();
            for checked in self.checked.get(&table).into_iter().flatten() {
                checked.apply(batch, table, &mut misfits);
            }
            if !misfits.is_empty() {
                let all = (0_u32..).zip(row_tables.get_or_insert_with(|| batch.row_tables()).iter());
                let own = all.filter(|(_, its)| **its == table).enumerate();
                rejected.extend(own.filter_map(|(nth, (row, _))| Some((row, misfits.remove(&nth)?))));
            }
        }
        for (row, reason) in rejected {
            batch.reject(row, &reason);
        }
        Ok(())
    }
}

impl Checked {
    /// Adds to `misfits` the reasons to reject changes, by their places among the table's own.
    fn apply(&self, batch: &Batch, table: TableId, misfits: &mut BTreeMap<usize, String>) {
        for image in [Image::After, Image::Before] {
            let mut values = Vec::new();
            for (nth, value) in batch.column(table, self.column, image).into_iter().enumerate() {
                let cast = self.cast.convert(value);
                // An old value that nothing depends on is left out, so that the change that mends a row gets through.
                if cast.is_none() && (image == Image::After || self.identifies) {
                    misfits.entry(nth).or_insert_with(|| format!("its `{}` {}", self.name, self.cast.misfit()));
                }
                values.push(cast.unwrap_or(Value::Absent));
            }
            batch.set_column(table, self.column, image, &values);
        }
    }
}

export_transform!(Columns);
