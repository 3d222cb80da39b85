//! What the producer that plugins borrow and the workers' consumers set up alike.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::types::RDKafkaErrorCode as Code;
use rustls::pki_types::CertificateDer;

/// The library builds its login on the stack.
pub const LONGEST_LOGIN: usize = 16 << 10;
pub const MECHANISMS: [&str; 3] = ["plain", "scram-sha-256", "scram-sha-512"];
const OPENSSL_INIT_NO_ATEXIT: u64 = 0x0008_0000;

unsafe extern "C" {
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
}

pub struct Tls<'a> {
    pub roots: Vec<CertificateDer<'static>>,
    /// The files of a certificate and its key.
    pub identity: Option<&'a (PathBuf, PathBuf)>,
}

/// `sasl` has the mechanism, the user and the password.
pub fn config(brokers: &str, tls: Option<Tls<'_>>, sasl: Option<&[String; 3]>) -> ClientConfig {
    // SAFETY: it may be called at any time, with no settings. Without it, the process's exit would free OpenSSL's
    // state under the threads of a client that is still closing.
    unsafe { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, std::ptr::null()) };
    let (login, transport) =
        (if sasl.is_some() { "sasl_" } else { "" }, if tls.is_some() { "ssl" } else { "plaintext" });
    let mut config = ClientConfig::new();
    config
        .set_log_level(RDKafkaLogLevel::Info)
        .set("client.id", "tailrace")
        .set("bootstrap.servers", brokers)
        .set("security.protocol", format!("{login}{transport}"))
        .set("reconnect.backoff.max.ms", "1000")
        .set("socket.keepalive.enable", "true")
        .set("socket.nagle.disable", "true")
        .set("enable.metrics.push", "false");
    if let Some([mechanism, username, password]) = sasl {
        config.set("sasl.mechanisms", mechanism.to_uppercase());
        config.set("sasl.username", username).set("sasl.password", password);
    }
    if let Some(Tls { roots, identity }) = tls {
        // OpenSSL's own idea of the system's roots depends on where it was built.
        config.set("ssl.ca.pem", roots.iter().map(|root| pem(root)).collect::<String>());
        if let Some((certificate, key)) = identity {
            config.set("ssl.certificate.location", certificate.to_string_lossy());
            config.set("ssl.key.location", key.to_string_lossy());
        }
    }
    config
}

fn pem(certificate: &[u8]) -> String {
    let lines: Vec<String> = certificate.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

/// The library gives this code also where the connection breaks during the login.
pub fn is_refused_login(code: Code, reason: &str) -> bool {
    code == Code::Authentication && !reason.contains("Local: ")
}

pub fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
