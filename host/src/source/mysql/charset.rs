//! Text in the server's character sets, as UTF-8.
//!
//! Unicode's own encodings are computed. For every other one the server is asked for its table, so that a value is
//! always what `SELECT` would show: the servers' tables differ from the standards' and from each other's.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::change::is_ascii;
use crate::error::{Error, Result};

/// The name of a character set as the catalog has it. `None` for `DEFAULT`.
pub fn named(name: &str) -> Option<String> {
    (name != "default").then(|| if name == "utf8" { "utf8mb3" } else { name }.into())
}

/// `None` for a collation that serves several.
pub fn of_collation(collation: &str) -> Option<String> {
    collation.split('_').next().filter(|first| !first.starts_with("uca")).and_then(named)
}

/// The most bytes that a character takes.
pub fn widest(charset: &str) -> u64 {
    match charset {
        "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030" => 4,
        "utf8mb3" | "ujis" | "eucjpms" => 3,
        "ucs2" | "big5" | "sjis" | "cp932" | "euckr" | "gb2312" | "gbk" => 2,
        _ => 1,
    }
}

/// The character set of each of a server's collations.
#[derive(Default)]
pub struct Collations(pub FxHashMap<u16, String>);

impl Collations {
    pub fn charset_of(&self, collation: u16) -> Result<&str> {
        let name = self.0.get(&collation).map(String::as_str);
        name.ok_or_else(|| Error::failure(format!("the server has no collation with the number {collation}")))
    }
}

#[derive(Clone)]
pub enum Charset {
    /// `basic` lacks the characters beyond U+FFFF.
    Utf8 {
        basic: bool,
    },
    Utf16 {
        basic: bool,
        little_endian: bool,
    },
    Utf32,
    Listed(Arc<Listing>),
}

pub struct Listing {
    /// By their bytes, as a big-endian number.
    characters: FxHashMap<u32, char>,
    widest: usize,
    keeps_ascii: bool,
}

impl Charset {
    pub const UTF8: Self = Self::Utf8 { basic: false };

    pub fn computed(name: &str) -> Option<Self> {
        match name {
            "utf8mb4" | "utf8mb3" | "binary" => Some(Self::Utf8 { basic: name == "utf8mb3" }),
            "utf16" | "utf16le" | "ucs2" => {
                Some(Self::Utf16 { basic: name == "ucs2", little_endian: name == "utf16le" })
            }
            "utf32" => Some(Self::Utf32),
            _ => None,
        }
    }

    /// A query for the bytes of each character and its code point, both in hexadecimal.
    pub fn listing_query(name: &str) -> String {
        let bytes = |from: u8, to: u8| {
            let rows: Vec<String> = (from..=to).map(|byte| format!("SELECT x'{byte:02x}' b")).collect();
            format!("({})", rows.join(" UNION ALL "))
        };
        let product = |ranges: &[(u8, u8)]| {
            let tables = ranges.iter().enumerate().map(|(nth, &(from, to))| format!("{} t{nth}", bytes(from, to)));
            let parts = (0..ranges.len()).map(|nth| format!("t{nth}.b"));
            format!("SELECT CONCAT({}) b FROM {}", super::sql::list(parts), super::sql::list(tables))
        };
        let mut forms = vec![product(&[(0, 0xff)])];
        forms.extend((widest(name) > 1).then(|| product(&[(0x81, 0xfe), (0x40, 0xfe)])));
        forms.extend((widest(name) == 3).then(|| product(&[(0x8f, 0x8f), (0xa1, 0xfe), (0xa1, 0xfe)])));
        forms.extend((widest(name) == 4).then(|| product(&[(0x81, 0x84), (0x30, 0x39), (0x81, 0xfe), (0x30, 0x39)])));
        let name = super::sql::identifier(name);
        format!(
            "SELECT HEX(b), HEX(CONVERT(CONVERT(b USING {name}) USING utf32)) FROM ({}) t",
            forms.join(" UNION ALL ")
        )
    }

    pub fn listed(name: &str, rows: &[Vec<String>]) -> Self {
        let pair = |row: &Vec<String>| {
            let [bytes, point] = &row[..] else { return None };
            let character = char::from_u32(u32::from_str_radix(point, 16).ok().filter(|_| point.len() == 8)?)?;
            let bytes = u32::from_str_radix(bytes, 16).ok()?;
            (character != '?' || bytes == u32::from(b'?')).then_some((bytes, character))
        };
        let characters: FxHashMap<u32, char> = rows.iter().filter_map(pair).collect();
        let keeps_ascii = (0..0x80).all(|byte| characters.get(&byte) == char::from_u32(byte).as_ref());
        Self::Listed(Arc::new(Listing { characters, widest: widest(name) as usize, keeps_ascii }))
    }

