//! A queue of parcels between two stages, bounded in bytes.

use std::sync::{Arc, OnceLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::checkpoint::Parcel;
use crate::meter::Meter;

/// What an empty parcel counts for.
const LEAST_SIZE: usize = 512;

struct Shared {
    room: Arc<Semaphore>,
    capacity: usize,
    meter: OnceLock<Arc<Meter>>,
}

pub struct Sender {
    parcels: mpsc::UnboundedSender<(Parcel, OwnedSemaphorePermit)>,
    shared: Arc<Shared>,
}

pub struct Receiver {
    parcels: mpsc::UnboundedReceiver<(Parcel, OwnedSemaphorePermit)>,
    shared: Arc<Shared>,
}

/// Room that is kept from the sender.
#[derive(Default)]
pub struct Reserve(Option<OwnedSemaphorePermit>);

impl Reserve {
    pub fn size(&self) -> usize {
        self.0.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
    }
}

pub fn bounded(capacity: usize) -> (Sender, Receiver) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let shared = Arc::new(Shared { room: Arc::new(Semaphore::new(capacity)), capacity, meter: OnceLock::new() });
    (Sender { parcels: sender, shared: shared.clone() }, Receiver { parcels: receiver, shared })
}

impl Sender {
    /// Waits for room; a parcel larger than the queue waits for all of it. False if the receiver has ended.
    pub async fn send(&self, parcel: Parcel) -> bool {
        let Shared { room, capacity, meter } = &*self.shared;
        let (size, meter) = (parcel.size().clamp(LEAST_SIZE, *capacity), meter.get());
        meter.inspect(|meter| meter.arrived(&parcel));
        let _waiting = meter.filter(|_| room.available_permits() < size).map(|meter| meter.blocking.start());
        let room = room.clone().acquire_many_owned(size as u32).await;
        room.is_ok_and(|room| self.parcels.send((parcel, room)).is_ok())
    }
}

impl Receiver {
    /// Comes before anything is sent.
    pub fn report_to(&self, meter: &Arc<Meter>) {
        self.shared.meter.get_or_init(|| meter.clone()).attach(self.shared.room.clone(), self.shared.capacity);
    }

    pub async fn next(&mut self) -> Option<Parcel> {
        self.parcels.recv().await.map(|(parcel, _)| parcel)
    }

    /// A parcel that is waiting. Half of its room goes to the reserve, and is the sender's only once that is dropped.
    pub fn next_reserving(&mut self, reserve: &mut Reserve) -> Option<Parcel> {
        let (parcel, mut room) = self.parcels.try_recv().ok()?;
        let half = room.split(room.num_permits() / 2);
        match &mut reserve.0 {
            Some(held) => half.into_iter().for_each(|half| held.merge(half)),
            none => *none = half,
        }
        Some(parcel)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::change::Lsn;
    use crate::checkpoint::{Checkpoint, Mark};

    /// How many parcels of 1,000 bytes go in without a wait.
    fn fill(sender: &Sender) -> usize {
        let checkpoint = Checkpoint::between(Lsn(1).into(), 0);
        let mark = Mark { sequence: 1, checkpoint, between_transactions: true, urgent: false };
        let parcel = Parcel { batches: Vec::new(), mark, edits: Vec::new(), state_bytes: 1000, receipt: None };
        std::iter::from_fn(|| sender.send(parcel.clone()).now_or_never()).count()
    }

    #[test]
    fn half_of_the_room_is_the_senders_at_once_and_the_rest_once_the_reserve_is_dropped() {
        let ((sender, mut receiver), mut reserve) = (bounded(8000), Reserve::default());
        assert_eq!(fill(&sender), 8);
        assert_eq!(std::iter::from_fn(|| receiver.next_reserving(&mut reserve)).count(), 8);
        assert_eq!((reserve.size(), fill(&sender)), (4000, 4));
        drop(reserve);
        assert_eq!(fill(&sender), 4);
    }
}
