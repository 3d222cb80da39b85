//! Whom a batch is for, and why it was sent.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// The sinks that get a batch, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Audience {
    #[default]
    All,
    Only(Arc<str>),
    AllBut(Arc<str>),
}

impl Audience {
    pub fn includes(&self, sink: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(name) => **name == *sink,
            Self::AllBut(name) => **name != *sink,
        }
    }
}

/// A plugin's entry in the config, by its name; or a worker's source, which keeps dead letters too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Source(Arc<str>),
    Transform(Arc<str>),
    Sink(Arc<str>),
}

impl Stage {
    pub fn role(&self) -> &'static str {
        match self {
            Self::Source(_) => "source",
            Self::Transform(_) => "transform",
            Self::Sink(_) => "sink",
        }
    }

    pub fn name(&self) -> &str {
        let (Self::Source(name) | Self::Transform(name) | Self::Sink(name)) = self;
        name
    }

    pub fn sink(&self) -> Option<Arc<str>> {
        matches!(self, Self::Sink(_)).then(|| self.name().into())
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.role(), self.name())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Errand {
    #[default]
    Ordinary,
    /// A dead letter on its way back to the stage that refused it. The stages before that one leave it alone.
    Returning(Stage),
    /// Such a letter, from that stage on.
    Replayed,
    /// Keys that were read again, to correct the sinks' copy.
    Correcting,
}
