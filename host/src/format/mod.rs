//! The formats that a batch can be encoded in.

mod debezium;
mod maxwell;
mod native;
pub mod parse;
mod pretty;
mod sql_type;
mod templates;
mod text;
pub mod workers;

use std::sync::Arc;

use crate::change::{Batch, Event, Op, TableId};
use crate::clock::micros_now;
use crate::config::Selection;

/// Where changes come from, as sinks and the formats of other tools are told.
#[derive(Clone, Default)]
pub struct Context {
    pub pipeline: String,
    /// The source's `host:port`.
    pub place: String,
    /// The database in the source's URL, or empty.
    pub database: String,
    pub tables: Selection,
    pub is_postgres: bool,
}

/// Lines that each end in a line feed. A format may give an event none, or two.
#[derive(Default)]
pub struct Lines {
    pub bytes: Vec<u8>,
    /// The offset just past each line.
    pub ends: Vec<u64>,
    /// For each line, the index of its event.
    pub origins: Vec<u32>,
}

impl Lines {
    fn end_line(&mut self, origin: usize) {
        self.bytes.push(b'\n');
        self.ends.push(self.bytes.len() as u64);
        self.origins.push(origin as u32);
    }
}

/// A change as a broker takes it.
pub struct Message {
    /// The index of the event that it was made from.
    pub origin: u32,
    pub op: Op,
    pub table: TableId,
    pub id: String,
    pub key: Option<Vec<u8>>,
    pub value: Vec<u8>,
    pub headers: Vec<(String, String)>,
}

/// Each event's key, where it has one.
type Keys = Vec<Option<Vec<u8>>>;

#[derive(Clone, Copy)]
enum Format {
    Native,
    Pretty,
    Debezium { with_schema: bool },
    Maxwell,
}

impl Format {
    fn named(name: &str) -> Result<Self, String> {
        match name {
            "native" => Ok(Self::Native),
            "pretty" => Ok(Self::Pretty),
            "debezium" => Ok(Self::Debezium { with_schema: false }),
            "debezium-schema" => Ok(Self::Debezium { with_schema: true }),
            "maxwell" => Ok(Self::Maxwell),
            _ => Err(format!(
                "there is no format `{name}`; the formats are native, pretty, debezium, debezium-schema and maxwell"
            )),
        }
    }

    fn is_debezium(self) -> bool {
        matches!(self, Self::Debezium { .. })
    }
}

/// Encodes batches, and keeps what it has prepared for each table.
#[derive(Default)]
pub struct Encoder {
    context: Arc<Context>,
    native: native::Native,
    debezium: debezium::Debezium,
    maxwell: maxwell::Maxwell,
    digests: workers::Digests,
    /// The time of processing that some formats show.
    now: i64,
}

impl Encoder {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, now: micros_now(), ..Self::default() }
    }

    /// Sets the clock. A batch that is encoded again at the same time gives the same bytes.
    pub fn at(&mut self, now: i64) -> &mut Self {
        self.now = now;
        self
    }

    pub fn encode(&mut self, format: &str, batch: &Batch) -> Result<Lines, String> {
        let format = Format::named(format)?;
        let Some((split, origins)) = format.is_debezium().then(|| batch.split_key_changes()).flatten() else {
            return Ok(self.lines(format, batch));
        };
        let mut lines = self.lines(format, &split);
        lines.origins.iter_mut().for_each(|origin| *origin = origins[*origin as usize]);
        Ok(lines)
    }

    /// With `by_key`, an update that changes its key is a delete and an insert, as it always is for Debezium.
    pub fn messages(&mut self, format: &str, by_key: bool, batch: &Batch) -> Result<Vec<Message>, String> {
        // Only the `kafka` sink knows what to do with these.
        if format == "for-workers" {
            return Ok(self.for_workers(batch));
        }
        let format = Format::named(format)?;
        let split = (by_key || format.is_debezium()).then(|| batch.split_key_changes()).flatten();
        let (batch, origins) = split.as_ref().map_or((batch, &[][..]), |(batch, origins)| (batch, origins.as_slice()));
        let mut keys = self.keys(format, batch);
        let bare_keys = (format.is_debezium() && split.is_some())
            .then(|| self.keys(Format::Debezium { with_schema: false }, batch));
        let lines = self.lines(format, batch);

        let mut start = 0;
        let message = |(&index, &end): (&u32, &u64)| {
            let (at, line) = (index as usize, std::mem::replace(&mut start, end as usize)..end as usize - 1);
            let event = &batch.events[at];
            Message {
                origin: origins.get(at).copied().unwrap_or(index),
                op: event.op,
                table: batch.shape(event).id,
                id: batch.id(event),
                key: keys[at].take(),
                value: lines.bytes[line].to_vec(),
                headers: Vec::from_iter(bare_keys.as_ref().and_then(|keys| debezium::header(at, origins, keys))),
            }
        };
        Ok(lines.origins.iter().zip(&lines.ends).map(message).collect())
    }

    fn lines(&mut self, format: Format, batch: &Batch) -> Lines {
        let mut lines = Lines {
            bytes: Vec::with_capacity(batch.size() + batch.events.len() * 256),
            ends: Vec::with_capacity(batch.events.len()),
            origins: Vec::with_capacity(batch.events.len()),
        };
        match format {
            Format::Native => self.native.encode(batch, &mut lines),
            Format::Pretty => pretty::encode(batch, &mut lines),
            Format::Debezium { with_schema } => {
                self.debezium.encode(&self.context, with_schema, self.now, batch, &mut lines);
            }
            Format::Maxwell => self.maxwell.encode(&self.context, self.now, batch, &mut lines),
        }
        lines
    }

    fn keys(&mut self, format: Format, batch: &Batch) -> Keys {
        match format {
            Format::Native | Format::Pretty => self.native.keys(batch),
            Format::Debezium { with_schema } => self.debezium.keys(&self.context, with_schema, batch),
            Format::Maxwell => self.maxwell.keys(&self.context, batch),
        }
    }
}

/// A logged change's place in its transaction, from 0. Changes that are not delivered count too.
fn ordinal(event: &Event) -> u64 {
    (event.id.count / 2).saturating_sub(1)
}

/// RFC 3339 in UTC, without the fraction's trailing zeros.
fn timestamp(micros: i64) -> String {
    const LAST_OF_9999: i64 = 253_402_300_799_999_999;
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_micros(micros.clamp(0, LAST_OF_9999) as u64);
    let mut text = humantime::format_rfc3339_micros(time).to_string();
    text.truncate(text.trim_end_matches('Z').trim_end_matches('0').trim_end_matches('.').len());
    text + "Z"
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_fraction_drops_its_trailing_zeros_and_the_dot_with_them() {
        assert_eq!(super::timestamp(1_772_600_760_000_000), "2026-03-04T05:06:00Z");
        assert_eq!(super::timestamp(1_772_600_767_120_000), "2026-03-04T05:06:07.12Z");
    }
}
