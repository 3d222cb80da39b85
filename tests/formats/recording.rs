//! What the real Debezium engine sent, and how a message differs from that.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use crate::support::{Kind, parse_lines};

pub struct Recording {
    /// Each with its `key`, `headers` and `value`.
    pub messages: Vec<Value>,
    /// Each table's `key_schema` and `value_schema`.
    pub schemas: BTreeMap<String, Value>,
}

impl Recording {
    pub fn of(kind: Kind) -> Self {
        let text = if kind.is_mysql() { include_str!("mysql.jsonl") } else { include_str!("postgres.jsonl") };
        let (mut messages, mut schemas, mut announced) = (Vec::new(), BTreeMap::new(), None);
        for line in parse_lines(text) {
            if line["value"].is_null() {
                announced = Some(line);
                continue;
            }
            if let Some(pair) = announced.take() {
                schemas.insert(table(&line["value"]).to_owned(), pair);
            }
            messages.push(line);
        }
        messages.sort_by_key(|message| rank(&message["value"]));
        Self { messages, schemas }
    }
}

pub fn table(envelope: &Value) -> &str {
    envelope["source"]["table"].as_str().unwrap()
}

/// For a stable sort that orders a snapshot's tables by name, and leaves all else as it came.
pub fn rank(envelope: &Value) -> (bool, Option<String>) {
    let is_read = envelope["op"] == "r";
    (!is_read, is_read.then(|| table(envelope).to_owned()))
}

/// Blanks what differs from run to run, as the recorder does. Each keeps its type.
pub fn blanked(mut envelope: Value) -> Value {
    let blank = |object: &mut Value| {
        for (name, value) in object.as_object_mut().unwrap() {
            match name.as_str() {
                "ts_ms" | "ts_us" | "ts_ns" | "txId" | "lsn" | "pos" | "thread" if value.is_u64() => *value = 0.into(),
                "sequence" | "gtid" | "file" if value.is_string() => *value = "".into(),
                _ => {}
            }
        }
    };
    blank(&mut envelope);
    blank(&mut envelope["source"]);
    envelope
}

/// A schema with each struct's fields as an object, so that a difference has a column's name in its path.
pub fn by_name(schema: &Value) -> Value {
    let Some(members) = schema.as_object() else { return schema.clone() };
    let named = |field: &Value| (field["field"].as_str().unwrap().to_owned(), by_name(field));
    let member = |(name, value): (&String, &Value)| match value.as_array() {
        Some(fields) if name == "fields" => (name.clone(), Value::Object(fields.iter().map(named).collect())),
        _ => (name.clone(), by_name(value)),
    };
    Value::Object(members.iter().map(member).collect())
}

/// Adds `PATH: THEIRS -> OURS` for each difference, also in the order of an object's members.
pub fn compare(path: &str, theirs: Option<&Value>, ours: Option<&Value>, found: &mut BTreeSet<String>) {
    if let (Some(Value::Object(theirs)), Some(Value::Object(ours))) = (theirs, ours) {
        let shared = |one: &Map<String, Value>, other: &Map<String, Value>| -> Vec<String> {
            one.keys().filter(|name| other.contains_key(*name)).cloned().collect()
        };
        assert_eq!(shared(ours, theirs), shared(theirs, ours), "the order in {path}");
        for name in theirs.keys().chain(ours.keys()).collect::<BTreeSet<_>>() {
            compare(&format!("{path}.{name}"), theirs.get(name), ours.get(name), found);
        }
    } else if theirs != ours {
        let shown =
            |value: Option<&Value>| value.map_or("none".to_owned(), |value| format!("{:.40}", value.to_string()));
        found.insert(format!("{path}: {} -> {}", shown(theirs), shown(ours)));
    }
}
