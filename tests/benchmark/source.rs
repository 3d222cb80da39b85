//! What differs between the databases.

use std::process::Command;

use crate::support::{Pipeline, Server};

/// A server whose table `payments` is filled, and whose table `disputes` is empty.
pub trait Source {
    fn db(&self) -> &Server;

    /// The settings of Debezium's connector for it.
    fn connector(&self) -> &'static str;

    /// The server's own client, printing `payments`.
    fn snapshot_floor(&self, place: &Pipeline) -> Command;

    /// Makes `rows` changes, in transactions of ten, which go back and forth between the tables.
    fn write_backlog(&self, rows: usize);

    /// The server's own client, printing the backlog.
    fn stream_floor(&self, place: &Pipeline) -> Command;
}
