//! `tailrace plugin inspect` and `tailrace plugin list`.

use std::path::Path;

use bytesize::ByteSize;
use serde_json::{Value, json};

use super::say;
use crate::author::build::OUTPUT;
use crate::author::keys::{self, Key};
use crate::config::Allow;
use crate::error::{Error, Result};
use crate::plugin::Inspection;

/// Each bundled plugin's name, kind and purpose.
pub const BUNDLED: &[[&str; 3]] = include!(concat!(env!("OUT_DIR"), "/listed.rs"));

#[derive(clap::Args)]
pub struct Arguments {
    /// A project's folder, a .wasm file, a bundled plugin's name, or an https:// or oci:// URL
    #[arg(default_value = ".")]
    plugin: String,
    /// Show the access that it asks for with this config, such as 'url = "https://example.com"'
    #[arg(long, value_name = "TOML")]
    with: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn list(as_json: bool) {
    for [name, kind, purpose] in BUNDLED {
        match as_json {
            true => say(json!({ "name": name, "kind": kind, "description": purpose })),
            false => say(format_args!("{name:10}{kind:11}{purpose}")),
        }
    }
}

pub async fn inspect(Arguments { plugin, with, json }: &Arguments) -> Result<()> {
    let settings = with
        .as_deref()
        .map(str::trim)
        .map(|all| all.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(all));
    let found = Inspection::of(&component(plugin)?, settings, "--with").await?;
    let (name, version) = found.about.identity.rsplit_once(' ').unwrap_or_default();
    let fullest = found.configured.as_ref().unwrap_or(&found.about);
    let traits = [
        ("keeps-state", fullest.keeps_state),
        ("makes-tables", fullest.makes_tables),
        ("hides-values", fullest.hides_values),
    ];
    let traits: Vec<&str> = traits.into_iter().filter_map(|(word, holds)| holds.then_some(word)).collect();
    if *json {
        let access = found.configured.as_ref().map(|about| {
            let Allow { dirs, http, net, env, stdout, aws } = &about.needs;
            json!({ "dirs": dirs, "http": http, "net": net, "env": env, "stdout": stdout, "aws": aws })
        });
        say(json!({
            "name": name, "version": version, "kind": found.role.name(), "interface": found.interface,
            "sha256": found.sha256, "bytes": found.bytes, "declares": traits, "access": access,
            "config_schema": found.about.schema,
        }));
        return Ok(());
    }
    field("name", name);
    field("version", version);
    field("kind", found.role.name());
    field("interface", &found.interface);
    field("sha256", &found.sha256);
    field("size", &ByteSize(found.bytes as u64).to_string());
    if !traits.is_empty() {
        field("declares", &traits.join(", "));
    }
    let keys = keys::of(&found.about.schema);
    field("access", &access(&found, with.is_none() && !keys.is_empty()));
    show_keys(&keys, &found.about.schema);
    Ok(())
}

/// A bundled name wins over a folder of that name, as in a pipeline.
fn component(plugin: &str) -> Result<String> {
    let path = Path::new(plugin);
    if BUNDLED.iter().any(|[name, ..]| *name == plugin) || !path.exists() {
        return Ok(plugin.into());
    }
    let file = if path.is_dir() { path.join(OUTPUT) } else { path.into() };
    if !file.exists() {
        return Err(Error::setup(format!(
            "there is no {}. Run `tailrace plugin build` in a project, or name a .wasm file or a bundled plugin",
            file.display()
        )));
    }
    let file = file.to_string_lossy();
    Ok(if file.contains('/') { file.into() } else { format!("./{file}") })
}

fn access(found: &Inspection, may_differ: bool) -> String {
    const HOW: &str = "--with 'KEY = \"VALUE\", …'";
    let Some(about) = &found.configured else { return format!("depends on its config; give one as {HOW}") };
    let mut lines = vec![if about.needs == Allow::default() { "none".into() } else { about.needs.to_string() }];
    let files = ["ca", "cert", "key"].into_iter().zip(&about.tls);
    let files: Vec<String> =
        files.filter_map(|(key, file)| Some(format!("{key} = {}", json!(file.as_ref()?)))).collect();
    lines.extend((!files.is_empty()).then(|| format!("tls = {{ {} }}", files.join(", "))));
    lines.join(", ")
        + &if may_differ { format!(" (with an empty config; try another as {HOW})") } else { String::new() }
}

fn show_keys(keys: &[Key], schema: &Value) {
    if keys.is_empty() {
        return field("config", if schema.is_null() { "not described" } else { "none" });
    }
    say("config");
    let width = keys.iter().map(|key| key.name.chars().count()).max().unwrap_or_default().min(30);
    for Key { name, form, description } in keys {
        say(printable(&format!("  {name:width$}  {form}")));
        if !description.is_empty() {
            say(printable(&format!("  {:width$}    {description}", "")));
        }
    }
}

fn field(name: &str, value: &str) {
    say(printable(&format!("{name:11}{value}")));
}

/// The text is a stranger's, and must not steer the terminal or pass for a line of this report.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ").trim_end().into()
}
