//! The config's JSON Schema, for editors.
//!
//! It must never refuse a config that runs, so it allows all that the reader does: a variable in any string, a number
//! or a switch as a string, a keyword in any letter case, and a bare value for a list of one.

use serde_json::{Map, Value, json};

use super::Role;

const VARIABLE: &str = r"\$\{";

/// A bundled plugin, with the schema that it gives of its own config.
pub struct Bundled {
    pub name: &'static str,
    pub role: Role,
    pub schema: Value,
}

type Key = (&'static str, &'static str, Value);

pub fn schema(bundled: &[Bundled]) -> Value {
    let letters = [("max-size", "The most that dead letters take in the state file. Default: 256MiB", size())];
    let http = [("listen", "An IP address and a port, such as 127.0.0.1:9464", text())];
    let name = json!({ "type": "string", "pattern": format!("^[A-Za-z0-9_-]{{1,54}}$|{VARIABLE}") });
    let keys = [
        ("name", "Names the slot, the publication and the state file", name),
        ("state", "The state file. Default: NAME.redb", text()),
        ("source", "Where changes come from", source()),
        ("transform", "They run in the order written", list(json!({ "$ref": "#/definitions/transform" }))),
        ("sink", "Each gets the output of the last transform", list(json!({ "$ref": "#/definitions/sink" }))),
        ("dead-letters", "The rows that plugins have refused", table(&[], letters)),
        ("http", "Serves the metrics, the probes and the status page", table(&["listen"], http)),
    ];
    let mut schema = table(&["name", "source", "sink"], keys);
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "A tailrace pipeline".into();
    schema["definitions"] =
        json!({ "transform": plugin(Role::Transform, bundled), "sink": plugin(Role::Sink, bundled) });
    schema
}

fn source() -> Value {
    let position = json!({ "type": ["object", "string"], "pattern": "[{/]" });
    let start = json!({ "anyOf": [keyword(&["initial", "snapshot", "latest", "earliest"]), position] });
    let snapshot = [
        ("workers", "Connections that read at once. Default: 2", number(1, 64)),
        ("chunk-rows", "The most rows in a key range. Default: 50000", number(1, 1_000_000_000)),
        ("max-rate", "Rows a second. Default: no limit", number(1, 1_000_000_000)),
    ];
    let keys = [
        ("url", "postgres://user@host/database, mysql://…, or for a worker kafka://brokers/topic", text()),
        ("password", "In place of the URL's, such as ${file:password}", text()),
        ("tables", "Globs on schema.table. Default: every user table of the URL's database", list(text())),
        ("exclude", "Globs to leave out", list(text())),
        ("start", "Where an empty state starts: a keyword or a position. Default: initial", start),
        ("reset-version", "Raising it applies `start` again, once", number(0, i64::MAX as u64)),
        ("snapshot", "How tables are read", table(&[], snapshot)),
        ("publication", "PostgreSQL: someone else's publication, used as it is", text()),
        ("slot", "PostgreSQL: an existing slot to go on from", text()),
        ("reselect", "Fills omitted columns from the table. Default: false", switch()),
        ("on-error", "For a worker: what an unreadable message does. Default: stop", keyword(&["stop", "dead-letter"])),
    ];
    table(&["url"], keys)
}

