//! `tailrace plugin`. None of its commands reads a pipeline's config.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{plugin_inspect, plugin_test, say};
use crate::author::{Language, build, new};
use crate::config::Role;
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a project, with the SDK, a working example and a test
    New {
        /// The folder to make. The plugin takes its name
        name: PathBuf,
        #[arg(long, value_parser = kinds())]
        kind: Role,
        #[arg(long)]
        lang: Language,
    },
    /// Build a project into its plugin.wasm
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Run a plugin on events from a file, and compare its output with what is expected
    Test(plugin_test::Arguments),
    /// Show a plugin's kind, version and config keys, and the access that it asks for
    Inspect(plugin_inspect::Arguments),
    /// List the bundled plugins
    List {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
}

fn kinds() -> impl TypedValueParser<Value = Role> {
    let names = [Role::Transform, Role::Sink].map(Role::name);
    PossibleValuesParser::new(names).map(|name| if name == Role::Sink.name() { Role::Sink } else { Role::Transform })
}

pub async fn execute(command: &Command) -> Result<()> {
    match command {
        Command::New { name, kind, lang } => create(name, *kind, *lang),
        Command::Build { folder } => {
            build::build(folder).await?;
            say(format_args!("Built {}", folder.join(build::OUTPUT).display()));
            Ok(())
        }
        Command::Test(arguments) => plugin_test::execute(arguments).await,
        Command::Inspect(arguments) => plugin_inspect::inspect(arguments).await,
        Command::List { json } => {
            plugin_inspect::list(*json);
            Ok(())
        }
    }
}

fn create(folder: &Path, kind: Role, language: Language) -> Result<()> {
    new::create(folder, kind, language)?;
    let source = folder.join(language.source());
    say(format_args!("Made a {}, whose code is in {}. Next:\n", kind.name(), source.display()));
    if folder != Path::new(".") {
        say(format_args!("  cd {}", for_shell(&folder.to_string_lossy())));
    }
    say("  tailrace plugin build\n  tailrace plugin test");
    Ok(())
}

fn for_shell(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
