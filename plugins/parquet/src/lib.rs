//! Writes each table's changes to Parquet files, in a folder or on S3: one file a table, shape and date in each flush.
//!
//! A batch's values are converted as it is written, so a row is rejected at once and no batch is kept. Rows then wait in
//! [`drafts`], and [`commit`] makes the finished files visible.

mod commit;
mod config;
mod draft;
mod drafts;
mod layout;
mod names;
mod row;
mod store;
mod tables;
mod types;
mod value;

use chrono::Utc;
use tailrace_sdk::{
    Batch, Changes, Description, Level, Op, Plugin, Result, Shape, Sink, SinkSetup, count, export_sink, log,
};

use crate::commit::{Committer, Turn};
use crate::config::{Config, Destination};
use crate::drafts::Drafts;
use crate::row::Stamp;
use crate::store::{Bucket, Folder, Store};
use crate::tables::Tables;

/// A short interval for the whole pipeline must not crumble the files.
const LEAST_INTERVAL_MS: u64 = 60_000;
const MICROS_A_DAY: i64 = 86_400_000_000;

struct Parquet {
    tables: Tables,
    drafts: Drafts,
    committer: Committer,
}

impl Plugin for Parquet {
    const NAME: &str = "parquet";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        match config.destination()? {
            Destination::Folder(path) => needs.needs_dir(&path),
            Destination::Bucket(address, keys) => {
                needs.needs_http(&address.place);
                if keys.is_none() {
                    needs.needs_aws();
                }
            }
        }
        Ok(())
    }
}

impl Sink for Parquet {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        let store: Box<dyn Store> = match config.destination()? {
            Destination::Folder(path) => Box::new(Folder::open(path)?),
            Destination::Bucket(address, keys) => Box::new(Bucket::new(address, keys)),
        };
        let (committer, watermark) = Committer::recover(store, setup)?;
        match watermark {
            Some(watermark) => setup.resume_from(&watermark),
            // Files are there to be taken away, so an empty destination is no loss.
            None if setup.state().is_some_and(|state| !state.is_empty()) => {
                log(
                    Level::Warn,
                    &format!("{} has no manifest now; it gets only the changes from here on", config.path),
                );
            }
            None => {}
        }
        setup.least_interval(LEAST_INTERVAL_MS);
        let tables = Tables::new(setup.source() == "mysql");
        Ok(Self { tables, drafts: Drafts::new(config.compression.codec()), committer })
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        self.tables.learn(&table);
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        // All that can ask for a retry comes before the batch is touched.
        if self.drafts.is_full() {
            self.stage(Drafts::is_roomy, &Turn::begin())?;
        }
        let (packed, now) = (batch.pack(), Utc::now().timestamp_micros());
        let mut dropped = Vec::new();
        for (((change, id), time), index) in Changes::new(&packed).zip(batch.ids()).zip(batch.times()).zip(0..) {
            let (stamp, day) =
                (Stamp { id: &id, time, table: change.table }, time.unwrap_or(now).div_euclid(MICROS_A_DAY));
            let table = self.tables.get(change.table)?;
            if change.op == Op::Schema {
                for (version, op) in table.take_news().into_iter().filter(|_| !id.is_empty()) {
                    self.drafts.add(&version, day, row::marker(&version.layout, op, &stamp))?;
                }
                continue;
            }
            match row::of(&table.present.layout, &change, &stamp) {
                Ok(rows) => rows.into_iter().flatten().try_for_each(|row| self.drafts.add(&table.present, day, row))?,
                Err(reason) => batch.reject(index, &reason),
            }
            dropped.extend((change.op == Op::Drop).then_some(change.table));
        }
        dropped.into_iter().for_each(|table| self.tables.forget(table));
        Ok(())
    }

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>> {
        let turn = Turn::begin();
        self.stage(Drafts::is_empty, &turn)?;
        self.committer.commit(watermark, &turn)?;
        Ok(b"flushed".into())
    }
}

impl Parquet {
    /// Moves drafts to the store, the heaviest first. After a retry it goes on where it was.
    fn stage(&mut self, is_enough: fn(&Drafts) -> bool, turn: &Turn) -> Result<()> {
        self.committer.upload()?;
        while !is_enough(&self.drafts) {
            turn.go_on()?;
            let Some(file) = self.drafts.finish_heaviest()? else { break };
            self.committer.stage(file)?;
            count("files", 1);
        }
        Ok(())
    }
}

export_sink!(Parquet);
