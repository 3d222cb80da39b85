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
mod http_sink;
mod keyless;
mod mask;
mod mysql;
mod native_format;
mod offsets;
mod plugin_interface;
mod positions;
mod publications;
mod reconnects;
mod recovery;
mod requests;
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
