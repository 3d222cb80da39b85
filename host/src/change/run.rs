//! Copies and scans short values in blocks of a fixed size.
//!
//! Most values have a few bytes, and a call to copy or search them costs more than the work. So a whole block is copied,
//! with whatever follows the value in its buffer, and the output is then cut back to the value's end.

use wide::u8x16;

const BLOCK: usize = 16;

/// Some bytes, in a buffer that may go on after them.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    buffer: &'a [u8],
    length: usize,
}

impl<'a> From<&'a [u8]> for Run<'a> {
    #[inline]
    fn from(buffer: &'a [u8]) -> Self {
        Self { buffer, length: buffer.len() }
    }
}

impl<'a> Run<'a> {
    #[inline]
    pub fn first(buffer: &'a [u8], length: usize) -> Self {
        Self { buffer, length: buffer[..length].len() }
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.buffer[..self.length]
    }

    #[inline]
    pub fn len(self) -> usize {
        self.length
    }

    #[inline]
    pub fn get(self, index: usize) -> Option<u8> {
        (index < self.length).then(|| self.buffer[index])
    }

    #[inline]
    pub fn skip(self, count: usize) -> Self {
        Self { buffer: &self.buffer[count..], length: self.length - count }
    }

    /// The first two blocks, if the run is no longer and its buffer has them.
    #[inline(always)]
    pub fn short(self) -> Option<&'a [u8; 2 * BLOCK]> {
        self.buffer.first_chunk().filter(|_| self.length <= 2 * BLOCK)
    }
}

/// A bit for each byte whose lane `marks` sets, the first byte's lowest. There are at most 64.
#[inline(always)]
pub fn marked<const N: usize>(bytes: &[u8; N], marks: impl Fn(u8x16) -> u8x16) -> u64 {
    let blocks = bytes.as_chunks::<BLOCK>().0.iter().rev();
    blocks.fold(0, |bits, &block| bits << BLOCK | u64::from(marks(u8x16::from_array(block)).to_bitmask()))
}

/// The standard library's looks at up to 31 last bytes one by one, which for most values is all of them.
#[inline]
pub fn is_ascii(text: &[u8]) -> bool {
    let (words, rest) = text.as_chunks();
    let last = text
        .last_chunk()
        .map_or_else(|| rest.iter().fold(0, |all, byte| all | byte).into(), |&last| u64::from_ne_bytes(last));
    words.iter().fold(last, |all, &word| all | u64::from_ne_bytes(word)) & u64::from_ne_bytes([0x80; 8]) == 0
}

/// Text that is appended often, with room after it for a block.
pub struct Phrase(Vec<u8>);

impl Phrase {
    pub fn new(text: impl Into<Vec<u8>>) -> Self {
        Self([text.into(), vec![0; 2 * BLOCK]].concat())
    }

    #[inline]
    pub fn run(&self) -> Run<'_> {
        Run { buffer: &self.0, length: self.0.len() - 2 * BLOCK }
    }
}

/// Appends to a buffer. It holds that by value, and all of it is inlined, so the buffer's length stays in a register.
pub struct Pen(Vec<u8>);

impl Pen {
    #[inline(always)]
    pub fn over(out: &mut Vec<u8>, write: impl FnOnce(&mut Self)) {
        let mut pen = Self(std::mem::take(out));
        write(&mut pen);
        // What `take` left has no memory.
        std::mem::forget(std::mem::replace(out, pen.0));
    }

    /// For what is rare, and written by other code.
    #[inline(always)]
    pub fn lend(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut lent = std::mem::take(&mut self.0);
        write(&mut lent);
        std::mem::forget(std::mem::replace(&mut self.0, lent));
    }

    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) {
        match bytes.len() <= self.0.capacity() - self.0.len() {
            true => self.0.extend_from_slice(bytes),
            false => self.lend(|out| grow(out, bytes, bytes.len())),
        }
    }

    #[inline(always)]
    pub fn put_run(&mut self, run: Run) {
        match run.short() {
            Some(block) => self.put_part(block, run.length),
            None => self.put(run.bytes()),
        }
    }

    /// Appends the bytes before the first whose lane `stops` sets, and returns their count.
    #[inline(always)]
    pub fn put_until(&mut self, run: Run, stops: impl Fn(u8x16) -> u8x16) -> usize {
        let (mut rest, mut left) = (run.buffer, run.length);
        loop {
            let block = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
            let found = stops(u8x16::from_array(block)).to_bitmask();
            if found != 0 || left <= BLOCK {
                let count = left.min((found | 1 << BLOCK).trailing_zeros() as usize);
                self.put_part(&block, count);
                return run.length - left + count;
            }
            self.put(&block);
            (rest, left) = (&rest[BLOCK..], left - BLOCK);
        }
    }

    #[inline(always)]
    fn put_part<const N: usize>(&mut self, block: &[u8; N], length: usize) {
        if N <= self.0.capacity() - self.0.len() {
            let end = self.0.len() + length;
            self.0.extend_from_slice(block);
            self.0.truncate(end);
        } else {
            let block = *block;
            self.lend(|out| grow(out, &block, length));
        }
    }
}

#[cold]
#[inline(never)]
fn grow(out: &mut Vec<u8>, bytes: &[u8], length: usize) {
    out.reserve(bytes.len());
    out.extend_from_slice(&bytes[..length]);
}

/// For less than a block.
#[inline]
fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    let number = match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&first), Some(&last)) => {
            u128::from(u64::from_le_bytes(first)) | u128::from(u64::from_le_bytes(last)) << (8 * (bytes.len() - 8))
        }
        _ => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)).into(),
    };
    number.to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_that_is_not_ascii_is_found_anywhere() {
        for length in 0..40 {
            assert!(is_ascii(&vec![0x7f; length]));
            for at in 0..length {
                assert!(!is_ascii(&[vec![0; at], vec![0x80], vec![0; length - at - 1]].concat()), "{at} of {length}");
            }
        }
    }

    #[test]
    fn what_follows_a_run_is_neither_copied_nor_a_stop() {
        let mut dice = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let buffer: Vec<u8> = (0..dice.usize(..80)).map(|_| dice.u8(..40)).collect();
            let length = dice.usize(..=buffer.len());
            let (run, mut whole, mut part) = (Run::first(&buffer, length), vec![99], vec![99]);
            Pen::over(&mut whole, |pen| pen.put_run(run));
            assert_eq!(whole, [&[99], &buffer[..length]].concat());

            let mut count = 0;
            Pen::over(&mut part, |pen| count = pen.put_until(run, |block| block.simd_eq(u8x16::splat(0))));
            assert_eq!(count, buffer[..length].iter().take_while(|&&byte| byte != 0).count());
            assert_eq!(part, whole[..=count]);
        }
    }
}
