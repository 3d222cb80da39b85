//! PostgreSQL to PostgreSQL: the `postgres` sink beside `CREATE SUBSCRIPTION`, both on their defaults.
//!
//! They read one source, in turn. Each has a destination server of its own, so that neither inherits the other's warm
//! buffers or recycled log files.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::postgres::{SCHEMA, mixed_backlog};
use crate::subject::CATCH_UP;
use crate::support::{Kind, Pipeline, Server, Session, servers_folder, wait_until};

pub fn compare(rows: usize) {
    let race = Race::with_rows(rows);
    println!("{:18}{:>20}{:>18}{:>8}", "", "subscription rows/s", "tailrace rows/s", "ratio");
    let report = |work: &str, [subscription, tailrace]: [f64; 2]| {
        race.assert_equal_copies();
        let rate = |seconds| rows as f64 / seconds;
        println!("{work:18}{:20.0}{:18.0}{:8.2}", rate(subscription), rate(tailrace), subscription / tailrace);
    };
    let inserts = format!(
        "DO $$ BEGIN FOR n IN 1..{rows} BY 10 LOOP
            INSERT INTO payments SELECT * FROM made_up(2 * {rows} + n, 2 * {rows} + n + 9);
            COMMIT;
        END LOOP; END $$"
    );
    report("first copy", race.first_copy());
    report("backlog, inserts", race.backlog(&inserts, -1));
    report("backlog, mixed", race.backlog(&mixed_backlog(rows), -2));
}

struct Race {
    source: Server,
    subscriber: Server,
    destination: Server,
    pipeline: Pipeline,
}

/// Each contest gives the subscription's seconds and tailrace's, from the command that starts it.
impl Race {
    fn with_rows(rows: usize) -> Self {
        let [source, subscriber, destination] = [(); 3].map(|()| durable_server());
        source.sql(&format!(
            "{SCHEMA}; INSERT INTO payments SELECT * FROM made_up(1, {rows});
             INSERT INTO disputes SELECT * FROM made_up(0, 0); CREATE PUBLICATION rival FOR TABLE payments, disputes"
        ));
        subscriber.sql(SCHEMA);
        let mut pipeline = Pipeline::new(&source);
        pipeline.sinks(&format!("[[sink]]\nplugin = 'postgres'\nconfig.url = '{}'", destination.url()));
        // This compiles the plugin, as happens once for each installation.
        pipeline.command(&["check"]).succeeds();
        Self { source, subscriber, destination, pipeline }
    }

    fn first_copy(&self) -> [f64; 2] {
        let create = format!("CREATE SUBSCRIPTION rival CONNECTION '{}' PUBLICATION rival", self.source.url());
        let mut session = self.subscriber.session();
        let subscription = self.time(|| {
            session.sql(&create);
            // A table leaves these states in the transaction that commits its rows.
            poll(&mut session, "count(*) = 0 FROM pg_subscription_rel WHERE srsubstate IN ('i', 'd')");
        });
        wait_until("the tables are ready", || {
            self.subscriber.holds("every(srsubstate = 'r') FROM pg_subscription_rel")
        });
        self.pause_subscription();

        // Ranges arrive in any order, so no one row marks the end. The time includes the process's exit.
        let mut run = self.pipeline.tailrace(&CATCH_UP);
        let tailrace = self.time(|| assert!(run.status().unwrap().success()));
        let keys = "FROM pg_index WHERE indisprimary AND indrelid::regclass::text IN ('payments', 'disputes')";
        assert!(self.destination.holds(&format!("count(*) = 2 {keys}")), "the copy lacks a primary key");
        [subscription, tailrace]
    }

