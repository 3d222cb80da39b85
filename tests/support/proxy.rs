//! What can stand between tailrace and its server: a network that drops a connection, an address that moves to another
//! server, or a connection pooler.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use super::Server;

/// What becomes of a query.
enum Fate {
    Unanswered,
    /// It waits until the other end of this is dropped.
    Held(mpsc::Receiver<()>),
    Replaced(&'static str),
}

#[derive(Default)]
struct Rules {
    postgres: bool,
    refuse_replication: bool,
    /// 0 while connections are refused.
    server_port: AtomicU16,
    /// How many connections there have been.
    accepted: AtomicUsize,
    /// How many of them, from the first on, carry nothing more from the server.
    silenced: AtomicUsize,
    /// Bytes from the server until a connection is cut; 0 for never.
    budget: AtomicUsize,
    /// For the next query that has this text.
    trap: Mutex<Option<(&'static str, Fate)>>,
    closed: AtomicBool,
}

pub struct Proxy {
    port: u16,
    url: String,
    rules: Arc<Rules>,
}

impl Proxy {
    pub fn to(db: &Server) -> Self {
        Self::listen(db, Rules::default())
    }

    /// Passes queries on, and answers a replication connection as PgBouncer does before version 1.23.
    pub fn pooler(db: &Server) -> Self {
        Self::listen(db, Rules { refuse_replication: true, ..Rules::default() })
    }

    fn listen(db: &Server, rules: Rules) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, server_port) = (listener.local_addr().unwrap().port(), db.port());
        let rules = Arc::new(Rules { postgres: !db.kind().is_mysql(), server_port: server_port.into(), ..rules });
        let url = db.url().replace(&format!(":{server_port}/"), &format!(":{port}/"));
        let proxy = Self { port, url, rules: rules.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !rules.closed.load(SeqCst)) {
                let (number, rules) = (rules.accepted.fetch_add(1, SeqCst), rules.clone());
                thread::spawn(move || relay(client, number, &rules));
            }
        });
        proxy
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Cuts, once and wherever in a message that is, the connection that carries the server's `bytes`th byte from now.
    pub fn cut_after(&self, bytes: usize) {
        self.rules.budget.store(bytes, SeqCst);
    }

    pub fn has_cut(&self) -> bool {
        self.rules.budget.load(SeqCst) == 0
    }

    /// Leaves the present connections half open: they bring nothing more, not even their end. New ones work.
    pub fn fall_silent(&self) {
        self.rules.silenced.store(self.rules.accepted.load(SeqCst), SeqCst);
    }

    pub fn has_connection_since_silence(&self) -> bool {
        self.rules.accepted.load(SeqCst) > self.rules.silenced.load(SeqCst)
    }

    /// Leaves half open only the connection that next sends this text, which must not be encrypted.
    pub fn fall_silent_at(&self, text: &'static str) {
        *self.rules.trap.lock().unwrap() = Some((text, Fate::Unanswered));
    }

    /// Keeps the next query that has this text from the server, until the result is dropped.
    pub fn hold_query(&self, text: &'static str) -> impl Sized + use<> {
        let (hold, held) = mpsc::channel();
        *self.rules.trap.lock().unwrap() = Some((text, Fate::Held(held)));
        hold
    }

    /// Gives a MySQL server `query` in place of the next one that has this text, which must not be encrypted.
    pub fn replace_query(&self, text: &'static str, query: &'static str) {
        *self.rules.trap.lock().unwrap() = Some((text, Fate::Replaced(query)));
    }

    pub fn has_met_the_query(&self) -> bool {
        self.rules.trap.lock().unwrap().is_none()
    }

    /// Closes new connections at once, until `redirect`.
    pub fn refuse(&self) {
        self.rules.server_port.store(0, SeqCst);
    }

    /// Sends new connections to another server.
    pub fn redirect(&self, db: &Server) {
        self.rules.server_port.store(db.port(), SeqCst);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.rules.closed.store(true, SeqCst);
        // Wakes the listener, which then sees the flag.
        TcpStream::connect(("127.0.0.1", self.port)).ok();
    }
}

fn relay(mut client: TcpStream, number: usize, rules: &Rules) -> io::Result<()> {
    let startup = if rules.postgres { read_startup(&mut client)? } else { Vec::new() };
    if rules.refuse_replication && startup.split(|&byte| byte == 0).any(|word| word == b"replication") {
        let fields = b"SFATAL\0C08P01\0Munsupported startup parameter: replication\0\0";
        return client.write_all(&[b"E", &(fields.len() as u32 + 4).to_be_bytes()[..], fields].concat());
    }
    let mut server = match rules.server_port.load(SeqCst) {
        0 => return Ok(()),
        port => TcpStream::connect(("127.0.0.1", port))?,
    };
    server.set_nodelay(true)?;
    client.set_nodelay(true)?;
    server.write_all(&startup)?;
    let unanswered = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            copy_queries(&client, &server, rules, &unanswered).ok();
            server.shutdown(Shutdown::Both).ok();
        });
        let silent = || number < rules.silenced.load(SeqCst) || unanswered.load(SeqCst);
        copy_within_budget(&server, &client, &rules.budget, silent).ok();
        if silent() { Ok(()) } else { client.shutdown(Shutdown::Both) }
    })
}

/// The first packet that is not a request for encryption, which is declined.
fn read_startup(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    loop {
        let mut length = [0; 4];
        client.read_exact(&mut length)?;
        let mut packet = length.to_vec();
        packet.resize(u32::from_be_bytes(length) as usize, 0);
        client.read_exact(&mut packet[4..])?;
        if packet.len() > 8 {
            return Ok(packet);
        }
        client.write_all(b"N")?;
    }
}

/// A short query is written at once, and so comes in one read.
fn copy_queries(mut from: &TcpStream, mut to: &TcpStream, rules: &Rules, unanswered: &AtomicBool) -> io::Result<()> {
    const COM_QUERY: u8 = 3;
    let mut buffer = [0; 16 * 1024];
    while let count @ 1.. = from.read(&mut buffer)? {
        let mut bytes = buffer[..count].to_vec();
        let trap = rules.trap.lock().unwrap().take_if(|(text, _)| String::from_utf8_lossy(&bytes).contains(*text));
        match trap {
            Some((_, Fate::Unanswered)) => unanswered.store(true, SeqCst),
            Some((_, Fate::Held(held))) => _ = held.recv(),
            Some((_, Fate::Replaced(query))) => {
                bytes = [&(query.len() as u32 + 1).to_le_bytes()[..], &[COM_QUERY], query.as_bytes()].concat();
            }
            None => {}
        }
        to.write_all(&bytes)?;
    }
    Ok(())
}

fn copy_within_budget(
    mut from: &TcpStream,
    mut to: &TcpStream,
    budget: &AtomicUsize,
    silent: impl Fn() -> bool,
) -> io::Result<()> {
    let mut buffer = [0; 16 * 1024];
    loop {
        let count = from.read(&mut buffer)?;
        if silent() {
            return Ok(());
        }
        let left = budget.update(SeqCst, SeqCst, |left| left.saturating_sub(count));
        let cut = (1..=count).contains(&left);
        to.write_all(&buffer[..if cut { left } else { count }])?;
        if cut || count == 0 {
            return Ok(());
        }
    }
}
