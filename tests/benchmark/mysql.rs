use std::process::Command;

use crate::source::Source;
use crate::support::{Kind, Pipeline, Server, servers_folder};

/// Without TLS, as on PostgreSQL.
const SETTINGS: [&str; 3] = ["innodb-buffer-pool-size=2G", "innodb-redo-log-capacity=1G", "tls-version="];

const SCHEMA: &str = "
    CREATE TABLE payments (
        id bigint PRIMARY KEY, account int, state varchar(12), email varchar(80), amount decimal(12, 2),
        attempts smallint, risk double, memo text, made datetime(6), settles date
    );
    CREATE TABLE disputes LIKE payments";

/// A row's values, from an expression for its id.
fn made_up(n: &str) -> String {
    format!(
        "{n}, {n} % 8191, 'pending', concat('payer', {n}, '@example.com'), {n} % 50000 / 100, {n} % 4, {n} / 8,
         concat('Invoice \"', md5({n}), '\", by card, in full'),
         TIMESTAMP '2026-05-01 00:00:00' + INTERVAL {n} * 1000001 MICROSECOND, '2026-05-03'"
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
            "{SCHEMA};
             SET cte_max_recursion_depth = {rows};
             INSERT INTO payments WITH RECURSIVE ids (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM ids WHERE n < {rows})
             SELECT {} FROM ids;
             ANALYZE TABLE payments;
             FLUSH BINARY LOGS",
            made_up("n")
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

    fn stream_floor(&self, place: &Pipeline) -> Command {
        let mut reader = self.client(place, "mysqlbinlog");
        reader.args(["--read-from-remote-server", "--to-last-log", &self.backlog]);
        reader
    }
}
