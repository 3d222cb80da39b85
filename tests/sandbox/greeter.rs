//! A server on the loopback interface that answers one GET on each connection, and says whether it was encrypted.
//! A client may begin with that, with TLS, or with `STARTTLS`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use crate::support::certificates::Authority;

#[derive(Default)]
struct Shared {
    visits: AtomicUsize,
    closed: AtomicBool,
}

pub struct Greeter {
    /// As `host:port`.
    pub place: String,
    shared: Arc<Shared>,
}

impl Greeter {
    /// Its certificate is for `name`. With `clients`, it admits only those who have one from that authority.
    pub fn start(authority: &Authority, name: &str, clients: Option<&Authority>) -> Self {
        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), tls_config(authority, name, clients));
        let greeter = Self { place: listener.local_addr().unwrap().to_string(), shared: Arc::default() };
        let shared = greeter.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.closed.load(Ordering::SeqCst)) {
                shared.visits.fetch_add(1, Ordering::SeqCst);
                let tls = tls.clone();
                thread::spawn(move || serve(client, tls).ok());
            }
        });
        greeter
    }

    pub fn visits(&self) -> usize {
        self.shared.visits.load(Ordering::SeqCst)
    }
}

impl Drop for Greeter {
    fn drop(&mut self) {
        self.shared.closed.store(true, Ordering::SeqCst);
        // Wakes the listener, which then sees the flag.
        TcpStream::connect(&self.place).ok();
    }
}

fn tls_config(authority: &Authority, name: &str, clients: Option<&Authority>) -> Arc<ServerConfig> {
    #[expect(deprecated, reason = "it is the provider that the host is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let parse = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |clients| {
        let mut roots = RootCertStore::empty();
        roots.add(parse(&clients.pem())).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap()
    });
    let (certificate, key) = authority.issue(name);
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    Arc::new(builder.with_client_cert_verifier(verifier).with_single_cert(vec![parse(&certificate)], key).unwrap())
}

fn serve(mut client: TcpStream, tls: Arc<ServerConfig>) -> io::Result<()> {
    let mut first = [0];
    client.peek(&mut first)?;
    match first {
        [b'G'] => return answer(&mut client, "plain"),
        [b'S'] => {
            client.read_exact(&mut [0; "STARTTLS".len()])?;
            client.write_all(b"+")?;
        }
        _ => {}
    }
    let mut secure = StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, client);
    answer(&mut secure, "encrypted")?;
    secure.conn.send_close_notify();
    secure.flush()
}

fn answer(client: &mut (impl Read + Write), body: &str) -> io::Result<()> {
    for line in BufReader::new(&mut *client).lines() {
        if line?.is_empty() {
            break;
        }
    }
    let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all((head + body).as_bytes())
}
