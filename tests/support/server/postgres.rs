//! What tests ask only of a PostgreSQL server. Slots wait for every open transaction on one, so tests share none.

use super::{Programs, Server};
use crate::support::postgres::Postgres;
use crate::support::{Kind, wait_until};

impl Server {
    /// The newest PostgreSQL, set up for capture, with an empty database `shop`.
    pub fn start() -> Self {
        Self::with(Kind::NEWEST, &[])
    }

    /// A server with a system identifier of its own. The others are copies of one template, and share theirs.
    pub fn unrelated() -> Self {
        let mut server = Self::without_data(Kind::NEWEST, &[]);
        server.postgres().initialise(server.folder.path());
        server.recover();
        server
    }

    /// A new server that replays this one's log, and answers queries meanwhile.
    pub fn standby(&self, settings: &[&str]) -> Self {
        let mut standby = Self::without_data(self.kind, settings);
        standby.postgres().copy_primary(standby.folder.path(), &self.url());
        standby.recover();
        standby
    }

    /// Waits until this standby shows all that `primary` has committed.
    pub fn await_replay_of(&self, primary: &Self) {
        let head = primary.sql("SELECT pg_current_wal_flush_lsn()");
        wait_until("the standby has caught up", || self.holds(&format!("pg_last_wal_replay_lsn() >= '{head}'")));
    }

    fn postgres(&self) -> &Postgres {
        let Programs::Postgres(programs) = &self.programs else { panic!("{} is not PostgreSQL", self.kind) };
        programs
    }

    /// Creates a database, which `url` and `sql` mean from then on.
    pub fn switch_to_new_database(&mut self, name: &str, options: &str) {
        self.sql(&format!("CREATE DATABASE {name} TEMPLATE template0 {options}"));
        self.switch_to_database(name);
    }

    /// By its name in a URL.
    pub fn switch_to_database(&mut self, name: &str) {
        self.database = name.into();
    }

    /// Writes a file that only the server can read into its data folder.
    pub fn write_file(&self, name: &str, content: &str) {
        self.postgres().write_private(&self.folder.join(name), content);
    }

    /// Restarts the server so that all but the superuser log in by this `pg_hba.conf` connection type and method.
    pub fn require_login(&mut self, connection: &str, method: &str) {
        let rules = format!("host all postgres 127.0.0.1/32 trust\n{connection} all all 127.0.0.1/32 {method}\n");
        self.write_file("pg_hba.conf", &rules);
        self.restart();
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
}
