//! A file of JSON values: one a line, or spread over lines or in an array, as `jq` leaves them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde_json::value::RawValue;

use crate::config::read_text_from;
use crate::error::{Error, Result};
use crate::format::parse::Id;

const LARGEST_FILE: u64 = 64 << 20;

pub struct Records {
    name: String,
    text: String,
}

impl Records {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let is_piped = path == Path::new("-");
        let name = if is_piped { "standard input".into() } else { path.display().to_string() };
        let read = || {
            let source: Box<dyn Read> = if is_piped { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
            read_text_from(source, LARGEST_FILE)
        };
        let text = read().map_err(|cause| Error::setup(format!("can't read {name}: {cause}")))?;
        Ok(Self { name, text })
    }

    pub fn new(name: &str, text: String) -> Self {
        Self { name: name.into(), text }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text of each object.
    pub fn objects(&self) -> Result<Vec<&str>> {
        let (mut stream, mut objects) = (serde_json::Deserializer::from_str(&self.text).into_iter(), Vec::new());
        loop {
            let rest = self.text[stream.byte_offset()..].trim_start();
            if rest.is_empty() {
                return Ok(objects);
            }
            if !rest.starts_with(['{', '[']) {
                return Err(self.fault(rest, not_json(rest)));
            }
            let invalid = |cause| self.fault(rest, format!("this is not valid JSON: {cause}"));
            let value: &RawValue = match stream.next() {
                Some(value) => value.map_err(invalid)?,
                None => return Err(self.fault(rest, not_json(rest))),
            };
            let items = serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]);
            for item in items.into_iter().map(RawValue::get) {
                if !item.starts_with('{') {
                    return Err(self.fault(item, "this is not a JSON object"));
                }
                objects.push(item);
            }
        }
    }

    /// `part` lies within the file's text.
    pub fn fault(&self, part: &str, message: impl std::fmt::Display) -> Error {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        let line = 1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count();
        Error::setup(format!("{}:{line}: {message}", self.name))
    }
}

fn not_json(text: &str) -> &'static str {
    if text.starts_with("no dead letters") || text.split(' ').next().and_then(Id::parse).is_some() {
        return "this list of dead letters lacks their rows; make it with `tailrace dead-letters list --json`";
    }
    "this is not a JSON object. Each line must be one, as `tailrace tail URL > FILE` writes them"
}
