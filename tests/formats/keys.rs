//! Keys and headers, which a file does not hold. Kafka partitions by a key's bytes, so they are compared as text.

use std::process::Command;

use serde_json::{Value, json};

use super::kit::{as_shop, run_script};
use super::recording::{Recording, rank, table};
use crate::kit::empty_database;
use crate::mysql::kit::{MYSQL, on};
use crate::support::{Kind, Pipeline, Server, Service, program};

/// A Redis server with a stream for each format, which has that name.
struct Streams(Service);

struct Entry {
    /// Empty if there is none.
    key: String,
    value: Value,
    headers: Value,
}

impl Streams {
    fn start() -> Self {
        Self(Service::start(|folder, port| {
            let mut command = Command::new(program("valkey", "valkey-server"));
            command.current_dir(folder).args(["--bind", "127.0.0.1", "--save", "", "--port"]).arg(port.to_string());
            command
        }))
    }

    fn pipeline(&self, db: &Server, formats: &[&str]) -> Pipeline {
        let url = format!("redis://127.0.0.1:{}", self.0.port());
        let sink = |format: &&str| {
            let config = format!("{{ url = '{url}', stream = '{format}', format = '{format}' }}");
            format!("[[sink]]\nplugin = 'redis'\nname = '{format}'\nconfig = {config}\n")
        };
        let mut pipeline = Pipeline::new(db);
        pipeline.sinks(&formats.iter().map(sink).collect::<String>());
        pipeline
    }

    fn entries(&self, db: &Server, format: &str) -> Vec<Entry> {
        let mut client = Command::new(program("valkey", "valkey-cli"));
        client.args(["-h", "127.0.0.1", "-p", &self.0.port().to_string(), "--json", "XRANGE", format, "-", "+"]);
        let printed = as_shop(db, &String::from_utf8(client.output().unwrap().stdout).unwrap());
        let entry = |(_, words): (String, Vec<String>)| {
            assert_eq!([words[0].as_str(), words[2].as_str(), words[4].as_str()], ["id", "key", "value"]);
            let header = |pair: &[String]| (pair[0].clone(), serde_json::from_str::<Value>(&pair[1]).unwrap());
            let headers = Value::Object(words[6..].chunks(2).map(header).collect());
            Entry { key: words[3].clone(), value: serde_json::from_str(&words[5]).unwrap(), headers }
        };
        serde_json::from_str::<Vec<(String, Vec<String>)>>(&printed).unwrap().into_iter().map(entry).collect()
    }
}

#[test]
fn debeziums_keys_and_headers_are_the_real_engines_but_for_defaults_in_a_schema() {
    on([Kind::NEWEST, MYSQL], |kind| {
        let (db, streams, recording) = (empty_database(kind), Streams::start(), Recording::of(kind));
        run_script(&db, &streams.pipeline(&db, &["debezium", "debezium-schema"]));
        for (format, has_schema) in [("debezium", false), ("debezium-schema", true)] {
            let expected = |message: &Value| {
                let (key, schema) = (&message["key"], &recording.schemas[table(&message["value"])]["key_schema"]);
                let key = match key {
                    Value::Null => String::new(),
                    _ if has_schema => json!({"schema": schema, "payload": key}).to_string(),
                    _ => key.to_string(),
                };
                // Debezium gives a `serial` column this default.
                (key.replace(r#""default":0,"#, ""), message["headers"].clone())
            };
            let mut entries = streams.entries(&db, format);
            entries.sort_by_key(|entry| rank(if has_schema { &entry.value["payload"] } else { &entry.value }));
            let sent: Vec<(String, Value)> = entries.into_iter().map(|entry| (entry.key, entry.headers)).collect();
            assert_eq!(sent, recording.messages.iter().map(expected).collect::<Vec<_>>(), "{format}");
        }
    });
}

#[test]
fn maxwells_key_names_the_table_and_the_rows_latest_key_in_lower_case() {
    let (db, streams) = (empty_database(MYSQL), Streams::start());
    db.sql("CREATE TABLE pairs (Name varchar(9), n int, PRIMARY KEY (n, Name)); CREATE TABLE keyless (n int)");
    let pipeline = streams.pipeline(&db, &["maxwell"]);
    pipeline.catch_up();
    db.sql("INSERT INTO pairs VALUES ('a', 1); UPDATE pairs SET n = 2; DELETE FROM pairs; INSERT keyless VALUES (1)");
    pipeline.catch_up();
    let key = |n: i64| format!(r#"{{"database":"shop","table":"pairs","pk.n":{n},"pk.name":"a"}}"#);
    let keys: Vec<String> = streams.entries(&db, "maxwell").into_iter().map(|entry| entry.key).collect();
    assert_eq!(keys, [key(1), key(2), key(2), String::new()]);
}
