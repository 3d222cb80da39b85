//! A snapshot's progress: a bar on a terminal, and a log line now and then elsewhere.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::source::Gauges;

const REFRESH: Duration = Duration::from_millis(250);
const LOG_EVERY: Duration = Duration::from_secs(10);
const ESTIMATED: &str = "snapshot {wide_bar:.cyan/blue} {human_pos} of about {human_len} rows, {eta} left";
/// For tables that were never analysed, or have outgrown their statistics.
const OPEN_ENDED: &str = "snapshot {spinner} {human_pos} rows";

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub fn suspend<T>(write: impl FnOnce() -> T) -> T {
    SCREEN.suspend(write)
}

/// Never returns.
pub async fn show(gauges: Arc<Gauges>, as_bar: bool) {
    let (mut bar, mut logged) = (None::<ProgressBar>, Instant::now());
    loop {
        tokio::time::sleep(REFRESH).await;
        let (rows, total) = gauges.snapshot().map_or((0, 0), |reading| (reading.rows, reading.estimated_rows.max(1)));
        if total == 0 {
            (bar, logged) = (None, Instant::now());
        } else if as_bar {
            let bar =
                bar.get_or_insert_with(|| SCREEN.add(ProgressBar::new(total).with_finish(ProgressFinish::AndClear)));
            let template = if rows < total { ESTIMATED } else { OPEN_ENDED };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.set_length(total);
            bar.set_position(rows);
        } else if logged.elapsed() >= LOG_EVERY {
            logged = Instant::now();
            tracing::info!(rows, estimated_rows = total.max(rows), "taking a snapshot");
        }
    }
}
