//! How the programs of MySQL and MariaDB are run.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::installation::{installed, template};
use super::process::{isolated, succeed};
use super::{Kind, PATIENCE, Session};

/// Small files that are never synced. A killed server still loses nothing, since the system has all that it wrote.
const STORAGE: [&str; 7] = [
    "--innodb-buffer-pool-size=64M",
    "--innodb-log-file-size=16M",
    "--innodb-doublewrite=0",
    "--innodb-flush-method=nosync",
    "--innodb-flush-log-at-trx-commit=2",
    "--innodb-use-native-aio=0",
    "--sync-binlog=0",
];

const SETTINGS: [&str; 4] = ["bind-address=127.0.0.1", "socket=socket", "relay-log=relay", "max-allowed-packet=256M"];

/// One installed version.
pub struct Mysql {
    kind: Kind,
    prefix: PathBuf,
}

impl Mysql {
    pub fn installed(kind: Kind) -> Self {
        Self { kind, prefix: installed(kind) }
    }

    fn program(&self, on_mysql: &str, on_mariadb: &str) -> Command {
        let name = if self.kind == Kind::Mariadb { on_mariadb } else { on_mysql };
        let mut command = isolated(self.prefix.join("bin").join(name));
        command.arg("--no-defaults");
        command
    }

    fn on_data(mut command: Command, data: &Path) -> Command {
        command.current_dir(data).stdin(Stdio::null()).arg(format!("--datadir={}", data.display())).args(STORAGE);
        // A server that starts clears its temporary folder, so none may share one.
        command.arg(format!("--tmpdir={}", data.display()));
        if rustix::process::geteuid().is_root() {
            command.arg("--user=root");
        }
        command
    }

    fn initialise(&self, data: &Path) {
        let options: &[&str] = match self.kind {
            Kind::Mariadb => &["--auth-root-authentication-method=normal", "--skip-test-db"],
            _ => &["--initialize-insecure"],
        };
        succeed(Self::on_data(self.program("mysqld", "mariadb-install-db"), data).args(options));
        // Without this file, each copy makes up a server UUID of its own.
        fs::remove_file(data.join("auto.cnf")).ok();
    }

    /// Makes an empty folder a data folder.
    pub fn copy_template(&self, data: &Path) {
        let template = template(&self.prefix, |draft| self.initialise(draft));
        succeed(Command::new("cp").arg("-R").arg(template.join(".")).arg(data));
    }

    /// The port doubles as the server id. Of two settings with one name, the later holds.
    pub fn serve(&self, data: &Path, port: u16, settings: &[String]) -> Command {
        // The character sets are those of the makers' own builds, which a packager may have changed.
        let of_kind: &[&str] = match self.kind {
            Kind::Mariadb => &[],
            Kind::Mysql(57) => &[
                "gtid-mode=ON",
                "enforce-gtid-consistency=ON",
                "character-set-server=latin1",
                "collation-server=latin1_swedish_ci",
            ],
            _ => &[
                "gtid-mode=ON",
                "enforce-gtid-consistency=ON",
                "character-set-server=utf8mb4",
                "collation-server=utf8mb4_0900_ai_ci",
                "mysqlx=OFF",
            ],
        };
        let mut command = Self::on_data(self.program("mysqld", "mariadbd"), data);
        command.arg(format!("--port={port}")).arg(format!("--server-id={port}"));
        let settings = SETTINGS.iter().chain(of_kind).copied().chain(settings.iter().map(String::as_str));
        command.args(settings.map(|setting| format!("--{setting}")));
        command
    }

    /// The server listens early in its start, but greets only when it is done.
    pub fn is_ready(port: u16) -> bool {
        let greeting = TcpStream::connect(("127.0.0.1", port)).and_then(|mut stream| {
            stream.set_read_timeout(Some(PATIENCE))?;
            stream.read_exact(&mut [0; 4])
        });
        greeting.is_ok()
    }

    pub fn connect(&self, port: u16, database: Option<&str>) -> Session {
        let mut client = self.program("mysql", "mariadb");
        client
            .args(["--batch", "--raw", "--skip-column-names", "--unbuffered", "--comments", "--skip-reconnect"])
            .args(["--default-character-set=utf8mb4", "--max-allowed-packet=256M", "--user=root", "--host=127.0.0.1"])
            .arg(if self.kind == Kind::Mariadb { "--skip-ssl" } else { "--ssl-mode=DISABLED" })
            .arg(format!("--port={port}"))
            .args(database);
        Session::open(client, |line| format!("SELECT '{line}';"))
    }

    /// Every table of the session's database, as a JSON object of rows by name. Names must need no escaping.
    pub fn dump(session: &mut Session) -> String {
        let columns = session.sql(
            "SELECT table_name, column_name FROM information_schema.columns
             WHERE table_schema = DATABASE() AND table_name IN (
                 SELECT table_name FROM information_schema.tables
                 WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE')",
        );
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for (table, column) in columns.lines().filter_map(|line| line.split_once('\t')) {
            tables.entry(table).or_default().push(format!("'{column}', `{column}`"));
        }
        let member = |(table, pairs): (&str, Vec<String>)| {
            let rows = session.sql(&format!("SELECT JSON_OBJECT({}) FROM `{table}`", pairs.join(", ")));
            format!("\"{table}\": [{}]", rows.replace('\n', ","))
        };
        format!("{{{}}}", tables.into_iter().map(member).collect::<Vec<_>>().join(","))
    }
}
