use std::ops::RangeInclusive;
use std::process::Command;

use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use crate::source::{Source, Writer};
use crate::support::{Kind, Pipeline, Server, servers_folder};

const SETTINGS: [&str; 6] = [
    "innodb-buffer-pool-size=2G",
    "innodb-redo-log-capacity=1G",
    // Without TLS, as on PostgreSQL.
    "tls-version=",
    // Room for 5,000 tables.
    "table-definition-cache=6000",
    "table-open-cache=6000",
    "table-open-cache-instances=1",
];

const COLUMNS: &str = "
    id bigint PRIMARY KEY, account int, state varchar(12), email varchar(80), amount decimal(12, 2),
    attempts smallint, risk double, memo text, made datetime(6), settles date";

/// A row's values, from an expression for its id.
fn made_up(n: &str) -> String {
    format!(
        "{n}, {n} % 8191, 'pending', concat('payer', {n}, '@example.com'), {n} % 50000 / 100, {n} % 4, {n} / 8,
         concat('Invoice \"', md5({n}), '\", by card, in full'),
         TIMESTAMP '2026-05-01 00:00:00' + INTERVAL {n} * 1000001 MICROSECOND, '2026-05-03'"
    )
}

/// See [`Source::insert_series`].
fn series(table: &str, values: &str, ids: RangeInclusive<usize>) -> String {
    let (low, high) = ids.into_inner();
    format!(
        "SET cte_max_recursion_depth = {high}, tmp_table_size = 1073741824;
         INSERT INTO {table} WITH RECURSIVE ids (n) AS (SELECT {low} UNION ALL SELECT n + 1 FROM ids WHERE n < {high})
         SELECT {values} FROM ids"
    )
}

pub struct Mysql {
    db: Server,
    /// The binlog with which the backlog starts.
    backlog: String,
}

impl Mysql {
    pub fn with_rows(rows: usize) -> Self {
        let db = Server::with(Kind::Mysql(84), &SETTINGS);
        db.sql(&format!(
            "CREATE TABLE payments ({COLUMNS});
             CREATE TABLE disputes LIKE payments;
             SET sql_log_bin = 0;
             {};
             SET sql_log_bin = 1;
             ANALYZE TABLE payments;
             FLUSH BINARY LOGS",
            series("payments", &made_up("n"), 1..=rows)
        ));
        Self { backlog: db.log_end().0, db }
    }

    fn client(&self, place: &Pipeline, program: &str) -> Command {
        let mut client = place.program(servers_folder().join(format!("{}/bin/{program}", self.db.kind())));
        client.args(["--no-defaults", "--user=root", "--host=127.0.0.1", "--ssl-mode=DISABLED"]);
        client.arg(format!("--port={}", self.db.port()));
        client
    }
}

impl Source for Mysql {
    fn db(&self) -> &Server {
        &self.db
    }

    fn connector(&self) -> &'static str {
        include_str!("mysql.properties")
    }

    fn snapshot_floor(&self, place: &Pipeline) -> Command {
        let mut mysql = self.client(place, "mysql");
        mysql.args(["--batch", "--quick", "--execute=SELECT * FROM shop.payments"]);
        mysql
    }

    fn write_backlog(&self, rows: usize) {
        let values = |first: usize, count: usize| {
            let ids = (first..first + count).map(|offset| format!("(n + {offset})"));
            ids.map(|id| format!("({})", made_up(&id))).collect::<Vec<_>>().join(", ")
        };
        let (payments, disputes) = (values(rows, 4), values(0, 2));
        self.db.sql(&format!(
            "DELIMITER //
             CREATE PROCEDURE backlog(n bigint) WHILE n < {rows} DO
                 START TRANSACTION;
                 INSERT INTO payments VALUES {payments};
                 INSERT INTO disputes VALUES {disputes};
                 UPDATE payments SET state = 'settled' WHERE id BETWEEN n AND n + 2;
                 DELETE FROM payments WHERE id = n + 3;
                 COMMIT;
                 SET n = n + 10;
             END WHILE //
             DELIMITER ;
             CALL backlog(1)"
        ));
    }

    fn stream_floor(&self, place: &Pipeline, _: usize) -> Command {
        let mut reader = self.client(place, "mysqlbinlog");
        reader.args(["--read-from-remote-server", "--to-last-log", &self.backlog]);
        reader
    }

    fn ordinary_table(&self, name: &str) -> String {
        // Making a file for each table would take most of the time.
        format!("CREATE TABLE {name} ({COLUMNS}) TABLESPACE innodb_system")
    }

    fn insert_series(&self, table: &str, values: &str, ids: RangeInclusive<usize>) {
        self.db.sql(&series(table, values, ids));
    }

    fn settle(&self, tables: &str) {
        self.db.sql(&format!("ANALYZE LOCAL TABLE {tables}"));
    }

    fn writer(&self) -> Writer {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut connection = runtime.block_on(Conn::from_url(self.db.url() + "?prefer_socket=false")).unwrap();
        Box::new(move |statement: &str| runtime.block_on(connection.query_drop(statement)).unwrap())
    }
}
