//! Each way to edit a batch.

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, ColumnId, Failure, Image, Result, Row, Shape, TableId, Value, count};

use crate::Job;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Edit {
    Rebuild,
    Split,
    Route,
    #[serde(rename = "edit-columns")]
    Columns,
    Misfit,
    Reject,
    RetryOnce,
}

pub struct Editor {
    edit: Edit,
    outputs: Vec<TableId>,
    columns: Vec<ColumnId>,
}

impl Editor {
    pub fn new(edit: Edit) -> Self {
        Self { edit, outputs: Vec::new(), columns: Vec::new() }
    }
}

impl Job for Editor {
    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        self.columns = input.columns().iter().map(|column| column.id).collect();
        let mut outputs = Vec::new();
        match self.edit {
            Edit::Split | Edit::Route => {
                let keys = Shape::new("derived", "keys");
                keys.set_key(&[keys.add_column("id", "integer", false)]);
                outputs.push(keys);
            }
            Edit::Columns => {
                input.rename("moved", "things");
                input.retype_column(self.columns[0], "text");
                input.drop_column(self.columns[1]);
                input.rename_column(self.columns[2], "label");
                self.columns.push(input.add_column("doubled", "integer", true));
                input.add_column("unset", "text", true);
            }
            _ => {}
        }
        outputs.insert(0, input);
        self.outputs = outputs.iter().map(Shape::id).collect();
        Ok(outputs)
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let table = batch.tables()[0];
        let ids = || {
            let values = batch.column(table, self.columns[0], Image::After).into_iter();
            values.map(|value| if let Value::Integer(id) = value { id } else { 0 })
        };
        match self.edit {
            Edit::Rebuild => batch.replace(&batch.rows()),
            Edit::Split => {
                let with_key = |row: Row| {
                    let after = row.after.as_ref().map(|values| values[..1].to_vec());
                    [row.clone(), Row { table: self.outputs[1], after, ..row }]
                };
                batch.replace(&batch.rows().into_iter().flat_map(with_key).collect::<Vec<_>>());
            }
            Edit::Route => {
                let route = |id: i64| self.outputs.get(id as usize % 3).copied();
                let (routes, values): (Vec<_>, Vec<_>) = ids().map(|id| (route(id), Value::Integer(id))).unzip();
                batch.route(&routes);
                batch.set_column(table, Shape::new("", "").add_column("id", "integer", false), Image::After, &values);
            }
            Edit::Columns => {
                let doubled: Vec<Value> = ids().map(|id| Value::Integer(2 * id)).collect();
                batch.set_column(table, self.columns[3], Image::After, &doubled);
                count("rows", batch.len().into());
            }
            Edit::Misfit => batch.fill_column(table, self.columns[1], &Value::Text("1,\"forged\":2".into())),
            Edit::Reject => {
                ids().position(|id| id == 2).into_iter().for_each(|row| batch.reject(row as u32, "it is even"))
            }
            Edit::RetryOnce => {
                batch.route(&vec![None; batch.len() as usize]);
                self.edit = Edit::Rebuild;
                return Err(Failure::Retry { message: "not yet".into(), delay: None });
            }
        }
        Ok(())
    }
}
