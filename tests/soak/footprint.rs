//! What a process holds over time.

use std::time::{Duration, Instant};
use std::{fmt, fs, thread};

/// What the last quarter may hold beyond the second, whose caches are warm. The allocator gives memory back in steps.
const SPARE_KIB: u64 = 4 << 10;
const SPARE_FILES: u64 = 2;

#[derive(Default)]
pub struct Footprint {
    resident_kib: Vec<u64>,
    files: Vec<u64>,
}

impl Footprint {
    /// Only for times in which it streams. While it waits to reconnect it holds less, which would look like growth.
    pub fn watch(&mut self, process: u64, until: Instant) {
        while Instant::now() < until {
            let status = fs::read_to_string(format!("/proc/{process}/status")).expect("the pipeline is running");
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
            self.resident_kib.push(resident.expect("the pipeline is running").trim().parse().unwrap());
            self.files.push(fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64);
            thread::sleep(Duration::from_millis(500));
        }
    }

    pub fn assert_flat(&self) {
        let (resident_kib, files) = (quarters(&self.resident_kib), quarters(&self.files));
        assert!(resident_kib[3] <= resident_kib[1] + SPARE_KIB, "its memory has grown: {self}");
        assert!(files[3] <= files[1] + SPARE_FILES, "it has ever more files open: {self}");
    }
}

/// The median of each.
fn quarters(samples: &[u64]) -> [u64; 4] {
    let (mut samples, length) = (samples.to_vec(), samples.len() / 4);
    std::array::from_fn(|quarter| *samples[quarter * length..][..length].select_nth_unstable(length / 2).1)
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mebibytes = quarters(&self.resident_kib).map(|kib| kib as f64 / 1024.0);
        write!(f, "by quarter, {mebibytes:.1?} MiB resident and {:?} open files", quarters(&self.files))
    }
}
