//! `tail`: a pipeline with its state in memory, nothing lasting on the server, and the `stdout` sink.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use super::{logging, signals};
use crate::config::{Config, Located, Location, Selection, Text};
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Arguments {
    /// Such as postgres://user@host/database or mysql://…; the password can also be in PGPASSWORD or MYSQL_PWD
    url: String,
    /// Only these tables, as a glob on schema.table
    #[arg(long, value_name = "GLOB")]
    table: Vec<String>,
    /// Not these tables
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// An existing PostgreSQL publication, for a user who does not own the tables
    #[arg(long, value_name = "NAME")]
    publication: Option<String>,
}

pub async fn execute(arguments: &Arguments) -> Result<()> {
    let stop = signals::stop_token(true)?;
    let format = if std::io::stdout().is_terminal() && logging::wants_colour() { "pretty" } else { "native" };
    let text = format!(
        "name = 'tail_{:016x}'\nsource = {{ url = '', start = 'latest' }}\nsink = {{ plugin = 'stdout', on-error = \
         'stop', timeout = '365days', config.format = '{format}' }}",
        fastrand::u64(..)
    );
    let mut config = Config::parse(&text, Path::new("tail"))?;
    let globs = |flag: &str, globs: &[String]| -> Vec<_> {
        globs.iter().map(|glob| Located { value: glob.clone(), at: Location(flag.into()) }).collect()
    };
    let source = &mut config.source;
    source.url = Located { value: Text::plain(&arguments.url), at: Location("tail".into()) };
    source.tables = Selection::new(&globs("--table", &arguments.table), &globs("--exclude", &arguments.exclude));
    (source.publication, source.ephemeral) = (arguments.publication.clone(), true);

    match Pipeline::load(config).await?.run(Arc::new(Store::in_memory()?), false, &stop).await {
        // As after `tailrace tail … | head`.
        Err(error) if error.message.contains("Broken pipe") => Ok(()),
        outcome => outcome,
    }
}
