//! A network before the gateway that breaks when S3 has carried out a chosen write, before the answer gets through.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

#[derive(Default)]
struct Rules {
    /// Until it breaks; 0 for never.
    writes_left: AtomicUsize,
    is_broken: AtomicBool,
    is_closed: AtomicBool,
}

pub struct Relay {
    address: SocketAddr,
    rules: Arc<Rules>,
}

impl Relay {
    pub fn to(port: u16) -> Self {
        let (listener, rules) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Rules>::default());
        let relay = Self { address: listener.local_addr().unwrap(), rules: rules.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !rules.is_closed.load(SeqCst)) {
                let rules = rules.clone();
                thread::spawn(move || carry(&client, port, &rules).ok());
            }
        });
        relay
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Counts each PUT and DELETE from now, from 1.
    pub fn break_at(&self, write: usize) {
        self.rules.writes_left.store(write, SeqCst);
    }

    pub fn is_broken(&self) -> bool {
        self.rules.is_broken.load(SeqCst)
    }

    pub fn mend(&self) {
        self.rules.is_broken.store(false, SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.rules.is_closed.store(true, SeqCst);
        // Wakes the listener, which then sees the flag.
        TcpStream::connect(self.address).ok();
    }
}

fn carry(client: &TcpStream, port: u16, rules: &Rules) -> io::Result<()> {
    let (server, is_last) = (TcpStream::connect(("127.0.0.1", port))?, AtomicBool::new(false));
    let lets_ask = |bytes: &[u8]| {
        let is_write = bytes.starts_with(b"PUT /") || bytes.starts_with(b"DELETE /");
        if is_write && rules.writes_left.update(SeqCst, SeqCst, |left| left.saturating_sub(1)) == 1 {
            is_last.store(true, SeqCst);
        }
        !rules.is_broken.load(SeqCst)
    };
    let lets_answer = |_: &[u8]| {
        let breaks = is_last.load(SeqCst);
        rules.is_broken.fetch_or(breaks, SeqCst);
        !breaks
    };
    thread::scope(|scope| {
        scope.spawn(|| copy(client, &server, lets_ask));
        copy(&server, client, lets_answer);
    });
    Ok(())
}

fn copy(mut from: &TcpStream, mut to: &TcpStream, lets_pass: impl Fn(&[u8]) -> bool) {
    let mut buffer = [0; 16 * 1024];
    to.set_nodelay(true).ok();
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if !lets_pass(&buffer[..count]) || to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    from.shutdown(Shutdown::Both).ok();
    to.shutdown(Shutdown::Both).ok();
}
