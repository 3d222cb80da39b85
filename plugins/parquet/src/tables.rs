//! The tables' layouts, and what a change of layout leaves in the files.

use std::collections::HashMap;
use std::rc::Rc;

use tailrace_sdk::{Failure, Level, Result, Shape, TableId, log};

use crate::layout::{Field, Layout};

/// A file holds rows of one version only.
#[derive(Clone)]
pub struct Version {
    pub serial: u64,
    pub layout: Rc<Layout>,
}

pub struct Table {
    pub present: Version,
    /// Until the `schema` event that follows it.
    former: Option<Version>,
}

pub struct Tables {
    known: HashMap<TableId, Table>,
    versions: u64,
    is_mysql: bool,
}

impl Tables {
    pub fn new(is_mysql: bool) -> Self {
        Self { known: HashMap::new(), versions: 0, is_mysql }
    }

    pub fn learn(&mut self, shape: &Shape) {
        let (id, layout) = (shape.id(), Layout::new(shape, self.is_mysql));
        let former = self.known.get(&id).map(|table| table.present.clone());
        if former.as_ref().is_none_or(|former| *former.layout != layout) {
            self.versions += 1;
            self.known.insert(id, Table { present: Version { serial: self.versions, layout: layout.into() }, former });
        }
    }

    pub fn get(&mut self, id: TableId) -> Result<&mut Table> {
        self.known.get_mut(&id).ok_or_else(|| Failure::Fatal(format!("it was not told the shape of table {id}")))
    }

    pub fn forget(&mut self, id: TableId) {
        self.known.remove(&id);
    }
}

impl Table {
    /// The `_op`s that mark a change of layout: `rename` ends the old folder's rows, and `schema` shows the new columns
    /// before any row has them.
    pub fn take_news(&mut self) -> Vec<(Version, &'static str)> {
        let Some(former) = self.former.take() else { return Vec::new() };
        let (old, new) = (&*former.layout, &*self.present.layout);
        if let Some(what) = upheaval(old, new).filter(|_| !new.is_interim) {
            let advice = "so a query for its current rows must follow; see docs/sinks/parquet.md";
            log(Level::Warn, &format!("the table in {} {what}, {advice}", new.folder));
        }
        let left = (old.folder != new.folder && !old.is_interim).then(|| (former.clone(), "rename"));
        left.into_iter().chain((!new.is_interim).then(|| (self.present.clone(), "schema"))).collect()
    }
}

fn upheaval(old: &Layout, new: &Layout) -> Option<&'static str> {
    let key = |layout: &Layout| Vec::from_iter(layout.fields.iter().filter(|each| each.is_key).map(|each| each.id));
    let stays = |field: &Field| new.fields.iter().any(|each| each.id == field.id && each.name == field.name);
    if old.folder != new.folder {
        Some("has its earlier rows under another name")
    } else if key(old) != key(new) {
        Some("has another key")
    } else {
        (!old.fields.iter().all(stays)).then_some("has had a column dropped or renamed")
    }
}
