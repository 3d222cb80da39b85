//! The commands that need the database, and what they tell a worker's user.

use crate::config::Config;
use crate::error::{Error, Result};

pub const NO_DATABASE: &str = "this command takes a database's URL. A kafka:// URL is for a worker's config, in which \
    the `stdout` sink shows the topic's changes";
pub const MOVES: &str = "a worker's position is its group's. To move that, stop all workers and use \
    `kafka-consumer-groups.sh`; to skip or repeat the database's changes, move the reader";
pub const TABLES: &str = "a worker reads no tables. Ask the reader, and the workers get its rows";

pub enum ReadersJob {
    Move,
    Snapshot,
    Replay,
    Verify,
}

impl ReadersJob {
    pub fn refuse(self, config: &Config) -> Result<()> {
        let refusal = match self {
            Self::Move => MOVES,
            Self::Snapshot => TABLES,
            Self::Replay => {
                "a worker can't replay dead letters, since it can't read their keys again, and an old row would \
                 overwrite a newer one. Run `tailrace snapshot start TABLE --where …` on the reader, and then \
                 `tailrace dead-letters drop` here"
            }
            Self::Verify => "a worker can't verify its copy, since it has no database to compare that with",
        };
        if config.source.is_worker() { Err(Error::setup(refusal)) } else { Ok(()) }
    }
}
