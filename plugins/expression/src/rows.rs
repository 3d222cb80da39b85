//! Evaluating expressions on one table's changes in a batch.

use std::collections::{BTreeMap, HashMap};

use cel::common::types::CelMapKey;
use cel::objects::OptionalValue;
use tailrace_sdk::{Batch, ColumnId, Image, Op, Value};

use crate::inputs::Input;
use crate::view::{self, Boxed, View};
use crate::{Answer, Expression, Table, functions, reason};

pub enum Outcome {
    Known(Answer),
    /// The log left out all that the expression reads of the change.
    Omitted,
    /// The log left out a part that the answer needs.
    Unknown,
    /// The reason has no value in it.
    Failed(String),
}

pub struct Rows<'a> {
    pub table: &'a Table,
    /// Each change's index in the batch, and its op.
    pub changes: Vec<(u32, Op)>,
    before: BTreeMap<ColumnId, Vec<Value>>,
    after: BTreeMap<ColumnId, Vec<Value>>,
}

impl<'a> Rows<'a> {
    pub(crate) fn read(batch: &Batch, table: &'a Table, changes: Vec<(u32, Op)>) -> Self {
        let has_before = changes.iter().any(|(_, op)| matches!(op, Op::Update | Op::Delete));
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        for id in table.needed.keys().filter_map(|name| table.column(name)).map(|column| column.id) {
            let new = batch.column(table.id, id, Image::After);
            if has_before {
                let mut old = batch.column(table.id, id, Image::Before);
                if table.key.contains(&id) {
                    // The log leaves an update's old key out only where it has not changed.
                    for (old, new) in old.iter_mut().zip(&new).filter(|(old, _)| matches!(old, Value::Absent)) {
                        old.clone_from(new);
                    }
                }
                before.insert(id, old);
            }
            after.insert(id, new);
        }
        Self { table, changes, before, after }
    }

    /// Evaluates on an image that the `nth` of these changes has. Without an `op`, that variable counts as left out.
    pub fn evaluate(&self, expression: &Expression, nth: usize, image: Image, op: Option<Op>) -> Outcome {
        let mut context = functions::context();
        let (mut has_part, mut lacks_part) = (false, false);
        for (variable, input) in &expression.inputs {
            match self.input(input, nth, image, op) {
                Ok(Some(value)) => {
                    has_part |= !matches!(input, Input::Schema | Input::Table);
                    context.add_variable_as_val(variable.as_str(), value);
                }
                Ok(None) => {
                    has_part |= matches!(input, Input::Row(_));
                    lacks_part = true;
                }
                Err(reason) => return Outcome::Failed(reason),
            }
        }
        match context.resolve(&expression.tree) {
            Ok(Answer::Opaque(optional)) => {
                let value = optional.downcast_ref::<OptionalValue>().and_then(OptionalValue::value);
                Outcome::Known(value.cloned().unwrap_or(Answer::Null))
            }
            Ok(answer) => Outcome::Known(answer),
            Err(_) if lacks_part && has_part => Outcome::Unknown,
            Err(_) if lacks_part => Outcome::Omitted,
            Err(error) => Outcome::Failed(reason::of(&error)),
        }
    }

    fn input(&self, input: &Input, nth: usize, image: Image, op: Option<Op>) -> Result<Option<Boxed<'_>>, String> {
        match input {
            Input::Column(view, name) => view.show(name, self.value(self.table.needed[name], nth, image)),
            Input::Row(view) => self.whole(*view, nth, image),
            Input::Op => Ok(op.map(|op| view::string(op_name(op)))),
            Input::Schema => Ok(Some(view::string(&self.table.schema))),
            Input::Table => Ok(Some(view::string(&self.table.name))),
        }
    }

    fn whole(&self, view: View, nth: usize, image: Image) -> Result<Option<Boxed<'_>>, String> {
        let mut members = HashMap::with_capacity(self.table.columns.len());
        for column in &self.table.columns {
            let Some(value) = view.show(&column.name, self.value(column.id, nth, image))? else { return Ok(None) };
            members.insert(CelMapKey::from(column.name.as_str()), value);
        }
        Ok(Some(view::map(members)))
    }

    fn value(&self, column: ColumnId, nth: usize, image: Image) -> &Value {
        static NULL: Value = Value::Null;
        let columns = match image {
            Image::Before => &self.before,
            Image::After => &self.after,
        };
        columns.get(&column).map_or(&NULL, |values| &values[nth])
    }
}

fn op_name(op: Op) -> &'static str {
    match op {
        Op::Read => "read",
        Op::Insert => "insert",
        Op::Update => "update",
        Op::Delete => "delete",
        Op::Truncate => "truncate",
        Op::Schema => "schema",
        Op::Drop => "drop",
    }
}
