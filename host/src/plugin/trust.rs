//! The TLS of a plugin's connections: the system's roots, or those of its `tls`.

use std::sync::{Arc, LazyLock, OnceLock};

use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;

use super::bindings::net::TlsCheck;
use crate::config::TlsFiles;
use crate::error::Result;
use crate::tls::{self, Demands};

static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs();
    if let Some(fault) = roots.errors.first().filter(|_| roots.certs.is_empty()) {
        tracing::warn!("no server can be verified, since the system's roots can't be read: {fault}");
    }
    roots.certs
});

/// Each instance reads the files at its first connection, so a new one takes up a renewed certificate.
#[derive(Clone)]
pub struct Trust {
    pub files: TlsFiles,
    config: Arc<OnceLock<Result<Arc<ClientConfig>>>>,
}

impl Trust {
    pub fn new(files: TlsFiles) -> Self {
        Self { files, config: Arc::default() }
    }

    pub fn roots(&self) -> Result<Vec<CertificateDer<'static>>> {
        self.files.ca.as_ref().map_or_else(|| Ok(SYSTEM_ROOTS.clone()), |path| tls::certificates("CA", path))
    }

    pub fn demands(&self, check: TlsCheck) -> Result<Demands<'_>> {
        Ok(Demands {
            trusted: (check != TlsCheck::Nothing).then(|| self.roots()).transpose()?,
            check_name: check == TlsCheck::IssuerAndName,
            identity: self.files.identity.as_ref().map(|(certificate, key)| (&**certificate, &**key)),
        })
    }

    /// Checks the issuer and the name.
    pub fn config(&self) -> Result<Arc<ClientConfig>> {
        self.config.get_or_init(|| self.checking(TlsCheck::IssuerAndName)).clone()
    }

    pub fn checking(&self, check: TlsCheck) -> Result<Arc<ClientConfig>> {
        tls::client_config(self.demands(check)?).map(Arc::new)
    }
}

/// Why a connection failed, in the user's terms.
pub fn explain(cause: &dyn std::error::Error) -> String {
    let first = std::iter::successors(Some(cause), |cause| cause.source()).last().unwrap_or(cause);
    first
        .to_string()
        .replace("UnknownIssuer", "its issuer is not among the system's roots, or in the plugin's `tls.ca`")
        .replace("received corrupt message of type InvalidContentType", "it does not speak TLS on that port")
}
