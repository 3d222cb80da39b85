//! A database server, of any kind, on a port and in a folder of its own.

mod mysql;
mod postgres;

use std::fs::{self, File};
use std::net::TcpListener;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};

use rustix::process::Signal;

use super::mysql::Mysql;
use super::postgres::Postgres;
use super::process::{Process, Scratch};
use super::{Kind, Session, Tables, eventually, wait_until};

/// A port that no other test gets, below those of outgoing connections, so it stays free while its server is down.
pub fn reserve_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(15_000..31_000)));
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

enum Programs {
    Postgres(Postgres),
    Mysql(Mysql),
}

impl Programs {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Postgres(major) => Self::Postgres(Postgres::installed(major)),
            Kind::Mysql(_) | Kind::Mariadb => Self::Mysql(Mysql::installed(kind)),
        }
    }
}

pub struct Server {
    kind: Kind,
    programs: Programs,
    settings: Vec<String>,
    port: u16,
    database: String,
    /// Whether other tests use the server too, so that only the database is this one's.
    shared: bool,
    process: Option<Process>,
    folder: Arc<Scratch>,
}

impl Server {
    /// A server of the test's own, set up for capture, with an empty database `shop`. `settings` are `name=value`.
    pub fn with(kind: Kind, settings: &[&str]) -> Self {
        Self::without_data(kind, settings).started()
    }

    /// As `with`, but not set up for capture.
    pub fn as_installed(kind: Kind) -> Self {
        let mut server = Self::without_data(kind, &[]);
        server.settings.clear();
        server.started()
    }

    /// From the next start on.
    pub fn add_setting(&mut self, setting: &str) {
        self.settings.push(setting.into());
    }

    fn started(mut self) -> Self {
        match &self.programs {
            Programs::Postgres(programs) => programs.copy_template(self.folder.path()),
            Programs::Mysql(programs) => programs.copy_template(self.folder.path()),
        }
        self.recover();
        if self.kind.is_mysql() {
            // Not in the template, so that it takes its character set from the settings.
            self.sql_outside("SET sql_log_bin = 0; CREATE DATABASE shop");
        }
        self
    }

    fn without_data(kind: Kind, settings: &[&str]) -> Self {
        let for_capture: &[&str] = match kind {
            Kind::Postgres(_) => &["wal_level=logical"],
            _ => &["log-bin=binlog", "log-slave-updates=ON", "binlog-format=ROW"],
        };
        Self {
            kind,
            programs: Programs::of(kind),
            settings: for_capture.iter().chain(settings).map(|&setting| setting.to_owned()).collect(),
            port: reserve_port(),
            database: "shop".into(),
            shared: false,
            process: None,
            folder: Arc::default(),
        }
    }

    /// Stops the server with no clean shutdown.
    pub fn crash(&mut self) {
        assert!(!self.shared, "other tests use this server");
        self.process = None;
    }

    /// Starts a stopped server, on the same port.
    pub fn recover(&mut self) {
        let (data, log) = (self.folder.path(), File::create(self.folder.join("log")).unwrap());
        let (mut command, last_signal) = match &self.programs {
            Programs::Postgres(programs) => (programs.serve(data, self.port, &self.settings), Signal::QUIT),
            Programs::Mysql(programs) => (programs.serve(data, self.port, &self.settings), Signal::KILL),
        };
        let mut process = Process::spawn(command.stdout(log.try_clone().unwrap()).stderr(log), last_signal);
        let ready = || if self.kind.is_mysql() { Mysql::is_ready(self.port) } else { Postgres::is_ready(data) };
        eventually(|| ready() || process.exit_status().is_some());
        assert!(ready(), "the server did not start:\n{}", fs::read_to_string(self.folder.join("log")).unwrap());
        self.process = Some(process);
    }

    /// A clean shutdown, in which PostgreSQL waits for log readers to confirm what they were sent, and a start.
    pub fn restart(&mut self) {
        let mut process = self.process.take().expect("the server is running, and is the test's own");
        process.signal(if self.kind.is_mysql() { Signal::TERM } else { Signal::INT });
        wait_until("the server has shut down", || process.exit_status().is_some());
        self.recover();
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// What events give as `schema` for a table that `sql` makes under a bare name.
    pub fn schema(&self) -> &str {
        if self.kind.is_mysql() { &self.database } else { "public" }
    }

    /// The superuser's URL.
    pub fn url(&self) -> String {
        self.url_as(if self.kind.is_mysql() { "root" } else { "postgres" })
    }

    /// `login` is `user` or `user:password`.
    pub fn url_as(&self, login: &str) -> String {
        let scheme = match self.kind {
            Kind::Postgres(_) => "postgres",
            Kind::Mysql(_) => "mysql",
            Kind::Mariadb => "mariadb",
        };
        format!("{scheme}://{login}@127.0.0.1:{}/{}", self.port, self.database)
    }

    /// A superuser's connection, for a transaction that stays open.
    pub fn session(&self) -> Session {
        match &self.programs {
            Programs::Postgres(programs) => programs.connect(&self.url()),
            Programs::Mysql(programs) => programs.connect(self.port, Some(&self.database)),
        }
    }

    /// Runs statements as the superuser, on one connection. Rows come back one a line, with `|` between columns from
    /// PostgreSQL and a tab from the others.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.session().sql(statements)
    }

    #[track_caller]
    pub fn holds(&self, condition: &str) -> bool {
        self.sql(&format!("SELECT {condition}")) == if self.kind.is_mysql() { "1" } else { "t" }
    }

    /// What every table holds, as the server puts it into JSON. For integers and text, that is an event's form.
    pub fn tables(&self) -> Tables {
        let dump = if self.kind.is_mysql() { Mysql::dump } else { Postgres::dump };
        Tables::parse(&dump(&mut self.session()))
    }

    /// Ends every other client's connection from the server's side.
    pub fn cut_connections(&self) {
        assert!(!self.shared, "other tests use this server");
        if self.kind.is_mysql() {
            let others = "SELECT id FROM information_schema.processlist
                          WHERE id <> CONNECTION_ID() AND user NOT IN ('system user', 'event_scheduler')";
            for id in self.sql(others).lines() {
                // It may have ended by itself since.
                self.session().try_sql(&format!("KILL {id}")).ok();
            }
        } else {
            self.sql(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                 WHERE backend_type IN ('client backend', 'walsender') AND pid <> pg_backend_pid()",
            );
        }
    }
}
