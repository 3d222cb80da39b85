//! A config is written for the tables as they are today, and the log can be behind that.

use std::collections::{BTreeMap, HashMap};

use tailrace_sdk::{ColumnId, Shape, TableId};

#[derive(PartialEq)]
pub struct Names {
    pub table: String,
    pub columns: BTreeMap<String, ColumnId>,
}

impl Names {
    fn of(shape: &Shape) -> Self {
        let columns = shape.columns().into_iter().map(|column| (column.name, column.id)).collect();
        Self { table: shape.full_name(), columns }
    }
}

#[derive(Default)]
struct Past {
    /// As the host gave them at the start, with today's last.
    known: Vec<Names>,
    reached_today: bool,
}

pub struct History(HashMap<TableId, Past>);

impl History {
    pub fn new(known: &[Shape]) -> Self {
        let mut tables = HashMap::<TableId, Past>::new();
        for shape in known {
            tables.entry(shape.id()).or_default().known.push(Names::of(shape));
        }
        Self(tables)
    }

    /// The table's names today, unless this shape is a later one. Call it for each shape of the stream.
    pub fn today(&mut self, shape: &Shape) -> Option<&Names> {
        let (past, names) = (self.0.get_mut(&shape.id())?, Names::of(shape));
        past.reached_today |= past.known.last() == Some(&names);
        if past.reached_today && !past.known.contains(&names) { None } else { past.known.last() }
    }
}
