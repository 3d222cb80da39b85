//! Adds a web service's answer to each row, as a text column.

mod cache;
mod choice;
mod service;
mod template;

use std::collections::{BTreeMap, HashMap};
use std::vec;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{
    Batch, ColumnId, Description, Failure, Image, Plugin, Result, Shape, TableId, Transform, TransformSetup, Value,
    export_transform,
};

use crate::choice::Choice;
use crate::service::{Answer, Service};
use crate::template::Template;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// What to GET, with `{column}` slots in its path or query.
    url: String,
    /// The text column to add.
    into: String,
    /// Globs on `schema.table`. Default: every table that has all the slots' columns.
    #[serde(default)]
    tables: Vec<String>,
    /// Sent with each request.
    #[serde(default)]
    #[schemars(extend("writeOnly" = true))]
    headers: BTreeMap<String, String>,
    /// Keeps answers by their URL, in each worker. Default: none are kept.
    cache: Option<cache::Config>,
}

struct Lookup {
    template: Template,
    into: String,
    choice: Choice,
    service: Service,
    plans: HashMap<TableId, Plan>,
}

struct Plan {
    slots: Vec<ColumnId>,
    into: ColumnId,
    /// Without a key, a consumer finds the row by all of `before`, so that is looked up too.
    images: &'static [Image],
}

/// One image of one table's changes in a batch.
struct Work {
    image: Image,
    into: ColumnId,
    /// For each slot, the values of the changes that are still to do.
    slots: Vec<vec::IntoIter<Value>>,
    found: Vec<Value>,
}

impl Plugin for Lookup {
    const NAME: &str = "lookup";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        needs.needs_http(Template::parse(&config.url)?.place());
        if config.into.is_empty() {
            return Err(Failure::bad_config("into", "must name the column to add"));
        }
        Service::new(&config.headers, config.cache.as_ref()).map(drop)
    }
}

impl Transform for Lookup {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let template = Template::parse(&config.url)?;
        let choice = Choice::new(&config.tables, template.slots(), &setup.tables())?;
        let service = Service::new(&config.headers, config.cache.as_ref())?;
        Ok(Self { template, into: config.into, choice, service, plans: HashMap::new() })
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        self.plans.remove(&table.id());
        if let Some(slots) = self.choice.columns_of(&table)? {
            if table.columns().iter().any(|column| column.name == self.into) {
                let fault = format!("{} already has a column `{}`; give another name", table.full_name(), self.into);
                return Err(Failure::bad_config("into", fault));
            }
            let images: &[Image] =
                if table.key().is_empty() { &[Image::Before, Image::After] } else { &[Image::After] };
            self.plans.insert(table.id(), Plan { slots, into: table.add_column(&self.into, "text", true), images });
        }
        Ok(vec![table])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let planned = |table: TableId| Some((table, self.plans.get(&table)?.work(batch, table)));
        let mut tables: BTreeMap<TableId, Vec<Work>> = batch.tables().into_iter().filter_map(planned).collect();
        self.service.begin_call();
        for (row, table) in (0..).zip(batch.row_tables()) {
            let mut fault = None;
            for work in tables.get_mut(&table).into_iter().flatten() {
                let values = work.slots.iter_mut().filter_map(Iterator::next).collect();
                work.found.push(self.look_up(values)?.unwrap_or_else(|reason| {
                    fault = Some(reason);
                    Value::Null
                }));
            }
            if let Some(reason) = fault {
                batch.reject(row, &reason);
            }
        }
        self.service.finish_call();
        for (table, images) in tables {
            for work in images {
                batch.set_column(table, work.into, work.image, &work.found);
            }
        }
        Ok(())
    }
}

impl Lookup {
    /// The value for one image of a change, or the reason to reject the change.
    fn look_up(&mut self, values: Vec<Value>) -> Result<std::result::Result<Value, String>> {
        // A null decides the result, whatever an absent value beside it may be.
        if values.iter().any(|value| matches!(value, Value::Null)) {
            return Ok(Ok(Value::Null));
        }
        if values.iter().all(|value| matches!(value, Value::Absent)) {
            return Ok(Ok(Value::Absent));
        }
        // The others may have changed, so the answer that the sinks hold may be stale.
        let Some(texts) = values.into_iter().map(Value::into_text).collect::<Option<Vec<_>>>() else {
            return Ok(Err("`url` needs a value that the log omitted; set `source.reselect = true`".into()));
        };
        Ok(match self.service.get(self.template.fill(&texts))? {
            Answer::Found(text) => Ok(Value::Text(String::from(&*text))),
            Answer::Missing => Ok(Value::Null),
            Answer::Refused(reason) => Err(reason),
        })
    }
}

impl Plan {
    fn work(&self, batch: &Batch, table: TableId) -> Vec<Work> {
        let work = |&image: &Image| {
            let slots = self.slots.iter().map(|&column| batch.column(table, column, image).into_iter()).collect();
            Work { image, into: self.into, slots, found: Vec::new() }
        };
        self.images.iter().map(work).collect()
    }
}

export_transform!(Lookup);
