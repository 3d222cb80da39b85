//! `plugin test`, on bundled plugins and the probes.

mod bad_files;
mod recordings;
mod sinks;
mod transforms;

use std::fs;

use super::kit::{finish, tailrace};
use crate::support::{Outcome, Scratch};

const CUSTOMERS: &str = r#"{"op":"insert","table":"customers","after":{"id":1,"email":"ann@example.com","due":"12.50"}}
{"op":"insert","table":"customers","after":{"id":2,"email":"bob@example.com","due":"1.00"}}
{"op":"update","table":"customers","after":{"id":1,"email":"anna@example.org","due":"0.00"}}
{"op":"delete","table":"customers","key":{"id":2}}
"#;
const MASK: &str = "config.columns = ['public.customers.email']";

/// A folder with the case `tests/one`.
struct Desk(Scratch);

impl Desk {
    fn new(events: &str, config: &str) -> Self {
        let desk = Self(Scratch::default());
        desk.write("events.jsonl", events).write("test.toml", config);
        desk
    }

    /// A file of the case.
    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.0.join("tests/one").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn expected(&self) -> String {
        fs::read_to_string(self.0.join("tests/one/expected.jsonl")).unwrap()
    }

    #[track_caller]
    fn test(&self, arguments: &[&str]) -> Outcome {
        finish(tailrace(self.0.path()).args(["plugin", "test"]).args(arguments))
    }

    /// On the case's events and config, with the output printed and the report on stderr.
    #[track_caller]
    fn try_out(&self, plugin: &str) -> Outcome {
        self.test(&[plugin, "--events", "tests/one/events.jsonl", "--config", "tests/one/test.toml"])
    }
}
