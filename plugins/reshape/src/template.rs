//! Table names, and templates for them.

use std::fmt;

use tailrace_sdk::{Failure, Result, Shape};

/// Kept in two parts, since either may hold a dot.
#[derive(Clone, Eq, Hash, PartialEq)]
pub struct Name {
    pub schema: String,
    pub table: String,
}

impl Name {
    pub fn of(shape: &Shape) -> Self {
        Self { schema: shape.schema(), table: shape.name() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// `schema.table` with `{slots}`. The first dot outside a slot ends the schema, so a slot's value never moves it.
pub struct Template {
    schema: Vec<Piece>,
    table: Vec<Piece>,
    slots: Vec<String>,
}

enum Piece {
    Text(String),
    Slot(usize),
}

impl Template {
    /// `key` is its place in the config.
    pub fn parse(key: &str, text: &str) -> Result<Self> {
        let fault = |what: &str| Failure::bad_config(key, format!("`{text}` {what}"));
        let (mut schema, mut pieces, mut slots, mut rest) = (None, Vec::new(), Vec::new(), text);
        while !rest.is_empty() {
            let end = rest.find(|letter: char| matches!(letter, '{' | '}') || (letter == '.' && schema.is_none()));
            let (literal, marked) = rest.split_at(end.unwrap_or(rest.len()));
            rest = if !literal.is_empty() {
                pieces.push(Piece::Text(literal.to_owned()));
                marked
            } else if let Some(table) = marked.strip_prefix('.') {
                schema = Some(std::mem::take(&mut pieces));
                table
            } else {
                let slot = marked.strip_prefix('{').and_then(|inner| inner.split_once('}'));
                let (slot, after) = slot
                    .filter(|(slot, _)| !slot.is_empty() && !slot.contains('{'))
                    .ok_or_else(|| fault("has a brace that is not part of a `{slot}`"))?;
                pieces.push(Piece::Slot(slots.len()));
                slots.push(slot.to_owned());
                after
            };
        }
        match schema {
            Some(schema) if !schema.is_empty() && !pieces.is_empty() => Ok(Self { schema, table: pieces, slots }),
            _ => Err(fault("must have the form `schema.table`")),
        }
    }

    pub fn slots(&self) -> &[String] {
        &self.slots
    }

    /// `values` has one for each of the slots.
    pub fn fill(&self, values: &[&str]) -> Name {
        let join = |pieces: &[Piece]| -> String {
            let texts = pieces.iter().map(|piece| match piece {
                Piece::Text(text) => text.as_str(),
                Piece::Slot(index) => values[*index],
            });
            texts.collect()
        };
        Name { schema: join(&self.schema), table: join(&self.table) }
    }
}
