//! What outlasts a crash: the source's log and the sinks' destinations, with the dice that decide all else.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::change::{Batch, Column, Event, Kind, Shape};
use crate::checkpoint::Watermark;
use crate::plugin::Fault;

/// A row's number, and the count that the stateful transform has given it.
pub type Row = (u64, u64);

#[derive(Default)]
pub struct Destination {
    /// By their ids, as they were flushed.
    pub rows: Vec<(String, Row)>,
    /// How many of them are durable.
    pub synced: usize,
    pub watermark: Option<Watermark>,
}

pub struct Facts {
    pub dice: fastrand::Rng,
    /// The numbers of each transaction's rows.
    pub log: Vec<Range<u64>>,
    pub destinations: BTreeMap<String, Destination>,
    /// The transactions of which the source has been told that they are committed.
    pub confirmed: usize,
    /// One call in so many fails.
    pub mishaps: u32,
    pub busy_workers: usize,
    /// What has happened at least once, to show that the seeds reach it.
    pub met: BTreeSet<&'static str>,
}

#[derive(Clone)]
pub struct World(Arc<Mutex<Facts>>);

impl World {
    pub fn new(seed: u64) -> Self {
        let (mut dice, mut next) = (fastrand::Rng::with_seed(seed), 1);
        let mut transaction = || {
            let rows = if dice.u8(..8) == 0 { dice.u64(20..70) } else { dice.u64(0..5) };
            next += rows;
            next - rows..next
        };
        let log = (0..40).map(|_| transaction()).collect();
        let (mishaps, destinations, met) = (dice.u32(15..80), BTreeMap::new(), BTreeSet::new());
        Self(Arc::new(Mutex::new(Facts { dice, log, destinations, confirmed: 0, mishaps, busy_workers: 0, met })))
    }

    pub fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap()
    }

    pub fn one_in(&self, chances: u32) -> bool {
        self.facts().dice.u32(..chances) == 0
    }

    pub async fn dawdle(&self) {
        let millis = self.facts().dice.u64(..30);
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }

    /// Takes a while, and may fail.
    pub async fn call(&self) -> Result<(), Fault> {
        self.dawdle().await;
        let mut facts = self.facts();
        let chances = facts.mishaps;
        match facts.dice.u32(..4 * chances) {
            0 => Err(Fault::Lost("lost".into())).inspect_err(|_| _ = facts.met.insert("lost buffer")),
            1..4 => Err(Fault::Retry { message: "busy".into(), delay: None }),
            _ => Ok(()),
        }
    }
}

/// The table as of a transaction. A column is renamed every so often.
pub fn shape(transaction: usize) -> Arc<Shape> {
    let column = |id, name| Column {
        id,
        name,
        kind: Kind::Integer,
        source_type: "int".into(),
        base_type: None,
        nullable: false,
    };
    let columns = vec![column(1, "number".into()), column(2, format!("count_{}", transaction / 12))];
    Arc::new(Shape { id: 1, schema: "s".into(), name: "t".into(), columns, key: vec![1], ..Shape::default() })
}

pub fn row(batch: &Batch, event: &Event) -> Option<Row> {
    let number =
        |at: usize| str::from_utf8(batch.image(event, event.after)?[at].bytes(&batch.data)?).ok()?.parse().ok();
    number(0).zip(number(1))
}
