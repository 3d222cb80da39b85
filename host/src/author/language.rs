//! The languages that have an SDK.

use std::path::Path;

use clap::ValueEnum;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "py")]
    Python,
    #[value(alias = "javascript")]
    Js,
}

impl Language {
    /// Also that of its folders in `plugins/sdk`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }

    /// The file that holds the plugin's code.
    pub fn source(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python => "plugin.py",
            Self::Js => "plugin.js",
        }
    }

    /// The file by which a project is known to be in this language.
    fn sign(self) -> &'static str {
        if self == Self::Rust { "Cargo.toml" } else { self.source() }
    }

    pub fn of(project: &Path) -> Result<Self> {
        let found: Vec<Self> =
            Self::value_variants().iter().copied().filter(|each| project.join(each.sign()).is_file()).collect();
        match found[..] {
            [language] => Ok(language),
            [] => Err(Error::setup(format!(
                "{} is not a plugin's project, since it has no Cargo.toml, plugin.py or plugin.js. Go to the project's \
                 folder, or make one with `tailrace plugin new`",
                project.display()
            ))),
            [one, other, ..] => Err(Error::setup(format!(
                "{} has both {} and {}, so its language is unclear; remove one",
                project.display(),
                one.sign(),
                other.sign()
            ))),
        }
    }
}
