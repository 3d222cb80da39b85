//! What workers do for a transform that waits on a slow service.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use serde_json::json;

use crate::support::endpoint::{Endpoint, Response};
use crate::support::workload::shop;
use crate::support::{OUTPUT, Pipeline};

const DELAY: Duration = Duration::from_millis(20);

/// Each run has the same rows for each worker, so that both take about as long.
pub fn compare(rows_each: usize) {
    println!("{:>8}{:>8}{:>10}{:>12}", "workers", "rows", "rows/s", "service ms");
    let [one, many] = [1, 64].map(|workers| {
        let rows = workers * rows_each;
        let Figures { rate, service_ms } = drain_backlog(workers, rows);
        println!("{workers:8}{rows:8}{rate:10.1}{service_ms:12.2}");
        rate
    });
    println!("64 workers were {:.1} times as fast as one, in order", many / one);
}

struct Figures {
    /// From the first request to the last row in the file, so without the start and the stop.
    rate: f64,
    /// What the service took for a request on average. It shares the cores, and this shows if it was held up.
    service_ms: f64,
}

fn drain_backlog(workers: usize, rows: usize) -> Figures {
    let calls = Arc::new(Mutex::new(Vec::<(SystemTime, Duration)>::with_capacity(rows)));
    let noted = calls.clone();
    let service = Endpoint::serve(move |request| {
        let began = SystemTime::now();
        thread::sleep(DELAY);
        noted.lock().unwrap().push((began, began.elapsed().unwrap()));
        Response::new(200).body(request.path())
    });

    let db = shop(0);
    let config = format!("url = '{}/{{id}}', into = 'found'", service.origin());
    let transform = format!("[[transform]]\nplugin = 'lookup'\nworkers = {workers}\nconfig = {{ {config} }}");
    let mut pipeline = Pipeline::new(&db);
    pipeline.source("start", "'latest'").transforms(&transform).catch_up();
    db.sql(&format!(
        "DO $$ BEGIN FOR low IN 1..{rows} BY 10 LOOP
            INSERT INTO items (id) SELECT generate_series(low, low + 9);
            COMMIT;
        END LOOP; END $$"
    ));
    // Or the sink's syncs would wait for the disk to take the new server.
    rustix::fs::sync();
    pipeline.catch_up();

    let output = pipeline.rows().into_iter().map(|row| json!([row[2]["id"], row[2]["found"]]));
    assert!(output.eq((1..=rows).map(|id| json!([id, format!("/{id}")]))), "the rows are not all there, in order");
    let calls = calls.lock().unwrap();
    assert_eq!(calls.len(), rows);

    let first = calls.iter().map(|(began, _)| *began).min().unwrap();
    // Following the file as it grows would take from the cores that are measured.
    let last = fs::metadata(pipeline.path(OUTPUT)).unwrap().modified().unwrap();
    let in_service: Duration = calls.iter().map(|(_, took)| *took).sum();
    Figures {
        rate: rows as f64 / last.duration_since(first).unwrap().as_secs_f64(),
        service_ms: in_service.as_secs_f64() * 1000.0 / rows as f64,
    }
}
