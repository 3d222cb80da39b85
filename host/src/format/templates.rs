use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::{Batch, Shape, TableId};

/// What a format has prepared for each table's latest shape.
pub struct Templates<T>(FxHashMap<TableId, (Arc<Shape>, Arc<T>)>);

impl<T> Default for Templates<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> Templates<T> {
    /// One for each of the batch's shapes.
    pub fn of(&mut self, batch: &Batch, prepare: impl Fn(&Arc<Shape>) -> T) -> Vec<Arc<T>> {
        let template = |shape: &Arc<Shape>| match self.0.get(&shape.id) {
            Some((known, template)) if Arc::ptr_eq(known, shape) => template.clone(),
            _ => self.0.entry(shape.id).insert_entry((shape.clone(), Arc::new(prepare(shape)))).get().1.clone(),
        };
        batch.shapes.iter().map(template).collect()
    }

    pub fn forget(&mut self, table: &Shape) {
        self.0.remove(&table.id);
    }
}
