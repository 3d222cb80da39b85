//! The `postgres` and `mysql` sinks. `cases.rs` also copies every SQL case with them.

mod changes;
mod crashes;
mod examples;
mod existing;
pub mod kit;
mod login;
mod names;
mod refusals;
mod schema;
mod types;
