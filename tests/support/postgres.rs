//! How PostgreSQL's own programs are run.

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader, PipeReader, Read, Write};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use super::process::isolated;
use super::servers_folder;

const NOBODY: u32 = 65534;

const SETTINGS: [&str; 8] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "wal_level=logical",
    "max_replication_slots=100",
    "max_wal_size=1GB",
    "shared_buffers=16MB",
    "fsync=off",
    "jit=off",
];

/// One installed version.
pub struct Postgres {
    prefix: PathBuf,
    /// Who runs the server, if not this user: PostgreSQL refuses root.
    user: Option<u32>,
}

impl Postgres {
    pub fn installed(major: u8) -> Self {
        let prefix = servers_folder().join(format!("pg{major}"));
        assert!(prefix.join("bin/postgres").exists(), "no server in {}: run `tests/setup pg{major}`", prefix.display());
        Self { prefix, user: rustix::process::geteuid().is_root().then_some(NOBODY) }
    }

    fn as_server_user(&self, program: impl AsRef<Path>, folder: &Path) -> Command {
        let mut command = isolated(program.as_ref());
        command.current_dir(folder).stdin(Stdio::null()).env("LC_ALL", "C");
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn hand_over(&self, path: &Path, mode: u32) {
        fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
        chown(path, self.user, self.user).unwrap();
    }

    pub fn write_private(&self, path: &Path, content: &str) {
        fs::write(path, content).unwrap();
        self.hand_over(path, 0o600);
    }

    /// Makes an empty folder a data folder with the database `shop`.
    pub fn initialise(&self, data: &Path) {
        self.hand_over(data, 0o700);
        let mut initdb = self.as_server_user(self.prefix.join("bin/initdb"), data);
        succeed(
            initdb.args(["-Upostgres", "-Atrust", "-EUTF8", "--no-locale", "--no-sync", "--wal-segsize=1"]).arg(data),
        );
        // Renaming a database, unlike adding one, leaves no more files to copy for each test.
        let script = r#"echo 'ALTER DATABASE postgres RENAME TO shop' | "$0" --single -F -D . template1"#;
        succeed(self.as_server_user("sh", data).args(["-c", script]).arg(self.prefix.join("bin/postgres")));
    }

    /// As `initialise`, in a fraction of the time. The template is kept with the installation.
    pub fn copy_template(&self, data: &Path) {
        static MAKING: Mutex<()> = Mutex::new(());
        let template = self.prefix.join("test-template");
        {
            let _turn = MAKING.lock().unwrap_or_else(PoisonError::into_inner);
            if !template.exists() {
                let draft = tempfile::tempdir_in(&self.prefix).unwrap();
                self.initialise(draft.path());
                // Another test process may have got there first, and its template is as good.
                fs::rename(draft.path(), &template).ok();
            }
        }
        self.hand_over(data, 0o700);
        succeed(self.as_server_user("cp", data).arg("-R").arg(template.join(".")).arg("."));
    }

    pub fn serve(&self, data: &Path, port: u16, settings: &[String]) -> Command {
        let mut command = self.as_server_user(self.prefix.join("bin/postgres"), data);
        command.arg("-D").arg(data).arg(format!("-p{port}"));
        let settings = SETTINGS.into_iter().chain(settings.iter().map(String::as_str));
        command.args(settings.map(|setting| format!("-c{setting}")));
        command
    }

    pub fn is_ready(data: &Path) -> bool {
        let lock_file = fs::read_to_string(data.join("postmaster.pid")).unwrap_or_default();
        lock_file.lines().nth(7).map(str::trim) == Some("ready")
    }

    pub fn connect(&self, url: &str) -> Session {
        let (output, writer) = std::io::pipe().unwrap();
        let psql = isolated(self.prefix.join("bin/psql"))
            .args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"])
            .arg(format!("{url}?sslmode=disable&gssencmode=disable&client_encoding=UTF8"))
            .env("PGOPTIONS", "-c client_min_messages=error")
            .stdin(Stdio::piped())
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn();
        Session { psql: psql.expect("psql starts"), output: BufReader::new(output) }
    }
}

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// One connection. Dropping it rolls back what is open.
pub struct Session {
    psql: Child,
    output: BufReader<PipeReader>,
}

impl Session {
    /// Runs statements and waits for their rows.
    #[track_caller]
    pub fn sql(&mut self, statements: &str) -> String {
        const END: &str = "-- end of the answer --";
        // If psql has exited, its output says why.
        writeln!(self.psql.stdin.as_mut().unwrap(), "{statements}\n;\n\\echo {END}").ok();
        let mut lines = Vec::new();
        for line in self.output.by_ref().lines() {
            match line.unwrap() {
                line if line == END => return lines.join("\n"),
                line => lines.push(line),
            }
        }
        panic!("{}\nin: {statements}", lines.join("\n"));
    }

    /// Every user table, as a JSON object of rows by name.
    pub fn dump(&mut self) -> String {
        let members = self.sql(
            r"SELECT format('SELECT %L || coalesce(jsonb_agg(whole.*), ''[]'')::text FROM %s whole',
                            to_json(concat(nullif(nspname, 'public') || '.', relname))::text || ':', c.oid::regclass)
              FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
              WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)' \gexec",
        );
        format!("{{{}}}", members.replace('\n', ","))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.psql.stdin = None;
        self.psql.wait().ok();
    }
}
