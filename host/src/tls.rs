//! TLS as the databases' own clients check it: not at all, by the issuer alone, or by the name too.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::error::{Error, Result};

/// What a connection asks of the server's certificate, and shows of its own.
pub struct Demands<'a> {
    /// `None` only encrypts.
    pub trusted: Option<Vec<CertificateDer<'static>>>,
    pub check_name: bool,
    /// The files of the client's certificate and key.
    pub identity: Option<(&'a Path, &'a Path)>,
}

pub fn client_config(Demands { trusted, check_name, identity }: Demands) -> Result<ClientConfig> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let provider = ring::default_provider();
    let verifier = Verifier { trusted, check_name, algorithms: provider.signature_verification_algorithms };
    let unusable = |cause: rustls::Error| Error::setup(format!("can't set up TLS: {cause}"));
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(unusable)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable("client key", key, cause))?;
    builder.with_client_auth_cert(certificates("client certificate", certificate)?, key).map_err(unusable)
}

pub fn certificates(role: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(none) if none.is_empty() => Err(unreadable(role, path, "it holds no PEM certificate")),
        found => found.map_err(|cause| unreadable(role, path, cause)),
    }
}

fn unreadable(role: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::setup(format!("can't read the {role} file {}: {cause}", path.display()))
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
