//! What the state holds of the source, beside its definitions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::binlog::Point;
use super::schema::Name;

use crate::change::TableId;
use crate::checkpoint::Edit;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// MySQL's `server_uuid`, or MariaDB's `server_id`.
    pub identity: String,
    /// When the checkpoint's binlog was begun. A log that was reset has the same names, and other times.
    pub stamp: u32,

    /// The config's tables, as last taken up.
    pub selection: String,
    /// Up to this order, the log of a server that took over may hold transactions that were delivered before.
    pub repeats_until: u64,
    /// Temporary tables with their sessions. They are logged only where statements are, and hide tables of their name.
    pub temporary: BTreeSet<(u32, Name)>,
    /// The earlier definitions reach back to here, or to the oldest binlog.
    pub history_from: Point,
    /// Set from a move until the sinks know the schema at its place. These tables then come without a snapshot.
    pub arrivals: Option<BTreeSet<TableId>>,
    /// Until then too: that move could match the sinks' tables and columns by their names only.
    pub is_guessed: bool,
    /// The state has been in another server's log, whose positions may come back.
    pub has_had_others: bool,
}

impl Record {
    pub fn edit(&self) -> Edit {
        Edit::Source(serde_json::to_value(self).expect("a record is plain data"))
    }
}

/// What a captured table's record holds beside its shape.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub cut: Option<Cut>,
}

/// Which logged changes the read of a keyless table saw, by their transactions' orders.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub saw_before: u64,
    /// It may or may not have seen those before this. That is so only for a table without transactions.
    pub unsure_before: u64,
}

impl Cut {
    pub fn at(order: u64) -> Self {
        Self { saw_before: order, unsure_before: order }
    }
}
