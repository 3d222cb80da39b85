//! From a `schema` event to a shape.

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::Line;
use super::guess::usual_type;
use crate::change::{Column, Kind, Shape, TableId};

#[derive(Deserialize)]
pub(super) struct ColumnLine {
    name: String,
    #[serde(rename = "type")]
    kind: Kind,
    source_type: Option<String>,
    nullable: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct TableName {
    schema: Option<String>,
    table: String,
}

impl Line<'_> {
    /// The schema and the name that the table had before this event.
    pub fn earlier_name(&self) -> (&str, &str) {
        match &self.renamed_from {
            Some(TableName { schema, table }) => (schema.as_ref().unwrap_or(&self.schema), table),
            None => (&self.schema, &self.table),
        }
    }

    /// The shape that a `schema` event gives. Columns keep the ids that they have in `previous`, through renames too.
    pub fn shape(&self, id: TableId, previous: Option<&Shape>) -> Result<Shape, String> {
        let earlier = previous.map_or(&[][..], |previous| &previous.columns);
        let mut last = earlier.iter().map(|column| column.id).max().unwrap_or(0);
        let mut kept: FxHashMap<&str, _> = earlier.iter().map(|column| (column.name.as_str(), column.id)).collect();
        let renames = self.renamed_columns.iter().flatten();
        let renamed: Vec<_> = renames.filter_map(|(old, new)| Some((&**new, kept.remove(&**old)?))).collect();
        kept.extend(renamed);

        let (key, mut ids, mut columns) =
            (self.primary_key.as_deref().unwrap_or(&[]), FxHashMap::default(), Vec::new());
        for ColumnLine { name, kind, source_type, nullable } in self.columns.iter().flatten() {
            let id = kept.get(name.as_str()).copied().unwrap_or_else(|| {
                last += 1;
                last
            });
            if ids.insert(name, id).is_some() {
                return Err(format!("`columns` has `{name}` twice"));
            }
            let source_type = source_type.clone().unwrap_or_else(|| usual_type(*kind).into());
            let nullable = nullable.unwrap_or_else(|| !key.contains(name));
            columns.push(Column { id, name: name.clone(), kind: *kind, source_type, base_type: None, nullable });
        }
        let find = |name| ids.get(name).copied().ok_or_else(|| format!("`columns` lacks the key's column `{name}`"));
        let key = key.iter().map(find).collect::<Result<_, _>>()?;
        Ok(Shape { id, schema: self.schema.clone(), name: self.table.clone(), columns, key, ..Shape::default() })
    }

    /// For a reader that missed a table's earlier shape: this event's shape, with its renames undone.
    pub fn unrenamed(&self, mut shape: Shape) -> Shape {
        let (schema, name) = self.earlier_name();
        (shape.schema, shape.name) = (schema.into(), name.into());
        for column in &mut shape.columns {
            if let Some((old, _)) = self.renamed_columns.iter().flatten().find(|(_, new)| **new == column.name) {
                column.name = old.clone();
            }
        }
        shape
    }
}
