//! The server's side of SASL: PLAIN, and SCRAM as in RFC 5802.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::{digest, hmac, pbkdf2};

pub const USER: &str = "shop";
pub const PASSWORD: &str = "hunter2";

const SALT: &[u8] = b"pepper";
const ROUNDS: NonZeroU32 = NonZeroU32::new(4096).unwrap();

pub struct Login {
    pub mechanism: &'static str,
    pub is_done: bool,
    /// SCRAM's first message from each side.
    opening: Option<String>,
}

impl Login {
    pub fn new(mechanism: &'static str) -> Self {
        Self { mechanism, is_done: false, opening: None }
    }

    /// `None` refuses the client.
    pub fn answer(&mut self, said: &str) -> Option<String> {
        if self.mechanism == "PLAIN" {
            self.is_done = said == format!("\0{USER}\0{PASSWORD}");
            return self.is_done.then(String::new);
        }
        let Some(opening) = self.opening.take() else {
            let nonce = said.strip_prefix(&format!("n,,n={USER},r="))?;
            let challenge = format!("r={nonce}front,s={},i={ROUNDS}", STANDARD.encode(SALT));
            self.opening = Some(format!("n={USER},r={nonce},{challenge}"));
            return Some(challenge);
        };
        let (derivation, signing) = match self.mechanism {
            "SCRAM-SHA-256" => (pbkdf2::PBKDF2_HMAC_SHA256, hmac::HMAC_SHA256),
            _ => (pbkdf2::PBKDF2_HMAC_SHA512, hmac::HMAC_SHA512),
        };
        let sign =
            |key: &[u8], text: &str| hmac::sign(&hmac::Key::new(signing, key), text.as_bytes()).as_ref().to_vec();
        let mut salted = vec![0; signing.digest_algorithm().output_len()];
        pbkdf2::derive(derivation, ROUNDS, SALT, PASSWORD.as_bytes(), &mut salted);

        let (closing, proof) = said.split_once(",p=")?;
        let (exchange, client_key) = (format!("{opening},{closing}"), sign(&salted, "Client Key"));
        let signature = sign(digest::digest(signing.digest_algorithm(), &client_key).as_ref(), &exchange);
        let expected: Vec<u8> = client_key.iter().zip(signature).map(|(key, signed)| key ^ signed).collect();
        self.is_done = proof == STANDARD.encode(expected);
        self.is_done.then(|| format!("v={}", STANDARD.encode(sign(&sign(&salted, "Server Key"), &exchange))))
    }
}
