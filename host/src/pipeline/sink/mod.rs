//! One sink's stage: it writes, flushes, and acknowledges.

mod courier;
mod flush;
mod intake;
mod outflow;
mod parcel;
mod search;
mod tap;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub use intake::Intake;
pub use search::Search;
pub use tap::{Seen, Tap, Watcher};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::courier::Courier;
use self::flush::FlushPolicy;
use self::outflow::Outflow;
use self::search::Given;
use super::commit::Note;
use super::ledger::Acknowledgement;
use super::live::StageLive;
use crate::change::Place;
use crate::checkpoint::{Mark, Share, SinkRecord, Watermark};
use crate::config::SnapshotConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::plugin::{Fault, Flushed, Letterbox, Plugin};
use crate::queue;

/// The longest that a sink goes on with its queue once a flush is due. A slow one must still commit.
const DRAIN: Duration = Duration::from_millis(500);
/// The room in its queue that a sink puts by for its flush. It takes twice as much meanwhile.
const RESERVE: usize = 8 << 20;
const LAST_CHANCE: Duration = Duration::from_secs(5);

pub struct SinkStage {
    plugin: Arc<Plugin>,
    letterbox: Option<Arc<dyn Letterbox>>,
    live: Arc<StageLive>,
    outflow: Outflow,
    intake: Intake,
    policy: FlushPolicy,
    /// As of its last flush or acknowledgement.
    pub record: SinkRecord,
    /// False while the record's state holds more than its watermark says.
    is_committable: bool,
    /// Its watermark at the start. The stream may be behind that.
    resumed: Place,
    /// The last mark that it was given.
    given: Option<Mark>,
    /// The mark whose shapes it knows. `None` while it is still skipping what it had.
    shapes_through: Option<u64>,
    unflushed: Given,
    search: Option<Search>,
    /// Its number at the committer.
    number: usize,
    courier: Courier,
    /// Closed once the last flush is committed.
    storing: Option<oneshot::Receiver<()>>,
}

/// The end of a session, which gives a sink a last moment for what is in its queue.
struct Ending {
    asked: CancellationToken,
    last_call: Option<Instant>,
}

impl Ending {
    fn is_overdue(&mut self) -> bool {
        self.asked.is_cancelled() && *self.last_call.get_or_insert_with(|| Instant::now() + DRAIN) <= Instant::now()
    }

    /// It no longer waits for a point at which it may flush.
    fn is_long_overdue(&self) -> bool {
        self.last_call.is_some_and(|last_call| last_call + LAST_CHANCE <= Instant::now())
    }
}

impl SinkStage {
    pub async fn open(
        plugin: &Arc<Plugin>,
        (mut record, epoch, share): (SinkRecord, u64, Option<Arc<Share>>),
        letterbox: Option<Arc<dyn Letterbox>>,
        live: Arc<StageLive>,
        (number, committer): (usize, mpsc::UnboundedSender<Note>),
    ) -> Result<Self> {
        if record.watermark.epoch != epoch {
            (record.watermark, record.flushed) = (Watermark { epoch, ..Watermark::default() }, None);
        }
        record.tables = plugin.config.tables.iter().map(|glob| glob.value.clone()).collect();
        let (outflow, opening) = Outflow::open(plugin, (&mut record, share), letterbox.clone(), &live).await?;
        live.oldest_unflushed.store(0, Ordering::Relaxed);
        live.oldest_unsynced.store(0, Ordering::Relaxed);
        live.delivered.store(record.watermark.place.transaction, Ordering::Relaxed);
        let search = live.search().clone().filter(|search| search.epoch == epoch);
        Ok(Self {
            plugin: plugin.clone(),
            letterbox,
            number,
            courier: Courier::new(live.clone(), committer),
            live,
            outflow,
            intake: Intake::new(&plugin.config),
            policy: FlushPolicy::new(plugin.config.flush, &opening),
            resumed: record.watermark.place,
            record,
            is_committable: true,
            given: None,
            shapes_through: None,
            unflushed: Given::default(),
            search,
            storing: None,
        })
    }

    pub fn name(&self) -> &str {
        &self.live.name
    }

    pub async fn run(
        mut self,
        mut input: queue::Receiver,
        ending: CancellationToken,
        dropped: CancellationToken,
        snapshots: SnapshotConfig,
    ) -> Result<()> {
        let served = self.serve(&mut input, Ending { asked: ending, last_call: None }, &dropped).await;
        match self.wind_up(served, input).await {
            Err(Fault::Trap(trap)) => {
                let notice = format!("{} trapped, and will be given its changes part by part", trap.plugin);
                let (epoch, trap) = (self.record.watermark.epoch, Fault::Trap(trap).into_error());
                *self.live.search() =
                    Some(Search::new(epoch, trap, self.unflushed, self.letterbox.is_some(), &snapshots));
                Err(Error::transient(notice))
            }
            Err(fault) => Err(fault.into_error()),
            Ok(()) if dropped.is_cancelled() => Ok(()),
            Ok(()) => {
                self.outflow.close().await?;
                self.end_search(Search::has_seen_all)
            }
        }
    }

