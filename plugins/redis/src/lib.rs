//! Adds changes to Redis streams, or keeps each row as a hash. A logged change is applied exactly once.

mod cache;
mod client;
mod config;
mod layout;
mod refusal;
mod streams;
mod writer;

use tailrace_sdk::{Batch, Description, NameTemplate, Plugin, Result, Shape, Sink, SinkSetup, export_sink};

use crate::cache::Cache;
use crate::config::{Config, Mode};
use crate::streams::Streams;
use crate::writer::Writer;

enum Target {
    Streams(Streams),
    Cache(Cache),
}

struct Redis {
    writer: Writer,
    target: Target,
    pipeline: String,
    template: NameTemplate,
}

impl Plugin for Redis {
    const NAME: &str = "redis";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        config.template()?;
        needs.needs_net(&config.server()?.place());
        Ok(())
    }
}

impl Sink for Redis {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        let pipeline = setup.pipeline();
        let mut key = format!("tailrace:{}:{}", NameTemplate::escape(&pipeline), NameTemplate::escape(&setup.name()));
        // Each worker has a watermark of its own, under the first of its partitions.
        if let Some(partitions) = setup.partitions() {
            key = format!("{key}:{}", partitions.first().map_or("", String::as_str));
        }
        let writer = Writer::connect(config.server()?, key)?;
        setup.resume_from(&writer.watermark);
        setup.prefer_interval(0);
        let target = match config.mode {
            Mode::Stream => Target::Streams(Streams::new(&config)),
            Mode::Cache => Target::Cache(Cache::default()),
        };
        Ok(Self { writer, target, pipeline, template: config.template()? })
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        let name = self.template.fill(&self.pipeline, &table, NameTemplate::escape);
        match &mut self.target {
            Target::Streams(streams) => streams.learn(&table, name),
            Target::Cache(cache) => cache.learn(&table, &name),
        }
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        if self.writer.is_large() && batch.len() > 0 {
            self.writer.commit(&batch.watermark_before(0))?;
        }
        match &mut self.target {
            Target::Streams(streams) => streams.write(&batch, &mut self.writer),
            Target::Cache(cache) => cache.write(&batch, &mut self.writer),
        }
    }

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>> {
        self.writer.commit(watermark)?;
        Ok(Vec::new())
    }
}

export_sink!(Redis);
