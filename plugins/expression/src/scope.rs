//! Which tables the expressions apply to, and which columns their names mean there.

use std::collections::{BTreeMap, HashMap};

use tailrace_sdk::{Batch, Column, ColumnId, Failure, Level, Op, Result, Shape, TableId, Tables, log};

use crate::history::History;
use crate::inputs::Input;
use crate::{Expression, Rows};

pub struct Scope {
    expressions: Vec<Expression>,
    choice: Tables,
    is_limited: bool,
    /// Whether `tables` covers each table's name of today.
    chosen_today: HashMap<TableId, bool>,
    history: History,
    /// Each table's latest shape; `None` for one that is left alone.
    tables: HashMap<TableId, Option<Table>>,
}

pub struct Table {
    pub id: TableId,
    pub key: Vec<ColumnId>,
    pub columns: Vec<Column>,
    pub(crate) schema: String,
    pub(crate) name: String,
    /// The columns' names today, while the log is not past them.
    today: BTreeMap<String, ColumnId>,
    /// The columns that the expressions read. One that this shape does not have yet is null.
    pub(crate) needed: BTreeMap<String, ColumnId>,
}

impl Table {
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.schema, self.name)
    }

    /// The column that the config means by this name.
    pub fn column(&self, name: &str) -> Option<&Column> {
        let id = self.id_of(name)?;
        self.columns.iter().find(|column| column.id == id)
    }

    fn id_of(&self, name: &str) -> Option<ColumnId> {
        let own = self.columns.iter().find(|column| column.name == name);
        own.map(|column| column.id).or_else(|| self.today.get(name).copied())
    }
}

impl Scope {
    /// `patterns` are the config's `tables`, and `known` the setup's.
    pub fn new(expressions: Vec<Expression>, patterns: &[String], known: &[Shape]) -> Result<Self> {
        let mut choice = Tables::new("tables", patterns, known)?;
        let chosen_today = known.iter().map(|shape| (shape.id(), choice.choose(shape))).collect();
        let (is_limited, history) = (!patterns.is_empty(), History::new(known));
        Ok(Self { expressions, choice, is_limited, chosen_today, history, tables: HashMap::new() })
    }

    pub fn expressions(&self) -> &[Expression] {
        &self.expressions
    }

    /// Call this from `map_shape`. `None` for a table that is left alone.
    pub fn learn(&mut self, shape: &Shape) -> Result<Option<&Table>> {
        let (id, name) = (shape.id(), shape.full_name());
        let today = self.history.today(shape);
        let mut is_chosen = self.choice.choose(shape);
        if let Some(today) = today.filter(|_| !is_chosen && self.chosen_today[&id]) {
            log(Level::Warn, &format!("{name} counts as one of `tables`, since it was {} at the start", today.table));
            is_chosen = true;
        }
        let today = today.map(|names| names.columns.clone()).unwrap_or_default();
        let mut table = if is_chosen { Some(self.bind(shape, today)?) } else { None };

        match (self.tables.get(&id), &mut table) {
            (Some(Some(old)), None) => {
                return Err(Failure::Fatal(format!(
                    "{} was renamed to {name}, which would take it out of `tables`; add the glob `{name}*` there",
                    old.full_name()
                )));
            }
            (Some(Some(old)), Some(new)) if shape.interim() => {
                new.schema.clone_from(&old.schema);
                new.name.clone_from(&old.name);
            }
            (Some(old), Some(new)) if !old.as_ref().is_some_and(|old| self.reads_alike(old, new)) => {
                let warning = format!(
                    "{name} has changed in a way that gives its rows other results. To bring the sinks up to date, \
                     run `tailrace snapshot start {name} --replace`"
                );
                log(Level::Warn, &warning);
            }
            _ => {}
        }
        self.tables.insert(id, table);
        Ok(self.tables[&id].as_ref())
    }

    /// The batch's changes to each chosen table. A table's columns are fetched when its turn comes.
    pub fn rows<'a>(&'a self, batch: &'a Batch) -> impl Iterator<Item = Rows<'a>> {
        let mut changes = BTreeMap::<TableId, Vec<(u32, Op)>>::new();
        for (index, (table, op)) in (0..).zip(batch.row_tables().into_iter().zip(batch.ops())) {
            changes.entry(table).or_default().push((index, op));
        }
        changes
            .into_iter()
            .filter_map(move |(id, changes)| Some(Rows::read(batch, self.tables.get(&id)?.as_ref()?, changes)))
    }

    fn bind(&self, shape: &Shape, today: BTreeMap<String, ColumnId>) -> Result<Table> {
        let mut table = Table {
            id: shape.id(),
            key: shape.key(),
            columns: shape.columns(),
            schema: shape.schema(),
            name: shape.name(),
            today,
            needed: BTreeMap::new(),
        };
        for expression in &self.expressions {
            for (_, input) in &expression.inputs {
                match input {
                    Input::Column(_, name) => {
                        let id = table.id_of(name).ok_or_else(|| self.lacks(expression, &table, name))?;
                        if table.needed.insert(name.clone(), id).is_none() && table.column(name).is_none() {
                            let name = format!("{}.{name}", table.full_name());
                            log(Level::Warn, &format!("{name} counts as null in rows that the log has without it"));
                        }
                    }
                    Input::Row(_) => {
                        table.needed.extend(table.columns.iter().map(|column| (column.name.clone(), column.id)));
                    }
                    Input::Op | Input::Schema | Input::Table => {}
                }
            }
        }
        Ok(table)
    }

    fn lacks(&self, expression: &Expression, table: &Table, name: &str) -> Failure {
        let names = table.columns.iter().map(|column| &column.name).chain(table.today.keys());
        let nearest = names.map(|own| (strsim::damerau_levenshtein(own, name), own)).min();
        let hint = match nearest {
            Some((distance, own)) if distance <= 1 + name.len() / 3 => format!("; did you mean `{own}`?"),
            _ => ".".into(),
        };
        let remedy = if self.is_limited { "take it out of `tables`" } else { "set `tables`" };
        let fault = format!("{} has no column `{name}`{hint} To leave this table alone, {remedy}", table.full_name());
        Failure::bad_config(&expression.key, fault)
    }

    fn reads_alike(&self, old: &Table, new: &Table) -> bool {
        let reads = |wanted: Input| self.expressions.iter().any(|each| each.reads(|input| *input == wanted));
        old.needed == new.needed
            && (old.schema == new.schema || !reads(Input::Schema))
            && (old.name == new.name || !reads(Input::Table))
    }
}
