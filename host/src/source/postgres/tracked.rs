//! What is stored of a PostgreSQL table beside its shape.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::catalog::{Entry, Leaf, Oid};
use super::codec::Codec;
use super::snapshot::{Cut, Plan};
use crate::change::{Column, Kind, Shape};
use crate::source::roster;

pub type Table = roster::Table<Tracked>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    /// One for each column of the shape.
    pub types: Vec<ColumnType>,
    /// The constraint behind the key. Under `REPLICA IDENTITY FULL` the log does not say what the key is.
    pub key_constraint: Option<Oid>,
    /// The types and collations that order the key. A snapshot's ranges mean nothing under others.
    pub key_order: Vec<(Oid, i32, Oid)>,
    pub membership: Option<Oid>,
    /// `None` unless it is partitioned.
    pub leaves: Option<Vec<Leaf>>,
    /// How a snapshot reads it. `None` from a change of shape in the log until the catalog has been consulted.
    pub plan: Option<Plan>,
    /// For a keyless table, the transactions that its snapshot saw, which the stream drops.
    pub cut: Option<Cut>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnType {
    pub oid: Oid,
    pub modifier: i32,
    pub codec: Codec,
}

impl From<&Entry> for Table {
    fn from(entry: &Entry) -> Self {
        let (columns, types) = entry
            .columns()
            .map(|column| {
                let codec = column.info.codec.clone();
                let shaped = Column {
                    id: column.number,
                    name: column.name.clone(),
                    kind: codec.kind(),
                    source_type: column.type_name.clone(),
                    base_type: column.info.base_type.clone(),
                    nullable: column.nullable,
                };
                (shaped, ColumnType { oid: column.type_oid, modifier: column.modifier, codec })
            })
            .unzip();
        let shape = Shape {
            id: entry.listed.oid.into(),
            schema: entry.listed.schema.clone(),
            name: entry.listed.name.clone(),
            columns,
            key: entry.key().iter().map(|column| column.number).collect(),
            ..Shape::default()
        };
        let detail = Tracked {
            types,
            key_constraint: entry.identity.key.as_ref().and_then(|key| key.constraint),
            key_order: entry.key().iter().map(|column| (column.type_oid, column.modifier, column.collation)).collect(),
            membership: entry.membership,
            leaves: entry.partitioned.then(|| entry.leaves.clone()),
            plan: Some(Plan::new(entry)),
            cut: None,
        };
        Self { shape: Arc::new(shape), captured: true, detail }
    }
}

/// Warns of changes between two versions of a table that altered its rows without logging them.
pub fn warn_of_rewrites(old: &Table, new: &Table, entry: Option<&Entry>) {
    let warn = |what: String| crate::source::warn::unlogged_changes(&new.shape, &what);
    let lost_a_column = old.shape.columns.iter().any(|column| new.shape.column(column.id).is_none());
    for (column, new_type) in new.shape.columns.iter().zip(&new.detail.types) {
        let name = &column.name;
        let has_default =
            entry.is_some_and(|entry| entry.columns().any(|now| now.number == column.id && now.has_default));
        match old.shape.index_of(column.id).map(|at| &old.detail.types[at]) {
            Some(old_type) if rewrites(old_type, new_type) => warn(format!("the type of column {name} was changed")),
            None if lost_a_column && entry.is_some_and(|entry| entry.columns().all(|now| now.name != *name)) => {
                warn(format!("column {name} came as another went, and may be that one renamed"));
            }
            None if has_default || !column.nullable => warn(format!("column {name} was added with a default")),
            None if old.shape.columns.iter().any(|gone| gone.name == *name && new.shape.column(gone.id).is_none()) => {
                warn(format!("column {name} was dropped and added again"));
            }
            _ => {}
        }
    }
    let (Some(before), Some(after)) = (&old.detail.leaves, &new.detail.leaves) else { return };
    for gone in before.iter().filter(|leaf| after.iter().all(|kept| kept.oid != leaf.oid)) {
        warn(format!("the partition {} was dropped or detached", gone.quoted));
    }
    for leaf in after {
        match before.iter().find(|known| known.oid == leaf.oid) {
            None if leaf.attached => warn(format!("the partition {} was attached", leaf.quoted)),
            Some(known) if ![leaf.file, 0].contains(&known.file) => {
                warn(format!("the partition {} was truncated or rewritten", leaf.quoted));
            }
            _ => {}
        }
    }
}

/// Widening an integer or a `varchar` changes no value.
fn rewrites(old: &ColumnType, new: &ColumnType) -> bool {
    const TEXT: Oid = 25;
    const VARCHAR: Oid = 1043;
    let both = |test: fn(&ColumnType) -> bool| test(old) && test(new);
    let wider = new.modifier == -1 || (0..=new.modifier).contains(&old.modifier);
    let harmless =
        both(|each| each.codec.kind() == Kind::Integer) || wider && both(|each| matches!(each.oid, TEXT | VARCHAR));
    (old.oid, old.modifier) != (new.oid, new.modifier) && !harmless
}
