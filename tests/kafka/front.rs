//! Stands before each mock broker, and adds what the mock lacks: TLS, SASL, a size limit, and a record of what came.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread;

use rdkafka::types::RDKafkaApiKey;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::cluster::Cluster;
use super::login::Login;

const HOST: &str = "127.0.0.1";

const PRODUCE: i16 = 0;
const METADATA: i16 = 3;
const FIND_COORDINATOR: i16 = 10;
const SASL_HANDSHAKE: i16 = 17;
const API_VERSIONS: i16 = 18;
const SASL_AUTHENTICATE: i16 = 36;

const MESSAGE_TOO_LARGE: i16 = 10;
const UNSUPPORTED_SASL_MECHANISM: i16 = 33;
const SASL_AUTHENTICATION_FAILED: i16 = 58;

#[derive(Default)]
pub struct Rules {
    pub tls: Option<Arc<ServerConfig>>,
    /// The one SASL mechanism that it takes, and demands.
    pub mechanism: Option<&'static str>,
    /// As a topic's `max.message.bytes`.
    pub largest_batch: Option<usize>,
}

/// A record batch, as it was sent.
#[derive(Clone)]
pub struct Produced {
    pub topic: String,
    pub acks: i16,
    pub codec: u8,
    pub is_idempotent: bool,
}

struct Door {
    port: u16,
    broker_port: u16,
    connections: AtomicUsize,
}

struct Shared {
    rules: Rules,
    doors: Vec<Door>,
    produced: Mutex<Vec<Produced>>,
    is_down: AtomicBool,
    closed: AtomicBool,
}

pub struct Front(Arc<Shared>);

impl Front {
    pub fn before(cluster: &Cluster, rules: Rules) -> Self {
        // Later versions have compact fields, and name brokers in their answers.
        cluster.mock().apiversion(RDKafkaApiKey::Produce, Some(3), Some(7)).unwrap();
        let (mut listeners, mut doors) = (Vec::new(), Vec::new());
        for broker in cluster.brokers().split(',') {
            let listener = TcpListener::bind((HOST, 0)).unwrap();
            let broker_port = broker.rsplit_once(':').unwrap().1.parse().unwrap();
            doors.push(Door {
                port: listener.local_addr().unwrap().port(),
                broker_port,
                connections: AtomicUsize::new(0),
            });
            listeners.push(listener);
        }
        let shared =
            Arc::new(Shared { rules, doors, produced: Mutex::default(), is_down: false.into(), closed: false.into() });
        for (index, listener) in listeners.into_iter().enumerate() {
            let shared = shared.clone();
            thread::spawn(move || {
                for client in listener.incoming().flatten().take_while(|_| !shared.closed.load(SeqCst)) {
                    shared.doors[index].connections.fetch_add(1, SeqCst);
                    let shared = shared.clone();
                    thread::spawn(move || shared.welcome(client, &shared.doors[index]).ok());
                }
            });
        }
        Self(shared)
    }

    /// What the cluster advertises for this broker, to a client that came through the front.
    pub fn address(&self, broker: usize) -> String {
        format!("{HOST}:{}", self.0.doors[broker - 1].port)
    }

    pub fn connections(&self, broker: usize) -> usize {
        self.0.doors[broker - 1].connections.load(SeqCst)
    }

    /// Hangs up on every request. The mock's own `broker_down` gives up its port, and aborts if it can't have it back.
    pub fn set_down(&self, is_down: bool) {
        self.0.is_down.store(is_down, SeqCst);
    }

    pub fn produced(&self) -> Vec<Produced> {
        self.0.produced.lock().unwrap().clone()
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.0.closed.store(true, SeqCst);
        // Wakes each listener, which then sees the flag.
        for door in &self.0.doors {
            TcpStream::connect((HOST, door.port)).ok();
        }
    }
}

impl Shared {
    fn welcome(&self, client: TcpStream, door: &Door) -> io::Result<()> {
        let broker = TcpStream::connect((HOST, door.broker_port))?;
        client.set_nodelay(true)?;
        broker.set_nodelay(true)?;
        let Some(config) = self.rules.tls.clone() else { return self.converse(client, broker) };
        self.converse(StreamOwned::new(ServerConnection::new(config).map_err(io::Error::other)?, client), broker)
    }

