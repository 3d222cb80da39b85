//! A destination that obeys cues, and keeps each other event in the file `events`. Its state is that file's length.

use std::fs::File;
use std::io::Write;

use tailrace_sdk::{Batch, Result, SinkSetup};

use crate::{Destination, cues};

pub struct Lines {
    folder: String,
    file: File,
    /// Each with the rows that `write` rejected.
    unflushed: Vec<(Batch, Vec<u32>)>,
}

impl Lines {
    pub fn open(folder: String, setup: &SinkSetup) -> Result<Self> {
        let path = format!("{folder}/events");
        let committed: u64 = setup.state().map_or(Ok(0), |state| serde_json::from_slice(&state))?;
        File::options().write(true).create(true).truncate(false).open(&path)?.set_len(committed)?;
        Ok(Self { folder, file: File::options().append(true).open(&path)?, unflushed: Vec::new() })
    }
}

impl Destination for Lines {
    fn write(&mut self, batch: Batch) -> Result<()> {
        let rejected = cues::obey(&self.folder, "write", &batch)?;
        self.unflushed.push((batch, rejected));
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        let mut text = String::new();
        for (batch, early) in &self.unflushed {
            let late = cues::obey(&self.folder, "flush", batch)?;
            for (row, line) in (0..).zip(cues::native_lines(batch)?) {
                if !early.contains(&row) && !late.contains(&row) {
                    text.push_str(&line);
                    text.push('\n');
                }
            }
        }
        self.file.write_all(text.as_bytes())?;
        self.unflushed.clear();
        Ok(serde_json::to_vec(&self.file.metadata()?.len())?)
    }
}
