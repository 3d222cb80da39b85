//! The `stream` mode: an entry for each message.

use std::collections::HashMap;
use std::rc::Rc;

use tailrace_sdk::{Batch, Format, Message, Result, Shape, TableId};

use crate::config::Config;
use crate::writer::Writer;

pub struct Streams {
    format: Format,
    max_length: Option<String>,
    names: HashMap<TableId, Rc<str>>,
}

impl Streams {
    pub fn new(config: &Config) -> Self {
        let max_length = config.max_length.map(|length| length.get().min(i64::MAX as u64).to_string());
        Self { format: config.format.unwrap_or_default(), max_length, names: HashMap::new() }
    }

    /// Under an interim name, a table keeps its stream.
    pub fn learn(&mut self, table: &Shape, name: String) {
        if !table.interim() {
            self.names.insert(table.id(), name.into());
        }
    }

    pub fn write(&self, batch: &Batch, writer: &mut Writer) -> Result<()> {
        let largest = writer.largest_value;
        for change in batch.messages(self.format.name(), false).chunk_by(|a, b| a.origin == b.origin) {
            if change.iter().any(|message| message.value.len() > largest) {
                batch.reject(change[0].origin, &writer.too_large());
            } else {
                change.iter().try_for_each(|message| self.add(message, writer))?;
            }
        }
        Ok(())
    }

    fn add(&self, message: &Message, writer: &mut Writer) -> Result<()> {
        let Some(name) = self.names.get(&message.table) else { return Ok(()) };
        let mut words: Vec<&[u8]> = vec![b"XADD", name.as_bytes()];
        if let Some(length) = &self.max_length {
            words.extend_from_slice(&[b"MAXLEN", length.as_bytes()]);
        }
        let key = message.key.as_deref().unwrap_or_default();
        words.extend_from_slice(&[b"*", b"id", message.id.as_bytes(), b"key", key, b"value", &message.value]);
        words.extend(message.headers.iter().flat_map(|(name, value)| [name.as_bytes(), value.as_bytes()]));
        writer.expect_stream(name);
        writer.push(&words)
    }
}
