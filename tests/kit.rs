//! What tests in several folders share. Unlike `support`, it is no part of the benchmark or the soak.

use std::fs;

use crate::mysql::kit::MYSQL;
use crate::support::workload::create_items;
use crate::support::{Kind, Pipeline, Server, checkout};

/// One server for each source.
pub const SOURCES: [Kind; 2] = [Kind::NEWEST, MYSQL];

/// On MySQL the server is shared with other tests, so this one must leave its settings and its log alone.
pub fn empty_database(kind: Kind) -> Server {
    if kind.is_mysql() { Server::shared(kind) } else { Server::with(kind, &[]) }
}

/// An [`empty_database`] that has gained the table `items`, with the ids 1 to `rows`.
pub fn shop_on(kind: Kind, rows: i64) -> Server {
    let db = empty_database(kind);
    create_items(&db, rows);
    db
}

/// Makes one of the configs in `examples` the pipeline's own, until a setter next writes that.
pub fn use_example(pipeline: &Pipeline, name: &str) {
    fs::copy(checkout(&format!("examples/{name}.toml")), pipeline.path("tailrace.toml")).unwrap();
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