    /// Both commit in the source's order, so the dispute `last_id`, which ends the backlog, shows that all is there.
    fn backlog(&self, statements: &str, last_id: i64) -> [f64; 2] {
        self.advance_slots();
        let last = format!("INSERT INTO disputes SELECT * FROM made_up({last_id}, {last_id})");
        self.source.sql(&format!("SET synchronous_commit = off; {statements}; {last}"));
        let is_there = format!("EXISTS (SELECT FROM disputes WHERE id = {last_id})");

        let mut session = self.subscriber.session();
        let subscription = self.time(|| {
            session.sql("ALTER SUBSCRIPTION rival ENABLE");
            poll(&mut session, &is_there);
        });
        self.pause_subscription();

        let (mut session, mut run) = (self.destination.session(), None);
        let tailrace = self.time(|| {
            let run = run.insert(self.pipeline.spawn(&CATCH_UP));
            while session.sql(&format!("SELECT {is_there}")) != "t" {
                assert!(!run.stderr().contains("error"), "{}", run.stderr());
                thread::sleep(PAUSE);
            }
        });
        run.unwrap().wait().succeeds();
        [subscription, tailrace]
    }

    /// Starts from servers that have no vacuuming or writing left to do.
    fn time(&self, work: impl FnOnce()) -> f64 {
        for db in [&self.source, &self.subscriber, &self.destination] {
            db.sql("VACUUM ANALYZE; CHECKPOINT");
        }
        rustix::fs::sync();
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    }

    /// Decoding starts at a slot's `restart_lsn`, which lags. Without this, either might read the last backlog again.
    fn advance_slots(&self) {
        let head = self.source.sql("SELECT pg_current_wal_lsn()");
        self.subscriber.sql("ALTER SUBSCRIPTION rival ENABLE");
        let mut run = self.pipeline.start();
        run.wait_until("both slots have advanced", |_| {
            self.source.sql("SELECT pg_log_standby_snapshot(); UPDATE disputes SET attempts = attempts WHERE id = 0");
            self.source.holds(&format!("every(restart_lsn >= '{head}') FROM pg_replication_slots"))
        });
        run.stop();
        self.pause_subscription();
    }

    fn pause_subscription(&self) {
        self.subscriber.sql("ALTER SUBSCRIPTION rival DISABLE");
        self.source.await_idle_slots();
    }

    fn assert_equal_copies(&self) {
        for table in ["payments", "disputes"] {
            let digest =
                |db: &Server| db.sql(&format!("SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {table} t"));
            let expected = digest(&self.source);
            assert_eq!(digest(&self.subscriber), expected, "the subscription's {table}");
            assert_eq!(digest(&self.destination), expected, "tailrace's {table}");
        }
    }
}

/// Between two looks at a destination, each of which is one index probe on an open connection.
const PAUSE: Duration = Duration::from_millis(10);

fn poll(session: &mut Session, condition: &str) {
    let start = Instant::now();
    while session.sql(&format!("SELECT {condition}")) != "t" {
        assert!(start.elapsed() < Duration::from_secs(3600), "gave up waiting for {condition}");
        thread::sleep(PAUSE);
    }
}

/// The tests' servers never sync, and have log files of 1 MiB, of which each would cost several syncs here.
fn durable_server() -> Server {
    let mut db = Server::with(Kind::NEWEST, &["fsync=on", "shared_buffers=1GB", "max_wal_size=8GB"]);
    db.sql("CHECKPOINT");
    db.crash();
    let data = db.file(".");
    let owner = fs::metadata(&data).unwrap();
    let mut reset = Command::new(servers_folder().join(format!("{}/bin/pg_resetwal", db.kind())));
    reset.args(["--force", "--wal-segsize=16", "."]).current_dir(data).uid(owner.uid()).gid(owner.gid());
    let outcome = reset.output().unwrap();
    assert!(outcome.status.success(), "{}", String::from_utf8_lossy(&outcome.stderr));
    // `initdb` sized this for its small files.
    fs::write(db.file("postgresql.auto.conf"), "min_wal_size = 80MB\n").unwrap();
    db.recover();
    db
}
