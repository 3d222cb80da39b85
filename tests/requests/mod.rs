//! `snapshot start` and `snapshot stop`, on both sources, stopped and running.

mod backlog;
mod blocking;
mod cancelling;
mod filters;
mod incremental;
mod interruptions;
mod kit;
mod one_sink;
mod queue;
mod read_only;
mod standby;
mod status;
