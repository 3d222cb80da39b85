//! AWS's Signature Version 4, in a request's headers.

use std::collections::BTreeMap;

use chrono::Utc;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use tailrace_sdk::Result;
use tailrace_sdk::aws::Keys;
use tailrace_sdk::http::Headers;

/// The path and the query are escaped as they are sent, and the query is in the order of its names.
pub struct Unsigned<'a> {
    pub method: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    /// By their names in lower case.
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'a [Vec<u8>],
}

impl Unsigned<'_> {
    /// All headers to send. The body's digest is among them, so the server refuses one that was damaged on the way.
    pub fn sign(&self, keys: &Keys, region: &str) -> Result<Headers> {
        let time = Utc::now().format("%Y%m%dT%H%M%SZ").to_string();
        let digest = hex::encode(self.body.iter().fold(Sha256::new(), |sum, piece| sum.chain_update(piece)).finalize());
        let mut headers = BTreeMap::from([
            ("host", self.host),
            ("x-amz-content-sha256", digest.as_str()),
            ("x-amz-date", time.as_str()),
        ]);
        headers.extend(keys.session_token.as_deref().map(|token| ("x-amz-security-token", token)));
        headers.extend(self.headers.iter().copied());

        let names = Vec::from_iter(headers.keys().copied()).join(";");
        let lines: String = headers.iter().flat_map(|(name, value)| [*name, ":", value.trim(), "\n"]).collect();
        let canonical =
            [self.method, self.path, self.query, lines.as_str(), names.as_str(), digest.as_str()].join("\n");
        let scope = format!("{}/{region}/s3/aws4_request", &time[..8]);
        let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hex::encode(Sha256::digest(canonical)));
        let mut signature = format!("AWS4{}", keys.secret_access_key).into_bytes();
        for part in scope.split('/').chain([statement.as_str()]) {
            let mut mac = Hmac::<Sha256>::new_from_slice(&signature)?;
            mac.update(part.as_bytes());
            signature = mac.finalize().into_bytes().to_vec();
        }

        let (id, signature) = (&keys.access_key_id, hex::encode(signature));
        let proof = format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
        headers.remove("host");
        let signed = Headers::default().with("authorization", &proof)?;
        headers.into_iter().try_fold(signed, |signed, (name, value)| signed.with(name, value))
    }
}
