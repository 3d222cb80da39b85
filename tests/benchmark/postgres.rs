use std::ops::RangeInclusive;
use std::process::Command;

use tokio_postgres::NoTls;

use crate::source::{Source, Writer};
use crate::support::{Kind, Pipeline, Server, servers_folder};

/// A vacuum would take a core from whichever contender it met. The locks are for 5,000 tables in one transaction.
const SETTINGS: [&str; 4] =
    ["shared_buffers=1GB", "max_wal_size=8GB", "autovacuum=off", "max_locks_per_transaction=256"];

pub const SCHEMA: &str = "
    CREATE TABLE payments (
        id int8 PRIMARY KEY, account int4, state varchar(12), email varchar(80), amount numeric(12, 2), attempts int2,
        risk float8, memo text, made timestamp, settles date
    );
    CREATE TABLE disputes (LIKE payments INCLUDING ALL);
    CREATE FUNCTION made_up(low int8, high int8) RETURNS SETOF payments LANGUAGE sql AS $$
        SELECT n, (n % 8191)::int4, 'pending'::varchar(12), format('payer%s@example.com', n)::varchar(80),
            (n % 50000 / 100.0)::numeric(12, 2), (n % 4)::int2, n / 8.0::float8,
            format('Invoice \"%s\", by card, in full', md5(n::text)), timestamp '2026-05-01' + n *
                interval '1.000001 s',
            date '2026-05-03'
        FROM generate_series(low, high) n
    $$";

/// See [`Source::write_backlog`].
pub fn mixed_backlog(rows: usize) -> String {
    format!(
        "DO $$ BEGIN FOR n IN 1..{rows} BY 10 LOOP
            INSERT INTO payments SELECT * FROM made_up({rows} + n, {rows} + n + 3);
            INSERT INTO disputes SELECT * FROM made_up(n, n + 1);
            UPDATE payments SET state = 'settled' WHERE id BETWEEN n AND n + 2;
            DELETE FROM payments WHERE id = n + 3;
            COMMIT;
        END LOOP; END $$"
    )
}

pub struct Postgres(Server);

impl Postgres {
    pub fn with_rows(rows: usize) -> Self {
        let db = Server::with(Kind::NEWEST, &SETTINGS);
        db.sql(&format!("{SCHEMA}; INSERT INTO payments SELECT * FROM made_up(1, {rows}); VACUUM ANALYZE"));
        Self(db)
    }

    fn client(&self, place: &Pipeline, program: &str) -> Command {
        let mut client = place.program(servers_folder().join(format!("{}/bin/{program}", self.0.kind())));
        client.args(["--dbname", &self.0.url()]);
        client
    }
}

impl Source for Postgres {
    fn db(&self) -> &Server {
        &self.0
    }

    fn connector(&self) -> &'static str {
        include_str!("postgres.properties")
    }

    fn snapshot_floor(&self, place: &Pipeline) -> Command {
        let mut psql = self.client(place, "psql");
        psql.args(["--no-psqlrc", "--command=COPY payments TO STDOUT"]);
        psql
    }

    fn write_backlog(&self, rows: usize) {
        self.0.sql("CREATE PUBLICATION floor FOR ALL TABLES");
        self.0.sql("SELECT FROM pg_create_logical_replication_slot('floor', 'pgoutput')");
        self.0.sql(&mixed_backlog(rows));
    }

    fn stream_floor(&self, place: &Pipeline, run: usize) -> Command {
        self.0.sql(&format!("SELECT FROM pg_copy_logical_replication_slot('floor', 'floor{run}')"));
        let mut reader = self.client(place, "pg_recvlogical");
        reader.args(["--start", &format!("--slot=floor{run}"), "--file=-", "--fsync-interval=0"]);
        reader.args(["-oproto_version=1", "-opublication_names=floor"]);
        reader.arg(format!("--endpos={}", self.0.sql("SELECT pg_current_wal_lsn()")));
        reader
    }

    fn ordinary_table(&self, name: &str) -> String {
        format!("CREATE TABLE {name} (LIKE payments INCLUDING ALL)")
    }

    fn insert_series(&self, table: &str, values: &str, ids: RangeInclusive<usize>) {
        let (low, high) = ids.into_inner();
        // In the select list, the series is not first stored whole.
        self.0.sql(&format!("INSERT INTO {table} SELECT {values} FROM (SELECT generate_series({low}, {high}) n) ids"));
    }

    fn settle(&self, tables: &str) {
        self.0.sql(&format!("VACUUM ANALYZE {tables}"));
    }

    fn writer(&self) -> Writer {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (client, connection) = runtime.block_on(tokio_postgres::connect(&self.0.url(), NoTls)).unwrap();
        runtime.spawn(connection);
        Box::new(move |statement: &str| runtime.block_on(client.batch_execute(statement)).unwrap())
    }
}
