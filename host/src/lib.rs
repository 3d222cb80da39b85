//! Change data capture in one binary.
//!
//! Data moves one way: `source`, transforms, sinks. Acknowledgements come back by one path, to one committer. `change`
//! and `checkpoint` are plain data; `source`, `plugin` and `store` don't know each other; `pipeline` joins them.

pub mod allocator;
mod author;
mod change;
mod checkpoint;
pub mod cli;
mod clock;
mod config;
mod control;
pub mod error;
mod format;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod librdkafka;
mod meter;
mod mutex;
mod mysql_client;
mod pipeline;
mod plugin;
mod queue;
mod source;
mod stopwatch;
mod store;
mod throttle;
mod tls;
mod verify;
