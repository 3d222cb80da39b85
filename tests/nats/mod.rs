//! The `nats` sink.

mod crashes;
mod kit;
mod login;
mod messages;
