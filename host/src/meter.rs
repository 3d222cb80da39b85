//! What waits for one stage: in its queue, and in its hands.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::checkpoint::Parcel;
use crate::mutex::lock;
use crate::stopwatch::Stopwatch;

#[derive(Default)]
pub struct Meter {
    /// Runs while the stage before waits for room in the queue.
    pub blocking: Stopwatch,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The queue's free room, and all of it.
    room: Option<(Arc<Semaphore>, usize)>,
    unfinished: VecDeque<Arrival>,
}

struct Arrival {
    sequence: u64,
    at: Instant,
    committed: Option<i64>,
}

impl Meter {
    /// For a new session's queue.
    pub fn attach(&self, room: Arc<Semaphore>, capacity: usize) {
        *self.state() = State { room: Some((room, capacity)), unfinished: VecDeque::new() };
    }

    pub fn arrived(&self, parcel: &Parcel) {
        if !parcel.batches.is_empty() {
            let committed = parcel.batches.iter().find_map(|batch| batch.commit_times().next());
            self.state().unfinished.push_back(Arrival {
                sequence: parcel.mark.sequence,
                at: Instant::now(),
                committed,
            });
        }
    }

    /// The stage has dealt with the parcels up to this mark.
    pub fn finished(&self, sequence: u64) {
        let unfinished = &mut self.state().unfinished;
        while unfinished.pop_front_if(|arrival| arrival.sequence <= sequence).is_some() {}
    }

    /// From 0 to 1.
    pub fn fullness(&self) -> f64 {
        self.state().room.as_ref().map_or(0.0, |(room, all)| 1.0 - room.available_permits() as f64 / *all as f64)
    }

    /// How long the oldest unfinished parcel has been here.
    pub fn longest_wait(&self) -> Duration {
        self.state().unfinished.front().map(|arrival| arrival.at.elapsed()).unwrap_or_default()
    }

    /// The commit time of the oldest unfinished change.
    pub fn oldest(&self) -> Option<i64> {
        self.state().unfinished.iter().find_map(|arrival| arrival.committed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}
