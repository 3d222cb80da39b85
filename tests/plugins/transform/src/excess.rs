//! Each way to overstep a limit.

use std::hint::{black_box, spin_loop};
use std::mem::forget;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::bindings::tailrace::plugin::host;
use tailrace_sdk::{Batch, ColumnId, Image, Level, Result, Shape, Value, count, log, state};

use crate::Job;

const MIB: usize = 1 << 20;

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Excess {
    Panic,
    Spin,
    Leak,
    Hoard,
    HoardShapes,
    HoardFailures,
    HoardState,
    FloodLog,
    FloodRows,
    FloodValues,
    FloodCounters,
    LongName,
    LongKey,
    WideTable,
}

pub struct Glutton {
    excess: Excess,
    token: String,
    added: Vec<ColumnId>,
}

impl Glutton {
    pub fn new(excess: Excess, token: String) -> Self {
        Self { excess, token, added: Vec::new() }
    }
}

fn widen(table: &Shape, columns: usize) -> Vec<ColumnId> {
    (0..columns).map(|nth| table.add_column(&format!("extra{nth}"), "text", true)).collect()
}

impl Job for Glutton {
    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        if self.excess == Excess::FloodValues {
            self.added = widen(&input, 64);
        }
        Ok(vec![input])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        match self.excess {
            Excess::Panic => panic!("gave up with the token {}", self.token),
            Excess::Spin => loop {
                spin_loop();
            },
            Excess::Leak => loop {
                black_box(vec![1_u8; MIB].leak());
            },
            Excess::Hoard => loop {
                forget(batch.encode("native"));
            },
            Excess::HoardShapes => loop {
                forget(Shape::new("hoard", &"x".repeat(1000)));
            },
            Excess::HoardFailures => loop {
                forget(host::Failure::fatal(&"x".repeat(4000)));
            },
            Excess::HoardState => (0..64).for_each(|key| state::set(&key.to_string(), &vec![1; MIB])),
            Excess::FloodLog => {
                for round in 0..3000 {
                    log(Level::Warn, &format!("chatter {round} logged"));
                    println!("chatter {round} printed");
                    eprintln!("chatter {round} muttered");
                }
            }
            Excess::FloodRows => batch.replace(&vec![batch.rows().remove(0); 1_000_000]),
            // The guest never holds more than one column, so only the host can see the sum.
            Excess::FloodValues => {
                let values = vec![Value::Text("x".repeat(MIB)); batch.len() as usize];
                for &column in &self.added {
                    batch.set_column(batch.tables()[0], column, Image::After, &values);
                }
            }
            Excess::FloodCounters => (0..=100).for_each(|nth| count(&format!("counter{nth}"), 1)),
            Excess::LongName => drop(Shape::new("long", &"x".repeat(1025))),
            Excess::LongKey => state::set(&"x".repeat(1025), &[]),
            Excess::WideTable => drop(widen(&Shape::new("wide", "table"), 10_001)),
        }
        Ok(())
    }
}
