//! One pipeline in a folder of its own, driven as a user would: through its config file and the binary's commands.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::process::isolated;
use super::{Outcome, Run, Scratch, Server, Tables, checkout};

/// Where the default sink writes.
pub const OUTPUT: &str = "out/changes.jsonl";
/// The state file, under the default name.
pub const STATE: &str = "shop.redb";

/// This checkout's build, unless `$TAILRACE` names another to compare it with.
pub fn binary() -> PathBuf {
    let named = std::env::var("TAILRACE").ok().filter(|path| !path.is_empty());
    named.map_or(env!("CARGO_BIN_EXE_tailrace").into(), |path| checkout(&path))
}

/// Each setter writes `tailrace.toml` anew, and takes TOML as it would stand there.
pub struct Pipeline {
    pub folder: Scratch,
    name: String,
    schema: String,
    source: BTreeMap<String, String>,
    transforms: String,
    sinks: String,
    env: BTreeMap<String, String>,
}

impl Pipeline {
    /// The pipeline `shop`: every table of the database, as the superuser, into the file [`OUTPUT`].
    pub fn new(db: &Server) -> Self {
        let mut pipeline = Self {
            folder: Scratch::default(),
            name: "shop".into(),
            schema: db.schema().into(),
            source: BTreeMap::new(),
            transforms: String::new(),
            sinks: format!("[[sink]]\nplugin = 'file'\nconfig = {{ path = '{OUTPUT}' }}"),
            env: BTreeMap::new(),
        };
        pipeline.url(&db.url());
        pipeline
    }

    pub fn name(&mut self, name: &str) -> &mut Self {
        self.name = name.into();
        self.save()
    }

    pub fn url(&mut self, url: &str) -> &mut Self {
        self.source("url", &format!("'{url}'"))
    }

    /// Sets one key of `[source]`: `source("start", "'latest'")`.
    pub fn source(&mut self, key: &str, value: &str) -> &mut Self {
        self.source.insert(key.into(), value.into());
        self.save()
    }

    /// Replaces all `[[transform]]` sections, headers included.
    pub fn transforms(&mut self, sections: &str) -> &mut Self {
        self.transforms = sections.into();
        self.save()
    }

    /// Replaces all `[[sink]]` sections, headers included.
    pub fn sinks(&mut self, sections: &str) -> &mut Self {
        self.sinks = sections.into();
        self.save()
    }

    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    fn save(&mut self) -> &mut Self {
        let Self { name, transforms, sinks, .. } = &self;
        let source: String = self.source.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
        self.write("tailrace.toml", format!("name = '{name}'\n\n[source]\n{source}\n{transforms}\n\n{sinks}\n"));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file's text; empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Any program, in the pipeline's folder and environment, with the binary's path in `$TAILRACE`.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = isolated(program.as_ref());
        command.current_dir(self.folder.path()).env("TAILRACE", binary());
        command.env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache")).envs(&self.env);
        command
    }

    pub fn tailrace(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Run {
        Run::spawn(&mut self.tailrace(arguments))
    }

    #[track_caller]
    pub fn command(&self, arguments: &[&str]) -> Outcome {
        self.spawn(arguments).wait()
    }

    /// `run --until-caught-up`, however it ends.
    #[track_caller]
    pub fn try_catch_up(&self) -> Outcome {
        self.command(&["run", "--until-caught-up"])
    }

    #[track_caller]
    pub fn catch_up(&self) -> Outcome {
        self.try_catch_up().succeeds()
    }

    /// Catches up as on a disk that is full once a file has this size: the write fails, and no signal comes.
    #[track_caller]
    pub fn catch_up_within(&self, kibibytes: u32) -> Outcome {
        let script = format!("trap '' XFSZ; ulimit -f {kibibytes}; exec \"$TAILRACE\" run --until-caught-up");
        Run::spawn(self.program("bash").args(["-c", &script])).wait()
    }

    pub fn start(&self) -> Run {
        self.spawn(&["run"])
    }

    #[track_caller]
    pub fn start_streaming(&self) -> Run {
        let mut run = self.start();
        run.wait_until("it streams", |_| self.status()["phase"] == "streaming");
        run
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.command(&["status", "--json"]).succeeds().stdout).unwrap()
    }

    pub fn output_size(&self) -> u64 {
        fs::metadata(self.path(OUTPUT)).map_or(0, |file| file.len())
    }

    pub fn events(&self) -> Vec<Value> {
        parse_lines(&self.read(OUTPUT))
    }

    /// See [`ids`].
    pub fn ids(&self, op: &str) -> Vec<i64> {
        ids(&self.events(), op)
    }

    /// See [`rows`].
    pub fn rows(&self) -> Vec<Value> {
        rows(&self.events())
    }

    pub fn replay(&self) -> Tables {
        let replay = if self.source["url"].starts_with("'kafka:") { Tables::replay_by_key } else { Tables::replay_in };
        replay(&self.schema, whole_lines(&self.read(OUTPUT)))
    }

    /// The invariant: the output's replay equals what the server holds.
    #[track_caller]
    pub fn assert_replays(&self, db: &Server) {
        self.replay().assert_same_as(&db.tables(), "the output");
    }
}

fn whole_lines(text: &str) -> &str {
    &text[..text.rfind('\n').map_or(0, |end| end + 1)]
}

/// JSON lines, less a last one that is still being written.
pub fn parse_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error} in {line:.300}"));
    whole_lines(text).lines().map(parse).collect()
}

/// The column `id` in the key of each event with this op, in order.
pub fn ids(events: &[Value], op: &str) -> Vec<i64> {
    events.iter().filter(|event| event["op"] == op).map(|event| event["key"]["id"].as_i64().unwrap()).collect()
}

/// `[op, table, after]` of each event but `schema` events, in order.
pub fn rows(events: &[Value]) -> Vec<Value> {
    let rows = events.iter().filter(|event| event["op"] != "schema");
    rows.map(|event| json!([event["op"], event["table"], event["after"]])).collect()
}
