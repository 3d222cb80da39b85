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
    pub fn skip(self, count: usize) -> Self {
        Self { buffer: &self.buffer[count..], length: self.length - count }
    }

    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        match self.buffer.first_chunk::<{ 2 * BLOCK }>() {
            Some(block) if self.length <= block.len() => append_part(out, block, self.length),
            _ => out.extend_from_slice(self.bytes()),
        }
    }

    /// Appends the bytes before the first whose lane `stops` sets, and returns their count.
    #[inline(always)]
    pub fn append_until(self, out: &mut Vec<u8>, stops: impl Fn(u8x16) -> u8x16) -> usize {
        let mut done = 0;
        loop {
            let (rest, left) = (&self.buffer[done..], self.length - done);
            let block = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
            let found = stops(u8x16::from_array(block)).to_bitmask();
            if found != 0 || left <= BLOCK {
                let count = left.min(found.trailing_zeros() as usize);
                append_part(out, &block, count);
                return done + count;
            }
            out.extend_from_slice(&block);
            done += BLOCK;
        }
    }

    /// Gives the index of each byte whose lane `marks` sets, in order.
    #[inline(always)]
    pub fn find_each(self, marks: impl Fn(u8x16) -> u8x16, mut found: impl FnMut(usize)) {
        let bytes = self.bytes();
        let in_block = |block: [u8; BLOCK]| marks(u8x16::from_array(block)).to_bitmask();
        for start in (0..bytes.len()).step_by(BLOCK) {
            let rest = &bytes[start..];
            let mut lanes = match (rest.first_chunk(), bytes.last_chunk()) {
                (Some(&block), _) => in_block(block),
                (None, Some(&last)) => in_block(last) >> (BLOCK - rest.len()),
                (None, None) => in_block(padded(rest)) & ((1 << rest.len()) - 1),
            };
            while lanes != 0 {
                found(start + lanes.trailing_zeros() as usize);
                lanes &= lanes - 1;
            }
        }
    }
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

#[inline(always)]
fn append_part<const N: usize>(out: &mut Vec<u8>, block: &[u8; N], length: usize) {
    let end = out.len() + length;
    out.extend_from_slice(block);
    out.truncate(end);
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
    fn what_follows_a_run_is_neither_copied_nor_a_stop() {
        let mut dice = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let buffer: Vec<u8> = (0..dice.usize(..80)).map(|_| dice.u8(..40)).collect();
            let length = dice.usize(..=buffer.len());
            let (run, mut whole, mut part) = (Run::first(&buffer, length), vec![99], vec![99]);
            run.append_to(&mut whole);
            assert_eq!(whole, [&[99], &buffer[..length]].concat());

            let count = run.append_until(&mut part, |block| block.simd_eq(u8x16::splat(0)));
            assert_eq!(count, buffer[..length].iter().take_while(|&&byte| byte != 0).count());
            assert_eq!(part, whole[..=count]);

            let mut zeros = Vec::new();
            run.find_each(|block| block.simd_eq(u8x16::splat(0)), |at| zeros.push(at));
            assert_eq!(zeros, (0..length).filter(|&at| buffer[at] == 0).collect::<Vec<_>>());
        }
    }
}
