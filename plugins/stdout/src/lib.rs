//! Prints each change as a line.

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, Description, Failure, Format, Plugin, Result, Sink, SinkSetup, export_sink};
use wasip2::io::streams::{OutputStream, StreamError};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(default)]
    format: Format,
}

struct Stdout {
    format: Format,
    stream: OutputStream,
}

impl Plugin for Stdout {
    const NAME: &str = "stdout";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(_: &Config, needs: &Description) -> Result<()> {
        needs.needs_stdout();
        Ok(())
    }
}

impl Sink for Stdout {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        Ok(Self { format: config.format, stream: wasip2::cli::stdout::get_stdout() })
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        for piece in batch.encode(self.format.name()).pieces() {
            let mut rest = piece.as_slice();
            while !rest.is_empty() {
                self.stream.subscribe().block();
                let room = self.stream.check_write().map_err(failed)?;
                let (now, later) = rest.split_at(rest.len().min(room as usize));
                self.stream.write(now).map_err(failed)?;
                rest = later;
            }
        }
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        self.stream.blocking_flush().map_err(failed)?;
        Ok(Vec::new())
    }
}

fn failed(error: StreamError) -> Failure {
    Failure::Fatal(match error {
        StreamError::LastOperationFailed(cause) => {
            format!("can't write to standard output: {}", cause.to_debug_string())
        }
        StreamError::Closed => "standard output was closed".into(),
    })
}

export_sink!(Stdout);
