//! A user's NKey, which signs the server's nonce, and the JWT that may come with it.

use data_encoding::{BASE32_NOPAD, BASE64URL_NOPAD};
use ed25519_compact::{KeyPair, Seed};
use tailrace_sdk::{Failure, Result};

/// The first byte of a user's public key, which reads as `U`.
const USER: u8 = 20 << 3;

pub struct Credentials {
    pub jwt: Option<String>,
    keys: KeyPair,
}

impl Credentials {
    pub fn parse(text: &str) -> Result<Self> {
        let line = |start: &str| text.lines().map(str::trim).find(|line| line.starts_with(start));
        let Some(keys) = line("SU").and_then(keys_of) else {
            let fault = "holds no user's seed; give the text of a .creds file, as \"${file:user.creds}\" does";
            return Err(Failure::bad_config("credentials", fault));
        };
        Ok(Self { jwt: line("eyJ").map(String::from), keys })
    }

    pub fn public_key(&self) -> String {
        let mut bytes = vec![USER];
        bytes.extend_from_slice(&self.keys.pk[..]);
        bytes.extend(checksum(&bytes));
        BASE32_NOPAD.encode(&bytes)
    }

    pub fn sign(&self, nonce: &str) -> String {
        BASE64URL_NOPAD.encode(&self.keys.sk.sign(nonce, None)[..])
    }
}

/// A seed is two bytes for its kind, 32 of its own, and a checksum.
fn keys_of(seed: &str) -> Option<KeyPair> {
    let bytes = BASE32_NOPAD.decode(seed.as_bytes()).ok()?;
    let (body, _) = bytes.split_last_chunk::<2>().filter(|(body, sum)| checksum(body) == **sum)?;
    KeyPair::try_from_seed(Seed::from_slice(body.get(2..)?).ok()?).ok()
}

/// CRC-16/XMODEM.
fn checksum(bytes: &[u8]) -> [u8; 2] {
    let shift = |sum: u16, _| if sum & 0x8000 == 0 { sum << 1 } else { (sum << 1) ^ 0x1021 };
    bytes.iter().fold(0, |sum: u16, &byte| (0..8).fold(sum ^ (u16::from(byte) << 8), shift)).to_le_bytes()
}
