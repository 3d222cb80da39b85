//! A queue of parcels between two stages, bounded in bytes.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use crate::checkpoint::Parcel;

/// What an empty parcel counts for.
const LEAST_SIZE: usize = 512;

pub struct Sender {
    parcels: mpsc::UnboundedSender<(Parcel, OwnedSemaphorePermit)>,
    room: Arc<Semaphore>,
    capacity: usize,
}

pub struct Receiver(mpsc::UnboundedReceiver<(Parcel, OwnedSemaphorePermit)>);

pub fn bounded(capacity: usize) -> (Sender, Receiver) {
    let (parcels, receiver) = mpsc::unbounded_channel();
    (Sender { parcels, room: Arc::new(Semaphore::new(capacity)), capacity }, Receiver(receiver))
}

impl Sender {
    /// Waits for room; a parcel larger than the queue waits for all of it. False if the receiver has ended.
    pub async fn send(&self, parcel: Parcel) -> bool {
        let room = self.room.clone().acquire_many_owned(parcel.size().clamp(LEAST_SIZE, self.capacity) as u32).await;
        room.is_ok_and(|room| self.parcels.send((parcel, room)).is_ok())
    }
}

impl Receiver {
    pub async fn next(&mut self) -> Option<Parcel> {
        self.0.recv().await.map(|(parcel, _)| parcel)
    }

    pub fn waiting(&self) -> usize {
        self.0.len()
    }
}
