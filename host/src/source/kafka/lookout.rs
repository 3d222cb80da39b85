//! Keeps an eye on the ends of a worker's partitions, which tell its lag.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use super::cluster::Cluster;
use crate::change::Bookmark;
use crate::source::Gauges;

const INTERVAL: Duration = Duration::from_secs(2);

/// `starts` is where the session began.
pub async fn watch_ends(cluster: Arc<Cluster>, starts: &[Bookmark], gauges: &Gauges) -> Infallible {
    gauges.resume(starts.iter().map(|start| start.offset as u64).sum());
    loop {
        let partitions = Vec::from_iter(starts.iter().map(|start| start.partition));
        // The session's own calls report an outage.
        if let Ok(Some(ends)) = cluster.ask(move |cluster| Ok(cluster.ends(&partitions))).await {
            let stretches = starts.iter().zip(ends).map(|(start, end)| (start.partition, start.offset..end));
            gauges.set_partitions(stretches.collect());
        }
        tokio::time::sleep(INTERVAL).await;
    }
}
