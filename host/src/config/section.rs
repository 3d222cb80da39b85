//! Typed reads from the parsed file, each of which knows its line.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Text;
use crate::error::{Error, Result, did_you_mean};

/// Where the user wrote something: a file and a line, or an argument.
#[derive(Clone, Debug, Default)]
pub struct Location(pub String);

impl Location {
    pub fn fault(&self, message: impl fmt::Display) -> Error {
        Error::setup(format!("{}: {message}", self.0))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Located<T> {
    pub value: T,
    pub at: Location,
}

pub(super) struct Document<'a> {
    file: &'a Path,
    folder: &'a Path,
    line_ends: Vec<usize>,
}

impl<'a> Document<'a> {
    pub fn new(file: &'a Path, folder: &'a Path, text: &str) -> Self {
        Self { file, folder, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    fn locate(&self, offset: usize) -> Location {
        Location(format!("{}:{}", self.file.display(), 1 + self.line_ends.partition_point(|&end| end < offset)))
    }

    /// The parser's own report quotes the line, which may hold a password.
    pub fn syntax_error(&self, fault: &toml::de::Error) -> Error {
        let at = self.locate(fault.span().map_or(0, |span| span.start));
        at.fault(format!("this is not valid TOML: {}", fault.message().trim_end()))
    }
}

/// A table whose keys are all known.
pub(super) struct Section<'a> {
    document: &'a Document<'a>,
    table: &'a DeTable<'a>,
    offset: usize,
}

impl<'a> Section<'a> {
    pub fn top(document: &'a Document<'a>, table: &'a Spanned<DeTable<'a>>, keys: &[&str]) -> Result<Self> {
        Self { document, table: table.get_ref(), offset: 0 }.with_only(keys)
    }

    fn with_only(self, keys: &[&str]) -> Result<Self> {
        match self.table.keys().find(|key| !keys.contains(&key.get_ref().as_ref())) {
            Some(key) => Err(self.document.locate(key.span().start).fault(unknown_key(key.get_ref(), keys))),
            None => Ok(self),
        }
    }

    pub fn location(&self) -> Location {
        self.document.locate(self.offset)
    }

    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.table.get(key).map(|value| Item { document: self.document, key: key.into(), value })
    }

    pub fn required(&self, key: &str) -> Result<Item<'a>> {
        self.get(key).ok_or_else(|| self.location().fault(format!("`{key}` is missing")))
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Item<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).as_ref().map(read).transpose()
    }
}

pub(super) fn unknown_key(key: &str, keys: &[&str]) -> String {
    match keys {
        [] => format!("unknown key `{key}`; there are none to set here"),
        _ => format!("unknown key `{key}`{} The keys here are {}", did_you_mean(key, keys), keys.join(", ")),
    }
}

/// One value. Numbers and switches may be written as strings, so that they can come from variables.
pub(super) struct Item<'a> {
    document: &'a Document<'a>,
    key: String,
    value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Item<'a> {
    pub fn raw(&self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn location(&self) -> Location {
        self.document.locate(self.value.span().start)
    }

    pub fn locate<T>(&self, value: T) -> Located<T> {
        Located { value, at: self.location() }
    }

    pub fn fault(&self, message: impl fmt::Display) -> Error {
        self.location().fault(format!("`{}` {message}", self.key))
    }

    pub fn section(&self, keys: &[&str]) -> Result<Section<'a>> {
        let table = self.raw().as_table().ok_or_else(|| self.fault("must be a table"))?;
        Section { document: self.document, table, offset: self.value.span().start }.with_only(keys)
    }

    pub fn fields(&self) -> impl Iterator<Item = (String, Self)> {
        self.raw().as_table().into_iter().flatten().map(|(key, value)| {
            let key = key.get_ref().to_string();
            (key.clone(), Self { document: self.document, key, value })
        })
    }

    /// An array's items. A lone value counts as an array of one.
    pub fn items(&self) -> Vec<Self> {
        let item = |value| Self { document: self.document, key: self.key.clone(), value };
        self.raw().as_array().map_or_else(|| vec![item(self.value)], |values| values.iter().map(item).collect())
    }

    pub fn text(&self) -> Result<Text> {
        let raw = self.raw().as_str().ok_or_else(|| self.fault("must be a string, in quotes"))?;
        Text::parse(raw, self.document.folder).map_err(|fault| self.fault(fault))
    }

    pub fn string(&self) -> Result<String> {
        self.text()?.resolve().map_err(|fault| self.fault(fault))
    }

    pub fn strings(&self) -> Result<Vec<Located<String>>> {
        self.items().iter().map(|item| Ok(item.locate(item.string()?))).collect()
    }

    pub fn keyword<T: Copy>(&self, words: &[(&str, T)]) -> Result<T> {
        let given = if self.raw().is_str() { self.string()? } else { String::new() };
        let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(given.trim()));
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let shown = if given.is_empty() || self.text().is_ok_and(|text| text.has_file()) { "" } else { &given };
            self.fault(not_a_keyword(shown, &words.iter().map(|&(word, _)| word).collect::<Vec<_>>()))
        })
    }

    pub fn switch(&self) -> Result<bool> {
        self.raw().as_bool().map_or_else(|| self.keyword(&[("true", true), ("false", false)]), Ok)
    }

    pub fn integer(&self) -> Option<i64> {
        self.raw().as_integer().and_then(|digits| i64::from_str_radix(digits.as_str(), digits.radix()).ok())
    }

    pub fn number(&self, bounds: RangeInclusive<u64>) -> Result<u64> {
        let number = if self.raw().is_str() { self.string()?.trim().parse().ok() } else { self.integer() };
        let number = number.and_then(|number| u64::try_from(number).ok()).filter(|number| bounds.contains(number));
        number.ok_or_else(|| self.fault(format!("must be a whole number from {} to {}", bounds.start(), bounds.end())))
    }

    pub fn duration(&self) -> Result<Duration> {
        let text = if self.raw().is_str() { self.string()? } else { String::new() };
        parse_duration(&text).map_err(|fault| self.fault(fault))
    }

    pub fn size(&self) -> Result<usize> {
        let size = match self.raw().is_str() {
            true => self.string()?.trim().parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64()),
            false => self.integer().and_then(|number| number.try_into().ok()),
        };
        let size = size.and_then(|size| usize::try_from(size).ok()).filter(|&size| size > 0);
        size.ok_or_else(|| self.fault("must be a size, such as \"64MiB\""))
    }
}

pub(super) fn not_a_keyword(given: &str, words: &[&str]) -> String {
    let given = if given.is_empty() { String::new() } else { format!(", not `{given}`") };
    format!("must be one of {}{given}", words.join(", "))
}

pub(super) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const YEAR: Duration = Duration::from_secs(365 * 86_400);
    // Lower case also keeps "5M" from meaning five months.
    let duration = humantime::parse_duration(&text.trim().to_lowercase()).ok().filter(|&duration| duration <= YEAR);
    duration.ok_or("must be a duration of at most a year, such as \"500ms\", \"30s\" or \"15m\"")
}
