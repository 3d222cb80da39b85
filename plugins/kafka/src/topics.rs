//! Which topic each table goes to.

use std::collections::HashMap;

use tailrace_sdk::{Failure, NameTemplate, Result, Shape, TableId};

const LONGEST_NAME: usize = 249;

pub struct Table {
    pub schema: String,
    pub name: String,
    pub has_key: bool,
    pub topic: String,
    /// The template with each name in quotes, so that `a.b` and `c` differ from `a` and `b.c`.
    wanted: String,
}

pub struct Topics {
    template: NameTemplate,
    pipeline: String,
    tables: HashMap<TableId, Table>,
    /// The table that was last given each topic.
    users: HashMap<String, TableId>,
}

fn is_legal(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '.' | '_' | '-')
}

/// As Debezium does, which counts in Java's characters.
fn clean(name: &str) -> String {
    let units = name.encode_utf16().map(|unit| char::from_u32(unit.into()));
    units.map(|letter| letter.filter(|&letter| is_legal(letter)).unwrap_or('_')).collect()
}

impl Topics {
    pub fn new(template: &str, pipeline: String) -> Result<Self> {
        let is_fit = template.chars().all(|letter| is_legal(letter) || matches!(letter, '{' | '}'));
        if !is_fit || matches!(template, "" | "." | "..") {
            return Err(Failure::bad_config(
                "topic",
                "a topic's name is made of ASCII letters, digits, `.`, `_` and `-`",
            ));
        }
        let template = NameTemplate::parse("topic", template)?;
        Ok(Self { template, pipeline, tables: HashMap::new(), users: HashMap::new() })
    }

    pub fn learn(&mut self, shape: &Shape) -> Result<()> {
        // Under an interim name, a table keeps its topic, but makes way for the one that takes its name.
        self.release(shape.id());
        if shape.interim() {
            return Ok(());
        }
        let wanted = self.template.fill(&self.pipeline, shape, |name: &str| format!("{name:?}"));
        let mut topic = self.template.fill(&self.pipeline, shape, clean);
        topic.truncate(LONGEST_NAME);
        // Tables may share a topic on purpose. By accident, compaction would let one's rows remove the other's.
        let other = self.users.insert(topic.clone(), shape.id()).and_then(|id| self.tables.get(&id));
        if let Some(Table { schema, name, .. }) = other.filter(|other| other.wanted != wanted) {
            return Err(Failure::Fatal(format!(
                "`{schema}.{name}` and `{}` would both go to the topic `{topic}`; rename one with the `route` transform",
                shape.full_name()
            )));
        }
        let table =
            Table { schema: shape.schema(), name: shape.name(), has_key: !shape.key().is_empty(), topic, wanted };
        self.tables.insert(shape.id(), table);
        Ok(())
    }

    /// Lets another table have the topic of one that is dropped or renamed.
    pub fn release(&mut self, table: TableId) {
        if let Some(Table { topic, .. }) = self.tables.get(&table)
            && self.users.get(topic) == Some(&table)
        {
            self.users.remove(topic);
        }
    }

    pub fn get(&self, table: TableId) -> Option<&Table> {
        self.tables.get(&table)
    }
}
