//! A body as it is sent, and what the headers say of it.
//!
//! The headers go first, so the body is made once to measure it. A large one is then made again as it is sent, which
//! relies on the same lines giving the same bytes.

use std::io::Write;
use std::{iter, mem};

use flate2::Compression;
use flate2::write::GzEncoder;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use twox_hash::XxHash3_128;

const LARGEST_KEPT: u64 = 8 << 20;

/// How lines become a body.
pub struct Packing {
    pub gzip: bool,
    pub signer: Option<Hmac<Sha256>>,
}

pub struct Body {
    pub length: u64,
    /// A hash of the occasion and the lines. Every body pays for it, so it is not a cryptographic one.
    pub key: String,
    pub signature: Option<String>,
    /// Its pieces, unless it is large.
    pub kept: Option<Vec<Vec<u8>>>,
}

impl Packing {
    pub fn measure(&self, occasion: &str, lines: impl Iterator<Item = Vec<u8>>) -> Body {
        let (mut hash, mut signer) = (XxHash3_128::new(), self.signer.clone());
        let (mut length, mut kept) = (0, Some(Vec::new()));
        hash.write(occasion.as_bytes());
        for piece in self.pack(lines.inspect(|piece| hash.write(piece))) {
            length += piece.len() as u64;
            if let Some(signer) = &mut signer {
                signer.update(&piece);
            }
            match &mut kept {
                Some(pieces) if length <= LARGEST_KEPT => pieces.push(piece),
                _ => kept = None,
            }
        }
        let signature = signer.map(|signer| format!("sha256={}", hex::encode(signer.finalize().into_bytes())));
        Body { length, key: format!("{:032x}", hash.finish_128()), signature, kept }
    }

    pub fn pack(&self, lines: impl Iterator<Item = Vec<u8>>) -> impl Iterator<Item = Vec<u8>> {
        const IN_MEMORY: &str = "a write to memory can't fail";
        let mut lines = lines.fuse();
        let mut encoder = self.gzip.then(|| GzEncoder::new(Vec::<u8>::new(), Compression::fast()));
        iter::from_fn(move || {
            let Some(piece) = lines.next() else { return Some(encoder.take()?.finish().expect(IN_MEMORY)) };
            let Some(encoder) = &mut encoder else { return Some(piece) };
            encoder.write_all(&piece).expect(IN_MEMORY);
            Some(mem::take(encoder.get_mut()))
        })
    }
}
