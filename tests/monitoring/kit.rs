//! A client for a pipeline's `[http]` address.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;

use crate::support::{Pipeline, Run, Server, checkout, program, reserve_port};

/// A table's name that would end a label, a line or a text node, if it were not kept as text.
pub const ODD_NAME: &str = "<img src=x onerror=alert(1)>\"} 1\n\\n`é`";

pub struct Site {
    pub port: u16,
}

impl Site {
    pub fn reserve() -> Self {
        Self { port: reserve_port() }
    }

    /// These `[[sink]]` sections, and the `[http]` section.
    pub fn beside(&self, sinks: &str) -> String {
        format!("{sinks}\n[http]\nlisten = '127.0.0.1:{}'\n", self.port)
    }

    /// Returns once the run is ready.
    #[track_caller]
    pub fn start(pipeline: &mut Pipeline, sinks: &str) -> (Self, Run) {
        let site = Self::reserve();
        let mut run = pipeline.sinks(&site.beside(sinks)).start();
        run.wait_until("it is ready", |_| site.code("/readyz") == 200);
        (site, run)
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/", self.port)
    }

    pub fn connect(&self) -> std::io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.port))
    }

    /// The whole answer; empty if there is none.
    pub fn exchange(&self, request: &[u8]) -> String {
        let (mut answer, Ok(mut stream)) = (String::new(), self.connect()) else { return String::new() };
        stream.write_all(request).ok();
        stream.read_to_string(&mut answer).ok();
        answer
    }

    fn get(&self, path: &str) -> String {
        self.exchange(format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").as_bytes())
    }

    pub fn code(&self, path: &str) -> u16 {
        code_of(&self.get(path))
    }

    pub fn body(&self, path: &str) -> String {
        self.get(path).split_once("\r\n\r\n").unwrap_or_default().1.into()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.body("/status")).unwrap_or_default()
    }

    /// The sample with this name and these labels, less the `tailrace_` before it.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let (metrics, start) = (self.body("/metrics"), format!("tailrace_{series} "));
        metrics.lines().find_map(|line| line.strip_prefix(&start)).map(|value| value.parse().unwrap())
    }

    /// `stage` is such as `sink file`.
    pub fn of_stage(&self, stage: &str, metric: &str) -> Option<f64> {
        let (role, name) = stage.split_once(' ').unwrap();
        self.metric(&format!("{metric}{{role=\"{role}\",name=\"{name}\"}}"))
    }

    /// The rows of `items`: read, inserted, updated and deleted.
    pub fn rows(&self, db: &Server) -> [f64; 4] {
        let series = |op| format!("rows_total{{table=\"{}.items\",op=\"{op}\"}}", db.schema());
        ["read", "insert", "update", "delete"].map(|op| self.metric(&series(op)).unwrap_or_default())
    }
}

/// 0 if there is no answer.
pub fn code_of(answer: &str) -> u16 {
    answer.split(' ').nth(1).map_or(0, |code| code.parse().unwrap())
}

pub fn promtool() -> Command {
    let mut command = Command::new(program("promtool", "promtool"));
    command.current_dir(checkout(""));
    command
}

/// On PostgreSQL.
pub fn create_odd_table(db: &Server, rows: u32) {
    let name = ODD_NAME.replace('"', "\"\"");
    db.sql(&format!(
        "CREATE TABLE \"{name}\" (id int PRIMARY KEY); INSERT INTO \"{name}\" SELECT generate_series(1, {rows})"
    ));
}
