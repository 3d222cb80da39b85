//! An HTTP server on the loopback interface that records requests, and answers as the test says.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use flate2::read::GzDecoder;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::parse_lines;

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
    /// Unpacked, if it came with gzip.
    pub body: String,
    /// The body as it came.
    pub raw: Vec<u8>,
    pub reply: Reply,
}

impl Request {
    /// With the query.
    pub fn path(&self) -> &str {
        self.line.split(' ').nth(1).unwrap()
    }

    /// The body's lines.
    pub fn events(&self) -> Vec<Value> {
        parse_lines(&self.body)
    }
}

pub struct Response {
    status: u16,
    /// Whole lines.
    headers: String,
    body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16) -> Self {
        Self { status, headers: String::new(), body: Vec::new() }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.extend([name, ": ", value, "\r\n"]);
        self
    }

    pub fn body(mut self, text: impl Into<Vec<u8>>) -> Self {
        self.body = text.into();
        self
    }

    fn into_bytes(self) -> Vec<u8> {
        let Self { status, headers, body } = self;
        [format!("HTTP/1.1 {status} Mock\r\n{headers}Content-Length: {}\r\n\r\n", body.len()).into_bytes(), body]
            .concat()
    }
}

type Handler = Box<dyn Fn(&Request) -> Response + Send + Sync>;

struct State {
    next: VecDeque<Reply>,
    usual: Reply,
    requests: Vec<Request>,
    closed: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
    handler: Option<Handler>,
    tls: Option<Arc<ServerConfig>>,
}

pub struct Endpoint {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Endpoint {
    /// Answers 200 until told otherwise.
    pub fn start() -> Self {
        Self::listen(None, None)
    }

    /// As [`Endpoint::start`], over TLS.
    pub fn secure(config: ServerConfig) -> Self {
        Self::listen(None, Some(Arc::new(config)))
    }

    /// The handler answers in place of every plain 200, on the connection's thread and with no lock held.
    pub fn serve(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(Some(Box::new(handler)), None)
    }

    pub fn serve_securely(tls: ServerConfig, handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(Some(Box::new(handler)), Some(Arc::new(tls)))
    }

    fn listen(handler: Option<Handler>, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State { next: VecDeque::new(), usual: Reply::Status(200), requests: Vec::new(), closed: false };
        let shared = Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new(), handler, tls });
        let endpoint = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.state.lock().unwrap().closed) {
                let shared = shared.clone();
                thread::spawn(move || shared.welcome(client).ok());
            }
        });
        endpoint
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn url(&self) -> String {
        format!("{}/changes", self.origin())
    }

    /// A URL without a path.
    pub fn origin(&self) -> String {
        format!("{}://{}", if self.shared.tls.is_some() { "https" } else { "http" }, self.address)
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

impl Shared {
    fn welcome(&self, client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let Some(config) = self.tls.clone() else { return self.converse(client) };
        self.converse(StreamOwned::new(ServerConnection::new(config).map_err(io::Error::other)?, client))
    }

    /// The connection stays open and each answer is one write, so that the server adds little to a handler's time.
    fn converse(&self, client: impl Read + Write) -> io::Result<()> {
        let mut client = BufReader::new(client);
        while let Some(response) = self.answer(&read_request(&mut client)?) {
            client.get_mut().write_all(&response.into_bytes())?;
            client.get_mut().flush()?;
        }
        Ok(())
    }

    /// `None` hangs up.
    fn answer(&self, request: &Request) -> Option<Response> {
        let mut state = self.state.lock().unwrap();
        let (index, mut reply) = (state.requests.len(), state.next.pop_front().unwrap_or(state.usual));
        state.requests.push(request.clone());
        if reply == Reply::Hold {
            state = self.changed.wait_while(state, |state| state.usual == Reply::Hold).unwrap();
            reply = state.usual;
        }
        if let (Reply::Status(200), Some(handler)) = (reply, &self.handler) {
            drop(state);
            let response = handler(request);
            self.state.lock().unwrap().requests[index].reply = Reply::Status(response.status);
            return Some(response);
        }
        state.requests[index].reply = reply;
        match reply {
            Reply::Status(status) => Some(Response::new(status)),
            Reply::Headed(status, line) => Some(Response { headers: format!("{line}\r\n"), ..Response::new(status) }),
            Reply::HangUp | Reply::Hold => None,
        }
    }
}

fn read_request(input: &mut impl BufRead) -> io::Result<Request> {
    let (line, mut headers, mut raw) = (read_line(input)?, BTreeMap::<String, String>::new(), Vec::new());
    while let Some((name, value)) = read_line(input)?.split_once(':') {
        headers.insert(name.to_lowercase(), value.trim().to_owned());
    }
    if let Some(length) = headers.get("content-length") {
        read_more(input, length.parse().map_err(io::Error::other)?, &mut raw)?;
    }
    let mut has_chunks = headers.contains_key("transfer-encoding");
    while has_chunks {
        let length = usize::from_str_radix(&read_line(input)?, 16).map_err(io::Error::other)?;
        read_more(input, length, &mut raw)?;
        read_line(input)?;
        has_chunks = length > 0;
    }
    let body = match headers.get("content-encoding").map(String::as_str) {
        Some("gzip") => io::read_to_string(GzDecoder::new(raw.as_slice()))?,
        _ => io::read_to_string(raw.as_slice())?,
    };
    Ok(Request { line, headers, body, raw, reply: Reply::Hold })
}

fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    input.lines().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

fn read_more(input: &mut impl Read, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
    let start = body.len();
    body.resize(start + length, 0);
    input.read_exact(&mut body[start..])
}
