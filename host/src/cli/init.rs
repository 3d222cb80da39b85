//! `init`: a first config, made to fit the database.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use wildmatch::WildMatch;

use super::say;
use crate::checkpoint::Saved;
use crate::config::{Config, Located, Location, Start, Text};
use crate::error::{Error, Result};
use crate::format::Context;
use crate::source::{self, Survey};

const TEMPLATE: &str = include_str!("init.toml");
const PUBLICATION: &str = "# Only a table's owner can publish it. For another user, `tailrace check` prints the SQL \
    that the owner must run.\n# publication = ";
/// How many tables the comment on `tables` gives as examples.
const LISTED: usize = 3;
const LONGEST_NAME: usize = 40;

pub async fn execute(file: &Path, url: &str) -> Result<()> {
    if fs::symlink_metadata(file).is_ok() {
        return Err(exists(file, "edit it, or name another with -c FILE"));
    }
    let url = url.trim();
    let (config, url, password) = read_url(file, url)?;
    let context = source::context(&config)?;
    let mut source = source::for_config(&config)?;
    let survey = source.survey(&Saved::default(), &Start::Initial).await.map(spare_others);
    source.close().await;

    let name = name_for(&context.database);
    let password_file = format!("{name}.password");
    let text = fill(&name, (&url, password.as_ref().map(|_| &*password_file)), &context, survey.as_ref().ok());
    let password_path = file.with_file_name(&password_file);
    if let Some(password) = &password {
        write_password(&password_path, password)?;
    }
    create(file, &text, 0o666).map_err(|cause| unwritable(file, &cause))?;

    say(format!("wrote {}", file.display()));
    if password.is_some() {
        say(format!("wrote the password to {}; keep that file out of version control", password_path.display()));
    }
    match &survey {
        Ok(survey) => survey.unfit.iter().for_each(|table| {
            tracing::warn!(
                "{table} can't be captured as it is, so it is in `exclude`; take it out, and `check` says why"
            );
        }),
        Err(error) => tracing::warn!("the config is not tested: {error}"),
    }
    let flag = if file == Path::new("tailrace.toml") { String::new() } else { format!(" -c {}", file.display()) };
    say(format!("next: `tailrace check{flag}` says what the server still needs, and `tailrace run{flag}` starts it"));
    Ok(())
}

/// A config to look at the server with, and the URL as the file is to have it, apart from its password.
fn read_url(file: &Path, url: &str) -> Result<(Config, String, Option<String>)> {
    let parse = |url: &str| {
        let text = format!("name = 'init'\nsource.url = {}\nsink.plugin = 'stdout'", quote(url));
        Config::parse(&text, &file.with_file_name("init"))
    };
    let is_reference = has_variable(url);
    let mut config = parse(if is_reference { url } else { "" })?;
    if !is_reference {
        config.source.url = Located { value: Text::plain(url), at: Location("init".into()) };
    }
    if !["postgres", "mysql", "mariadb"].contains(&&*source::kind(&config)) {
        return Err(Error::setup("the URL must begin with postgres://, postgresql://, mysql:// or mariadb://"));
    }
    source::for_config(&config)?;
    if is_reference {
        return Ok((config, url.into(), None));
    }
    let (public, password) = source::split_password(url).map_err(Error::setup)?;
    Ok((config, plain(&public), password))
}

/// As in `${DATABASE_URL}` or `postgres://app:${PASSWORD}@db/shop`, which the config is to have as they are. Within a
/// password, those marks are only text.
fn has_variable(url: &str) -> bool {
    let login = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).map(|(login, _)| login);
    match login.and_then(|login| login.split_once(':')) {
        _ if url.starts_with("${") => true,
        Some((_, password)) => password.starts_with("${") && password.ends_with('}'),
        None => url.contains("${") && source::split_password(url).is_ok_and(|(_, password)| password.is_none()),
    }
}

/// Globs have no escapes, so a name with a wildcard in it could exclude sound tables too. That one is left to `check`.
fn spare_others(mut survey: Survey) -> Survey {
    let names = survey.shapes.iter().map(ToString::to_string);
    let sound: Vec<String> = names.filter(|name| !survey.unfit.contains(name)).collect();
    survey
        .unfit
        .retain(|unfit| !unfit.contains(['*', '?']) || !sound.iter().any(|name| WildMatch::new(unfit).matches(name)));
    survey
}

/// The database's name, as far as a pipeline's can have it.
fn name_for(database: &str) -> String {
    let words: Vec<&str> = database.split(|letter: char| !letter.is_ascii_alphanumeric()).collect();
    let mut name = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").to_lowercase();
    name.truncate(LONGEST_NAME);
    if name.is_empty() { "pipeline".into() } else { name }
}

fn fill(name: &str, (url, password): (&str, Option<&str>), context: &Context, survey: Option<&Survey>) -> String {
    let list = |names: &[String]| names.iter().map(|name| quote(&plain(name))).collect::<Vec<_>>().join(", ");
    let (shapes, unfit) = survey.map(|survey| (&survey.shapes[..], &survey.unfit[..])).unwrap_or_default();
    let schema = match context.database.as_str() {
        _ if context.is_postgres => "public",
        "" => "database",
        database => database,
    };
    let found = shapes.iter().map(ToString::to_string).filter(|table| !unfit.contains(table));
    let mut tables: Vec<String> = found.take(LISTED).collect();
    tables.extend(tables.is_empty().then(|| format!("{schema}.*")));

    let value = |slot: &str| match slot {
        "name" => quote(name),
        "url" => quote(url),
        "password" => match password {
            Some(file) => format!("password = \"${{file:{file}}}\""),
            None => "# password = \"${DATABASE_PASSWORD}\"".into(),
        },
        "tables" => list(&tables),
        "exclude" if unfit.is_empty() => format!("# exclude = [{}]", list(&[format!("{schema}.audit_*")])),
        "exclude" => format!(
            "# These can't be captured as they are. Take one out, and `tailrace check` says what it needs.\nexclude = \
             [{}]",
            list(unfit)
        ),
        "publication" if context.is_postgres => format!("\n{PUBLICATION}\"tailrace_{name}\"\n"),
        "column" => list(&[format!("{schema}.customers.email")]),
        _ => String::new(),
    };
    // In one pass, since a value may have the marks in it.
    TEMPLATE
        .split("%%")
        .enumerate()
        .map(|(index, part)| if index % 2 == 1 { value(part) } else { part.into() })
        .collect()
}

/// So that nothing in it is taken for a variable.
fn plain(text: &str) -> String {
    text.replace("${", "$${")
}

/// A JSON string is a TOML string too, but for DEL.
fn quote(text: &str) -> String {
    serde_json::json!(text).to_string().replace('\u{7f}', "\\u007f")
}

fn write_password(path: &Path, password: &str) -> Result<()> {
    if password.ends_with(['\r', '\n']) {
        return Err(Error::setup("a file can't hold a password that ends in a line break; leave it out of the URL"));
    }
    let text = format!("{password}\n");
    match create(path, &text, 0o600) {
        Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => Err(unwritable(path, &cause)),
        Err(_) if !fs::read_to_string(path).is_ok_and(|found| found == text) => {
            Err(exists(path, "it has another password, so move it away"))
        }
        _ => Ok(()),
    }
}

fn create(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
}

fn exists(path: &Path, remedy: &str) -> Error {
    Error::setup(format!("{} exists already, and is left as it is; {remedy}", path.display()))
}

fn unwritable(path: &Path, cause: &io::Error) -> Error {
    Error::failure(format!("can't write {}: {cause}", path.display()))
}
