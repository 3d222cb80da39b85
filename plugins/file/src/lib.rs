//! Appends each change to a file as a line, exactly once.
//!
//! The saved state is the file's length at the last flush. Whatever lies past that length at the next `open` was never
//! acknowledged and will be sent again, so it is cut off, but only from a file that is provably the same one. Without
//! a state, as after a restore, only a torn last line is: no flush ends within a line, so it was never acknowledged.
//!
//! A rotated file can't be cut, and the sink never learns when a flush is committed. So a rotation commits by itself:
//! it first leaves a note with the watermark of the file's last line. An `open` that finds a note newer than its state
//! finishes that rotation, empties the new file, and resumes from the note's watermark.

mod output;
mod rotation;
mod state;
mod torn;

use std::hash::{BuildHasher, RandomState};

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, Description, Failure, Format, Level, Plugin, Result, Sink, SinkSetup, export_sink, log};

use crate::output::{Output, ROTATION};
use crate::rotation::{Limits, Rotate, now, rotated_name};
use crate::state::{History, Note, State};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The file to append to. Its folder is created.
    path: String,
    #[serde(default)]
    format: Format,
    /// Renames the file once it is full, and starts a new one.
    rotate: Option<Rotate>,
}

impl Config {
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

struct File {
    output: Output,
    format: Format,
    limits: Limits,
    openings: Vec<String>,
    has_written: bool,
    /// The length at the last flush.
    flushed: u64,
    history: History,
    /// That of the last flush, unless the host is known to have committed it.
    watermark: Option<Vec<u8>>,
}

impl Plugin for File {
    const NAME: &str = "file";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        if matches!(config.name(), "" | "." | "..") {
            return Err(Failure::bad_config("path", "must name a file, such as \"out/changes.jsonl\""));
        }
        Limits::parse(config.rotate.as_ref())?;
        needs.needs_file(&config.path);
        Ok(())
    }
}

impl Sink for File {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        let output = Output::open(&config.path, config.name())?;
        let note = output.read_note(ROTATION)?.and_then(|bytes| serde_json::from_slice::<Note>(&bytes).ok());
        let rotated = note.as_ref().map_or(0, |note| note.full.history.rotated);
        let mut file = Self {
            output,
            format: config.format,
            limits: Limits::parse(config.rotate.as_ref())?,
            openings: state::openings(config.format, &setup.id_prefix()),
            has_written: false,
            flushed: 0,
            history: History { instance: 0, began: now(), rotated },
            watermark: None,
        };
        if let Some(saved) = setup.state().and_then(|bytes| serde_json::from_slice::<State>(&bytes).ok())
            && !file.recover(saved, note)?
            && file.output.length() > 0
        {
            log(Level::Warn, &format!("{} is not as this sink left it; keeping all that it holds", config.path));
        }
        if let Some(start) = torn::find(&file.output, config.format, &setup.id_prefix())? {
            log(Level::Warn, &format!("{} ends in a line that a crash has torn; removing that line", config.path));
            file.output.cut(start)?;
        }
        file.output.end_line()?;
        file.sync()?;
        file.history.instance = RandomState::new().hash_one(now());
        setup.set_state(&serde_json::to_vec(&State { resume_from: file.watermark.clone(), ..file.state()? })?);
        if let Some(watermark) = &file.watermark {
            setup.resume_from(watermark);
        }
        setup.prefer_interval(0);
        Ok(file)
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let is_flushed = self.output.length() == self.flushed;
        let is_due = is_flushed && self.is_full();
        if is_due {
            self.sync()?;
        }
        // A new file's state must be committed before its first line, which takes a new `open`.
        if is_flushed {
            self.output.ensure_in_place()?;
        }
        self.output.ensure_untouched()?;
        if is_due {
            self.rotate()?;
        }
        if self.output.length() == 0 {
            self.history.began = now();
        }
        // Not at `open`: until its state is committed, the lines past the saved length may be another's.
        if !self.has_written && state::needs_signing(self.format) {
            self.output.sign(self.history.instance);
        }
        self.has_written = true;
        self.output.append(&batch.encode(self.format.name()))
    }

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>> {
        self.output.ensure_whole(self.flushed)?;
        (self.flushed, self.watermark) = (self.output.length(), Some(watermark.into()));
        if self.is_full() {
            self.sync()?;
            if self.output.ensure_in_place().is_ok() {
                self.rotate()?;
            }
        } else {
            self.output.sync_behind();
        }
        Ok(serde_json::to_vec(&self.state()?)?)
    }
}

impl File {
    fn sync(&mut self) -> Result<()> {
        self.output.sync()?;
        self.flushed = self.output.length();
        Ok(())
    }

    fn state(&self) -> Result<State> {
        let (length, openings, history) = (self.flushed, self.openings.clone(), self.history);
        let (ending, inode) = (self.output.ending(length)?, self.output.inode());
        let is_signed = state::needs_signing(self.format);
        Ok(State { length, ending, inode, openings, is_signed, history, resume_from: None })
    }

    fn is_full(&self) -> bool {
        self.limits.are_reached(self.flushed, self.history.began)
    }

    /// All that was written is flushed, and synced by this sink itself: the host's sync may still be under way.
    fn rotate(&mut self) -> Result<()> {
        // Names rise even if the clock goes back.
        self.history.rotated = now().max(self.history.rotated + 1);
        while self.output.has_neighbour(&rotated_name(self.output.name(), self.history.rotated))? {
            self.history.rotated += 1;
        }
        let note = Note { full: self.state()?, watermark: self.watermark.clone() };
        self.output.write_note(ROTATION, &serde_json::to_vec(&note)?)?;
        let name = rotated_name(self.output.name(), self.history.rotated);
        self.output.start_anew(&name)?;
        self.flushed = 0;
        Ok(())
    }

    /// Takes away what will be sent again. False if the file is not provably this sink's.
    fn recover(&mut self, saved: State, note: Option<Note>) -> Result<bool> {
        self.history.instance = saved.history.instance;
        self.history.rotated = self.history.rotated.max(saved.history.rotated);
        if let Some(Note { full, watermark }) = note.filter(|note| note.follows(&saved)) {
            self.watermark = watermark;
            if full.is_of(&self.output)? {
                self.sync()?;
                return self.rotate().map(|()| true);
            }
            return self.cut_own(&full, 0);
        }
        self.watermark.clone_from(&saved.resume_from);
        if !saved.is_of(&self.output)? {
            return Ok(false);
        }
        self.history.began = saved.history.began;
        self.cut_own(&saved, saved.length)
    }

    fn cut_own(&mut self, state: &State, length: u64) -> Result<bool> {
        let is_own = state.owns(&self.output, length)?;
        if is_own {
            self.output.cut(length)?;
        }
        Ok(is_own)
    }
}

export_sink!(File);
