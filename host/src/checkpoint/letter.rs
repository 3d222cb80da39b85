//! A row that a plugin refused, and which letters a command means.

use serde::{Deserialize, Serialize};

use crate::change::{Place, Stage, StoredRow};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    /// Its event's.
    pub id: String,
    pub stage: Stage,
    pub reason: String,
    pub time: String,
    pub row: StoredRow,
    /// The digests of the transforms that hide values, and that the row has passed.
    pub screens: Vec<String>,
}

impl Letter {
    /// These sort as the ids do. A change has the same one each time that a stage refuses it.
    pub fn key(&self) -> String {
        format!("{} {} {}", self.id, self.stage.role(), self.stage.name())
    }

    /// The id and the stage.
    pub fn parse_key(key: &str) -> Option<(&str, Stage)> {
        let (id, stage) = key.split_once(' ')?;
        let (role, name) = stage.split_once(' ')?;
        let stage = match role {
            "source" => Stage::Source,
            "sink" => Stage::Sink,
            _ => Stage::Transform,
        };
        Some((id, stage(name.into())))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LetterTally {
    pub count: u64,
    /// As they are stored.
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LetterChoice {
    /// Sorted. None at all choose every letter.
    pub ids: Vec<String>,
    pub plugin: Option<String>,
}

impl LetterChoice {
    pub fn includes(&self, key: &str) -> bool {
        Letter::parse_key(key).is_some_and(|(id, stage)| {
            (self.ids.is_empty() || self.ids.binary_search_by(|own| own.as_str().cmp(id)).is_ok())
                && self.plugin.as_ref().is_none_or(|name| name == stage.name())
        })
    }
}

/// One stage's letters to replay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    pub stage: Stage,
    pub choice: LetterChoice,
    /// The key of the last one. Those that are stored later are left for another command.
    pub through: String,
    /// Where that one lies. A letter can be ahead of the checkpoint, and must not overtake its own change.
    pub epoch: u64,
    pub place: Place,
}

impl Replay {
    pub fn includes(&self, key: &str) -> bool {
        key <= self.through.as_str()
            && self.choice.includes(key)
            && Letter::parse_key(key).is_some_and(|(_, stage)| stage == self.stage)
    }
}
