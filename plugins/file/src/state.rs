//! What the sink remembers of its file.

use serde::{Deserialize, Serialize};
use tailrace_sdk::{Format, Result};

use crate::output::Output;

#[derive(Serialize, Deserialize)]
pub struct State {
    pub length: u64,
    /// A digest of the bytes just before `length`, which tells the file even after a copy to another disk.
    pub ending: [u8; 32],
    /// Tells the file while it is empty.
    pub inode: (u64, u64),
    /// How the lines past `length` begin, if they are this sink's.
    pub openings: Vec<String>,
    /// Any pipeline's lines begin like that, so a note beside the file says who wrote last.
    #[serde(default)]
    pub is_signed: bool,
    #[serde(default)]
    pub history: History,
    /// A rotation's watermark, until a flush has passed it.
    pub resume_from: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct History {
    /// Drawn at each `open`, to tell which state a rotation has followed.
    pub instance: u64,
    /// When the file got its first line.
    pub began: u64,
    /// The time in the last rotated file's name.
    pub rotated: u64,
}

/// What a rotation leaves beside the file before it renames it.
#[derive(Serialize, Deserialize)]
pub struct Note {
    /// The file as it is rotated.
    pub full: State,
    /// That of its last line, unless the host has committed that.
    pub watermark: Option<Vec<u8>>,
}

impl Note {
    /// Whether the rotation came after this state, which so knows nothing of it.
    pub fn follows(&self, saved: &State) -> bool {
        self.full.history.instance == saved.history.instance && self.full.history.rotated > saved.history.rotated
    }
}

/// Whether its lines don't say which pipeline wrote them, and are cut back all the same.
pub fn needs_signing(format: Format) -> bool {
    matches!(format, Format::Debezium | Format::DebeziumSchema | Format::Maxwell)
}

pub fn openings(format: Format, id_prefix: &str) -> Vec<String> {
    match format {
        Format::Native => vec![format!(r#"{{"id":"{id_prefix}"#), r#"{"id":null,"op":"schema""#.into()],
        Format::Debezium => vec![r#"{"before":"#.into()],
        Format::DebeziumSchema => vec![r#"{"schema":"#.into()],
        Format::Maxwell => vec![r#"{"database":"#.into()],
        // Such lines can't be told from others, so they are never cut.
        _ => Vec::new(),
    }
}

impl State {
    /// Whether this is the same file, perhaps with more in it.
    pub fn is_of(&self, output: &Output) -> Result<bool> {
        Ok(match self.length {
            0 => output.inode() == self.inode,
            length => length <= output.length() && output.ending(length)? == self.ending,
        })
    }

    /// Whether there is nothing from `offset` on but this sink's own lines.
    pub fn owns(&self, output: &Output, offset: u64) -> Result<bool> {
        if self.is_signed && offset < output.length() && output.has_other_writer(self.history.instance)? {
            return Ok(false);
        }
        // After a power cut, a file can have zeros where its last writes were. And no pipeline has acknowledged an
        // event whose line is torn.
        output.all_lines(offset, |line, torn| {
            let fits = |opening: &str| opening.bytes().zip(line).all(|(wanted, &found)| found == wanted || found == 0);
            line[0] == 0 || self.openings.iter().any(|opening| fits(opening)) || torn && fits(r#"{"id":""#)
        })
    }
}
