//! A Valkey server, and a client for it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Service, program, wait_until};

pub struct Redis {
    pub service: Service,
}

impl Redis {
    /// It keeps its data through a kill. `settings` are arguments of the server.
    pub fn with(settings: &[&str]) -> Self {
        let settings: Vec<String> = settings.iter().map(|&setting| setting.to_owned()).collect();
        let service = Service::start(move |data, port| {
            let mut command = Command::new(program("valkey", "valkey-server"));
            command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]).arg("--dir").arg(data);
            command.args(["--save", "", "--appendonly", "yes", "--appendfsync", "no"]).args(&settings);
            command
        });
        let redis = Self { service };
        redis.await_loading();
        redis
    }

    pub fn recover(&mut self) {
        self.service.recover();
        self.await_loading();
    }

    fn await_loading(&self) {
        wait_until("the server has loaded its data", || self.connect().call(&["DBSIZE"]).is_ok());
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.service.port())
    }

    /// A sink whose name is its mode. `rest` has further keys.
    pub fn sink(&self, mode: &str, rest: &str) -> String {
        let url = self.url();
        format!("[[sink]]\nname = '{mode}'\nplugin = 'redis'\nconfig.url = '{url}'\nconfig.mode = '{mode}'\n{rest}\n")
    }

    pub fn connect(&self) -> Client {
        Client(BufReader::new(TcpStream::connect(("127.0.0.1", self.service.port())).unwrap()))
    }

    #[track_caller]
    pub fn call(&self, words: &[&str]) -> Value {
        self.connect().call(words).unwrap()
    }

    pub fn length(&self, stream: &str) -> i64 {
        self.call(&["XLEN", stream]).as_i64().unwrap()
    }

    /// Each entry's fields, as an object.
    pub fn entries(&self, stream: &str) -> Vec<Value> {
        self.call(&["XRANGE", stream, "-", "+"]).as_array().unwrap().iter().map(|entry| object(&entry[1])).collect()
    }

    /// Each entry's `value` as a line.
    pub fn lines(&self, stream: &str) -> String {
        self.entries(stream).iter().map(|entry| format!("{}\n", entry["value"].as_str().unwrap())).collect()
    }

    /// The hashes whose keys match, as an object of objects.
    pub fn hashes(&self, pattern: &str) -> Value {
        let mut client = self.connect();
        let keys = client.call(&["KEYS", pattern]).unwrap();
        let keys = keys.as_array().unwrap().iter().map(|key| key.as_str().unwrap());
        Value::Object(keys.map(|key| (key.to_owned(), object(&client.call(&["HGETALL", key]).unwrap()))).collect())
    }
}

fn object(fields: &Value) -> Value {
    let pairs = fields.as_array().unwrap().chunks(2);
    Value::Object(pairs.map(|pair| (pair[0].as_str().unwrap().to_owned(), pair[1].clone())).collect())
}

pub struct Client(BufReader<TcpStream>);

impl Client {
    pub fn call(&mut self, words: &[&str]) -> Result<Value, String> {
        let bulks: String = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
        self.0.get_mut().write_all(format!("*{}\r\n{bulks}", words.len()).as_bytes()).unwrap();
        self.reply()
    }

    fn reply(&mut self) -> Result<Value, String> {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        match line.trim_end().split_at(1) {
            ("+", text) => Ok(json!(text)),
            (":", digits) => Ok(json!(digits.parse::<i64>().unwrap())),
            ("$" | "*", "-1") => Ok(Value::Null),
            ("$", size) => {
                let mut bytes = vec![0; size.parse::<usize>().unwrap() + 2];
                self.0.read_exact(&mut bytes).unwrap();
                Ok(json!(String::from_utf8_lossy(&bytes[..bytes.len() - 2])))
            }
            ("*", count) => (0..count.parse::<usize>().unwrap()).map(|_| self.reply()).collect(),
            (_, error) => Err(error.to_owned()),
        }
    }
}
