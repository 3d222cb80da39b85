//! Posts the changes of each flush to a web service, as lines.
//!
//! A body that the service refuses is halved until single changes are found. The parts go in order, and what has been
//! settled is remembered across the retries of a flush, so that the service is sent no accepted part again.

mod body;
mod config;
mod lines;
mod oauth;
mod service;

use std::ops::Range;
use std::time::{Duration, Instant};

use tailrace_sdk::{Batch, Description, Failure, Plugin, Result, Sink, SinkSetup, export_sink};

use crate::config::Config;
use crate::lines::Lines;
use crate::service::Service;

/// A long search goes on in another call. One that met `timeout` would lose what it has settled.
const LONGEST_CALL: Duration = Duration::from_secs(20);

struct Http {
    service: Service,
    lines: Lines,
    /// The changes before this one are accepted or rejected.
    settled: usize,
    /// Where the halves that are still to go end, the nearest last.
    cuts: Vec<usize>,
    id_prefix: String,
    /// How many flushes have been acknowledged. It is the sink's state.
    flushes: u64,
}

impl Plugin for Http {
    const NAME: &str = "http";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        Service::new(config)?.declare(needs);
        Ok(())
    }
}

impl Sink for Http {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        Ok(Self {
            service: Service::new(&config)?,
            lines: Lines::new(config.format),
            settled: 0,
            cuts: Vec::new(),
            id_prefix: setup.id_prefix(),
            flushes: setup.state().and_then(|state| state.try_into().ok()).map_or(0, u64::from_be_bytes),
        })
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.lines.push(batch);
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        let (began, first) = (Instant::now(), self.settled);
        while self.settled < self.lines.count() {
            if self.settled > first && began.elapsed() > LONGEST_CALL {
                let message = format!("it has settled {} of {} changes, by halves", self.settled, self.lines.count());
                return Err(Failure::Retry { message, delay: Some(Duration::ZERO) });
            }
            let part = self.settled..self.cuts.last().copied().unwrap_or(self.lines.count());
            if self.lines.is_blank(&part) {
                self.settled = part.end;
                self.cuts.pop();
                continue;
            }
            let occasion = self.occasion(&part);
            let response = self.service.post(&occasion, || self.lines.pieces(&part))?;
            match response.status() {
                200..300 => {}
                400 | 413 | 422 if part.len() > 1 => {
                    self.cuts.push(part.start.midpoint(part.end));
                    continue;
                }
                // The answer's body may quote the row, so the reason has only the status.
                400 | 413 | 422 => self.lines.reject(part.start, &response.to_string()),
                _ => return Err(response.failure()),
            }
            self.settled = part.end;
            self.cuts.pop();
        }
        self.lines.clear();
        self.settled = 0;
        self.flushes = self.flushes.wrapping_add(1);
        Ok(self.flushes.to_be_bytes().into())
    }
}

impl Http {
    /// What tells a body from an earlier one with the same text. With ids in it, the same text is the same changes.
    /// Without, it may be meant twice, as when a table is announced again in a shape that it once had.
    fn occasion(&self, part: &Range<usize>) -> String {
        if self.lines.show_ids(part) {
            return String::new();
        }
        format!("{} {} {}\n", self.id_prefix, self.flushes, part.start)
    }
}

export_sink!(Http);