    /// Returns false if some bytes were no character, and became U+FFFD.
    #[inline]
    pub fn decode(&self, bytes: &[u8], out: &mut Vec<u8>) -> bool {
        let is_utf8 = match self {
            Self::Utf8 { .. } => is_ascii(bytes) || simdutf8::basic::from_utf8(bytes).is_ok(),
            Self::Listed(listing) => listing.keeps_ascii && is_ascii(bytes),
            _ => false,
        };
        if is_utf8 {
            out.extend_from_slice(bytes);
        }
        is_utf8 || self.convert(bytes, out)
    }

    pub fn text(&self, bytes: &[u8]) -> String {
        let mut text = Vec::new();
        self.decode(bytes, &mut text);
        String::from_utf8_lossy(&text).into()
    }

    /// What the server makes of this text when it stores it.
    pub fn as_stored(&self, text: &str) -> String {
        let has = |character: char| match self {
            Self::Utf8 { basic } | Self::Utf16 { basic, .. } => !basic || character <= '\u{ffff}',
            Self::Listed(listing) if listing.widest < 4 => {
                listing.keeps_ascii && character.is_ascii()
                    || listing.characters.values().any(|each| *each == character)
            }
            _ => true,
        };
        text.chars().map(|character| if has(character) { character } else { '?' }).collect()
    }

    fn convert(&self, mut bytes: &[u8], out: &mut Vec<u8>) -> bool {
        let mut is_whole = true;
        let mut push = |character: Option<char>| {
            is_whole &= character.is_some();
            out.extend_from_slice(character.unwrap_or('\u{fffd}').encode_utf8(&mut [0; 4]).as_bytes());
        };
        match self {
            Self::Utf8 { .. } => {
                for chunk in bytes.utf8_chunks() {
                    chunk
                        .valid()
                        .chars()
                        .map(Some)
                        .chain((!chunk.invalid().is_empty()).then_some(None))
                        .for_each(&mut push);
                }
            }
            Self::Utf16 { basic, little_endian } => {
                let (units, rest) = bytes.as_chunks();
                let units = units
                    .iter()
                    .map(|&unit| if *little_endian { u16::from_le_bytes(unit) } else { u16::from_be_bytes(unit) });
                match basic {
                    true => units.for_each(|unit| push(char::from_u32(unit.into()))),
                    false => char::decode_utf16(units).for_each(|character| push(character.ok())),
                }
                rest.iter().for_each(|_| push(None));
            }
            Self::Utf32 => {
                bytes
                    .chunks(4)
                    .for_each(|unit| push(unit.try_into().ok().map(u32::from_be_bytes).and_then(char::from_u32)));
            }
            Self::Listed(listing) => {
                while !bytes.is_empty() {
                    let (character, length) = listing.first(bytes);
                    push(character);
                    bytes = &bytes[length..];
                }
            }
        }
        is_whole
    }
}

impl Listing {
    /// The first character, and its length. The server stores only sequences that are well formed, mapped or not.
    fn first(&self, bytes: &[u8]) -> (Option<char>, usize) {
        let find = |length: usize| self.characters.get(&(super::cursor::big_endian(&bytes[..length]) as u32)).copied();
        let single = find(1);
        match (self.widest, bytes) {
            _ if single.is_some() => (single, 1),
            // GB 18030 numbers the characters beyond U+FFFF in order.
            (4, &[a @ 0x90..=0xe3, b @ 0x30..=0x39, c @ 0x81..=0xfe, d @ 0x30..=0x39, ..]) => {
                let [a, b, c, d] = [a - 0x90, b - 0x30, c - 0x81, d - 0x30].map(u32::from);
                (char::from_u32(0x10000 + ((a * 10 + b) * 126 + c) * 10 + d), 4)
            }
            (4, [0x81..=0xfe, 0x30..=0x39, _, _, ..]) => (find(4), 4),
            (3, [0x8f, _, _, ..]) => (find(3), 3),
            (2.., [0x81..=0xfe, 0x40..=0xfe, ..]) => (find(2), 2),
            _ => (None, 1),
        }
    }
}
