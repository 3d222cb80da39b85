//! A snapshot or a replay that someone has asked for. It is stored at once, and becomes jobs when its turn comes.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Mode, Replay};
use crate::change::{Kind, Shape, TableId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub tables: Vec<Requested>,
    pub manner: Manner,
    /// In place of tables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// Only these keys of its one table are read. If they are no longer its keys, all of it is, in that manner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub corrections: Option<Corrections>,
}

/// Keys whose rows a sink has wrong. One that the source lacks gives a `delete`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Corrections {
    /// By name, since the catalog's columns may lack the stream's ids.
    columns: Vec<(String, Kind)>,
    /// Values are as [`Kind::to_text`] gives them.
    pub keys: Vec<Vec<String>>,
}

impl Corrections {
    pub fn new(shape: &Shape, keys: Vec<Vec<String>>) -> Self {
        let columns = shape.key.iter().filter_map(|&id| shape.column(id));
        Self { columns: columns.map(|column| (column.name.clone(), column.kind)).collect(), keys }
    }

    pub fn fits(&self, shape: &Shape) -> bool {
        !shape.key.is_empty() && self.columns == Self::new(shape, Vec::new()).columns
    }
}

/// A table as the catalog had it at the request, which may be ahead of the stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requested {
    pub schema: String,
    pub name: String,
    pub estimated_rows: u64,
    /// Where the catalog has ids.
    pub id: Option<TableId>,
    /// The order from which the name means this table.
    pub named_from: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manner {
    pub blocking: bool,
    pub replace: bool,
    /// One SQL expression, which the server has accepted.
    pub filter: Option<Arc<str>>,
    /// The only sink that gets the rows.
    pub sink: Option<Arc<str>>,
}

impl Manner {
    pub fn mode(&self) -> Mode {
        if self.blocking { Mode::Blocking } else { Mode::Incremental }
    }
}

impl fmt::Display for Requested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}
