//! The formats that a batch can be encoded in.

mod native;
mod pretty;

use crate::change::Batch;

/// One message for each event, each ending in a line feed.
#[derive(Default)]
pub struct Messages {
    pub bytes: Vec<u8>,
    /// The offset just past each message.
    pub ends: Vec<u64>,
}

impl Messages {
    fn end_message(&mut self) {
        self.bytes.push(b'\n');
        self.ends.push(self.bytes.len() as u64);
    }
}

/// Encodes batches, and keeps what it has prepared for each table.
#[derive(Default)]
pub struct Encoder {
    native: native::Native,
}

impl Encoder {
    pub fn encode(&mut self, format: &str, batch: &Batch) -> Result<Messages, String> {
        let mut messages = Messages {
            bytes: Vec::with_capacity(batch.size() + batch.events.len() * 256),
            ends: Vec::with_capacity(batch.events.len()),
        };
        match format {
            "native" => self.native.encode(batch, &mut messages),
            "pretty" => pretty::encode(batch, &mut messages),
            _ => return Err(format!("there is no format `{format}`; the formats are native and pretty")),
        }
        Ok(messages)
    }

    /// Each event's key as a JSON object, where it has one.
    pub fn keys(&mut self, batch: &Batch) -> Vec<Option<String>> {
        self.native.keys(batch)
    }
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
