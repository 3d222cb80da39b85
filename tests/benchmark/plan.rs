//! What the command line asks for.

use std::collections::BTreeSet;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueEnum};

use crate::source::Database;
use crate::support::checkout;

const USAGE: &str = "cargo bench --bench benchmark -- [postgres|mysql] [WORK]... [OPTIONS]";

const WORKS: &str = "\
Works, by default:
  transforms    five that pass rows through, and one that rebuilds them, beside none
  race          a snapshot and a stream, beside the server's own client and Debezium
  latency       from a commit to the file, at 1,000 transactions a second, beside Debezium
  scale         a table and a transaction, beside those of a tenth of the size
  shapes        200 columns, values of 1 MB and 5,000 tables, beside an ordinary table
  start         from a warm start to the first row
  idle          a pipeline that has nothing to do
On request:
  instructions  what a row takes in each stage, counted by valgrind over 100,000 rows
  incremental   the stream beside a snapshot of 10 million rows
  lookup        one worker beside 64, with 500 rows each (PostgreSQL only)
  copy          the postgres sink beside a subscription (PostgreSQL only)
  fleet         50 quiet pipelines, or as many as --rows (PostgreSQL only)

TAILRACE names a binary to measure in place of this checkout's. Paths start at the repository's root.";

/// In the order in which they run.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, ValueEnum)]
pub enum Work {
    Transforms,
    Race,
    Latency,
    Scale,
    Shapes,
    Start,
    Idle,
    Instructions,
    Incremental,
    Lookup,
    Copy,
    Fleet,
}

impl Work {
    const DEFAULT: [Self; 7] =
        [Self::Transforms, Self::Race, Self::Latency, Self::Scale, Self::Shapes, Self::Start, Self::Idle];

    pub fn runs_on(self, database: Database) -> bool {
        database == Database::Postgres || !matches!(self, Self::Lookup | Self::Copy | Self::Fleet)
    }
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Parser)]
#[command(name = "benchmark", about = "Measures each goal", override_usage = USAGE, after_help = WORKS)]
struct Arguments {
    /// A database, or else both; and works, or else the default ones
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// The ordinary table's rows, by default a million. Other sizes follow it
    #[arg(long, value_name = "N")]
    rows: Option<NonZeroUsize>,
    /// Gives medians of this many runs, in race, scale, shapes and transforms
    // Each run takes replication slots, of which a server has 100.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=10))]
    runs: u8,
    /// Leaves out Debezium, which needs Java 17 and pip
    #[arg(long)]
    without_debezium: bool,
    /// Draws the race as an SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Cargo adds this.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}

pub struct Plan {
    pub databases: BTreeSet<Database>,
    pub works: BTreeSet<Work>,
    /// A multiple of ten, which is the size of a transaction in most works.
    pub rows: Option<usize>,
    pub runs: usize,
    pub with_debezium: bool,
    pub chart: Option<PathBuf>,
}

impl Plan {
    /// Exits with the usage if they are wrong.
    pub fn from_arguments() -> Self {
        let Arguments { words, rows, runs, without_debezium, chart, .. } = Arguments::parse();
        let (mut databases, mut works) = (BTreeSet::new(), BTreeSet::new());
        for word in &words {
            match (Database::from_str(word, false), Work::from_str(word, false)) {
                (Ok(database), _) => databases.insert(database),
                (_, Ok(work)) => works.insert(work),
                _ => refuse(&format!("`{word}` is neither a database nor a work\n\n{WORKS}")),
            };
        }
        if databases.is_empty() {
            databases.extend(Database::value_variants());
        }
        if works.is_empty() {
            works.extend(Work::DEFAULT);
        }
        if let Some(work) = works.iter().find(|work| !databases.iter().any(|&database| work.runs_on(database))) {
            refuse(&format!("`{work}` runs on PostgreSQL only"));
        }
        if chart.is_some() && !works.contains(&Work::Race) {
            refuse("--chart draws the race, so add `race`");
        }
        Self {
            databases,
            works,
            rows: rows.map(|rows| rows.get().next_multiple_of(10)),
            runs: runs.into(),
            with_debezium: !without_debezium,
            // Cargo runs this in the package's folder.
            chart: chart.map(|path| checkout("").join(path)),
        }
    }
}

fn refuse(fault: &str) -> ! {
    Arguments::command().error(ErrorKind::InvalidValue, fault).exit()
}
