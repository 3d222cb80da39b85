//! A destination with one of the mistakes that authors make. It appends each row's id to `box/ids`.

use std::fs::File;
use std::io::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::http::{Headers, Request, Url};
use tailrace_sdk::{Batch, Result, Shape, SinkSetup};

use crate::Destination;

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    None,
    WaitsForClose,
    KeepsItsBuffer,
    NeedsARow,
    EmptiesItsFile,
    ForgetsItsWatermark,
    KnowsOneShape,
    /// It posts the ids in place of keeping them.
    IgnoresTheStatus,
}

pub struct Flawed {
    flaw: Flaw,
    file: File,
    ids: Vec<String>,
    columns: Option<usize>,
}

impl Flawed {
    pub fn open(flaw: Flaw, setup: &SinkSetup) -> Result<Self> {
        if flaw == Flaw::ForgetsItsWatermark {
            setup.resume_from(&[]);
        }
        let file = File::options().append(true).create(true).open("box/ids")?;
        if flaw == Flaw::EmptiesItsFile {
            File::create("box/ids")?;
        }
        Ok(Self { flaw, file, ids: Vec::new(), columns: None })
    }
}

impl Destination for Flawed {
    fn learn(&mut self, table: Shape) {
        let columns = table.columns().len();
        assert!(self.flaw != Flaw::KnowsOneShape || *self.columns.get_or_insert(columns) == columns, "a new shape");
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.ids.extend(batch.ids().into_iter().filter(|id| !id.is_empty()).map(|id| id + "\n"));
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        let lines = self.ids.concat();
        match self.flaw {
            Flaw::WaitsForClose => return Ok(Vec::new()),
            Flaw::NeedsARow if lines.is_empty() => panic!("no first row"),
            Flaw::IgnoresTheStatus => {
                let url = Url::parse("url", "https://ids.invalid/")?;
                Request::post(&url, Headers::default()).send_bytes(lines.as_bytes())?;
            }
            _ => self.file.write_all(lines.as_bytes())?,
        }
        if self.flaw != Flaw::KeepsItsBuffer {
            self.ids.clear();
        }
        Ok(Vec::new())
    }

    fn close(&mut self) {
        if self.flaw == Flaw::WaitsForClose {
            self.file.write_all(self.ids.concat().as_bytes()).unwrap();
        }
    }
}
