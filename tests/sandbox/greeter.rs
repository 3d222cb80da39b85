//! A server on the loopback interface that answers one GET on each connection, and says whether it was encrypted.
//! A client may begin with that, with TLS, or with `STARTTLS`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};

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
        let (listener, tls) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(authority.server(name, clients)));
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
