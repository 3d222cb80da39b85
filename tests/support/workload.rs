//! Tables to capture, and seeded writers that keep changing them.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{Kind, Server};

/// How long a writer keeps its full pace. A snapshot of a table whose keys keep moving ends only once the stream has
/// caught up, which on an overloaded machine it otherwise never would.
const BRISK_FOR: Duration = Duration::from_secs(20);

/// A server whose one table is `items`, with the ids 1 to `rows`.
pub fn shop(rows: i64) -> Server {
    let db = Server::start();
    create_items(&db, rows);
    db
}

pub fn create_items(db: &Server, rows: i64) {
    db.sql("CREATE TABLE items (id int PRIMARY KEY, n int, note text)");
    insert(db, 1..=rows);
}

/// Adds `(id, 0, 'item ID')` to `items` for each id, in order and in one transaction.
pub fn insert(db: &Server, ids: RangeInclusive<i64>) {
    fill(db, "items", ids, |id| format!("{id}, 0, 'item {id}'"));
}

/// Adds a row with the values `row(i)` for each `i`, in one statement.
pub fn fill(db: &Server, table: &str, range: RangeInclusive<i64>, row: impl Fn(i64) -> String) {
    if !range.is_empty() {
        let rows: Vec<_> = range.map(|i| format!("({})", row(i))).collect();
        db.sql(&format!("INSERT INTO {table} VALUES {}", rows.join(",\n")));
    }
}

/// The kinds of table that a snapshot has to treat differently.
#[derive(Clone, Copy)]
pub enum Workload {
    /// `items`.
    Keyed,
    /// `visits`, in which many rows are alike.
    Keyless,
    /// `documents`, whose keys move while the log leaves their large values out.
    Toasted,
}

impl Workload {
    pub fn create(self, db: &Server, rows: i64) {
        match self {
            Self::Keyed => create_items(db, rows),
            Self::Keyless if db.kind().is_mysql() => {
                db.sql("CREATE TABLE visits (page int, n int)");
                fill(db, "visits", 1..=rows, |i| format!("{}, 0", i / 3));
            }
            Self::Toasted if db.kind().is_mysql() => {
                db.sql("CREATE TABLE documents (id int PRIMARY KEY, n int, body text)");
                fill(db, "documents", 1..=rows, |i| format!("{i}, 0, repeat('{i:031} ', 70)"));
            }
            Self::Keyless => drop(db.sql(&format!(
                "CREATE TABLE visits (page int, n int);
                 ALTER TABLE visits REPLICA IDENTITY FULL;
                 INSERT INTO visits SELECT i / 3, 0 FROM generate_series(1, {rows}) i"
            ))),
            Self::Toasted => drop(db.sql(&format!(
                "CREATE TABLE documents (id int PRIMARY KEY, n int, body text);
                 ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
                 INSERT INTO documents SELECT i, 0, repeat(md5(i::text), 70) FROM generate_series(1, {rows}) i"
            ))),
        }
    }

    /// Keys stay within 1 to `rows`, so rows move both into ranges that a snapshot has read and out of them.
    pub fn statements(self, kind: Kind, rng: &mut Rng, rows: i64) -> String {
        let [a, b, c, d] = [(); 4].map(|()| rng.i64(1..=rows));
        let (ignore, on_conflict) = if kind.is_mysql() { ("IGNORE", "") } else { ("", "ON CONFLICT DO NOTHING") };
        let keyed = |table: &str, value: &str| {
            format!(
                "UPDATE {table} SET n = n + 1 WHERE id IN ({a}, {a} + 1);
                 DELETE FROM {table} WHERE id = {b};
                 UPDATE {table} SET id = {b} WHERE id = {c};
                 INSERT {ignore} INTO {table} VALUES ({d}, 0, {value}) {on_conflict};"
            )
        };
        match self {
            Self::Keyed => keyed("items", &format!("'new {a}'")),
            Self::Toasted if kind.is_mysql() => keyed("documents", &format!("repeat('{a:015} {d:015} ', 70)")),
            Self::Keyless if kind.is_mysql() => format!(
                "UPDATE visits SET n = n + 1 WHERE page = {a} DIV 3;
                 DELETE FROM visits WHERE page = {b} DIV 3 LIMIT 1;
                 INSERT INTO visits VALUES ({c} DIV 3, 0);"
            ),
            Self::Toasted => keyed("documents", &format!("repeat(md5('{a} {d}'), 70)")),
            Self::Keyless => format!(
                "UPDATE visits SET n = n + 1 WHERE page = {a} / 3;
                 DELETE FROM visits WHERE ctid = (SELECT min(ctid) FROM visits WHERE page = {b} / 3);
                 INSERT INTO visits VALUES ({c} / 3, 0);"
            ),
        }
    }

    /// Runs transactions on the table, and rolls some back, until the result is dropped.
    pub fn churn(self, db: &Server, rows: i64, seed: u64) -> Churn {
        let (mut session, mut rng, kind) = (db.session(), Rng::with_seed(seed), db.kind());
        if kind.is_mysql() && matches!(self, Self::Toasted) {
            session.sql("SET binlog_row_image = NOBLOB");
        }
        let done = Arc::new(AtomicBool::new(false));
        let (flag, began) = (done.clone(), Instant::now());
        let writer = thread::spawn(move || {
            while !flag.load(Ordering::Relaxed) {
                session.sql(&format!("BEGIN; {}", self.statements(kind, &mut rng, rows)));
                // Sets the pace, and does it here so that a transaction is open at almost any moment.
                thread::sleep(Duration::from_millis(5));
                session.sql(if rng.u8(..10) == 0 { "ROLLBACK" } else { "COMMIT" });
                if began.elapsed() > BRISK_FOR {
                    thread::sleep(Duration::from_millis(50));
                }
            }
        });
        Churn { done, writer: Some(writer) }
    }
}

pub struct Churn {
    done: Arc<AtomicBool>,
    writer: Option<JoinHandle<()>>,
}

impl Drop for Churn {
    fn drop(&mut self) {
        self.done.store(true, Ordering::Relaxed);
        let failed = self.writer.take().is_some_and(|writer| writer.join().is_err());
        assert!(!failed || thread::panicking(), "the application's writes failed");
    }
}
