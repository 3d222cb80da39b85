//! `tail`: a pipeline with its state in memory, nothing lasting on the server, and the `stdout` sink.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use super::{logging, signals, tail_sink};
use crate::config::{Config, Located, Location, Selection, Text};
use crate::control::Interest;
use crate::error::Result;
use crate::pipeline::Pipeline;
use crate::store::Store;

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("subject").args(["url", "sink"]).required(true))]
pub struct Arguments {
    /// Such as postgres://user@host/database or mysql://…; the password can also be in PGPASSWORD or MYSQL_PWD
    url: Option<String>,
    /// In place of a URL: this sink of the running pipeline, after the transforms
    #[arg(long, value_name = "NAME", conflicts_with = "publication")]
    sink: Option<String>,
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

pub async fn execute(arguments: &Arguments, config: &Path) -> Result<()> {
    let format = if std::io::stdout().is_terminal() && logging::wants_colour() { "pretty" } else { "native" };
    if let Some(sink) = arguments.sink.clone() {
        let (tables, exclude) = (arguments.table.clone(), arguments.exclude.clone());
        let interest = Interest { sink, format: format.into(), tables, exclude };
        return tail_sink::execute(&Config::load(config)?, &interest).await;
    }
    let stop = signals::stop_token(true)?;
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
    source.url = Located { value: Text::plain(arguments.url.clone().unwrap_or_default()), at: Location("tail".into()) };
    source.tables = Selection::new(&globs("--table", &arguments.table), &globs("--exclude", &arguments.exclude));
    (source.publication, source.ephemeral) = (arguments.publication.clone(), true);

    match Pipeline::load(config).await?.run(Arc::new(Store::in_memory()?), false, &stop).await {
        // As after `tailrace tail … | head`.
        Err(error) if error.message.contains("Broken pipe") => Ok(()),
        outcome => outcome,
    }
}
