//! Reads the fields of a packet or an event, and never past its end.

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn rest(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(cut_short)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// A number of up to eight bytes, the lowest first.
    #[inline]
    pub fn number(&mut self, width: usize) -> Result<u64> {
        self.bytes(width).map(little_endian)
    }

    /// A number whose first byte tells its width.
    #[inline]
    pub fn packed(&mut self) -> Result<u64> {
        match self.u8()? {
            0xfc => self.number(2),
            0xfd => self.number(3),
            0xfe => self.number(8),
            small => Ok(small.into()),
        }
    }

    /// Bytes after their packed count.
    #[inline]
    pub fn counted(&mut self) -> Result<&'a [u8]> {
        let count = self.packed()?;
        self.bytes(count as usize)
    }

    /// Bytes after a count of this width.
    #[inline]
    pub fn prefixed(&mut self, width: usize) -> Result<&'a [u8]> {
        let count = self.number(width)?;
        self.bytes(count as usize)
    }
}

#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A bit of a map whose lowest bit comes first. Those past its end are clear.
#[inline]
pub fn bit(map: &[u8], index: usize) -> bool {
    map.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}

#[cold]
fn cut_short() -> Error {
    Error::failure("it is cut short")
}
