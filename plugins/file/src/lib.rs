//! Appends each change to a file as a line, exactly once.
//!
//! The saved state is the file's length at the last flush. Whatever lies past that length at the next `open` was never
//! acknowledged and will be sent again, so it is cut off, but only from a file that is provably the same one.

mod output;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tailrace_sdk::{Batch, Description, Failure, Format, Level, Plugin, Result, Sink, SinkSetup, export_sink, log};

use crate::output::Output;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The file to append to. Its folder is created.
    path: String,
    #[serde(default)]
    format: Format,
}

impl Config {
    fn folder_and_name(&self) -> (&str, &str) {
        match self.path.rsplit_once('/') {
            Some(("", name)) => ("/", name),
            Some(parts) => parts,
            None => (".", &self.path),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct State {
    length: u64,
    /// A digest of the bytes just before `length`, which tells the file even after a copy to another disk.
    ending: [u8; 32],
    /// Tells the file while it is empty.
    inode: (u64, u64),
}

struct File {
    output: Output,
    format: Format,
    unflushed: bool,
}

impl Plugin for File {
    const NAME: &str = "file";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        let (folder, name) = config.folder_and_name();
        if matches!(name, "" | "." | "..") {
            return Err(Failure::bad_config("path", "must name a file, such as \"out/changes.jsonl\""));
        }
        needs.needs_dir(folder);
        Ok(())
    }
}

impl Sink for File {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        let output = Output::open(&config.path, config.folder_and_name().1)?;
        let mut file = Self { output, format: config.format, unflushed: false };
        if let Some(saved) = setup.state().and_then(|bytes| serde_json::from_slice::<State>(&bytes).ok()) {
            if file.continues(&saved)? {
                file.output.cut(saved.length)?;
            } else if file.output.length() > 0 {
                log(Level::Warn, &format!("{} is not as this sink left it; keeping all that it holds", config.path));
            }
        }
        file.output.end_line()?;
        setup.set_state(&file.sync()?);
        setup.prefer_interval(0);
        Ok(file)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        // A new file's state must be committed before its first line, which takes a new `open`.
        if !self.unflushed {
            self.output.ensure_in_place()?;
        }
        self.unflushed = true;
        batch.encode(self.format.name()).pieces().try_for_each(|piece| self.output.append(&piece))
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        self.unflushed = false;
        self.output.ensure_whole()?;
        self.sync()
    }
}

impl File {
    fn sync(&self) -> Result<Vec<u8>> {
        self.output.sync()?;
        let length = self.output.length();
        Ok(serde_json::to_vec(&State { length, ending: self.output.ending(length)?, inode: self.output.inode()? })?)
    }

    /// Whether this is the file of `saved`, with nothing past its length but this sink's own lines.
    fn continues(&self, saved: &State) -> Result<bool> {
        let same = match saved.length {
            0 => self.output.inode()? == saved.inode,
            length => length <= self.output.length() && self.output.ending(length)? == saved.ending,
        };
        let opening: &[u8] = if self.format == Format::Native { br#"{"id":"# } else { b"\x1b[" };
        // After a power cut, a file can have zeros where its last writes were.
        let is_own = |rest: Vec<u8>| opening.starts_with(&rest) || rest[0] == 0;
        Ok(same && is_own(self.output.read(saved.length, opening.len() as u64)?))
    }
}

export_sink!(File);
