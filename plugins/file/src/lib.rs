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
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Serialize, Deserialize)]
struct State {
    length: u64,
    /// A digest of the bytes just before `length`, which tells the file even after a copy to another disk.
    ending: [u8; 32],
    /// Tells the file while it is empty.
    inode: (u64, u64),
    /// How the lines past `length` begin, if they are this sink's.
    openings: Vec<String>,
}

struct File {
    output: Output,
    format: Format,
    openings: Vec<String>,
    /// The length at the last flush.
    flushed: u64,
}

impl Plugin for File {
    const NAME: &str = "file";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        if matches!(config.name(), "" | "." | "..") {
            return Err(Failure::bad_config("path", "must name a file, such as \"out/changes.jsonl\""));
        }
        needs.needs_file(&config.path);
        Ok(())
    }
}

impl Sink for File {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        let output = Output::open(&config.path, config.name())?;
        let openings = match config.format {
            Format::Native => vec![format!(r#"{{"id":"{}"#, setup.id_prefix()), r#"{"id":null,"op":"schema""#.into()],
            // Such lines don't say whose they are, so they are never cut.
            _ => Vec::new(),
        };
        let mut file = Self { output, format: config.format, openings, flushed: 0 };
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
        if self.output.length() == self.flushed {
            self.output.ensure_in_place()?;
        }
        self.output.ensure_whole(self.flushed)?;
        batch.encode(self.format.name()).pieces().try_for_each(|piece| self.output.append(&piece))
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        self.output.ensure_whole(self.flushed)?;
        self.sync()
    }
}

impl File {
    fn sync(&mut self) -> Result<Vec<u8>> {
        self.output.sync()?;
        self.flushed = self.output.length();
        let (ending, inode) = (self.output.ending(self.flushed)?, self.output.inode()?);
        Ok(serde_json::to_vec(&State { length: self.flushed, ending, inode, openings: self.openings.clone() })?)
    }

    /// Whether this is the file of `saved`, with nothing past its length but this sink's own lines.
    fn continues(&self, saved: &State) -> Result<bool> {
        let same = match saved.length {
            0 => self.output.inode()? == saved.inode,
            length => length <= self.output.length() && self.output.ending(length)? == saved.ending,
        };
        // After a power cut, a file can have zeros where its last writes were. And no pipeline has acknowledged an
        // event whose line is torn.
        let is_own = |line: &[u8], torn: bool| {
            let fits = |opening: &str| opening.bytes().zip(line).all(|(wanted, &found)| found == wanted || found == 0);
            line[0] == 0 || saved.openings.iter().any(|opening| fits(opening)) || torn && fits(r#"{"id":""#)
        };
        Ok(same && self.output.all_lines(saved.length, is_own)?)
    }
}

export_sink!(File);
