//! A table's shape, as its files have it.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition};
use parquet::errors::Result;
use parquet::schema::types::Type as Node;
use tailrace_sdk::{ColumnId, Shape};

use crate::names;
use crate::types::Type;

/// The sink's columns come before the table's, and [`OMITTED`] after them.
const OWN: [(&str, Type); 4] = [
    ("_op", Type::Text),
    ("_id", Type::Text),
    ("_time", Type::Timestamp { is_utc: true }),
    ("_table", Type::Integer { bits: 64, is_signed: false }),
];
const OMITTED: &str = "_omitted";

#[derive(PartialEq)]
pub struct Field {
    pub id: ColumnId,
    /// In the files.
    pub name: String,
    pub kind: Type,
    pub is_key: bool,
}

#[derive(PartialEq)]
pub struct Layout {
    /// `SCHEMA/TABLE`, escaped.
    pub folder: String,
    pub is_interim: bool,
    pub has_key: bool,
    pub fields: Vec<Field>,
}

impl Layout {
    pub fn new(shape: &Shape, is_mysql: bool) -> Self {
        let (columns, key) = (shape.columns(), shape.key());
        let given: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        let own: Vec<&str> = OWN.iter().map(|&(name, _)| name).chain([OMITTED]).collect();
        let fields = columns.iter().zip(names::columns(&given, &own)).map(|(column, name)| Field {
            id: column.id,
            name,
            kind: Type::of(column, is_mysql),
            is_key: key.contains(&column.id),
        });
        Self {
            folder: format!("{}/{}", names::step(&shape.schema()), names::step(&shape.name())),
            is_interim: shape.interim(),
            has_key: !key.is_empty(),
            fields: fields.collect(),
        }
    }

    /// Every column is optional, since a delete has only its key, and a truncate nothing.
    pub fn schema(&self) -> Result<Node> {
        let node = |(name, kind): (&str, Type)| kind.node(name, Repetition::OPTIONAL).map(Arc::new);
        let fields = self.fields.iter().map(|field| (field.name.as_str(), field.kind));
        let mut nodes = OWN.into_iter().map(node).chain(fields.map(node)).collect::<Result<Vec<_>>>()?;

        let element = Type::Text.node("element", Repetition::REQUIRED)?;
        let list = Node::group_type_builder("list").with_repetition(Repetition::REPEATED);
        let omitted = Node::group_type_builder(OMITTED)
            .with_repetition(Repetition::REQUIRED)
            .with_logical_type(Some(LogicalType::List))
            .with_fields(vec![list.with_fields(vec![element.into()]).build()?.into()]);
        nodes.push(omitted.build()?.into());
        Node::group_type_builder("schema").with_fields(nodes).build()
    }
}
