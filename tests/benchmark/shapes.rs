//! Whether many columns, large values or many tables cost much more for each byte of output than an ordinary table.
//!
//! Each shape is loaded once, from `payments`. The load is the stream's backlog, and the snapshot reads its result.

use crate::report::{Goal, judge, judge_ratio, median};
use crate::source::{Database, Source};
use crate::subject::{self, PEAK_MIB};
use crate::support::Pipeline;

const NO_CLIFF: Goal = Goal::AtMost(2.0);

struct Shape {
    title: &'static str,
    /// Its tables have this name, and a number.
    name: &'static str,
    tables: usize,
    /// `None` for those of `payments`.
    columns: Option<String>,
    /// What is selected from `payments`.
    values: String,
    rows: usize,
    rows_per_transaction: usize,
    /// What docs/scaling.md allows on top of the ordinary peak.
    more_mib: f64,
}

struct Figures {
    nanoseconds_per_byte: f64,
    megabytes: f64,
    peak_mib: f64,
}

/// With a million `rows`, each shape has between 100 and 200 MB of output.
pub fn compare(database: Database, rows: usize, runs: usize) {
    let rows = rows * 3 / 10;
    let source = database.with_rows(rows);
    let ordinary = Shape::ordinary(rows).measure(&*source, runs);
    // The many tables come last, so that the others don't have them in their catalog.
    for shape in [Shape::wide(rows), Shape::large(rows, database), Shape::many(rows)] {
        let phases = ["stream", "snapshot"].into_iter().zip(shape.measure(&*source, runs)).zip(&ordinary);
        for ((phase, own), ordinary) in phases {
            let what = format!("{}, {phase}", shape.title);
            let times = [[own.nanoseconds_per_byte, ordinary.nanoseconds_per_byte]];
            judge_ratio(&format!("{what}, time"), &times, "ns a byte", 2, NO_CLIFF);
            let figures = format!("for {:.0} MB; the ordinary table's is {:.0} MiB", own.megabytes, ordinary.peak_mib);
            judge(&format!("{what}, peak"), &figures, own.peak_mib, "MiB", Goal::AtMost(PEAK_MIB + shape.more_mib));
        }
    }
}

/// Each takes the ordinary table's rows, and has as many as give about the same output.
impl Shape {
    fn ordinary(rows: usize) -> Self {
        let values = "*".into();
        Self {
            title: "ordinary",
            name: "ordinary",
            tables: 1,
            columns: None,
            values,
            rows,
            rows_per_transaction: 20,
            more_mib: 0.0,
        }
    }

    fn many(rows: usize) -> Self {
        Self { title: "5,000 tables", name: "many", tables: 5000, more_mib: 150.0, ..Self::ordinary(rows) }
    }

    fn wide(rows: usize) -> Self {
        let (mut columns, mut values) = ("id bigint PRIMARY KEY, email varchar(80)".to_owned(), "id, email".to_owned());
        let kinds = [("account", "int"), ("state", "varchar(12)"), ("amount", "decimal(12, 2)")];
        for (number, (name, kind)) in (3..=200).zip(kinds.into_iter().cycle()) {
            columns += &format!(", {name}{number} {kind}");
            values += &format!(", {name}");
        }
        Self { title: "200 columns", name: "wide", columns: Some(columns), values, ..Self::ordinary(rows.div_ceil(10)) }
    }

    fn large(rows: usize, database: Database) -> Self {
        let text = if database == Database::Mysql { "mediumtext" } else { "text" };
        Self {
            title: "1 MB values",
            name: "large",
            tables: 1,
            columns: Some(format!("id bigint PRIMARY KEY, email varchar(80), body {text}")),
            values: "id, email, repeat(md5(memo), 31250)".into(),
            rows: rows.div_ceil(2000),
            rows_per_transaction: 1,
            more_mib: 16.0,
        }
    }
}

impl Shape {
    /// The stream's figures and the snapshot's.
    fn measure(&self, source: &dyn Source, runs: usize) -> [Figures; 2] {
        let (db, glob) = (source.db(), format!("{}*", self.name));
        let tables: Vec<String> = (0..self.tables).map(|number| format!("{}{number}", self.name)).collect();
        let create = |table: &String| match &self.columns {
            Some(columns) => format!("CREATE TABLE {table} ({columns})"),
            None => source.ordinary_table(table),
        };
        db.sql(&tables.iter().map(create).collect::<Vec<_>>().join(";\n"));

        let streams: Vec<_> = (0..runs).map(|_| subject::masking_from_now(db, &glob)).collect();
        let insert = |(low, table): (usize, &String)| {
            let high = self.rows.min(low + self.rows_per_transaction - 1);
            format!("INSERT INTO {table} SELECT {} FROM payments WHERE id BETWEEN {low} AND {high}", self.values)
        };
        let transactions = (1..=self.rows).step_by(self.rows_per_transaction).zip(tables.iter().cycle());
        db.sql(&transactions.map(insert).collect::<Vec<_>>().join(";\n"));
        let stream = self.drain(&streams);

        source.settle(&tables.join(", "));
        let snapshots: Vec<_> = (0..runs).map(|_| subject::masking(db, &glob)).collect();
        [stream, self.drain(&snapshots)]
    }

    fn drain(&self, pipelines: &[Pipeline]) -> Figures {
        let runs: Vec<_> = pipelines.iter().map(|pipeline| subject::drain_masked(pipeline, self.rows)).collect();
        Figures {
            nanoseconds_per_byte: median(runs.iter().map(|(cost, output)| cost.seconds * 1e9 / output.bytes as f64)),
            megabytes: median(runs.iter().map(|(_, output)| output.bytes as f64 / 1e6)),
            peak_mib: median(runs.iter().map(|(cost, _)| cost.peak_mib)),
        }
    }
}
