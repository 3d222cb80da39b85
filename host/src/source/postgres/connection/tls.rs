//! TLS with the meanings that libpq gives to `sslmode`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::url::{Address, Roots, SslMode};
use crate::error::{Error, Result};

pub fn client_config(address: &Address) -> Result<ClientConfig> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let provider = ring::default_provider();
    let home = std::env::var_os("HOME").map(PathBuf::from).unwrap_or_default();
    let default_roots = Some(home.join(".postgresql/root.crt")).filter(|path| path.is_file()).map(Roots::File);
    let trusted = match (address.ssl_mode, address.roots.clone().or(default_roots)) {
        (SslMode::Disable | SslMode::Allow | SslMode::Prefer, _) | (SslMode::Require, None) => None,
        (_, Some(Roots::File(path))) => Some(certificates("sslrootcert", &path)?),
        (SslMode::VerifyCa, None) => return Err(Error::setup("`sslmode=verify-ca` needs `sslrootcert`")),
        (_, Some(Roots::System) | None) => Some(rustls_native_certs::load_native_certs().certs),
    };
    let verifier = Verifier {
        trusted,
        check_name: address.ssl_mode == SslMode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let unusable = |cause: rustls::Error| Error::setup(format!("can't set up TLS: {cause}"));
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some(certificate) = &address.client_certificate else { return Ok(builder.with_no_client_auth()) };
    let key_file = address.client_key.as_ref().unwrap_or(certificate);
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|cause| unreadable("sslkey", key_file, cause))?;
    builder.with_client_auth_cert(certificates("sslcert", certificate)?, key).map_err(unusable)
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

fn certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(none) if none.is_empty() => Err(unreadable(parameter, path, "it holds no PEM certificate")),
        found => found.map_err(|cause| unreadable(parameter, path, cause)),
    }
}

fn unreadable(parameter: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::setup(format!("can't read the `{parameter}` file {}: {cause}", path.display()))
}

#[derive(Debug)]
struct Verifier {
    /// `None` only encrypts.
    trusted: Option<Vec<CertificateDer<'static>>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = std::result::Result<T, rustls::Error>;

fn parse(certificate: &[u8]) -> Verdict<Certificate> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let whole = parse(certificate)?;
        let fields = whole.tbs_certificate();
        // A self-signed certificate can be its own root.
        if trusted.contains(certificate) {
            if fields.validity().not_after.to_unix_duration().as_secs() < now.as_secs() {
                return Err(CertificateError::Expired.into());
            }
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let parsed = ParsedCertificate::try_from(certificate)?;
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        // The common name counts only where there are no alternative names.
        let has_alternatives =
            fields.extensions().into_iter().flatten().any(|each| each.extn_id.to_string() == "2.5.29.17");
        let common_name = fields.subject().common_name().ok().flatten().map(String::from);
        let by_common_name =
            !has_alternatives && common_name.is_some_and(|common| common.eq_ignore_ascii_case(&name.to_str()));
        if self.check_name && !by_common_name {
            rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        rustls::crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    /// By the bare key, which also serves the version 1 certificates that older OpenSSL recipes make.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        let key = parse(certificate)?.tbs_certificate().subject_public_key_info().to_der();
        let key = key.map_err(|_| CertificateError::BadEncoding)?;
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
