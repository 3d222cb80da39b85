//! Reads the fields of a protocol message, and never past its end.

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

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(cut_short)?;
        self.0 = rest;
        Ok(*first)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// Bytes after their count, where a count of -1 is null.
    #[inline]
    pub fn counted(&mut self) -> Result<Option<&'a [u8]>> {
        match self.u32()? {
            u32::MAX => Ok(None),
            count => self.0.split_off(..count as usize).map(Some).ok_or_else(cut_short),
        }
    }

    /// Text that ends in a zero byte.
    pub fn text(&mut self) -> Result<&'a [u8]> {
        let (text, rest) = self.0.split_at(memchr::memchr(0, self.0).ok_or_else(cut_short)?);
        self.0 = &rest[1..];
        Ok(text)
    }
}

#[cold]
fn cut_short() -> Error {
    Error::failure("a message from PostgreSQL is cut short")
}
