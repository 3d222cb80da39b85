//! The name of a table's topic, subject or stream.

use crate::{Failure, Result, Shape};

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Pipeline,
    Schema,
    Table,
}

/// Text with the slots `{pipeline}`, `{schema}` and `{table}`.
#[derive(Clone, Debug)]
pub struct NameTemplate(Vec<Part>);

impl NameTemplate {
    /// As Debezium names its topics.
    pub const DEFAULT: &str = "{pipeline}.{schema}.{table}";

    /// A fault is bad config at `key`.
    pub fn parse(key: &str, text: &str) -> Result<Self> {
        let fault = |what: &str| {
            Failure::bad_config(key, format!("{what}; the slots are {{pipeline}}, {{schema}} and {{table}}"))
        };
        if text.is_empty() {
            return Err(fault("is empty"));
        }
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(start) = rest.find(['{', '}']) {
            let (before, from_brace) = rest.split_at(start);
            let slot = from_brace.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let (slot, after) = slot.ok_or_else(|| fault("has a brace without its pair"))?;
            parts.push(Part::Text(before.into()));
            parts.push(match slot {
                "pipeline" => Part::Pipeline,
                "schema" => Part::Schema,
                "table" => Part::Table,
                _ => return Err(fault(&format!("has the unknown slot {{{slot}}}"))),
            });
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        Ok(Self(parts))
    }

    /// `clean` is applied to each slot's value, and not to the template's own text.
    pub fn fill(&self, pipeline: &str, table: &Shape, clean: impl Fn(&str) -> String) -> String {
        self.fill_with(&clean(pipeline), &clean(&table.schema()), &clean(&table.name()))
    }

    /// A `clean` that keeps letters, digits, `_` and `-`, and gives any other byte as `%XX` and no name as `%`. So two
    /// names stay two, and none holds a separator or a wildcard.
    pub fn escape(name: &str) -> String {
        let mut escaped = String::from(if name.is_empty() { "%" } else { "" });
        for character in name.chars() {
            if character.is_alphanumeric() || matches!(character, '_' | '-') {
                escaped.push(character);
            } else {
                escaped.extend(character.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}")));
            }
        }
        escaped
    }

    /// With these very values, as for a wildcard or to check the template's own text.
    pub fn fill_with(&self, pipeline: &str, schema: &str, table: &str) -> String {
        let texts = self.0.iter().map(|part| match part {
            Part::Text(text) => text.as_str(),
            Part::Pipeline => pipeline,
            Part::Schema => schema,
            Part::Table => table,
        });
        texts.collect()
    }
}
