//! What a running pipeline shows of itself over HTTP, and its warnings about the server's log.

mod clients;
pub mod kit;
mod metrics;
mod page;
mod retention;
mod trouble;
mod workers;
