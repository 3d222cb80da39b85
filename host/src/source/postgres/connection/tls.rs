//! TLS with the meanings that libpq gives to `sslmode`.

use std::path::PathBuf;

use rustls::ClientConfig;
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::url::{Address, Roots, SslMode};
use crate::error::{Error, Result};
use crate::tls::{self, Demands};

pub fn client_config(address: &Address) -> Result<ClientConfig> {
    let home = std::env::var_os("HOME").map(PathBuf::from).unwrap_or_default();
    let default_roots = Some(home.join(".postgresql/root.crt")).filter(|path| path.is_file()).map(Roots::File);
    let trusted = match (address.ssl_mode, address.roots.clone().or(default_roots)) {
        (SslMode::Disable | SslMode::Allow | SslMode::Prefer, _) | (SslMode::Require, None) => None,
        (_, Some(Roots::File(path))) => Some(tls::certificates("`sslrootcert`", &path)?),
        (SslMode::VerifyCa, None) => return Err(Error::setup("`sslmode=verify-ca` needs `sslrootcert`")),
        (_, Some(Roots::System) | None) => Some(rustls_native_certs::load_native_certs().certs),
    };
    let identity =
        address.client_certificate.as_deref().map(|file| (file, address.client_key.as_deref().unwrap_or(file)));
    tls::client_config(Demands { trusted, check_name: address.ssl_mode == SslMode::VerifyFull, identity })
}

/// What SCRAM binds to (RFC 5929): a hash of the certificate, by the function that signed it, or SHA-256 at least.
pub fn channel_binding(certificate: &[u8]) -> Vec<u8> {
    let signed_with = Certificate::from_der(certificate).map(|parsed| parsed.signature_algorithm().oid.to_string());
    match signed_with.unwrap_or_default().as_str() {
        "1.2.840.113549.1.1.12" | "1.2.840.10045.4.3.3" => Sha384::digest(certificate).to_vec(),
        "1.2.840.113549.1.1.13" | "1.2.840.10045.4.3.4" => Sha512::digest(certificate).to_vec(),
        "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.2.840.113549.1.1.11" | "1.2.840.10045.4.3.2" => {
            Sha256::digest(certificate).to_vec()
        }
        _ => Vec::new(),
    }
}
