//! The `redis` sink.

mod cache;
mod crashes;
mod kit;
mod login;
mod streams;