    /// What was flushed before a fault is still acknowledged, but a disk that hangs must not hide why the run stops.
    /// The queue stays open meanwhile, or the source would read on into nothing.
    async fn wind_up(&mut self, served: Result<(), Fault>, _input: queue::Receiver) -> Result<(), Fault> {
        let is_fatal = matches!(&served, Err(Fault::Stop(error)) if error.kind != ErrorKind::Transient);
        if is_fatal {
            tokio::time::timeout(LAST_CHANCE, self.courier.settle()).await.ok();
            return served;
        }
        match (served, self.courier.settle().await) {
            (Ok(()), Err(fault)) | (_, Err(fault @ Fault::Stop(_))) => Err(self.outflow.failed_behind(fault)),
            (served, _) => served,
        }
    }

    async fn serve(
        &mut self,
        input: &mut queue::Receiver,
        mut ending: Ending,
        dropped: &CancellationToken,
    ) -> Result<(), Fault> {
        while !ending.is_overdue() {
            let due = timer(self.policy.deadline(), &mut self.storing);
            let flow = tokio::select! {
                biased;
                fault = self.courier.failure() => return Err(self.outflow.failed_behind(fault)),
                () = due => self.flush_with_waiting(input, &mut ending).await?,
                () = self.live.hurry.notified() => {
                    stored(&mut self.storing).await;
                    self.policy.want();
                    self.flush_with_waiting(input, &mut ending).await?
                }
                parcel = input.next() => match parcel {
                    Some(parcel) => self.take(parcel, &mut ending).await?,
                    None => break,
                },
            };
            if flow.is_break() {
                return Ok(());
            }
            self.end_search(Search::is_over)?;
        }
        if !dropped.is_cancelled() {
            self.policy.want();
            self.flush_if_due().await?;
        }
        Ok(())
    }

    /// Without dead letters, a trap stops the run even where no one row causes it.
    fn end_search(&mut self, is_over: fn(&Search) -> bool) -> Result<()> {
        let Some(search) = self.search.take_if(|search| is_over(search)) else { return Ok(()) };
        *self.live.search() = None;
        if self.letterbox.is_some() { Ok(()) } else { Err(search.trap) }
    }

    /// What is waiting shares the flush, so that batches grow by themselves under load. A sink that is the limit would
    /// come to each flush with a full queue, and the source would stand still for it. So room is put by on the way.
    async fn flush_with_waiting(
        &mut self,
        input: &mut queue::Receiver,
        ending: &mut Ending,
    ) -> Result<ControlFlow<()>, Fault> {
        let (until, mut reserve) = (Instant::now() + DRAIN, queue::Reserve::default());
        while reserve.size() < RESERVE
            && Instant::now() < until
            && let Some(parcel) = input.next_reserving(&mut reserve)
        {
            if self.take(parcel, ending).await?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        drop(reserve);
        self.policy.want_by(Instant::now());
        self.flush_if_due().await.map(ControlFlow::Continue)
    }

    async fn flush_if_due(&mut self) -> Result<(), Fault> {
        if self.policy.is_due() {
            self.flush(self.next_watermark()).await?;
            self.acknowledge(true);
        }
        Ok(())
    }

    async fn settle(&mut self) -> Result<(), Fault> {
        self.courier.settle().await.map_err(|fault| self.outflow.failed_behind(fault))
    }

    async fn flush(&mut self, watermark: Watermark) -> Result<(), Fault> {
        self.settle().await?;
        let Flushed { state, syncing } = self.outflow.flush(&watermark).await?;
        (self.record.state, self.record.flushed) = (Some(state), Some(watermark.clone()));
        self.record.watermark = watermark;
        self.policy.flushed();
        if syncing.is_some() {
            self.policy.synced_behind(Instant::now());
        }
        let flushed = std::mem::take(&mut self.unflushed);
        if let Some(search) = &mut self.search {
            search.flushed(flushed);
            *self.live.search() = Some(search.clone());
        }
        self.courier.flushed(syncing, flushed.has_changes());
        Ok(())
    }

    /// A sink that was ahead of the checkpoint stays so.
    fn next_watermark(&self) -> Watermark {
        let held = &self.record.watermark;
        let given = self.given.as_ref().map(|mark| &mark.checkpoint).filter(|given| given.place >= held.place);
        let mut next = given.map_or_else(|| held.clone(), |given| Watermark::at(held.epoch, given));
        next.join(held);
        next
    }

    /// Nothing is unflushed.
    fn acknowledge(&mut self, has_flushed: bool) {
        self.record.watermark = self.next_watermark();
        let stored = (has_flushed || !self.is_committable).then(|| {
            let (stored, storing) = oneshot::channel();
            self.storing = Some(storing);
            stored
        });
        self.is_committable = true;
        let acknowledgement = Acknowledgement {
            sink: self.number,
            shapes_through: self.shapes_through,
            mark: self.given.clone(),
            record: self.record.clone(),
        };
        let note = Note::Acknowledged(acknowledgement.into(), stored);
        self.courier.deliver(note, self.record.watermark.place.transaction);
    }
}

/// Returns once the last flush is committed.
async fn stored(storing: &mut Option<oneshot::Receiver<()>>) {
    if let Some(stored) = storing {
        stored.await.ok();
        *storing = None;
    }
}

/// Fires at the deadline, but not before the last flush is committed.
async fn timer(deadline: Option<Instant>, storing: &mut Option<oneshot::Receiver<()>>) {
    let Some(deadline) = deadline else { return std::future::pending().await };
    stored(storing).await;
    if deadline > Instant::now() {
        tokio::time::sleep_until(deadline).await;
    }
}
