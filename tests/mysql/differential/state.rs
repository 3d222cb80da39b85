//! The captured tables at one moment, by the server's account, to which the events up to that moment must add up.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::UNCAPTURED;
use crate::mysql::oracle::{Oracle, Table};
use crate::support::Tables;

pub struct State {
    shapes: BTreeMap<String, Value>,
    rows: Tables,
}

impl State {
    pub fn of(catalog: &[Table], oracle: &mut Oracle) -> Self {
        let captured = || catalog.iter().filter(|table| table.database != UNCAPTURED);
        let shape = |table: &Table| {
            let columns = table.columns.iter().map(|column| json!([column.name, column.source_type, column.nullable]));
            let shape = json!({"columns": Value::from_iter(columns), "key": table.key});
            (format!("{}.{}", table.database, table.name), shape)
        };
        Self { shapes: captured().map(shape).collect(), rows: oracle.rows(captured()) }
    }

    /// `events` are `lines`, parsed.
    pub fn assert_built_by(&self, events: &[Value], lines: &[&str]) {
        let announced = shapes(events);
        assert_eq!(Vec::from_iter(announced.keys()), Vec::from_iter(self.shapes.keys()), "announced and real tables");
        for ((name, announced), real) in announced.iter().zip(self.shapes.values()) {
            assert!(announced == real, "the shape of {name} differs:\n  announced {announced}\n  real      {real}");
        }
        Tables::replay(&lines.join("\n")).assert_same_as(&self.rows, "the output");
    }
}

pub fn table_of(event: &Value) -> String {
    format!("{}.{}", event["schema"].as_str().unwrap(), event["table"].as_str().unwrap())
}

/// What the last `schema` event of each table that is left says.
fn shapes(events: &[Value]) -> BTreeMap<String, Value> {
    let mut shapes = BTreeMap::new();
    for event in events {
        if event["op"] == "drop" {
            shapes.remove(&table_of(event));
        } else if event["op"] == "schema" {
            if event["renamed_from"].is_object() {
                shapes.remove(&table_of(&event["renamed_from"]));
            }
            let columns = event["columns"].as_array().unwrap().iter();
            let columns = columns.map(|column| json!([column["name"], column["source_type"], column["nullable"]]));
            shapes.insert(table_of(event), json!({"columns": Value::from_iter(columns), "key": event["primary_key"]}));
        }
    }
    shapes
}
