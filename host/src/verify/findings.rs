//! How one table differs, and what would set it right. No I/O.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use super::MOST_LISTED;
use super::suspect::Suspect;
use super::target::{SourceKey, Target};
use crate::change::{ColumnId, Shape};
use crate::checkpoint::Corrections;
use crate::pipeline::Repair;

/// A job is stored whole after each of its reads, and an order must fit the control socket even if all is escaped.
const KEYS_A_JOB: usize = 1000;
const BYTES_A_JOB: usize = 256 << 10;

pub struct Findings {
    /// That the source has for it.
    pub rows: u64,
    pub lacks_table: bool,
    /// The names of the columns that the destination's table does not have.
    pub lacking: Vec<String>,
    pub differences: Vec<Difference>,
    /// Keys that changed too often to be compared.
    pub restless: usize,
    /// Suspects that were not looked at again, since so many differ already.
    pub unexamined: usize,
    /// The names of the columns that were not compared.
    pub transformed: Vec<String>,
    /// For each lane.
    inputs: Vec<Arc<Shape>>,
    is_merged: bool,
    is_keyless: bool,
}

pub struct Difference {
    /// The key, as a JSON object.
    pub label: String,
    /// How many rows each side has under the key.
    in_source: u64,
    in_copy: u64,
    source_keys: Option<Vec<SourceKey>>,
}

impl From<Suspect> for Difference {
    fn from(suspect: Suspect) -> Self {
        let Suspect { source, copy, source_keys, label, .. } = suspect;
        Self { label: label.unwrap_or_default(), in_source: source.rows, in_copy: copy.rows, source_keys }
    }
}

impl Difference {
    pub fn fault(&self) -> &'static str {
        match self.in_copy.cmp(&self.in_source) {
            Ordering::Less => "missing",
            Ordering::Equal => "different",
            Ordering::Greater => "extra",
        }
    }

    /// More than one only where rows can share a key.
    pub fn rows(&self) -> u64 {
        self.in_copy.abs_diff(self.in_source).max(1)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows() {
            1 => write!(f, "{} {}", self.label, self.fault()),
            rows => write!(f, "{} {} ({rows} rows)", self.label, self.fault()),
        }
    }
}

#[derive(Default)]
pub struct RepairPlan {
    pub orders: Vec<Repair>,
    /// For the user.
    pub notes: Vec<String>,
    /// How many differences the orders leave.
    pub beyond_repair: usize,
}

impl Findings {
    /// `present` are the columns that the destination has.
    pub(super) fn new(target: &Target, present: &[ColumnId]) -> Self {
        let lacks_table = present.is_empty();
        let absent = target.shape.columns.iter().filter(|column| !lacks_table && !present.contains(&column.id));
        Self {
            rows: 0,
            lacks_table,
            lacking: absent.map(|column| column.name.clone()).collect(),
            differences: Vec::new(),
            restless: 0,
            unexamined: 0,
            transformed: target.uncompared(),
            inputs: target.lanes.iter().map(|lane| lane.input.clone()).collect(),
            is_merged: target.is_merged(),
            is_keyless: target.shape.key.is_empty(),
        }
    }

    pub fn differs(&self) -> bool {
        self.lacks_table || !self.lacking.is_empty() || !self.differences.is_empty()
    }

    fn why_not_by_keys(&self) -> Option<&'static str> {
        let is_unknown = |difference: &Difference| difference.source_keys.is_none();
        let reasons = [
            (self.lacks_table || !self.lacking.is_empty(), "the destination lacks it, or a column of it"),
            (self.differences.len() > MOST_LISTED, "so many keys differ"),
            (self.is_keyless, "it has no key"),
            (self.differences.iter().any(is_unknown), "some rows can't be found at the source by their keys"),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    pub fn plan_repair(&self, sink: &str) -> RepairPlan {
        let order = |input: &Shape, corrections| Repair {
            sink: sink.into(),
            schema: input.schema.clone(),
            name: input.name.clone(),
            corrections,
            replace: !self.is_merged,
        };
        let (mut plan, reason) = (RepairPlan::default(), self.why_not_by_keys());
        // A merged table is never emptied, so there only keys can remove its extra rows.
        let is_by_key = |difference: &&Difference| reason.is_none() || self.is_merged && difference.in_source == 0;
        let mut lanes: BTreeMap<usize, BTreeSet<Vec<String>>> = BTreeMap::new();
        for difference in self.differences.iter().filter(is_by_key) {
            plan.beyond_repair += usize::from(difference.source_keys.is_none());
            for (lane, key) in difference.source_keys.iter().flatten() {
                lanes.entry(*lane).or_default().insert(key.clone());
            }
        }
        for (lane, keys) in lanes {
            let input = &*self.inputs[lane];
            plan.orders.extend(jobs(keys).into_iter().map(|keys| order(input, Some(Corrections::new(input, keys)))));
        }
        if let Some(reason) = reason {
            plan.notes.push(format!("it is read again whole, since {reason}"));
            plan.orders.extend(self.inputs.iter().map(|input| order(input, None)));
        }
        if plan.beyond_repair > 0 {
            plan.notes
                .push("its extra rows stay, since it is merged and their keys at the source are not known".into());
        }
        if self.is_merged && self.unexamined > 0 {
            plan.notes
                .push("extra rows that are not listed stay, since it is merged; verify it again afterwards".into());
        }
        plan
    }
}

fn jobs(keys: BTreeSet<Vec<String>>) -> Vec<Vec<Vec<String>>> {
    let (mut jobs, mut job, mut bytes) = (Vec::new(), Vec::new(), 0);
    for key in keys {
        bytes += key.iter().map(String::len).sum::<usize>();
        job.push(key);
        if job.len() == KEYS_A_JOB || bytes >= BYTES_A_JOB {
            jobs.push(std::mem::take(&mut job));
            bytes = 0;
        }
    }
    jobs.extend((!job.is_empty()).then_some(job));
    jobs
}
