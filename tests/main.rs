//! Drives the `tailrace` binary from outside, against real servers. `tests/run` installs them and runs this.

mod support;

mod bad_input;
mod cases;
mod check;
mod config;
mod crashes;
mod encodings;
mod examples;
mod file_sink;
mod grants;
mod keyless;
mod mask;
mod mysql;
mod native_format;
mod plugin_interface;
mod positions;
mod publications;
mod reconnects;
mod run;
mod sandbox;
mod secrets;
mod sinks;
mod snapshots;
mod state_file;
mod status;
mod synchronous_commits;
mod tables;
mod tail;
mod teardown;
mod tls;
