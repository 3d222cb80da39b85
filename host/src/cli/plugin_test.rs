//! `tailrace plugin test`.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, FromArgMatches};

use super::{logging, say};
use crate::author::test::{self, Case, Report, Target, counted};
use crate::error::{Error, Result};
use crate::plugin::{Candidate, Compiler};

#[derive(Args)]
pub struct Arguments {
    /// A project's folder, a .wasm file, or the name of a bundled plugin
    #[arg(default_value = ".")]
    plugin: String,
    /// Only this folder of tests/
    #[arg(long, value_name = "NAME", conflicts_with = "events")]
    case: Vec<String>,
    /// In place of the cases, these events or dead letters (- for standard input); --config then names a test.toml
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// What those events should give; without it, the output is printed
    #[arg(long, value_name = "FILE", requires = "events")]
    expected: Option<PathBuf>,
    /// Write the output as the expected one
    #[arg(long)]
    update: bool,
    #[command(flatten)]
    config: GivenConfig,
}

/// The global `--config`, without its default, which is a pipeline's.
struct GivenConfig(Option<PathBuf>);

impl FromArgMatches for GivenConfig {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_given = matches.value_source("config") == Some(ValueSource::CommandLine);
        Ok(Self(matches.get_one("config").filter(|_| is_given).cloned()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}

impl Args for GivenConfig {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

pub async fn execute(arguments: &Arguments) -> Result<()> {
    let Arguments { plugin, case, events, expected, update, config: GivenConfig(config) } = arguments;
    let target = Target::find(plugin)?;
    let cases = match events {
        Some(_) if *update && expected.is_none() => {
            return Err(Error::setup("`--update` needs `--expected FILE`, the file to write"));
        }
        Some(events) if *update && expected.as_deref().is_some_and(|expected| is_same_file(expected, events)) => {
            return Err(Error::setup("`--update` would write over the events; give `--expected` another file"));
        }
        Some(events) => {
            let (name, events) = (events.display().to_string(), events.clone());
            vec![Case { name, events, expected: expected.clone(), config: config.clone(), files: None }]
        }
        None if config.is_some() => {
            return Err(Error::setup("`--config` needs `--events`; a case takes its config from its own test.toml"));
        }
        None => target.cases(case)?,
    };
    let (candidate, mut failed) = (compile(&target.plugin)?, 0);
    for case in &cases {
        let report = test::run(&candidate, case, *update).await?;
        report.output.iter().for_each(say);
        // Where the output is printed, it stays a file of events.
        match case.expected {
            Some(_) => show(std::io::stdout(), case, &report),
            None => show(std::io::stderr(), case, &report),
        }
        failed += usize::from(report.has_failed);
    }
    match failed {
        0 => Ok(()),
        _ => Err(Error::failure(format!("{failed} of {} failed", counted(cases.len(), "case")))),
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// A Python or JavaScript plugin brings its interpreter along, which would look like a hang.
fn compile(plugin: &str) -> Result<Candidate> {
    let notice = tokio::spawn(async {
        tokio::time::sleep(Duration::from_secs(3)).await;
        tracing::info!("compiling the plugin to machine code, which is kept until its next build");
    });
    let candidate = Compiler::new().and_then(|compiler| Candidate::load(&compiler, plugin));
    notice.abort();
    candidate
}

fn show(mut out: impl Write + IsTerminal, case: &Case, report: &Report) {
    const RED: u8 = 31;
    const GREEN: u8 = 32;
    let has_colour = out.is_terminal() && logging::wants_colour();
    let paint = |text: &str, colour: u8| if has_colour { format!("\x1b[{colour}m{text}\x1b[0m") } else { text.into() };
    let verdict = if report.has_failed { paint("FAIL", RED) } else { paint("ok  ", GREEN) };
    let mut text = format!("{verdict} {}: {}\n", case.name, report.summary);
    for line in report.notes.iter().flat_map(|note| note.lines()) {
        // A plugin's text must not steer the terminal.
        let line = line.replace(|letter: char| letter.is_control() && letter != '\t', "\u{fffd}");
        let line = match line.as_bytes() {
            [b'-', ..] => paint(&line, RED),
            [b'+', ..] => paint(&line, GREEN),
            _ => line,
        };
        text.extend(["     ", &line, "\n"]);
    }
    out.write_all(text.as_bytes()).unwrap_or_default();
}