    fn converse(&self, mut client: impl Read + Write, mut broker: TcpStream) -> io::Result<()> {
        let mut login = self.rules.mechanism.map(Login::new);
        loop {
            let request = receive(&mut client)?;
            let mut fields = Fields(&request);
            let (api, version, correlation, _client) = (fields.short(), fields.short(), fields.take(4), fields.text());
            let mut forward = || -> io::Result<Vec<u8>> {
                send(&mut broker, &request)?;
                Ok(receive(&mut broker)?.split_off(correlation.len()))
            };
            let answer = match (api, &mut login) {
                _ if self.is_down.load(SeqCst) => return Ok(()),
                (API_VERSIONS, Some(_)) if version < 3 => with_sasl(forward()?),
                (API_VERSIONS, _) => forward()?,
                (SASL_HANDSHAKE, Some(login)) => {
                    let code = if fields.text() == login.mechanism { 0 } else { UNSUPPORTED_SASL_MECHANISM };
                    [short(code), int(1), text(login.mechanism)].concat()
                }
                (SASL_AUTHENTICATE, Some(login)) => match login.answer(str::from_utf8(fields.bytes()).unwrap()) {
                    Some(answer) => [short(0), text(""), int(answer.len() as i32), answer.into_bytes()].concat(),
                    None => [short(SASL_AUTHENTICATION_FAILED), text("Invalid username or password"), int(0)].concat(),
                },
                (_, Some(login)) if !login.is_done => return Ok(()),
                (METADATA | FIND_COORDINATOR, _) => self.readdressed(forward()?),
                (PRODUCE, _) => self.refusal(fields).map_or_else(forward, Ok)?,
                _ => forward()?,
            };
            send(&mut client, &[correlation, answer.as_slice()].concat())?;
        }
    }

    /// In every version, a broker's port follows its host.
    fn readdressed(&self, mut metadata: Vec<u8>) -> Vec<u8> {
        let address = |port: u16| [HOST.as_bytes().to_vec(), int(port.into())].concat();
        for door in &self.doors {
            let (old, new) = (address(door.broker_port), address(door.port));
            if let Some(at) = memchr::memmem::find(&metadata, &old) {
                metadata[at..at + new.len()].copy_from_slice(&new);
            }
        }
        metadata
    }

    /// Notes a request to produce, and gives the answer if its batch is too large.
    fn refusal(&self, mut fields: Fields<'_>) -> Option<Vec<u8>> {
        let (_transaction, acks, _timeout) = (fields.text(), fields.short(), fields.int());
        let (topics, topic, partitions, partition) = (fields.int(), fields.text(), fields.int(), fields.int());
        assert_eq!((topics, partitions), (1, 1), "librdkafka sends one batch at a time");
        let batch = fields.bytes();
        // The attributes' low bits, and the producer's id, which is -1 for none.
        let (codec, is_idempotent) = (batch[22] & 7, batch[43..51] != [0xff; 8]);
        self.produced.lock().unwrap().push(Produced { topic: topic.into(), acks, codec, is_idempotent });

        let (no_offsets, no_throttle) = (vec![0xff; 24], int(0));
        let answer = [int(1), text(topic), int(1), int(partition), short(MESSAGE_TOO_LARGE), no_offsets, no_throttle];
        (batch.len() > self.rules.largest_batch?).then(|| answer.concat())
    }
}

/// Adds the two requests of a login to the list of those that a broker takes.
fn with_sasl(versions: Vec<u8>) -> Vec<u8> {
    let mut fields = Fields(&versions);
    let (code, count) = (fields.short(), fields.int());
    let added = [SASL_HANDSHAKE, 0, 1, SASL_AUTHENTICATE, 0, 0].map(short).concat();
    [short(code), int(count + 2), added, fields.0.to_vec()].concat()
}

fn receive(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut frame).map(|()| frame)
}

fn send(to: &mut impl Write, frame: &[u8]) -> io::Result<()> {
    to.write_all(&[int(frame.len() as i32).as_slice(), frame].concat())?;
    to.flush()
}

fn short(number: i16) -> Vec<u8> {
    number.to_be_bytes().into()
}

fn int(number: i32) -> Vec<u8> {
    number.to_be_bytes().into()
}

fn text(text: &str) -> Vec<u8> {
    [short(text.len() as i16), text.as_bytes().to_vec()].concat()
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let (field, rest) = self.0.split_at(length);
        self.0 = rest;
        field
    }

    fn short(&mut self) -> i16 {
        i16::from_be_bytes(self.take(2).try_into().unwrap())
    }

    fn int(&mut self) -> i32 {
        i32::from_be_bytes(self.take(4).try_into().unwrap())
    }

    /// Empty for null.
    fn text(&mut self) -> &'a str {
        let length = self.short().max(0);
        str::from_utf8(self.take(length as usize)).unwrap()
    }

    fn bytes(&mut self) -> &'a [u8] {
        let length = self.int();
        self.take(length as usize)
    }
}
