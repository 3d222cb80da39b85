//! A destination that remembers its watermark, as a database would, and records each call in `box/calls`.

use std::fs;
use std::io::Write;

use serde_json::{Value, json};
use tailrace_sdk::{Batch, Failure, Result, Shape, SinkSetup};

use crate::Destination;

pub struct Calls {
    unflushed: Vec<Value>,
}

/// Whether a test has asked for this mishap, which then happens once.
fn happens(mishap: &str) -> bool {
    fs::remove_file(format!("box/{mishap}")).is_ok()
}

impl Calls {
    pub fn open(setup: &SinkSetup) -> Self {
        setup.whole_transactions();
        if let Ok(watermark) = fs::read("box/watermark") {
            setup.resume_from(&watermark);
        }
        Self { unflushed: Vec::new() }
    }
}

impl Destination for Calls {
    fn learn(&mut self, table: Shape) {
        self.unflushed.push(json!({"learn": table.name()}));
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let (encoded, ends) = (batch.encode("native"), batch.transaction_ends());
        let mut start = 0;
        let keys = batch.messages("native", false).into_iter().map(|message| String::from_utf8(message.key?).ok());
        for (((end, key), id), index) in encoded.ends().into_iter().zip(keys).zip(batch.ids()).zip(0..) {
            let event: Value = serde_json::from_slice(&encoded.read(start, (end - start) as u32))?;
            assert_eq!(event["id"].as_str().unwrap_or_default(), id);
            self.unflushed.push(json!({"op": event["op"], "key": key, "last": ends.contains(&index)}));
            start = end;
        }
        Ok(())
    }

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>> {
        if happens("retry") || fs::exists("box/stall")? {
            return Err(Failure::Retry { message: "the destination is busy".into(), delay: None });
        }
        if happens("lose") {
            return Err(Failure::BufferLost("the destination restarted".into()));
        }
        let lines: String = self.unflushed.drain(..).chain([json!("flush")]).map(|line| format!("{line}\n")).collect();
        fs::File::options().append(true).create(true).open("box/calls")?.write_all(lines.as_bytes())?;
        fs::write("box/watermark", watermark)?;
        if happens("die") {
            return Err(Failure::Fatal("died after its commit".into()));
        }
        Ok(Vec::new())
    }
}
