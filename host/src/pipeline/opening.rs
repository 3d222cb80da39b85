//! What precedes a session: its plugins are opened, and the state is given a place in the server's log.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::commit::{Note, commit};
use super::sink::SinkStage;
use super::start::{self, epoch_after, first_record};
use super::transform::{Onward, TransformStage};
use super::{Pipeline, orders, review};
use crate::checkpoint::{Checkpoint, Edit, PipelineRecord, Saved, Share, SinkRecord, Watermark};
use crate::error::{Error, Result};
use crate::plugin::{KeyValues, TransformStart};
use crate::source::{Landing, Relocation};
use crate::store::{Extent, Store};

type Notes = mpsc::UnboundedSender<Note>;

pub struct Opened {
    pub saved: Saved,
    pub record: PipelineRecord,
    pub checkpoint: Checkpoint,
    pub transforms: Vec<TransformStage>,
    pub sinks: Vec<SinkStage>,
}

impl Pipeline {
    /// Opens the plugins before anything is made on the server, so that a refusal leaves nothing there.
    /// `None` if there is no session to run yet.
    pub(super) async fn open(
        &mut self,
        store: &Arc<Store>,
        notes: &Notes,
        stop: &CancellationToken,
    ) -> Result<Option<Opened>> {
        let mut saved = store.load(Extent::Whole)?;
        let mut record = saved.pipeline.clone().unwrap_or_else(|| first_record(&self.config.source));
        record.session += 1;
        record.name = Some(self.config.name.clone());

        let opening = async {
            let share = self.source.share().await?;
            record.epoch = share.as_ref().map_or(record.epoch, |share| share.epoch);
            if saved.pipeline.is_some() && self.cast.inspected != Some(record.epoch) {
                Error::all(self.inspect(&saved).await.faults)?;
            }
            loop {
                let transforms = self.open_transforms(store).await?;
                let sinks = self.open_sinks(store, &saved, (record.epoch, &share), notes).await?;
                // The plugins know the epoch, so they are opened again in a new one.
                if !self.relocate(store, &mut saved, &mut record, &sinks).await? {
                    return Ok::<_, Error>((transforms, sinks));
                }
            }
        };
        let Some((transforms, sinks)) = stop.run_until_cancelled(opening).await.transpose()? else { return Ok(None) };
        let removed = saved.sinks.keys().filter(|name| sinks.iter().all(|sink| sink.name() != *name));
        let mut edits: Vec<Edit> = removed.map(|name| Edit::Sink(name.clone(), None)).collect();
        edits.extend(sinks.iter().map(|sink| Edit::Sink(sink.name().into(), Some(sink.record.clone()))));
        edits.push(Edit::Pipeline(record.clone()));
        let keepers = self.cast.transforms.iter().filter(|plugin| plugin.profile.keeps_state);
        edits.push(Edit::KeepValues(keepers.map(|plugin| plugin.config.name.clone()).collect()));
        let orphans = orders::cancel_orphans(&saved, &self.config);
        orphans.iter().cloned().for_each(|edit| saved.apply(edit));
        edits.extend(orphans);
        if saved.checkpoint.is_some() {
            commit(store, edits).await?;
        } else {
            let start = &self.config.source.start.value;
            let complete = |Landing { checkpoint, edits: first, warnings }| {
                warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                edits.into_iter().chain(first).chain([Edit::Checkpoint(checkpoint)]).collect()
            };
            let edits = start::establish((&mut *self.source, store), (start, false), stop, complete).await?;
            // From the past, the transforms must first be told which of today's columns the log's rows belong to.
            let Some(edits) = edits.filter(|_| !start.is_in_the_past()) else { return Ok(None) };
            edits.into_iter().for_each(|edit| saved.apply(edit));
        }
        self.cast.inspected = Some(record.epoch);
        Ok(saved.checkpoint.clone().map(|checkpoint| Opened { saved, record, checkpoint, transforms, sinks }))
    }

    async fn open_transforms(&self, store: &Arc<Store>) -> Result<Vec<TransformStage>> {
        let keeps_letters = self.config.later_keeper().is_some();
        let mut stages = Vec::new();
        for ((plugin, tables), live) in
            self.cast.transforms.iter().zip(&self.cast.transform_inputs).zip(&self.cast.stages.transforms)
        {
            let stored = plugin.profile.keeps_state.then(|| store.values(&plugin.config.name)).transpose()?;
            let start = TransformStart {
                tables: tables.clone(),
                state: KeyValues::new(stored.unwrap_or_default()),
                letterbox: self.letterbox(&plugin.config, store, live),
            };
            let hider = self.cast.transforms[stages.len() + 1..].iter().find(|later| later.profile.screen.is_some());
            let onward = Onward {
                needs_origins: keeps_letters && stages.is_empty(),
                hider: hider.map(|hider| hider.config.stage()),
            };
            stages.push(TransformStage::open(plugin, start, live.clone(), onward).await?);
        }
        Ok(stages)
    }

    async fn open_sinks(
        &self,
        store: &Arc<Store>,
        saved: &Saved,
        (epoch, share): (u64, &Option<Arc<Share>>),
        notes: &Notes,
    ) -> Result<Vec<SinkStage>> {
        let mut stages = Vec::new();
        for (plugin, live) in self.cast.sinks.iter().zip(&self.cast.stages.sinks) {
            let name = &plugin.config.name;
            review::unfilled_sink(name, saved).inspect(|warning| tracing::warn!("{warning}"));
            let (record, committer) =
                (saved.sinks.get(name).cloned().unwrap_or_default(), (stages.len(), notes.clone()));
            let letterbox = self.letterbox(&plugin.config, store, live);
            stages.push(
                SinkStage::open(plugin, (record, epoch, share.clone()), letterbox, live.clone(), committer).await?,
            );
        }
        Ok(stages)
    }

    /// Restates the checkpoint and the watermarks, in a new epoch, if the source must go on in another log.
    async fn relocate(
        &mut self,
        store: &Arc<Store>,
        saved: &mut Saved,
        record: &mut PipelineRecord,
        sinks: &[SinkStage],
    ) -> Result<bool> {
        let watermarks: Vec<Watermark> = sinks.iter().map(|sink| sink.record.watermark.clone()).collect();
        let Some(Relocation { checkpoint, places, mut edits }) = self.source.relocate(saved, &watermarks).await? else {
            return Ok(false);
        };
        record.epoch = epoch_after(record.epoch);
        edits.extend([Edit::Pipeline(record.clone()), Edit::Checkpoint(checkpoint)]);
        for ((sink, watermark), place) in sinks.iter().zip(watermarks).zip(places) {
            let watermark = Watermark { epoch: record.epoch, place, ..watermark };
            edits.push(Edit::Sink(sink.name().into(), Some(SinkRecord { watermark, ..sink.record.clone() })));
        }
        commit(store, edits.clone()).await?;
        edits.into_iter().for_each(|edit| saved.apply(edit));
        Ok(true)
    }
}
