//! The `redis` sink.

mod cache;
mod crashes;
pub mod kit;
mod login;
mod streams;
