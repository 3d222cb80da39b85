//! The config's JSON Schema says what the reader does.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Outcome, Run, Scratch, binary, checkout, isolated, program};

/// Each key that a table must have, as a dotted one.
const LEAST: [(&str, &str); 4] = [
    ("name", "'shop'"),
    ("source.url", "'postgres://localhost/shop'"),
    ("sink.plugin", "'stdout'"),
    ("transform.plugin", "'mask'"),
];

/// With no deadline, since on an empty cache it compiles every bundled plugin.
static SCHEMA: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let printed = tailrace().arg("schema").output().unwrap();
    assert!(printed.status.success(), "{}", String::from_utf8_lossy(&printed.stderr));
    printed.stdout
});

fn tailrace() -> Command {
    let mut command = isolated(binary());
    command.env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    command
}

struct Editor(Scratch);

impl Editor {
    fn new() -> (Self, Value) {
        let editor = Self(Scratch::default());
        fs::write(editor.0.join("schema.json"), &*SCHEMA).unwrap();
        (editor, serde_json::from_slice(&SCHEMA).unwrap())
    }

    /// Writes the least config with this key set too.
    fn write(&self, file: &str, key: &str, value: &str) -> PathBuf {
        let lines = LEAST.into_iter().filter(|(least, _)| *least != key).chain([(key, value)]);
        fs::write(self.0.join(file), lines.map(|(key, value)| format!("{key} = {value}\n")).collect::<String>())
            .unwrap();
        self.0.join(file)
    }

    /// What the reader makes of such a config. `status` reads all of it, and reaches no server.
    fn read(&self, key: &str, value: &str) -> Outcome {
        self.write("tailrace.toml", key, value);
        Run::spawn(tailrace().env("WORKERS", "4").current_dir(self.0.path()).arg("status")).wait()
    }

    fn validate(&self, files: &[PathBuf]) -> Outcome {
        let mut validator = isolated(program("linters", "check-jsonschema"));
        Run::spawn(validator.current_dir(self.0.path()).arg("--schemafile=schema.json").args(files)).wait()
    }

    /// The reader's messages give its keys, keywords and bounds.
    fn compare(&self, path: &str, table: &Value, definitions: &Value) {
        let listed = |refusal: Outcome, lead: &str| -> BTreeSet<String> {
            let text = refusal.fails(2, &[lead]).stderr;
            text.split_once(lead).unwrap().1.split(", not").next().unwrap().trim().split(", ").map(Into::into).collect()
        };
        let properties = table["properties"].as_object().unwrap();
        let keys = listed(self.read(&format!("{path}zzz"), "1"), "The keys here are ");
        assert_eq!(keys, properties.keys().cloned().collect(), "the keys of `{path}` in config/schema.rs");

        for (name, own) in properties {
            let (key, own) = (format!("{path}{name}"), definitions.get(name).unwrap_or(own));
            if own["additionalProperties"] == false {
                self.compare(&format!("{key}."), own, definitions);
            } else if own["maximum"].is_number() {
                self.read(&key, "-1").fails(2, &[&format!("from {} to {}\n", own["minimum"], own["maximum"])]);
            } else if let Some(words) = own["anyOf"][0]["enum"].as_array() {
                let words = words.iter().map(|word| word.as_str().unwrap().to_owned()).collect();
                assert_eq!(listed(self.read(&key, "'zzz'"), "must be one of "), words, "`{key}`");
            }
        }
    }
}

#[test]
fn it_has_the_readers_keys_keywords_and_bounds() {
    let (editor, schema) = Editor::new();
    editor.compare("", &schema, &schema["definitions"]);
}

#[test]
fn a_validator_takes_the_examples_and_every_form_that_the_reader_takes() {
    let (editor, _) = Editor::new();
    let forms = [
        ("source.start", "'LATEST'"),
        ("source.start", "{ lsn = '0/16B3748' }"),
        ("source.start", "'{\"lsn\":\"0/16B3748\"}'"),
        ("source.tables", "'public.*'"),
        ("source.reselect", "'True'"),
        ("source.snapshot.workers", "'4'"),
        ("transform.workers", "'${WORKERS}'"),
        ("transform.plugin", "'oci://ghcr.io/team/geo:1'"),
        ("transform.memory", "1048576"),
        ("sink.plugin", "'FILE'"),
        ("sink.on-error", "'${ON_ERROR:-stop}'"),
        ("sink.flush", "{ interval = '1m 30s', bytes = '1.5 MiB' }"),
    ];
    let examples = fs::read_dir(checkout("examples")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = examples.filter(|path| path.extension().is_some_and(|ending| ending == "toml")).collect();
    for (nth, (key, value)) in forms.into_iter().enumerate() {
        editor.read(key, value).succeeds();
        files.push(editor.write(&format!("{nth}.toml"), key, value));
    }
    editor.validate(&files).succeeds();
}

#[test]
fn a_validator_refuses_each_mistake_also_in_a_bundled_plugins_config() {
    let (editor, _) = Editor::new();
    let mistakes = [
        ("name", "'my shop'"),
        ("source.strat", "'latest'"),
        ("source.start", "'yesterday'"),
        ("source.tables", "[1]"),
        ("source.reselect", "'maybe'"),
        ("transform.plugin", "'file'"),
        ("transform.workers", "0"),
        ("transform.config.colums", "[]"),
        ("sink.workers", "2"),
        ("sink.timeout", "30"),
        ("http", "{}"),
    ];
    let files = mistakes.map(|(key, value)| editor.write(&format!("{key}.toml"), key, value));
    editor.validate(&files).exits(1).prints(&files.each_ref().map(|file| file.to_str().unwrap()));
}
