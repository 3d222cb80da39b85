//! The formats of Debezium and Maxwell, and taking over from those tools.
//!
//! `record` runs each `SOURCE.sql` under the real Debezium engine, and keeps its messages in `SOURCE.jsonl`.

mod debezium;
mod keys;
mod kit;
mod maxwell;
mod recording;
mod taking_over;