fn plugin(role: Role, bundled: &[Bundled]) -> Value {
    let bundled = || bundled.iter().filter(move |plugin| plugin.role == role);
    let names: Vec<&str> = bundled().map(|plugin| plugin.name).collect();
    let location = json!({ "anyOf": [keyword(&names), { "type": "string", "pattern": "[/.]" }] });
    let allow = [
        ("dirs", "Folders to read and write", list(text())),
        ("http", "Servers for HTTP, as host or host:port", list(text())),
        ("net", "Servers for byte streams, Kafka and MySQL, as host:port", list(text())),
        ("env", "Environment variables, by name", list(text())),
        ("stdout", "The process's standard output", switch()),
        ("aws", "The process's AWS credentials", switch()),
    ];
    let tls = [
        ("ca", "A PEM file, in place of the system's roots", text()),
        ("cert", "The client's certificate", text()),
        ("key", "The client's key", text()),
    ];
    let on_error = keyword(&["retry", "stop", "dead-letter"]);
    let log_level = keyword(&["error", "warn", "info", "debug", "trace"]);
    let shared = [
        ("plugin", "A bundled name, the path of a .wasm file, an https:// URL or an oci:// reference", location),
        ("name", "For logs, and the key of its state and dead letters. Default: the plugin's", text()),
        ("config", "The plugin's own settings", json!({ "type": "object" })),
        ("sha256", "Refuses any other component. A URL needs it", text()),
        ("allow", "What it may reach. A bundled plugin is granted what its config names", table(&[], allow)),
        ("tls", "The files for its connections", table(&[], tls)),
        ("memory", "Default: 256MiB", size()),
        ("timeout", "For one call. Default: 5m", duration()),
        ("on-error", "Default: retry for a sink, stop for a transform", on_error),
        ("retry-for", "How long one failure is retried. Default: no end", duration()),
        ("log-level", "For its own lines; debug adds its requests. Default: the process's", log_level),
    ];
    let mut entry = table(&["plugin"], shared.into_iter().chain(own_keys(role)));
    let settings = |plugin: &Bundled| {
        json!({
            "if": { "required": ["plugin"], "properties": { "plugin": { "const": plugin.name } } },
            "then": { "properties": { "config": keys_of(&plugin.schema) } },
        })
    };
    entry["allOf"] = bundled().map(settings).collect();
    entry
}

fn own_keys(role: Role) -> Vec<Key> {
    let pace = [
        ("max-rows", "The most events in one flush. Default: no limit", number(1, u32::MAX.into())),
        ("rate", "Rows a second. Default: no limit", number(1, u32::MAX.into())),
    ];
    let flush = [
        ("interval", "The longest that a change waits for its flush. Default: the sink's own", duration()),
        ("bytes", "Flushes once this much is unflushed. Default: 64MiB", size()),
    ];
    let sink = [
        ("flush", "When it makes its changes durable", table(&[], [flush, pace.clone()].concat())),
        ("tables", "Globs on schema.table. Default: all", list(text())),
    ];
    match role {
        Role::Transform => vec![
            ("workers", "Instances that work at once. Default: 1", number(1, 1024)),
            ("capacity", "The most calls in flight. Default: twice `workers`", number(1, 65_536)),
        ],
        Role::Sink => [sink, pace].concat(),
    }
}

/// Of a plugin's schema, only the keys and what they are for. Its types are stricter than the plugin is.
fn keys_of(schema: &Value) -> Value {
    let describe = |(key, own): (&String, &Value)| {
        let notes = ["description", "default"].into_iter().filter_map(|note| Some((note, own.get(note)?.clone())));
        (key.clone(), Value::from_iter(notes))
    };
    let properties: Map<String, Value> = schema["properties"].as_object().into_iter().flatten().map(describe).collect();
    json!({ "properties": properties, "additionalProperties": schema["additionalProperties"] != false })
}

fn table(required: &[&str], keys: impl IntoIterator<Item = Key>) -> Value {
    let describe = |(key, description, mut schema): Key| {
        schema["description"] = description.into();
        (key, schema)
    };
    let properties: Value = keys.into_iter().map(describe).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn list(item: Value) -> Value {
    json!({ "if": { "type": "array" }, "then": { "items": item }, "else": item })
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn keyword(words: &[&str]) -> Value {
    let in_any_case = |letter: char| match letter.is_ascii_lowercase() {
        true => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        false => letter.into(),
    };
    let forms: Vec<String> = words.iter().map(|word| word.chars().map(in_any_case).collect()).collect();
    let pattern = format!(r"^\s*({})\s*$|{VARIABLE}", forms.join("|"));
    json!({ "anyOf": [{ "enum": words }, { "type": "string", "pattern": pattern }] })
}

fn switch() -> Value {
    json!({ "anyOf": [{ "type": "boolean" }, keyword(&["true", "false"])["anyOf"][1]] })
}

fn number(least: u64, most: u64) -> Value {
    let pattern = format!(r"^\s*\+?[0-9]+\s*$|{VARIABLE}");
    json!({ "type": ["integer", "string"], "minimum": least, "maximum": most, "pattern": pattern })
}

fn size() -> Value {
    json!({ "type": ["integer", "string"], "minimum": 1, "pattern": format!(r"^\s*[0-9.]|{VARIABLE}") })
}

fn duration() -> Value {
    json!({ "type": "string", "pattern": format!(r"^\s*[0-9]|{VARIABLE}") })
}
