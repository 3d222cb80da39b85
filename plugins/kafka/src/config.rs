use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::kafka::Options;
use tailrace_sdk::{Failure, Format, Op, Result, ServerUrl};

const USUAL_PORT: u16 = 9092;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Each as `host:port`. The cluster's other brokers must be in `allow.net`.
    brokers: Brokers,
    /// With the slots `{pipeline}`, `{schema}` and `{table}`. Default: all three, or for workers the first.
    topic: Option<String>,
    /// The format of the messages. Default: `native`.
    format: Option<Format>,
    /// Fills one topic for pipelines with a `kafka://` source.
    #[serde(default)]
    pub for_workers: bool,
    /// Follows each delete with a message that has its key and no value. Default: with the Debezium formats.
    tombstones: Option<bool>,
    /// The events without a row to leave out.
    #[serde(default)]
    skip: Vec<Event>,
    /// How record batches are compressed.
    #[serde(default)]
    compression: Compression,
    /// Encrypts, and verifies the brokers by the system's roots or the sink's `tls`.
    #[serde(default)]
    tls: bool,
    /// Logs in.
    sasl: Option<Sasl>,
    /// The largest message, before compression.
    #[serde(default = "usual_max_message_bytes")]
    pub max_message_bytes: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a list of `host:port`, or one text with commas between them")]
enum Brokers {
    List(Vec<String>),
    Text(String),
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Event {
    Truncate,
    Schema,
    Drop,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Compression {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sasl {
    /// How to log in.
    mechanism: Mechanism,
    /// The user's name.
    username: String,
    /// The user's password.
    #[schemars(extend("writeOnly" = true))]
    password: String,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Mechanism {
    #[serde(rename = "plain")]
    Plain,
    #[serde(rename = "scram-sha-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512")]
    ScramSha512,
}

/// The Java client's, which a broker's own default just exceeds.
fn usual_max_message_bytes() -> u32 {
    1 << 20
}

impl Config {
    pub fn check(&self) -> Result<()> {
        if !(1_000..=1_000_000_000).contains(&self.max_message_bytes) {
            return Err(Failure::bad_config("max-message-bytes", "must be from 1000 to 1000000000"));
        }
        let given = [
            ("format", self.format.is_some()),
            ("tombstones", self.tombstones.is_some()),
            ("skip", !self.skip.is_empty()),
        ];
        if let Some((key, _)) = given.into_iter().find(|&(_, is_given)| is_given && self.for_workers) {
            return Err(Failure::bad_config(
                key,
                "can't be chosen with `for-workers`, whose messages are the workers' own",
            ));
        }
        let is_unfit = |text: &String| text.is_empty() || text.contains('\0');
        if self.sasl.as_ref().is_some_and(|sasl| is_unfit(&sasl.username) || is_unfit(&sasl.password)) {
            return Err(Failure::bad_config("sasl", "needs a `username` and a `password`, neither with a NUL"));
        }
        Ok(())
    }

    pub fn brokers(&self) -> Result<Vec<ServerUrl>> {
        let fault = || Failure::bad_config("brokers", "must list at least one broker, and each as `host:port`");
        let places: Vec<&str> = match &self.brokers {
            Brokers::List(places) => places.iter().map(String::as_str).collect(),
            Brokers::Text(text) => text.split(',').collect(),
        };
        if places.is_empty() || places.iter().any(|place| place.contains(['/', '?', '@']) || !place.is_ascii()) {
            return Err(fault());
        }
        let parse =
            |place: &str| ServerUrl::parse("brokers", &format!("kafka://{}", place.trim()), &["kafka"], USUAL_PORT);
        places.into_iter().map(|place| parse(place).map_err(|_| fault())).collect()
    }

    pub fn topic(&self) -> &str {
        self.topic.as_deref().unwrap_or(if self.for_workers { "{pipeline}" } else { "{pipeline}.{schema}.{table}" })
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or_default()
    }

    pub fn has_tombstones(&self) -> bool {
        self.tombstones.unwrap_or(matches!(self.format(), Format::Debezium | Format::DebeziumSchema))
    }

    pub fn skipped(&self) -> Vec<Op> {
        let op = |event: &Event| match event {
            Event::Truncate => Op::Truncate,
            Event::Schema => Op::Schema,
            Event::Drop => Op::Drop,
        };
        self.skip.iter().map(op).collect()
    }

    pub fn options(&self) -> Result<Options> {
        let options = Options::new();
        for broker in self.brokers()? {
            options.add_broker(&broker.host, broker.port);
        }
        if self.tls {
            options.use_tls();
        }
        if let Some(Sasl { mechanism, username, password }) = &self.sasl {
            let mechanism = match mechanism {
                Mechanism::Plain => "plain",
                Mechanism::ScramSha256 => "scram-sha-256",
                Mechanism::ScramSha512 => "scram-sha-512",
            };
            options.set_sasl(mechanism, username, password);
        }
        options.set_compression(match self.compression {
            Compression::None => "none",
            Compression::Gzip => "gzip",
            Compression::Snappy => "snappy",
            Compression::Lz4 => "lz4",
            Compression::Zstd => "zstd",
        });
        options.set_max_message_bytes(self.max_message_bytes);
        Ok(options)
    }
}
