//! An HTTP server on the loopback interface that records requests, and answers as the test says.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Status(u16),
    /// A status and one header line.
    Headed(u16, &'static str),
    /// Closes the connection in place of an answer.
    HangUp,
    /// Keeps the client waiting until [`Endpoint::always`] names another reply.
    Hold,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `POST /changes HTTP/1.1`.
    pub line: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub reply: Reply,
}

struct State {
    next: VecDeque<Reply>,
    usual: Reply,
    requests: Vec<Request>,
    closed: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct Endpoint {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Endpoint {
    /// Answers 200 until told otherwise.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State { next: VecDeque::new(), usual: Reply::Status(200), requests: Vec::new(), closed: false };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() });
        let endpoint = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.state.lock().unwrap().closed) {
                let shared = shared.clone();
                thread::spawn(move || serve(&client, &shared).ok());
            }
        });
        endpoint
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("http://{}/changes", self.address)
    }

    /// A `[[sink]]` section for the bundled `http` sink, to which further keys can be appended.
    pub fn sink(&self) -> String {
        format!("[[sink]]\nplugin = 'http'\nconfig.url = '{}'\n", self.url())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    /// Gives each of these replies once, before the usual one.
    pub fn first(&self, replies: &[Reply]) {
        self.state().next.extend(replies);
    }

    pub fn always(&self, reply: Reply) {
        self.state().usual = reply;
        self.shared.changed.notify_all();
    }

    /// Those that have come whole, answered or not.
    pub fn requests(&self) -> Vec<Request> {
        self.state().requests.clone()
    }

    /// The bodies that got a 2xx, joined.
    pub fn accepted(&self) -> String {
        let accepted = self.requests().into_iter().filter(|request| matches!(request.reply, Reply::Status(200..300)));
        accepted.map(|request| request.body).collect()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.state().closed = true;
        self.always(Reply::HangUp);
        // Wakes the listener, which then sees the flag.
        TcpStream::connect(self.address).ok();
    }
}

fn serve(mut client: &TcpStream, shared: &Shared) -> io::Result<()> {
    let mut input = BufReader::new(client);
    loop {
        let (status, header) = match shared.reply_to(read_request(&mut input)?) {
            Reply::Status(status) => (status, String::new()),
            Reply::Headed(status, header) => (status, format!("{header}\r\n")),
            Reply::HangUp | Reply::Hold => return Ok(()),
        };
        client.write_all(format!("HTTP/1.1 {status} Mock\r\n{header}Content-Length: 0\r\n\r\n").as_bytes())?;
    }
}

impl Shared {
    fn reply_to(&self, request: Request) -> Reply {
        let mut state = self.state.lock().unwrap();
        let (index, mut reply) = (state.requests.len(), state.next.pop_front().unwrap_or(state.usual));
        state.requests.push(request);
        if reply == Reply::Hold {
            state = self.changed.wait_while(state, |state| state.usual == Reply::Hold).unwrap();
            reply = state.usual;
        }
        state.requests[index].reply = reply;
        reply
    }
}

fn read_request(input: &mut impl BufRead) -> io::Result<Request> {
    let (line, mut headers, mut body) = (read_line(input)?, BTreeMap::new(), Vec::new());
    while let Some((name, value)) = read_line(input)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    if let Some(length) = headers.get("content-length") {
        read_more(input, length.parse().map_err(io::Error::other)?, &mut body)?;
    }
    let mut has_chunks = headers.contains_key("transfer-encoding");
    while has_chunks {
        let length = usize::from_str_radix(&read_line(input)?, 16).map_err(io::Error::other)?;
        read_more(input, length, &mut body)?;
        read_line(input)?;
        has_chunks = length > 0;
    }
    Ok(Request { line, headers, body: String::from_utf8(body).map_err(io::Error::other)?, reply: Reply::Hold })
}

fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

fn read_more(input: &mut impl Read, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
    let start = body.len();
    body.resize(start + length, 0);
    input.read_exact(&mut body[start..])
}
