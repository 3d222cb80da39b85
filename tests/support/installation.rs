//! The kinds of server, and where `tests/setup` has put each.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fmt, fs};

use rustix::process::getuid;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Kind {
    /// A major version.
    Postgres(u8),
    /// A release series without its dot: 57, 80 or 84.
    Mysql(u8),
    Mariadb,
}

impl Kind {
    pub const OLDEST: Self = Self::Postgres(14);
    pub const NEWEST: Self = Self::Postgres(18);
    /// Every kind that writes a binlog.
    pub const MYSQL_FAMILY: [Self; 4] = [Self::Mysql(57), Self::Mysql(80), Self::Mysql(84), Self::Mariadb];

    /// Reads a name as `tests/setup` takes it.
    pub fn named(name: &str) -> Self {
        let mut kinds = (14..=18).map(Self::Postgres).chain(Self::MYSQL_FAMILY);
        kinds.find(|kind| kind.to_string() == name).unwrap_or_else(|| panic!("{name} is no kind of server"))
    }

    /// MariaDB counts as MySQL.
    pub fn is_mysql(self) -> bool {
        !matches!(self, Self::Postgres(_))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Postgres(major) => write!(f, "pg{major}"),
            Self::Mysql(series) => write!(f, "mysql{series}"),
            Self::Mariadb => f.write_str("mariadb"),
        }
    }
}

/// Where `tests/setup` installs servers.
pub fn servers_folder() -> PathBuf {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let default = || set("TMPDIR").unwrap_or("/tmp".into()).join(format!("tailrace-servers-{}", getuid().as_raw()));
    set("TAILRACE_SERVERS").unwrap_or_else(default)
}

/// The folder whose `bin` has this kind's programs.
pub fn installed(kind: impl fmt::Display) -> PathBuf {
    let prefix = servers_folder().join(kind.to_string());
    assert!(prefix.join(".installed").exists(), "no server in {}: run `tests/setup {kind}`", prefix.display());
    prefix
}

/// A data folder to copy, which is kept with the installation. `initialise` fills it the first time.
pub fn template(prefix: &Path, initialise: impl FnOnce(&Path)) -> PathBuf {
    static MAKING: Mutex<()> = Mutex::new(());
    let template = prefix.join("test-template");
    let _turn = MAKING.lock().unwrap_or_else(PoisonError::into_inner);
    if !template.exists() {
        let draft = tempfile::tempdir_in(prefix).unwrap();
        initialise(draft.path());
        // Another test process may have got there first, and its template is as good.
        fs::rename(draft.path(), &template).ok();
    }
    template
}
