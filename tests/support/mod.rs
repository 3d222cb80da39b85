//! The harness: throw-away servers, a driver for the binary, and a consumer that rebuilds tables from events.

pub mod browser;
pub mod certificates;
pub mod endpoint;
mod installation;
mod json;
mod mysql;
mod pipeline;
mod postgres;
pub mod probes;
mod process;
mod proxy;
mod replay;
mod run;
mod server;
pub mod service;
mod session;
pub mod workload;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use installation::{Kind, servers_folder};
pub use json::Json;
pub use pipeline::{OUTPUT, Pipeline, STATE, binary, ids, parse_lines, rows};
pub use process::{Scratch, isolated, succeed};
pub use proxy::Proxy;
pub use replay::Tables;
pub use run::{Outcome, Run};
pub use server::{Server, reserve_port};
pub use service::{Service, program};
pub use session::Session;

/// Only a hang takes this long, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(90);

/// A path within the repository.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Polls until the condition holds, and says whether it did so in time.
fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(200)));
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "gave up waiting until {what}");
}
