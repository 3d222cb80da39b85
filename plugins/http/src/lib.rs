//! Posts the changes of each flush to a web service, as lines.

mod client;

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Batch, Description, Encoded, Failure, Format, Plugin, Result, Sink, SinkSetup, export_sink};

use crate::client::Client;

const LONGEST_DELAY: Duration = Duration::from_secs(3600);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    url: String,
    #[serde(default)]
    #[schemars(extend("writeOnly" = true))]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    format: Format,
}

struct Http {
    client: Client,
    format: Format,
    /// They stay in the host until they are sent.
    unsent: Vec<Encoded>,
}

impl Plugin for Http {
    const NAME: &str = "http";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        needs.needs_http(&Client::new(&config.url, &config.headers)?.place());
        Ok(())
    }
}

impl Sink for Http {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        Ok(Self { client: Client::new(&config.url, &config.headers)?, format: config.format, unsent: Vec::new() })
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        self.unsent.push(batch.encode(self.format.name()));
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        let (place, length) = (self.client.place(), self.unsent.iter().map(Encoded::size).sum());
        let answer = self.client.post(length, self.unsent.iter().flat_map(Encoded::pieces))?;
        let message = format!("{place} answered {}", answer.status);
        match answer.status {
            200..300 => {
                self.unsent.clear();
                Ok(Vec::new())
            }
            408 | 429 | 500.. => {
                let delay = answer.retry_after.filter(|delay| !delay.is_zero());
                Err(Failure::Retry { message, delay: delay.map(|delay| delay.min(LONGEST_DELAY)) })
            }
            300..400 => Err(Failure::Fatal(format!("{message}, and redirects are not followed; correct `url`"))),
            _ => Err(Failure::Fatal(message)),
        }
    }
}

export_sink!(Http);
