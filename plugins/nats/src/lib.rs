//! Publishes each change to a NATS JetStream stream, in order, under an id by which the stream drops repeats.

mod client;
mod config;
mod credentials;
mod outgoing;
mod publisher;
mod stream;
mod subjects;
mod wire;

use std::collections::HashMap;
use std::rc::Rc;

use tailrace_sdk::{
    Batch, Description, Format, NameTemplate, Plugin, Result, Shape, Sink, SinkSetup, TableId, export_sink,
};

use crate::config::Config;
use crate::outgoing::Outgoing;
use crate::publisher::Publisher;
use crate::subjects::Subjects;

struct Nats {
    publisher: Publisher,
    format: Format,
    pipeline: String,
    subjects: Subjects,
    tables: HashMap<TableId, Rc<str>>,
    /// Keeps a stream that two sinks share from taking one's messages for repeats of the other's.
    id_suffix: String,
}

impl Plugin for Nats {
    const NAME: &str = "nats";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        config.check_stream()?;
        Subjects::parse(config.subject.as_deref())?;
        needs.needs_net(&config.login()?.url.place());
        Ok(())
    }
}

impl Sink for Nats {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        let (pipeline, name) = (setup.pipeline(), setup.name());
        let subjects = Subjects::parse(config.subject.as_deref())?;
        let stream = config.stream.clone().unwrap_or_else(|| NameTemplate::escape(&pipeline));
        let publisher = Publisher::connect(config.login()?, &stream, &subjects.pattern(&pipeline), config.pipelining)?;
        let id_suffix = if name == Self::NAME { String::new() } else { format!("@{}", NameTemplate::escape(&name)) };
        Ok(Self { publisher, format: config.format, pipeline, subjects, tables: HashMap::new(), id_suffix })
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        // Under an interim name, a table keeps its subject.
        if !table.interim() {
            let subject = self.subjects.of(&self.pipeline, &table);
            self.publisher.stream.ensure_takes(&subject)?;
            self.tables.insert(table.id(), subject.into());
        }
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        // A retry repeats this call, so nothing may fail once the batch is queued.
        if self.publisher.is_full() {
            self.publisher.drain()?;
        }
        let batch = Rc::new(batch);
        for message in batch.messages(self.format.name(), false) {
            let Some(subject) = self.tables.get(&message.table).cloned() else { continue };
            self.publisher.push(Outgoing::new(message, subject, &self.id_suffix, batch.clone()));
        }
        Ok(())
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        self.publisher.drain().map(|()| Vec::new())
    }
}

export_sink!(Nats);
