//! The few settings that a plugin may choose. None of the library's other ones, which can name files, libraries and
//! commands, is within its reach.

use rdkafka::ClientConfig;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::bindings::tailrace::kafka::client::HostOptions;
use crate::librdkafka::{self, LONGEST_LOGIN, MECHANISMS, Tls};
use crate::plugin::budget::Charge;
use crate::plugin::instance::State;
use crate::plugin::net::place;
use crate::plugin::trust::Trust;

const FIXED: [(&str, &str); 10] = [
    ("acks", "all"),
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("allow.auto.create.topics", "true"),
    // Nothing leaves before the flush that follows each `send`, so a partition's messages are one record batch.
    ("linger.ms", "60000"),
    ("batch.num.messages", "1000000"),
    // A message that timed out would leave a gap. It is for the plugin to give up.
    ("message.timeout.ms", "0"),
    // The plugin's `memory` bounds the queue.
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "2147483647"),
    // An answer holds no messages, only metadata.
    ("receive.message.max.bytes", "33554432"),
];

pub struct Options {
    pub brokers: Vec<(String, u16)>,
    tls: bool,
    /// The mechanism, the user and the password.
    sasl: Option<[String; 3]>,
    compression: String,
    max_message_bytes: u32,
    held: Charge,
}

impl Options {
    pub fn config(&self, trust: &Trust) -> crate::error::Result<ClientConfig> {
        let brokers: Vec<String> = self.brokers.iter().map(|(host, port)| place(host, *port)).collect();
        // This names a file that can't be read, which the library does not.
        let roots = self.tls.then(|| trust.config().and_then(|_| trust.roots())).transpose()?;
        let tls = roots.map(|roots| Tls { roots, identity: trust.files.identity.as_ref() });
        let mut config = librdkafka::config(&brokers.join(","), tls, self.sasl.as_ref());
        for (name, value) in FIXED {
            config.set(name, value);
        }
        config
            .set("compression.codec", &self.compression)
            .set("message.max.bytes", self.max_message_bytes.to_string())
            .set("batch.size", self.max_message_bytes.to_string());
        Ok(config)
    }
}

impl HostOptions for State {
    async fn new(&mut self) -> Result<Resource<Options>> {
        let (held, compression) = (self.handles.charge(size_of::<Options>())?, "none".into());
        let options =
            Options { brokers: Vec::new(), tls: false, sasl: None, compression, max_message_bytes: 1 << 20, held };
        Ok(self.table.push(options)?)
    }

    async fn add_broker(&mut self, this: Resource<Options>, host: String, port: u16) -> Result<()> {
        let (options, host) = (self.table.get_mut(&this)?, host.trim_start_matches('[').trim_end_matches(']'));
        // The library would take a comma or a space for the start of another broker.
        let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
        ensure!(is_name && !host.is_empty(), "`{host:.300}` is not the name of a host");
        self.handles.raise(&mut options.held, size_of::<(String, u16)>() + host.len())?;
        options.brokers.push((host.into(), port));
        Ok(())
    }

    async fn use_tls(&mut self, this: Resource<Options>) -> Result<()> {
        self.table.get_mut(&this)?.tls = true;
        Ok(())
    }

    async fn set_sasl(
        &mut self,
        this: Resource<Options>,
        mechanism: String,
        user: String,
        password: String,
    ) -> Result<()> {
        ensure!(MECHANISMS.contains(&mechanism.as_str()), "there is no SASL mechanism `{mechanism:.40}`");
        ensure!(user.len() + password.len() <= LONGEST_LOGIN, "a SASL login has over {LONGEST_LOGIN} bytes");
        let options = self.table.get_mut(&this)?;
        self.handles.raise(&mut options.held, user.len() + password.len())?;
        options.sasl = Some([mechanism, user, password]);
        Ok(())
    }

    async fn set_compression(&mut self, this: Resource<Options>, codec: String) -> Result<()> {
        ensure!(["none", "gzip", "snappy", "lz4", "zstd"].contains(&codec.as_str()), "there is no codec `{codec:.40}`");
        self.table.get_mut(&this)?.compression = codec;
        Ok(())
    }

    async fn set_max_message_bytes(&mut self, this: Resource<Options>, bytes: u32) -> Result<()> {
        ensure!((1_000..=1_000_000_000).contains(&bytes), "`max-message-bytes` can't be {bytes}");
        self.table.get_mut(&this)?.max_message_bytes = bytes;
        Ok(())
    }

    async fn drop(&mut self, this: Resource<Options>) -> Result<()> {
        self.release(this)
    }
}
