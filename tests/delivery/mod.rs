//! Between the source and the sinks: order, flushing, and what happens when a plugin fails.

mod config;
mod dead_letters;
mod flushing;
pub mod kit;
mod replay;
mod replay_keys;
mod replay_limits;
mod retries;
mod sinks;
mod state;
mod syncing;
mod traps;
mod workers;
