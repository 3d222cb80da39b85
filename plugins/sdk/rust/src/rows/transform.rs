use std::hint::black_box;
use std::marker::PhantomData;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::change::Stamp;
use super::exported::Package;
use super::mapping::Mapping;
use super::outcome::{self, Outcome, Report};
use super::{Change, located, reject, table};
use crate::{Batch, Changes, Description, Op, Plugin, Result, Shape, TableId, Transform, TransformSetup};

/// A transform that takes one change at a time. The type is also its config.
pub trait RowTransform: DeserializeOwned + JsonSchema + 'static {
    /// Checks the config before anything is granted, and states the access that it takes.
    fn review(&self, _needs: &Description) -> Result<()> {
        Ok(())
    }

    /// `setup` has the tables to check the config against.
    fn open(&mut self, _setup: &TransformSetup) -> Result<()> {
        Ok(())
    }

    /// Adds, drops, renames or retypes columns, or renames the table. Called before a table's first change, and at each
    /// change of its shape.
    fn shape(&mut self, _table: &Shape) -> Result<()> {
        Ok(())
    }

    /// Takes each `read`, `insert`, `update` and `delete`, and returns it, several, or none to filter it out. After
    /// [`Retry`](crate::Failure::Retry) it is given the batch's earlier changes again too.
    fn row(&mut self, change: Change) -> Result<Vec<Change>>;
}

/// Makes a type that implements [`RowTransform`] this component's plugin, with the crate's name and version.
#[macro_export]
macro_rules! export_row_transform {
    ($plugin:ty) => {
        $crate::this_package!();
        $crate::export_transform!($crate::rows::exported::RowsThrough<$plugin, ThisPackage>);
    };
}

pub struct RowsThrough<T, P> {
    transform: T,
    mappings: FxHashMap<TableId, Mapping>,
    /// Each table's last real schema and name.
    names: FxHashMap<TableId, (String, String)>,
    package: PhantomData<P>,
}

impl<T: RowTransform, P: Package> Plugin for RowsThrough<T, P> {
    const NAME: &'static str = P::NAME;
    const VERSION: &'static str = P::VERSION;
    type Config = T;

    fn review(config: &T, needs: &Description) -> Result<()> {
        config.review(needs).map_err(located)
    }
}

impl<T: RowTransform, P: Package> Transform for RowsThrough<T, P> {
    fn open(mut transform: T, setup: &TransformSetup) -> Result<Self> {
        transform.open(setup).map_err(located)?;
        Ok(Self { transform, mappings: FxHashMap::default(), names: FxHashMap::default(), package: PhantomData })
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        let (input, name) = (table.columns(), table.name());
        // While tables swap names, one must keep the columns that the author gave it by its real name.
        match self.names.get(&table.id()).filter(|_| table.interim()) {
            Some((schema, real)) => table.rename(schema, real),
            None => drop(self.names.insert(table.id(), (table.schema(), name.clone()))),
        }
        self.transform.shape(&table).map_err(located)?;
        if table.interim() {
            table.rename(&table.schema(), &name);
        }
        self.mappings.insert(table.id(), Mapping::new(&input, &table));
        Ok(vec![table])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let corrects = batch.corrects();
        let (packed, stamps) = (Rc::new(batch.pack()), batch.pack_stamps());
        let mut report = Report::new(batch, packed.len());
        for (row, stamp) in Changes::new(&packed).zip(Stamp::all(&stamps)) {
            let (op, table, index) = (row.op, row.table, stamp.index);
            let mapping = self.mappings.get(&table).ok_or_else(table::unknown)?;
            let change = mapping.show(row, stamp, &packed);
            let mut outcome = Outcome { op, table, mapping, serials: outcome::serials(&change), made: Vec::new() };
            if outcome.has_row() {
                match make(&mut self.transform, change, mapping, corrects) {
                    Ok(made) => outcome.made = made,
                    Err(failure) => reject(batch, index, failure)?,
                }
            }
            report.push(outcome);
        }
        drop(packed);
        report.finish();
        Ok(())
    }
}

fn make<T: RowTransform>(transform: &mut T, change: Change, mapping: &Mapping, corrects: bool) -> Result<Vec<Change>> {
    let is_correction = corrects && change.op == Op::Read && !mapping.table.key.is_empty();
    let spare = is_correction.then(|| change.clone());
    // Called through a pointer, the author's function is not inlined, and so shows in the stack of a panic.
    let row = black_box(T::row as fn(&mut T, Change) -> Result<Vec<Change>>);
    let mut made = row(transform, change)?;
    // The key was read again to correct the sinks' copy, which may hold the row that is now left out. The delete goes
    // through the transform as any other would, since that may change its key, but it can't be left out.
    if let Some(mut deletion) = spare.filter(|_| made.is_empty()) {
        deletion.op = Op::Delete;
        mapping.fit(&mut deletion)?;
        made = row(transform, deletion.clone())?;
        if made.is_empty() {
            made.push(deletion);
        }
    }
    made.iter_mut().try_for_each(|change| mapping.fit(change))?;
    Ok(made)
}
