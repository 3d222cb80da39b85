//! A database's text as UTF-8.
//!
//! The server can convert, but stops for good at a byte that its character set leaves undefined, and old `WIN1252` and
//! `SQL_ASCII` databases are full of those. So single-byte text is read as it is stored and converted here, by the
//! server's own table.

use std::sync::Arc;

use super::sql;
use crate::change::is_ascii;

#[derive(Clone, Default)]
pub struct Charset {
    /// The characters of the bytes from 128 up. `None` if the text arrives as UTF-8, or should.
    upper_half: Option<Arc<[Option<char>]>>,
}

impl Charset {
    pub fn single_byte(upper_half: Vec<Option<char>>) -> Self {
        Self { upper_half: Some(upper_half.into()) }
    }

    pub fn is_single_byte(&self) -> bool {
        self.upper_half.is_some()
    }

    /// Whether the text is UTF-8 as it is.
    #[inline]
    pub fn keeps(&self, text: &[u8]) -> bool {
        is_ascii(text) || self.upper_half.is_none() && simdutf8::basic::from_utf8(text).is_ok()
    }

    /// Returns whether some bytes were invalid, and became U+FFFD.
    #[inline]
    pub fn append(&self, text: &[u8], out: &mut Vec<u8>) -> bool {
        if self.keeps(text) {
            out.extend_from_slice(text);
            return false;
        }
        let Some(upper_half) = &self.upper_half else {
            out.extend_from_slice(String::from_utf8_lossy(text).as_bytes());
            return true;
        };
        let mut lossy = false;
        for &byte in text {
            let letter = byte.checked_sub(128).map_or(Some(byte.into()), |index| upper_half[usize::from(index)]);
            lossy |= letter.is_none();
            out.extend_from_slice(letter.unwrap_or('\u{fffd}').encode_utf8(&mut [0; 4]).as_bytes());
        }
        lossy
    }

    /// Wraps a statement, inside a transaction, so that its rows come as they are stored.
    pub fn as_stored(&self, statement: &str) -> String {
        match self.is_single_byte() {
            true => format!("SET LOCAL client_encoding = 'SQL_ASCII'; {statement}; SET LOCAL client_encoding = 'UTF8'"),
            false => statement.into(),
        }
    }

    /// A literal for text as it is stored.
    pub fn literal(&self, text: &[u8]) -> String {
        if self.is_single_byte() { sql::literal_of_bytes(text) } else { sql::literal(text) }
    }

    /// The text as it is stored.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let Some(upper_half) = &self.upper_half else { return Some(text.into()) };
        let byte = |letter: char| match letter.is_ascii() {
            true => Some(letter as u8),
            false => upper_half.iter().position(|&own| own == Some(letter)).map(|index| 128 + index as u8),
        };
        text.chars().map(byte).collect()
    }

    pub fn decode(&self, text: &[u8]) -> String {
        let mut decoded = Vec::new();
        self.append(text, &mut decoded);
        String::from_utf8_lossy(&decoded).into_owned()
    }
}
