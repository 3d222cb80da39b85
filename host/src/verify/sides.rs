//! The two sides, each as a way to visit a table's rows.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::Halt;
use super::chain::Chain;
use super::target::{Row, SourceKey, Target};
use crate::change::{ColumnId, Shape};
use crate::checkpoint::Saved;
use crate::error::{Error, Result};
use crate::plugin::{Fault, Plugin, ReadBack, SinkStart};
use crate::source::TableReader;

/// The source's tables that feed one target, seen through the transforms.
pub struct Original<'a> {
    pub chain: &'a mut Chain,
    /// One for each lane.
    readers: Vec<Box<dyn TableReader>>,
}

impl<'a> Original<'a> {
    pub fn new(chain: &'a mut Chain, readers: Vec<Box<dyn TableReader>>) -> Self {
        Self { chain, readers }
    }

    pub fn can_find(&self, (lane, key): &SourceKey) -> bool {
        self.readers[*lane].can_find(key)
    }

    /// `visit` is also given each row's lane.
    pub async fn read_all(
        &mut self,
        target: &Target,
        mut visit: impl FnMut(usize, Row<'_>) -> Result<()>,
    ) -> Result<(), Halt> {
        for lane in 0..self.readers.len() {
            self.read(target, lane, None, |row| visit(lane, row)).await?;
            self.hang_up(lane).await;
        }
        Ok(())
    }

    pub async fn read(
        &mut self,
        target: &Target,
        lane: usize,
        keys: Option<&[Vec<String>]>,
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<(), Halt> {
        let (chain, (sender, mut batches)) = (&mut *self.chain, mpsc::channel(1));
        let pass_on = async move {
            while let Some(batch) = batches.recv().await {
                let batch = chain.apply(batch).await?;
                target.rows(&batch)?.into_iter().try_for_each(&mut visit)?;
            }
            Ok::<(), Halt>(())
        };
        // Neither is cut short, since a transform can't be called again after that.
        let (read, passed) = tokio::join!(self.readers[lane].read(keys, sender), pass_on);
        passed.and(read.map_err(Halt::of_source))
    }

    pub async fn hang_up(&mut self, lane: usize) {
        self.readers[lane].hang_up().await;
    }
}

/// What a sink has written to.
pub struct Destination {
    pub(super) plugin: Arc<Plugin>,
    state: Option<Vec<u8>>,
    epoch: u64,
    /// `None` after a failure.
    reader: Option<Box<dyn ReadBack>>,
}

impl Destination {
    /// `None` if the sink has no way to read it.
    pub async fn connect(plugin: &Arc<Plugin>, saved: &Saved) -> Result<Option<Self>> {
        let mut destination = Self {
            plugin: plugin.clone(),
            state: saved.sinks.get(&plugin.config.name).and_then(|record| record.state.clone()),
            epoch: saved.pipeline.as_ref().map_or(0, |record| record.epoch),
            reader: None,
        };
        destination.reconnect().await?;
        Ok(destination.reader.is_some().then_some(destination))
    }

    async fn reconnect(&mut self) -> Result<()> {
        self.reader = None;
        let start = SinkStart { state: self.state.clone(), epoch: self.epoch, letterbox: None, partitions: None };
        self.reader = self.plugin.code.read_back(start).await.map_err(Fault::into_error)?;
        Ok(())
    }

    pub(super) fn name(&self) -> &str {
        &self.plugin.config.name
    }

    async fn call<T>(&mut self, call: impl AsyncFnOnce(&mut Box<dyn ReadBack>) -> Result<T, Fault>) -> Result<T> {
        let mut reader = self.reader.take().ok_or_else(|| Error::failure("the destination is not connected"))?;
        let answer = call(&mut reader).await.map_err(Fault::into_error)?;
        self.reader = Some(reader);
        Ok(answer)
    }

    /// Starts on all of a table's rows, and returns the columns that it has. A connection that has lain idle while the
    /// source was read may be gone, so this tries a new one too.
    pub(super) async fn choose(&mut self, table: &Arc<Shape>) -> Result<Vec<ColumnId>> {
        if let Ok(columns) = self.call(async |reader| reader.choose(table).await).await {
            return Ok(columns);
        }
        self.reconnect().await?;
        self.call(async |reader| reader.choose(table).await).await
    }

    pub(super) async fn seek(&mut self, keys: &[Vec<String>]) -> Result<()> {
        self.call(async |reader| reader.seek(keys).await).await
    }

    /// The rows that were chosen or sought.
    pub(super) async fn read_rest(
        &mut self,
        target: &Target,
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<(), Halt> {
        loop {
            let batch = self.call(async |reader| reader.next_rows().await).await?;
            if batch.events.is_empty() {
                return Ok(());
            }
            target.rows(&batch)?.into_iter().try_for_each(&mut visit)?;
        }
    }
}
