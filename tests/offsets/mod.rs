//! Choosing where a pipeline starts, and moving it on purpose.

mod before_history;
mod forward;
mod kit;
mod masked_renames;
mod masks;
mod printed;
mod refusals;
mod resets;
mod rewinds;
mod running;
mod skips;
mod start;
mod unflushed;
mod unpublished;
mod unread_renames;
