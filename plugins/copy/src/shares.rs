//! A worker's part of a copy that several keep: a claim and a stamp for each of its partitions.
//!
//! A claim ends the session of any worker that still writes for that partition, and its stamp is stored in the
//! transaction of its rows. So whoever has the claim knows exactly which of the partition's changes the copy holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tailrace_sdk::Result;

use crate::Database;

/// How a partition's entry in the bookkeeping begins.
pub const PARTITION: &str = "partition ";

/// It is also a worker's watermark, as far as a sink needs to read it.
#[derive(Deserialize, Serialize)]
pub struct Share {
    /// Each one's stamp, which rises as text. It is empty until the copy has one.
    #[serde(default)]
    partitions: BTreeMap<String, String>,
}

impl Share {
    pub fn new(partitions: Vec<String>) -> Self {
        Self { partitions: partitions.into_iter().map(|name| (name, String::new())).collect() }
    }

    pub fn claim(&self, owner: &str, database: &mut impl Database) -> Result<()> {
        for partition in self.partitions.keys() {
            database.claim(&format!("{owner} {partition}"))?;
            database.commit()?;
        }
        Ok(())
    }

    /// Takes up a stored stamp, unless that is of another worker's partition.
    pub fn found(&mut self, partition: &str, stamp: &[u8]) {
        if let Some(own) = self.partitions.get_mut(partition) {
            *own = String::from_utf8_lossy(stamp).into();
        }
    }

    pub fn watermark(&self) -> Vec<u8> {
        let stamped: BTreeMap<_, _> = self.partitions.iter().filter(|(_, stamp)| !stamp.is_empty()).collect();
        serde_json::json!({ "partitions": stamped }).to_string().into()
    }

    /// The entries that this watermark changes.
    pub fn advance(&mut self, watermark: &[u8]) -> Result<Vec<(String, Vec<u8>)>> {
        let mut entries = Vec::new();
        for (partition, stamp) in serde_json::from_slice::<Self>(watermark)?.partitions {
            if let Some(own) = self.partitions.get_mut(&partition).filter(|own| **own < stamp) {
                own.clone_from(&stamp);
                entries.push((format!("{PARTITION}{partition}"), stamp.into()));
            }
        }
        Ok(entries)
    }
}
