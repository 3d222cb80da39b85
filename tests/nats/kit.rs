//! A NATS server, and a client that reads its streams.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{Scratch, Service, program};

pub struct Nats {
    pub service: Service,
    config: Scratch,
}

pub struct Message {
    pub subject: String,
    pub headers: BTreeMap<String, String>,
    pub text: String,
}

impl Nats {
    /// `config` is the text of the server's config file.
    pub fn with(config: &str) -> Self {
        let folder = Scratch::default();
        let file = folder.join("nats.conf");
        fs::write(&file, config).unwrap();
        let service = Service::start(move |data, port| {
            let mut command = Command::new(program("nats", "nats-server"));
            command.args(["-js", "-a", "127.0.0.1", "-p", &port.to_string()]).arg("-sd").arg(data).arg("-c").arg(&file);
            command
        });
        Self { service, config: folder }
    }

    pub fn restart_with(&mut self, config: &str) {
        self.service.crash();
        fs::write(self.config.join("nats.conf"), config).unwrap();
        self.service.recover();
    }

    pub fn place(&self) -> String {
        format!("127.0.0.1:{}", self.service.port())
    }

    /// `rest` has further keys of the sink.
    pub fn sink(&self, rest: &str) -> String {
        format!("[[sink]]\nplugin = 'nats'\nconfig.url = 'nats://{}'\n{rest}\n", self.place())
    }

    /// `verb` is `CREATE` or `UPDATE`.
    pub fn define(&self, verb: &str, stream: Value) {
        let answer = self.connect().ask(&format!("{verb}.{}", stream["name"].as_str().unwrap()), &stream.to_string());
        assert_eq!(answer["error"], Value::Null);
    }

    /// 0 if there is no such stream.
    pub fn count(&self, stream: &str) -> u64 {
        self.connect().ask(&format!("INFO.{stream}"), "")["state"]["messages"].as_u64().unwrap_or(0)
    }

    pub fn messages(&self, stream: &str) -> Vec<Message> {
        // Counted first, since all clients have one inbox.
        let (count, mut client) = (self.count(stream), self.connect());
        let fetch = |sequence: u64| {
            let answer = client.ask(&format!("MSG.GET.{stream}"), &json!({"seq": sequence}).to_string());
            assert_eq!(answer["error"], Value::Null);
            let field = |name: &str| answer["message"][name].as_str().unwrap_or_default().to_owned();
            let decode = |name: &str| String::from_utf8(STANDARD.decode(field(name)).unwrap()).unwrap();
            let block = decode("hdrs");
            let headers = block.lines().filter_map(|line| line.split_once(": "));
            let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            Message { subject: field("subject"), headers, text: decode("data") }
        };
        (1..=count).map(fetch).collect()
    }

    /// Each message's text as a line.
    pub fn lines(&self, stream: &str) -> String {
        self.messages(stream).into_iter().map(|message| message.text + "\n").collect()
    }

    fn connect(&self) -> Client {
        let mut socket = TcpStream::connect(self.place()).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        socket.write_all(b"CONNECT {\"verbose\":false}\r\nSUB _INBOX.test 1\r\n").unwrap();
        Client(BufReader::new(socket))
    }
}

impl Message {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn ask(&mut self, action: &str, request: &str) -> Value {
        self.send(&format!("PUB $JS.API.STREAM.{action} _INBOX.test {}\r\n{request}\r\n", request.len()));
        loop {
            let mut line = String::new();
            self.0.read_line(&mut line).unwrap();
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["MSG", .., size] => {
                    let mut payload = vec![0; size.parse::<usize>().unwrap() + 2];
                    self.0.read_exact(&mut payload).unwrap();
                    return serde_json::from_slice(&payload).unwrap();
                }
                ["PING"] => self.send("PONG\r\n"),
                ["INFO", ..] => {}
                _ => panic!("the server said {line:?}"),
            }
        }
    }

    fn send(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }
}
