//! The `kafka` sink, against librdkafka's mock cluster.

pub mod access;
pub mod cluster;
mod failures;
pub mod front;
pub mod login;
mod messages;

use serde_json::Value;

use self::cluster::Record;

/// Where `items` goes by default.
const ITEMS: &str = "shop.public.items";

/// `rest` has further keys of the sink.
fn sink(brokers: &str, rest: &str) -> String {
    format!("[[sink]]\nplugin = 'kafka'\nconfig.brokers = '{brokers}'\n{rest}\n")
}

/// The values, without tombstones.
fn events(records: &[Record]) -> Vec<Value> {
    records.iter().filter_map(|record| record.value.clone()).collect()
}

/// The ids of the rows that came with this op in the native format, sorted.
fn sorted_ids(records: &[Record], op: &str) -> Vec<i64> {
    let mut ids = crate::support::ids(&events(records), op);
    ids.sort_unstable();
    ids
}
