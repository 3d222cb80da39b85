//! How PostgreSQL's own programs are run.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::installation::{installed, template};
use super::process::{isolated, succeed};
use super::{Kind, Session};

const NOBODY: u32 = 65534;

const SETTINGS: [&str; 7] = [
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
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
        let prefix = installed(Kind::Postgres(major));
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

    /// As `initialise`, in a fraction of the time.
    pub fn copy_template(&self, data: &Path) {
        let template = template(&self.prefix, |draft| self.initialise(draft));
        self.hand_over(data, 0o700);
        succeed(self.as_server_user("cp", data).arg("-R").arg(template.join(".")).arg("."));
    }

    /// Makes an empty folder the data folder of a standby, for which the primary at `url` keeps a slot.
    pub fn copy_primary(&self, data: &Path, url: &str) {
        self.hand_over(data, 0o700);
        let mut backup = self.as_server_user(self.prefix.join("bin/pg_basebackup"), data);
        backup.args(["--write-recovery-conf", "--create-slot", "--slot=standby", "--checkpoint=fast", "--no-sync"]);
        succeed(backup.arg(format!("--dbname={url}?sslmode=disable&gssencmode=disable")).arg("--pgdata").arg(data));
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
        let mut psql = isolated(self.prefix.join("bin/psql"));
        psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"])
            .arg(format!("{url}?sslmode=disable&gssencmode=disable&client_encoding=UTF8"))
            .env("PGOPTIONS", "-c client_min_messages=error");
        Session::open(psql, |line| format!("\\echo {line}"))
    }

    /// Every user table, as a JSON object of rows by name.
    pub fn dump(session: &mut Session) -> String {
        let members = session.sql(
            r"SELECT format('SELECT %L || coalesce(jsonb_agg(whole.*), ''[]'')::text FROM %s whole',
                            to_json(concat(nullif(nspname, 'public') || '.', relname))::text || ':', c.oid::regclass)
              FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
              WHERE relkind IN ('r', 'p') AND NOT relispartition AND nspname !~ '^(pg_|information_schema$)' \gexec",
        );
        format!("{{{}}}", members.replace('\n', ","))
    }
}
