//! Times tailrace beside the server's own client and Debezium, on the same rows in one run. docs/performance.md has the
//! method.
//!
//! `cargo bench --bench benchmark -- [ROWS] [--without-debezium]`

mod debezium;
mod measure;
#[path = "../support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::fs::File;

use self::debezium::Debezium;
use self::measure::{Cost, measure};
use self::support::{Kind, OUTPUT, Pipeline, Server, servers_folder};

const SCHEMA: &str = "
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

/// Transactions of ten changes each, which go back and forth between the tables.
fn backlog(rows: usize) -> String {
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

fn main() {
    let rows = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000_usize).next_multiple_of(10);
    let db = Server::with(Kind::NEWEST, &["shared_buffers=1GB", "max_wal_size=8GB"]);
    db.sql(&format!("{SCHEMA}; INSERT INTO payments SELECT * FROM made_up(1, {rows}); VACUUM ANALYZE"));
    db.sql(
        "CREATE PUBLICATION floor FOR ALL TABLES; SELECT FROM pg_create_logical_replication_slot('floor', 'pgoutput')",
    );

    let mut pipeline = Pipeline::new(&db);
    pipeline
        .transforms("[[transform]]\nplugin = 'mask'\nconfig.columns = ['public.*.email']")
        .command(&["check"])
        .succeeds();
    let debezium = (!std::env::args().any(|word| word == "--without-debezium")).then(|| Debezium::new(&db));
    let client = |program: &str| pipeline.program(servers_folder().join("pg18/bin").join(program));
    let copied = pipeline.path("floor");

    println!("{:20}{:>10}{:>10}{:>8}{:>10}", "", "rows/s", "of floor", "CPU s", "peak MiB");
    for work in ["snapshot", "stream"] {
        let mut floor = client(if work == "snapshot" { "psql" } else { "pg_recvlogical" });
        if work == "snapshot" {
            floor.args(["--no-psqlrc", "--command=COPY payments TO STDOUT"]);
        } else {
            db.sql(&backlog(rows));
            floor.args([
                "--start",
                "--slot=floor",
                "--file=-",
                "--fsync-interval=0",
                "-oproto_version=1",
                "-opublication_names=floor",
            ]);
            floor.arg(format!("--endpos={}", db.sql("SELECT pg_current_wal_lsn()")));
        }
        let floor = measure(floor.args(["--dbname", &db.url()]).stdout(File::create(&copied).unwrap()), &copied, None);
        let report = |name: &str, cost: &Cost| {
            let (rate, share) = (rows as f64 / cost.seconds, floor.seconds / cost.seconds);
            println!("{work:10}{name:10}{rate:10.0}{share:10.2}{:8.2}{:10}", cost.cpu_seconds, cost.peak_mib);
        };
        report("floor", &floor);

        let (mut run, output) = (pipeline.program(env!("CARGO_BIN_EXE_tailrace")), pipeline.path(OUTPUT));
        report("tailrace", &measure(run.args(["run", "--until-caught-up", "--log-level=error"]), &output, None));
        let is_masked_row = |line: &String| !line.contains(r#""op":"schema""#) && !line.contains("@example.com");
        let lines = std::io::BufRead::lines(std::io::BufReader::new(File::open(&output).unwrap()));
        assert_eq!(lines.map(Result::unwrap).filter(is_masked_row).count(), rows);
        std::fs::remove_file(output).unwrap();

        if let Some(debezium) = &debezium {
            report("debezium", &debezium.measure(rows));
        }
    }
}
