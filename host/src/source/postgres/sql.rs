//! Quoting. Every name and value in a statement goes through here, or is quoted by the server.

use std::fmt::Write;

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The server takes these bytes as they are, whatever the client's character set.
pub fn literal_of_bytes(bytes: &[u8]) -> String {
    format!("E'{}'", bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
}

/// Bytes that are not UTF-8, which a `SQL_ASCII` database can hold, keep their values.
pub fn literal(text: impl AsRef<[u8]>) -> String {
    let mut literal = String::from("E'");
    for chunk in text.as_ref().utf8_chunks() {
        literal += &chunk.valid().replace('\\', "\\\\").replace('\'', "''");
        for byte in chunk.invalid() {
            write!(literal, "\\x{byte:02x}").unwrap_or_default();
        }
    }
    literal + "'"
}
