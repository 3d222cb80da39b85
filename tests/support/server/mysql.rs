//! What tests ask only of a MySQL or MariaDB server. These take seconds to start, so tests share one where they can.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Programs, Server};
use crate::support::{Kind, Session, wait_until};

impl Server {
    /// A new, empty database on a server that other tests write to at the same time. A test that changes a global
    /// setting, prepares an XA transaction or removes a binlog needs [`Server::with`].
    pub fn shared(kind: Kind) -> Self {
        // These are never dropped. Their watchdogs clean up when the test process ends.
        static SERVERS: [OnceLock<Server>; 4] = [const { OnceLock::new() }; 4];
        static DATABASES: AtomicU32 = AtomicU32::new(1);
        let index = Kind::MYSQL_FAMILY.iter().position(|&other| other == kind).expect("PostgreSQL is not shared");
        let host = SERVERS[index].get_or_init(|| Self::with(kind, &[]));
        let database = format!("shop{}", DATABASES.fetch_add(1, Ordering::Relaxed));
        host.sql(&format!("CREATE DATABASE {database}"));
        Self {
            kind,
            programs: Programs::of(kind),
            settings: Vec::new(),
            port: host.port,
            database,
            shared: true,
            process: None,
            folder: host.folder.clone(),
        }
    }

    fn session_outside(&self) -> Session {
        let Programs::Mysql(programs) = &self.programs else { panic!("{} is not MySQL", self.kind) };
        programs.connect(self.port, None)
    }

    /// As `sql`, with no default database.
    #[track_caller]
    pub fn sql_outside(&self, statements: &str) -> String {
        self.session_outside().sql(statements)
    }

    /// A file in the data folder, such as a binlog.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The newest binlog's name and length.
    pub fn log_end(&self) -> (String, u64) {
        let status =
            self.sql(if self.kind == Kind::Mysql(84) { "SHOW BINARY LOG STATUS" } else { "SHOW MASTER STATUS" });
        let fields: Vec<_> = status.split('\t').collect();
        (fields[0].into(), fields[1].parse().unwrap())
    }

    /// The GTIDs of all that the server has logged, as it prints them.
    pub fn gtids(&self) -> String {
        let variable = if self.kind == Kind::Mariadb { "gtid_binlog_pos" } else { "gtid_executed" };
        self.sql(&format!("SELECT @@global.{variable}")).replace('\n', "")
    }

    /// Begins a new binlog and removes the others.
    pub fn purge_binlogs(&self) {
        self.sql("FLUSH BINARY LOGS");
        let purge = format!("PURGE BINARY LOGS TO '{}'; SHOW BINARY LOGS", self.log_end().0);
        wait_until("the old binlogs are gone", || {
            // The server keeps a file for a reader that has left, until it notices.
            self.cut_connections();
            self.sql(&purge).lines().count() == 1
        });
    }

    /// A new server that follows this one by GTID, from its first transaction, and logs what it applies.
    pub fn replica(&self) -> Self {
        self.replica_with(&[])
    }

    pub fn replica_with(&self, settings: &[&str]) -> Self {
        let (replica, port) = (Self::with(self.kind, settings), self.port);
        let (change, side, by_gtid) = match self.kind {
            Kind::Mariadb => ("MASTER", "MASTER", "MASTER_USE_GTID = slave_pos"),
            Kind::Mysql(57) => ("MASTER", "MASTER", "MASTER_AUTO_POSITION = 1"),
            _ => ("REPLICATION SOURCE", "SOURCE", "SOURCE_AUTO_POSITION = 1"),
        };
        replica.sql(&format!(
            "CHANGE {change} TO {side}_HOST = '127.0.0.1', {side}_PORT = {port}, {side}_USER = 'root', {by_gtid};
             START {}",
            replica.replica_keyword()
        ));
        replica
    }

    /// Waits until this replica has logged all that `primary` has.
    pub fn catch_up_with(&self, primary: &Self) {
        let gtids = primary.gtids();
        wait_until("the replica has caught up", || self.gtids() == gtids);
    }

    /// Makes this replica stop following, for good.
    pub fn promote(&self) {
        self.sql(&format!("STOP {0}; RESET {0} ALL", self.replica_keyword()));
    }

    fn replica_keyword(&self) -> &str {
        if self.kind == Kind::Mysql(57) { "SLAVE" } else { "REPLICA" }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.shared {
            // Or later pipelines would read its tables' shapes. A failed test may have left a transaction open.
            let statements = format!("SET lock_wait_timeout = 1; DROP DATABASE {}", self.database);
            self.session_outside().try_sql(&statements).ok();
        }
    }
}
