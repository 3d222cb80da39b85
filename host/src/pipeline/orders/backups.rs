//! Backing the state up, and going on from a backup.
//!
//! The sinks have had an unknown part of the log since the backup, so a restore relies on nothing that it says of them.
//! What they get again does no harm to a table with a key and an unchanged shape. Every other table is read again.
//! The state that it replaces, if there is one, knows what they are still owed, so that is kept.

use std::path::PathBuf;
use std::sync::Arc;

use super::snapshots::next_number;
use super::{Answer, Operator};
use crate::change::Shape;
use crate::checkpoint::{
    Edit, Job, Manner, Mode, MoveRecord, PipelineRecord, Request, Requested, Saved, SinkRecord, Watermark,
};
use crate::clock::text_now;
use crate::config::OnError;
use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::start::{epoch_after, first_record, is_reset_due};
use crate::source::{Landing, repair};
use crate::store::{Backup, Extent, Label, Store};

/// A backup on its way to becoming the state.
struct Restoration {
    backup: Backup,
    /// The backup with the edits so far.
    saved: Saved,
    edits: Vec<Edit>,
    warnings: Vec<String>,
    /// Nothing tells how far the snapshot of a later reset has come.
    owes_every_table: bool,
}

impl Restoration {
    fn edit(&mut self, edit: Edit) {
        self.saved.apply(edit.clone());
        self.edits.push(edit);
    }

    fn request(&mut self, tables: Vec<Requested>, manner: Manner) {
        let request = Request { tables, manner, replay: None, corrections: None };
        self.edit(Edit::Request(next_number(self.saved.requests.keys().copied()), Some(request)));
    }
}

pub(super) fn check_backup(saved: &Saved) -> Result<()> {
    match saved.checkpoint {
        Some(_) => Ok(()),
        None => Err(Error::setup("the pipeline has no position yet, so there is nothing to back up")),
    }
}

async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::failure(cause.to_string()))?
}

