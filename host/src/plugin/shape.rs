//! The `shape` resource.

use std::collections::HashSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::component::Resource;
use wasmtime::{Result, ensure, format_err};

use super::bindings::data::{self, HostShape};
use super::instance::State;
use crate::change::{Column, ColumnId, Kind, Shape, TableId};

pub struct ShapeHandle(pub Arc<Shape>);

type Handle = Resource<ShapeHandle>;

/// What must hold of a shape that a transform returns.
pub fn check(shape: &Shape) -> Result<()> {
    let mut names = HashSet::new();
    if let Some(twice) = shape.columns.iter().find(|column| !names.insert(&column.name)) {
        wasmtime::bail!("it gave {shape} two columns named `{}`", twice.name);
    }
    ensure!(shape.key_indexes().len() == shape.key.len(), "it left {shape} without a column of its key");
    Ok(())
}

/// An id that is the same in every instance and run. Sources leave the top bit clear.
fn derived_id(name: &[&str]) -> u64 {
    let digest = Sha256::digest(name.join("\0"));
    digest.iter().take(8).fold(0, |id, &byte| id << 8 | u64::from(byte)) | 1 << 63
}

fn parse_kind(name: &str) -> Result<Kind> {
    Kind::from_name(name).ok_or_else(|| format_err!("there is no column kind `{name}`"))
}

impl State {
    fn shape(&self, this: &Handle) -> Result<&Arc<Shape>> {
        Ok(&self.table.get(this)?.0)
    }

    fn shape_mut(&mut self, this: &Handle) -> Result<&mut Shape> {
        Ok(Arc::make_mut(&mut self.table.get_mut(this)?.0))
    }

    fn column_mut(&mut self, this: &Handle, id: ColumnId) -> Result<&mut Column> {
        let shape = self.shape_mut(this)?;
        let index = shape.index_of(id).ok_or_else(|| format_err!("{shape} has no column {id}"))?;
        Ok(&mut shape.columns[index])
    }
}

impl HostShape for State {
    fn new(&mut self, schema: String, name: String) -> Result<Handle> {
        let shape = Shape { id: derived_id(&[&schema, &name]), schema, name, ..Shape::default() };
        Ok(self.table.push(ShapeHandle(Arc::new(shape)))?)
    }

    fn copy(&mut self, this: Handle) -> Result<Handle> {
        let shape = self.shape(&this)?.clone();
        Ok(self.table.push(ShapeHandle(shape))?)
    }

    fn id(&mut self, this: Handle) -> Result<TableId> {
        Ok(self.shape(&this)?.id)
    }

    fn schema(&mut self, this: Handle) -> Result<String> {
        Ok(self.shape(&this)?.schema.clone())
    }

    fn name(&mut self, this: Handle) -> Result<String> {
        Ok(self.shape(&this)?.name.clone())
    }

    fn columns(&mut self, this: Handle) -> Result<Vec<data::Column>> {
        let convert = |Column { id, name, kind, source_type, nullable }| data::Column {
            id,
            name,
            kind: Kind::name(kind),
            source_type,
            nullable,
        };
        Ok(self.shape(&this)?.columns.iter().cloned().map(convert).collect())
    }

    fn key(&mut self, this: Handle) -> Result<Vec<ColumnId>> {
        Ok(self.shape(&this)?.key.clone())
    }

    fn interim(&mut self, this: Handle) -> Result<bool> {
        Ok(self.shape(&this)?.interim)
    }

    fn guessed(&mut self, this: Handle) -> Result<bool> {
        Ok(self.shape(&this)?.guessed)
    }

    fn rename(&mut self, this: Handle, schema: String, name: String) -> Result<()> {
        let shape = self.shape_mut(&this)?;
        (shape.schema, shape.name) = (schema, name);
        Ok(())
    }

    fn add_column(&mut self, this: Handle, name: String, kind: String, nullable: bool) -> Result<ColumnId> {
        let shape = self.shape_mut(&this)?;
        let mut id = (derived_id(&[&name]) >> 32) as ColumnId;
        while shape.index_of(id).is_some() {
            id = id.wrapping_add(1) | 1 << 31;
        }
        shape.columns.push(Column { id, name, kind: parse_kind(&kind)?, source_type: kind, nullable });
        Ok(id)
    }

    fn drop_column(&mut self, this: Handle, column: ColumnId) -> Result<()> {
        self.column_mut(&this, column)?;
        self.shape_mut(&this)?.columns.retain(|each| each.id != column);
        Ok(())
    }

    fn rename_column(&mut self, this: Handle, column: ColumnId, name: String) -> Result<()> {
        self.column_mut(&this, column)?.name = name;
        Ok(())
    }

    fn retype_column(&mut self, this: Handle, column: ColumnId, kind: String) -> Result<()> {
        let column = self.column_mut(&this, column)?;
        // The source's type may no longer hold the values, even if the kind is the same.
        (column.kind, column.source_type) = (parse_kind(&kind)?, kind);
        Ok(())
    }

    fn set_key(&mut self, this: Handle, columns: Vec<ColumnId>) -> Result<()> {
        self.shape_mut(&this)?.key = columns;
        Ok(())
    }

    fn drop(&mut self, this: Handle) -> Result<()> {
        self.release(this)
    }
}
