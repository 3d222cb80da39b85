//! String values with `${…}` in them.

use std::fmt;
use std::path::{Path, PathBuf};

/// A string whose variables have been replaced, and whose files are read at each use.
#[derive(Clone, Default)]
pub struct Text {
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    Plain(String),
    File(PathBuf),
}

impl Text {
    pub fn plain(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Plain(text.into())] }
    }

    /// `$${` stands for a literal `${`.
    pub(super) fn parse(mut rest: &str, folder: &Path) -> Result<Self, String> {
        let mut parts = Vec::new();
        while let Some((before, opened)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.push(Part::Plain(format!("{before}${{")));
                rest = opened;
                continue;
            }
            let (inside, after) = opened.split_once('}').ok_or("has `${` with no `}`; write `$${` for a plain `${`")?;
            if inside.contains("${") {
                return Err("has one `${…}` inside another, which is not supported".into());
            }
            parts.push(Part::Plain(before.into()));
            parts.push(match inside.strip_prefix("file:") {
                Some(path) => Part::File(folder.join(path.trim())),
                None => Part::Plain(variable(inside)?),
            });
            rest = after;
        }
        parts.push(Part::Plain(rest.into()));
        Ok(Self { parts })
    }

    pub fn resolve(&self) -> Result<String, String> {
        self.resolve_noting(&mut Vec::new())
    }

    /// Also adds what came from files to `secrets`.
    pub fn resolve_noting(&self, secrets: &mut Vec<String>) -> Result<String, String> {
        let mut text = String::new();
        for part in &self.parts {
            match part {
                Part::Plain(plain) => text += plain,
                Part::File(path) => {
                    let content =
                        super::read_text(path).map_err(|cause| format!("can't read {}: {cause}", path.display()))?;
                    let content = content.trim_end_matches(['\r', '\n']);
                    secrets.push(content.into());
                    text += content;
                }
            }
        }
        Ok(text)
    }

    pub(super) fn has_file(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::File(_)))
    }
}

/// It may be a password.
impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Text(…)")
    }
}

fn variable(reference: &str) -> Result<String, String> {
    let (name, default) = reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default)));
    let name = name.trim();
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        return Err("takes `${NAME}`, `${NAME:-default}` or `${file:PATH}`; write `$${` for a plain `${`".into());
    }
    match (std::env::var(name), default) {
        (Ok(value), Some(default)) if value.is_empty() => Ok(default.into()),
        (Ok(value), _) => Ok(value),
        (Err(std::env::VarError::NotUnicode(_)), _) => Err(format!("needs the variable {name}, which is not UTF-8")),
        (Err(_), Some(default)) => Ok(default.into()),
        (Err(_), None) => {
            let names = std::env::vars_os().filter_map(|(other, _)| other.into_string().ok());
            let near =
                names.filter(|other| strsim::damerau_levenshtein(&other.to_uppercase(), &name.to_uppercase()) < 3);
            Err(format!("needs the variable {name}, which is not set{}", crate::error::did_you_mean(name, near)))
        }
    }
}
