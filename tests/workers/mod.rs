//! Workers with a `kafka://` source, behind a reader, on librdkafka's mock cluster.

mod access;
mod bad_input;
mod fleet;
pub mod kit;
mod order;
mod sinks;
