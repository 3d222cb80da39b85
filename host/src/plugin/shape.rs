//! The `shape` resource.

use std::collections::HashSet;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::component::Resource;
use wasmtime::{Result, ensure, format_err};

use super::Output;
use super::bindings::data::{self, HostShape};
use super::budget::Charge;
use super::instance::State;
use crate::change::{Column, ColumnId, Kind, Shape, TableId};

const LONGEST_NAME: usize = 1 << 10;
const MOST_COLUMNS: usize = 10_000;

pub struct ShapeHandle {
    shape: Arc<Shape>,
    is_shared: bool,
    /// Once the plugin has made or edited it.
    charge: Option<Charge>,
}

type Handle = Resource<ShapeHandle>;

impl ShapeHandle {
    pub fn lent(shape: &Arc<Shape>) -> Self {
        Self { shape: shape.clone(), is_shared: false, charge: None }
    }

    /// Checks what must hold of a shape that a transform gives.
    pub fn output(&self) -> Result<Output> {
        let (shape, mut names) = (&self.shape, HashSet::new());
        if let Some(twice) = shape.columns.iter().find(|column| !names.insert(&column.name)) {
            wasmtime::bail!("it gave {shape} two columns named `{}`", twice.name);
        }
        ensure!(shape.key_indexes().len() == shape.key.len(), "it left {shape} without a column of its key");
        Ok(Output { shape: shape.clone(), is_shared: self.is_shared })
    }
}

/// About the memory that it takes.
pub fn weight(shape: &Shape) -> usize {
    let column = |column: &Column| size_of::<Column>() + column.name.len() + column.source_type.len();
    size_of::<Shape>() + shape.schema.len() + shape.name.len() + shape.columns.iter().map(column).sum::<usize>()
}

/// Their length together.
fn check_names(names: &[&str]) -> Result<usize> {
    ensure!(names.iter().all(|name| name.len() <= LONGEST_NAME), "a name is longer than the limit of 1 KiB");
    Ok(names.iter().map(|name| name.len()).sum())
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
        Ok(&self.table.get(this)?.shape)
    }

    /// For an edit that adds about so many bytes.
    fn shape_mut(&mut self, this: &Handle, bytes: usize) -> Result<&mut Shape> {
        let ShapeHandle { shape, charge, .. } = self.table.get_mut(this)?;
        match charge {
            Some(charge) => self.handles.raise(charge, bytes)?,
            None => *charge = Some(self.handles.charge(weight(shape) + bytes)?),
        }
        Ok(Arc::make_mut(shape))
    }

    fn column_mut(&mut self, this: &Handle, id: ColumnId, bytes: usize) -> Result<&mut Column> {
        let shape = self.shape_mut(this, bytes)?;
        let index = shape.index_of(id).ok_or_else(|| format_err!("{shape} has no column {id}"))?;
        Ok(&mut shape.columns[index])
    }
}

impl HostShape for State {
    fn new(&mut self, schema: String, name: String) -> Result<Handle> {
        check_names(&[&schema, &name])?;
        let shape = Arc::new(Shape { id: derived_id(&[&schema, &name]), schema, name, ..Shape::default() });
        let charge = Some(self.handles.charge(weight(&shape))?);
        Ok(self.table.push(ShapeHandle { shape, is_shared: false, charge })?)
    }

    fn copy(&mut self, this: Handle) -> Result<Handle> {
        let ShapeHandle { shape, is_shared, charge } = self.table.get(&this)?;
        let charge = charge.as_ref().map(|_| self.handles.charge(weight(shape))).transpose()?;
        let copy = ShapeHandle { shape: shape.clone(), is_shared: *is_shared, charge };
        Ok(self.table.push(copy)?)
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
        let convert = |column: &Column| data::Column {
            id: column.id,
            name: column.name.clone(),
            kind: column.kind.name(),
            source_type: column.source_type.clone(),
            base_type: column.base_type().into(),
            nullable: column.nullable,
        };
        Ok(self.shape(&this)?.columns.iter().map(convert).collect())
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

    fn shared(&mut self, this: Handle) -> Result<bool> {
        Ok(self.table.get(&this)?.is_shared)
    }

    fn rename(&mut self, this: Handle, schema: String, name: String) -> Result<()> {
        let shape = self.shape_mut(&this, check_names(&[&schema, &name])?)?;
        (shape.schema, shape.name) = (schema, name);
        Ok(())
    }

    fn add_column(&mut self, this: Handle, name: String, kind: String, nullable: bool) -> Result<ColumnId> {
        let shape = self.shape_mut(&this, size_of::<Column>() + check_names(&[&name, &kind])?)?;
        ensure!(shape.columns.len() < MOST_COLUMNS, "it gave {shape} more than the limit of 10,000 columns");
        // Above every source's ids, and below 2^31, from where on ComponentizeJS passes a `u32` wrongly.
        let within = |id: ColumnId| (id & 0x1fff_ffff) | 0x6000_0000;
        let mut id = within((derived_id(&[&name]) >> 32) as ColumnId);
        while shape.index_of(id).is_some() {
            id = within(id + 1);
        }
        let base_type = Some(String::new());
        shape.columns.push(Column { id, name, kind: parse_kind(&kind)?, source_type: kind, base_type, nullable });
        Ok(id)
    }

    fn drop_column(&mut self, this: Handle, column: ColumnId) -> Result<()> {
        self.column_mut(&this, column, 0)?;
        self.shape_mut(&this, 0)?.columns.retain(|each| each.id != column);
        Ok(())
    }

    fn rename_column(&mut self, this: Handle, column: ColumnId, name: String) -> Result<()> {
        let bytes = check_names(&[&name])?;
        self.column_mut(&this, column, bytes)?.name = name;
        Ok(())
    }

    fn retype_column(&mut self, this: Handle, column: ColumnId, kind: String) -> Result<()> {
        let retyped = &mut self.shape_mut(&this, size_of::<ColumnId>())?.retyped;
        if !retyped.contains(&column) {
            retyped.push(column);
        }
        let column = self.column_mut(&this, column, check_names(&[&kind])?)?;
        // The source's type may no longer hold the values, even if the kind is the same.
        (column.kind, column.source_type, column.base_type) = (parse_kind(&kind)?, kind, Some(String::new()));
        Ok(())
    }

    fn set_source_type(&mut self, this: Handle, column: ColumnId, source: String, base: String) -> Result<()> {
        let column = self.column_mut(&this, column, source.len() + base.len())?;
        column.base_type = (base != source).then_some(base);
        column.source_type = source;
        Ok(())
    }

    fn set_key(&mut self, this: Handle, columns: Vec<ColumnId>) -> Result<()> {
        ensure!(columns.len() <= MOST_COLUMNS, "it gave a key more than the limit of 10,000 columns");
        let bytes = size_of_val(&*columns);
        self.shape_mut(&this, bytes)?.key = columns;
        Ok(())
    }

    fn share(&mut self, this: Handle) -> Result<()> {
        self.table.get_mut(&this)?.is_shared = true;
        Ok(())
    }

    fn drop(&mut self, this: Handle) -> Result<()> {
        self.release(this)
    }
}