impl Operator<'_> {
    /// The command may see other folders than the running pipeline does, but both see the state's.
    fn beside_state(&self, name: &str) -> PathBuf {
        self.config.state.with_file_name(name)
    }

    pub(super) async fn back_up(&mut self, name: &str, store: &Arc<Store>) -> Result<Answer> {
        let (store, path) = (store.clone(), self.beside_state(name));
        let label = Label { pipeline: self.config.name.clone(), time: text_now() };
        let copied = on_disk(move || store.back_up(&path, &label)).await?;
        check_backup(&copied)?;
        let at = copied.checkpoint.map(|checkpoint| checkpoint.position.to_string()).unwrap_or_default();
        Ok(Answer { done: format!("backed up the state at {at}"), warnings: Vec::new() })
    }

    pub(super) async fn check_restore(&mut self, name: &str, present: &Saved) -> Result<()> {
        let mut restoration = self.rejoin(name, present).await?;
        // A survey would find the slot moved, if a session is reading from it.
        if present.checkpoint.is_none() { self.read_again(&mut restoration).await } else { Ok(()) }
    }

    pub(super) async fn restore(&mut self, name: &str, store: &Arc<Store>) -> Result<Answer> {
        let present = store.load(Extent::Whole)?;
        let mut restoration = self.rejoin(name, &present).await?;
        self.read_again(&mut restoration).await?;
        self.keep_unfinished(&mut restoration, &present).await?;
        let Restoration { backup, saved, mut edits, mut warnings, .. } = restoration;

        let position = |saved: &Saved| saved.checkpoint.as_ref().map(|checkpoint| checkpoint.position.clone());
        let (from, to) = (position(&present), position(&saved).expect("a backup without one was refused"));
        let is_later = position(&backup.saved).as_ref() != Some(&to);
        let place = |saved: &Saved| saved.checkpoint.as_ref().map(|checkpoint| checkpoint.place);
        warnings.extend(from.iter().filter(|&from| *from != to && place(&present) < place(&saved)).map(|from| {
            format!(
                "the state that this replaces had only come to {from}. Unless it was an older copy, the sinks lack the \
                 changes from there on; `tailrace snapshot start '*.*' --replace` sets them right"
            )
        }));
        let keepers = self.config.plugins().filter(|plugin| plugin.on_error == OnError::DeadLetter);
        warnings.extend(keepers.filter(|_| is_later && from.is_none()).map(|keeper| {
            format!(
                "any dead letters that the {keeper} made after the backup are gone; `tailrace snapshot start TABLE…` \
                 sends their rows again"
            )
        }));
        for transform in self.config.transforms.iter().filter(|_| is_later) {
            warnings.extend(backup.has_values(&transform.name).then(|| {
                format!("the state of the {transform} is the backup's, and has missed the changes from there to {to}")
            }));
        }

        let taken = backup.label.as_ref().map(|label| format!(" of {}", label.time)).unwrap_or_default();
        let reason = if is_later { ", which the slot has confirmed since" } else { "" };
        let done = format!("restored the backup{taken}; the pipeline goes on from {to}{reason}");
        let moves = if present.moves.len() > saved.moves.len() { present.moves } else { saved.moves };
        let moved = MoveRecord { time: text_now(), from, to, cause: "state restore".into() };
        edits.extend((1..).zip(moves.into_values().chain([moved])).map(|(number, each)| Edit::Move(number, each)));
        let store = store.clone();
        on_disk(move || store.restore(&backup, &edits)).await?;
        Ok(Answer { done, warnings })
    }

    /// Opens the backup, and gives it a new epoch and its place in the log.
    async fn rejoin(&mut self, name: &str, present: &Saved) -> Result<Restoration> {
        let path = self.beside_state(name);
        let backup = on_disk(move || Backup::open(&path)).await?;
        if let Some(pipeline) = backup.pipeline().filter(|&pipeline| pipeline != self.config.name) {
            let own = &self.config.name;
            return Err(Error::setup(format!("it is a backup of the pipeline `{pipeline}`, and this is `{own}`")));
        }
        let saved = backup.saved.clone();
        let Some(mut record) = saved.pipeline.clone().filter(|_| saved.checkpoint.is_some()) else {
            return Err(Error::setup("it holds no position"));
        };
        let (edits, warnings) = (Vec::new(), Vec::new());
        let mut this = Restoration { backup, saved: saved.clone(), edits, warnings, owes_every_table: false };

        // A reset that came again could skip changes. Only the present state can tell that one is still to come.
        let source = &self.config.source;
        let applied = present.pipeline.clone().unwrap_or_else(|| first_record(source));
        if present.pipeline.is_none() && is_reset_due(source, &saved) {
            this.owes_every_table = source.start.value.takes_snapshot();
            this.warnings.push("the backup is from before this `reset-version`, which is taken as applied".into());
        }
        if applied.reset_version > record.reset_version {
            (record.start, record.reset_version) = (applied.start, applied.reset_version);
        }
        let epoch = epoch_after(present.pipeline.iter().map(|own| own.epoch).fold(record.epoch, u64::max));
        this.edit(Edit::Pipeline(PipelineRecord { epoch, ..record }));
        for (name, sink) in saved.sinks {
            // By its older state, a sink would take back what it has acknowledged since.
            let watermark = Watermark { epoch, ..Watermark::default() };
            this.edit(Edit::Sink(name, Some(SinkRecord { state: None, watermark, flushed: None, ..sink })));
        }
        for (id, mut job) in saved.jobs {
            job.start_over();
            this.edit(Edit::Job(id, Some(job)));
        }
        if !this.saved.is_finished()
            && let Some(Landing { checkpoint, edits, warnings }) = self.source.rejoin(&this.saved).await?
        {
            edits.into_iter().chain([Edit::Checkpoint(checkpoint)]).for_each(|edit| this.edit(edit));
            this.warnings.extend(warnings);
        }
        Ok(this)
    }

    /// Fails unless the pipeline can run from there. Plans the snapshots of the tables that repeats can harm.
    async fn read_again(&mut self, this: &mut Restoration) -> Result<()> {
        if this.saved.is_finished() {
            return Ok(());
        }
        let start = &self.config.source.start.value;
        let survey = self.source.survey(&this.saved, start).await?;
        Error::all(survey.faults)?;
        let (reused, mut requested) = (self.source.reused_names(&this.saved).await?, Vec::new());
        for shape in &survey.shapes {
            let known = this.saved.tables.get(&shape.id).filter(|known| known.captured && is_same(&known.shape, shape));
            let known = known.filter(|_| !reused.contains(&shape.to_string()));
            let reason = match known {
                Some(_) if this.owes_every_table => "may not have been read whole since that reset",
                Some(_) if !shape.key.is_empty() => continue,
                Some(_) => "has no key, so a change that comes again would count twice",
                None => "is new or altered since the backup, and the sinks may know it either way",
            };
            if !start.takes_snapshot() {
                this.warnings.push(format!("{shape} {reason}. {}", repair(shape)));
                continue;
            }
            let name = shape.to_string();
            if known.is_some() {
                // Unlike a request, this holds the table's changes back from the first one on.
                this.edit(Edit::Job(shape.id, Some(Job::new(name, Mode::Incremental, 0, true))));
            } else {
                // One that is left out gets a snapshot once that is mended.
                let Some(table) = self.readable(&name).await? else { continue };
                requested.push(table);
            }
            this.warnings.push(format!("{shape} {reason}. It will be emptied and read again"));
        }
        if !requested.is_empty() {
            // A request waits until the stream has come to the tables as they are now.
            this.request(requested, Manner { replace: true, ..Manner::default() });
        }
        Ok(())
    }

    /// Asks again for the snapshots that the present state has not finished. One may have emptied its table already.
    async fn keep_unfinished(&mut self, this: &mut Restoration, present: &Saved) -> Result<()> {
        if this.saved.is_finished() {
            return Ok(());
        }
        for (&number, request) in &present.requests {
            this.edit(Edit::Request(number, Some(request.clone())));
        }
        for (id, job) in present.jobs.iter().filter(|(_, job)| !job.is_cancelled) {
            let covers = |own: &Job| !own.is_cancelled && own.sink().is_none_or(|sink| Some(sink) == job.sink());
            if this.saved.jobs.get(id).is_some_and(covers) {
                continue;
            }
            let Some(table) = self.readable(&job.table).await? else { continue };
            let (filter, sink) = (job.filter().cloned(), job.sink().map(Into::into));
            this.request(vec![table], Manner { blocking: false, replace: filter.is_none(), filter, sink });
            this.warnings.push(format!("the snapshot of {} is unfinished, and will begin again", job.table));
        }
        Ok(())
    }

    async fn readable(&mut self, name: &str) -> Result<Option<Requested>> {
        match self.source.review(&[name.into()], None).await {
            Err(error) if error.kind == ErrorKind::Setup => Ok(None),
            found => Ok(found?.into_iter().find(|table| table.to_string() == name)),
        }
    }
}

fn is_same(known: &Shape, now: &Shape) -> bool {
    let columns = |shape: &Shape| -> Vec<_> {
        shape.columns.iter().map(|column| (column.id, column.name.clone(), column.source_type.clone())).collect()
    };
    known.is_named(&now.schema, &now.name) && known.key == now.key && columns(known) == columns(now)
}
