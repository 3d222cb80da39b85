//! A database server of one test's own. Slots wait for every open transaction on a server, so tests share none.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::process::{Signal, getuid};

use super::postgres::{Postgres, Session};
use super::process::{Process, Scratch};
use super::{Tables, eventually, wait_until};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Kind {
    /// A major version.
    Postgres(u8),
}

impl Kind {
    pub const OLDEST: Self = Self::Postgres(14);
    pub const NEWEST: Self = Self::Postgres(18);

    /// Reads a name as `tests/setup` takes it.
    pub fn named(name: &str) -> Self {
        let major = name.strip_prefix("pg").and_then(|major| major.parse().ok());
        Self::Postgres(major.unwrap_or_else(|| panic!("{name} is no kind of server")))
    }
}

/// Where `tests/setup` installs servers.
pub fn servers_folder() -> PathBuf {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let default = || set("TMPDIR").unwrap_or("/tmp".into()).join(format!("tailrace-servers-{}", getuid().as_raw()));
    set("TAILRACE_SERVERS").unwrap_or_else(default)
}

/// A port that no other test gets, below those of outgoing connections, so it stays free while its server is down.
fn reserve_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(15_000..31_000)));
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}

pub struct Server {
    programs: Postgres,
    settings: Vec<String>,
    port: u16,
    database: String,
    process: Option<Process>,
    folder: Scratch,
}

impl Server {
    /// The newest PostgreSQL, set up for capture, with an empty database `shop`.
    pub fn start() -> Self {
        Self::with(Kind::NEWEST, &[])
    }

    /// `settings` are `name=value`.
    pub fn with(kind: Kind, settings: &[&str]) -> Self {
        Self::create(kind, settings, Postgres::copy_template)
    }

    /// A server with a system identifier of its own. The others are copies of one template, and share theirs.
    pub fn unrelated() -> Self {
        Self::create(Kind::NEWEST, &[], Postgres::initialise)
    }

    fn create(kind: Kind, settings: &[&str], fill: fn(&Postgres, &std::path::Path)) -> Self {
        let Kind::Postgres(major) = kind;
        let (programs, folder) = (Postgres::installed(major), Scratch::default());
        fill(&programs, folder.path());
        let settings = settings.iter().map(|&setting| setting.to_owned()).collect();
        let mut server =
            Self { programs, settings, port: reserve_port(), database: "shop".into(), process: None, folder };
        server.recover();
        server
    }

    /// Stops the server with no clean shutdown.
    pub fn crash(&mut self) {
        self.process = None;
    }

    /// Starts a stopped server, on the same port.
    pub fn recover(&mut self) {
        let log = File::create(self.folder.join("log")).unwrap();
        let mut command = self.programs.serve(self.folder.path(), self.port, &self.settings);
        let mut process = Process::spawn(command.stdout(log.try_clone().unwrap()).stderr(log), Signal::QUIT);
        let ready = || Postgres::is_ready(self.folder.path());
        eventually(|| ready() || process.exit_status().is_some());
        assert!(ready(), "the server did not start:\n{}", fs::read_to_string(self.folder.join("log")).unwrap());
        self.process = Some(process);
    }

    /// A clean shutdown, which waits for log readers to confirm what they were sent, and a start.
    pub fn restart(&mut self) {
        let mut process = self.process.take().expect("the server is running");
        process.signal(Signal::INT);
        wait_until("the server has shut down", || process.exit_status().is_some());
        self.recover();
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's URL.
    pub fn url(&self) -> String {
        self.url_as("postgres")
    }

    /// `login` is `user` or `user:password`.
    pub fn url_as(&self, login: &str) -> String {
        format!("postgres://{login}@127.0.0.1:{}/{}", self.port, self.database)
    }

    /// Creates a database, which `url` and `sql` mean from then on.
    pub fn switch_to_new_database(&mut self, name: &str, options: &str) {
        self.sql(&format!("CREATE DATABASE {name} TEMPLATE template0 {options}"));
        self.database = name.into();
    }

    /// Writes a file that only the server can read into its data folder.
    pub fn write_file(&self, name: &str, content: &str) {
        self.programs.write_private(&self.folder.join(name), content);
    }

    /// Restarts the server so that all but the superuser log in by this `pg_hba.conf` connection type and method.
    pub fn require_login(&mut self, connection: &str, method: &str) {
        let rules = format!("host all postgres 127.0.0.1/32 trust\n{connection} all all 127.0.0.1/32 {method}\n");
        self.write_file("pg_hba.conf", &rules);
        self.restart();
    }

    /// A superuser's connection, for a transaction that stays open.
    pub fn session(&self) -> Session {
        self.programs.connect(&self.url())
    }

    /// Runs statements as the superuser. Rows come back one a line, with `|` between columns.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        self.session().sql(statements)
    }

    #[track_caller]
    pub fn holds(&self, condition: &str) -> bool {
        self.sql(&format!("SELECT {condition}")) == "t"
    }

    /// What every user table holds, as the server puts it into JSON. For integers and text, that is an event's form.
    pub fn tables(&self) -> Tables {
        Tables::parse(&self.session().dump())
    }

    /// The server's slots and the database's publications, as `slot NAME` and `publication NAME`.
    pub fn slots_and_publications(&self) -> Vec<String> {
        let found = self.sql(
            "SELECT 'publication ' || pubname FROM pg_publication
             UNION ALL SELECT 'slot ' || slot_name FROM pg_replication_slots ORDER BY 1",
        );
        found.lines().map(str::to_owned).collect()
    }

    /// A temporary slot goes only when the server has noticed that its connection closed, so this waits.
    #[track_caller]
    pub fn assert_left_with(&self, expected: &[&str]) {
        self.await_idle_slots();
        assert_eq!(self.slots_and_publications(), expected);
    }

    #[track_caller]
    pub fn await_idle_slots(&self) {
        wait_until("no slot is in use", || self.holds("count(*) = 0 FROM pg_replication_slots WHERE active"));
    }

    /// Ends every other client's connection from the server's side.
    pub fn cut_connections(&self) {
        self.sql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
             WHERE backend_type IN ('client backend', 'walsender') AND pid <> pg_backend_pid()",
        );
    }
}
