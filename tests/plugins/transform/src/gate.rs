//! Obeys cues, and records the calls of all its instances, in their order, in the file `calls`.

use std::fs::File;
use std::io::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tailrace_sdk::{Batch, ColumnId, Image, Op, Result, Shape, Value, state};
use wasip2::random::random::get_random_u64;

use crate::{Job, cues};

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Duty {
    Obey,
    /// Also counts the inserts in its state, and gives each its number in the column `serial`.
    Number,
}

pub struct Gate {
    duty: Duty,
    folder: String,
    instance: u64,
    serial: Option<ColumnId>,
}

impl Gate {
    pub fn new(duty: Duty, folder: String) -> Self {
        Self { duty, folder, instance: get_random_u64(), serial: None }
    }

    /// A line is one short append, so the lines of several instances don't mix.
    fn record(&self, call: &str, size: usize, first: &serde_json::Value) -> Result<()> {
        let line = format!("{}\n", json!({"instance": self.instance, "call": call, "size": size, "first": first}));
        let mut file = File::options().append(true).create(true).open(format!("{}/calls", self.folder))?;
        Ok(file.write_all(line.as_bytes())?)
    }
}

fn next_serial() -> Result<Value> {
    let last: i64 = state::get("last").map_or(Ok(0), |bytes| serde_json::from_slice(&bytes))?;
    state::set("last", &serde_json::to_vec(&(last + 1))?);
    Ok(Value::Integer(last + 1))
}

impl Job for Gate {
    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        self.record("shape", input.columns().len(), &json!(null))?;
        if self.duty == Duty::Number {
            self.serial = Some(input.add_column("serial", "integer", true));
        }
        Ok(vec![input])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let lines = cues::native_lines(batch)?;
        let event: serde_json::Value = serde_json::from_str(lines.first().map_or("null", String::as_str))?;
        self.record("begin", lines.len(), &event["key"]["id"])?;
        // Before the cues, so that a call that fails has written to the state.
        if let Some(column) = self.serial {
            let mut serials = Vec::new();
            for op in batch.ops() {
                match op {
                    Op::Insert => serials.push(next_serial()?),
                    Op::Truncate => {
                        state::delete("last");
                        serials.push(Value::Absent);
                    }
                    _ => serials.push(Value::Null),
                }
            }
            batch.set_column(batch.tables()[0], column, Image::After, &serials);
        }
        cues::obey(&self.folder, "apply", batch)?;
        self.record("end", lines.len(), &event["key"]["id"])
    }
}
