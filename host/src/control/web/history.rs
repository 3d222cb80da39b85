//! The last few minutes of throughput and lag, so that a page which is opened in trouble shows how that began.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::control::stage::seconds;
use crate::pipeline::Live;

const INTERVAL: Duration = Duration::from_secs(2);
const MOST_READINGS: usize = 300;

#[derive(Default)]
pub struct History(Mutex<VecDeque<Reading>>);

struct Reading {
    at: Instant,
    rows: u64,
    lag: Option<Duration>,
}

/// It is dated by its age, since the browser's clock may differ.
#[derive(Serialize)]
pub struct Sample {
    age: f64,
    rate: f64,
    lag: Option<f64>,
}

impl History {
    pub async fn record(&self, live: &Live) -> Infallible {
        loop {
            let mut readings = self.0.lock().await;
            if readings.len() > MOST_READINGS {
                readings.pop_front();
            }
            readings.push_back(Reading { at: Instant::now(), rows: live.source.rows(), lag: live.lag() });
            drop(readings);
            tokio::time::sleep(INTERVAL).await;
        }
    }

    /// Oldest first.
    pub async fn samples(&self) -> Vec<Sample> {
        let readings = self.0.lock().await;
        let sample = |(before, own): (&Reading, &Reading)| Sample {
            age: seconds(own.at.elapsed()),
            rate: (own.rows - before.rows) as f64 / (own.at - before.at).as_secs_f64(),
            lag: own.lag.map(seconds),
        };
        readings.iter().zip(readings.iter().skip(1)).map(sample).collect()
    }
}
