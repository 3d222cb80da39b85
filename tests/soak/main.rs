//! Keeps a pipeline on PostgreSQL and one on MySQL under steady writes, while their servers restart and crash and their
//! connections are cut. Each must stay one process, with flat memory and an output that replays exactly.
//!
//! `cargo bench --bench soak -- [DURATION] [BINARY]`

mod footprint;
#[path = "../support/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests use the rest")]
mod support;

use std::path::{Path, PathBuf};
use std::sync::RwLock;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::footprint::Footprint;
use self::support::workload::Workload;
use self::support::{Kind, Pipeline, Proxy, Run, Server};

const USAGE: &str = "usage: [DURATION, such as 20m, and at least 1m] [BINARY]";
const ROWS: i64 = 2000;
const WORKLOADS: [Workload; 3] = [Workload::Keyed, Workload::Keyless, Workload::Toasted];
/// Between one writer's transactions.
const PACE: Duration = Duration::from_millis(25);
/// From a recovery to the next mishap. Any less, and the pipeline's back-off would stay at its longest.
const CALM: Duration = Duration::from_secs(11);

fn main() {
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    let duration = humantime::parse_duration(&words.next().unwrap_or("20m".into())).ok();
    let duration = duration.filter(|duration| duration.as_secs() >= 60).expect(USAGE);
    // Cargo runs this in the package's folder.
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let binary: PathBuf = words.next().map_or(env!("CARGO_BIN_EXE_tailrace").into(), |path| root.join(path));
    thread::scope(|scope| {
        for kind in [Kind::NEWEST, Kind::Mysql(84)] {
            let binary = &binary;
            scope.spawn(move || soak(kind, duration, binary));
        }
    });
    println!("passed");
}

fn soak(kind: Kind, duration: Duration, binary: &Path) {
    let db = Server::with(kind, &[]);
    WORKLOADS.iter().for_each(|workload| workload.create(&db, ROWS));
    let (network, mut pipeline) = (Proxy::to(&db), Pipeline::new(&db));
    // It passes every row, and puts a transform's instances among what could leak.
    pipeline.url(network.url()).transforms("[[transform]]\nplugin = 'filter'\nconfig.where = 'true'");
    let start = |arguments: &[&str]| Run::spawn(pipeline.program(binary).args(arguments));
    // The plugins are compiled in a process of their own, whose memory is then not the one that is measured.
    start(&["check"]).wait().succeeds();
    let mut run = start(&["run"]);
    run.wait_until("it streams", |_| pipeline.status()["phase"] == "streaming");
    let process = pipeline.status()["process"].as_u64().unwrap();

    let (db, end) = (&RwLock::new(db), Instant::now() + duration);
    let (footprint, mishaps, transactions) = thread::scope(|scope| {
        let writers = WORKLOADS.map(|workload| scope.spawn(move || write_until(end, workload, db)));
        let (mut footprint, mut mishaps, mut rng) = (Footprint::default(), 0, Rng::with_seed(0));
        // The last one leaves the writers time to show that the pipeline has recovered.
        while Instant::now() + CALM + CALM / 2 < end {
            footprint.watch(process, Instant::now() + CALM);
            let failures = |run: &Run| run.stderr().matches("starting again from the checkpoint").count();
            let earlier = failures(&run);
            match mishaps % 4 {
                0 => network.cut_after(rng.usize(1..20_000)),
                1 => db.write().unwrap().restart(),
                2 => db.read().unwrap().cut_connections(),
                _ => {
                    let mut db = db.write().unwrap();
                    db.crash();
                    db.recover();
                }
            }
            run.wait_until("it has noticed", |run| failures(run) > earlier);
            run.wait_until("it has recovered", |_| pipeline.status()["phase"] == "streaming");
            mishaps += 1;
        }
        footprint.watch(process, end);
        (footprint, mishaps, writers.map(|writer| writer.join().unwrap()).iter().sum::<u64>())
    });
    run.stop();
    start(&["run", "--until-caught-up"]).wait().succeeds();

    // The replay also fails on an id that does not rise, and on a change that meets no row of the keyless table.
    pipeline.assert_replays(&db.read().unwrap());
    let mebibytes = pipeline.output_size() >> 20;
    println!("{kind}: {transactions} transactions, {mishaps} mishaps, {mebibytes} MiB replayed exactly; {footprint}");
    footprint.assert_flat();
}

/// Returns how many transactions it saw committed. A lost connection is made again, as an application would.
fn write_until(end: Instant, workload: Workload, db: &RwLock<Server>) -> u64 {
    let (mut rng, mut committed, mut in_a_row) = (Rng::with_seed(workload as u64), 0, 0);
    while Instant::now() < end {
        let (mut session, kind) = db.read().map(|db| (db.session(), db.kind())).unwrap();
        while Instant::now() < end {
            thread::sleep(PACE);
            match session.try_sql(&format!("BEGIN; {} COMMIT", workload.statements(kind, &mut rng, ROWS))) {
                Ok(_) => (committed, in_a_row) = (committed + 1, 0),
                Err(error) => {
                    in_a_row += 1;
                    assert!(in_a_row < 20, "the writes keep failing: {error}");
                    break;
                }
            }
        }
    }
    committed
}
