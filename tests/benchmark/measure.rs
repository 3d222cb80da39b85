//! What a process costs.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub struct Cost {
    /// From its first output to its last, so without its start-up.
    pub seconds: f64,
    /// From its start.
    pub whole_seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// Runs a command to its end, or with `lines`, until it has written that many. `output` must be empty or missing.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it, and gives its usage")]
pub fn measure(command: &mut Command, output: &Path, lines: Option<usize>) -> Cost {
    // Or its syncs would wait for the disk to take what was loaded before.
    rustix::fs::sync();
    let began = Instant::now();
    let child = command.spawn().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    let (mut file, mut buffer, mut seen) = (None, vec![0; 1 << 20], 0);
    let (mut first, mut last, mut status) = (None, None, 0);
    // SAFETY: the struct is plain numbers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values of the right types.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &raw mut status, libc::WNOHANG, &raw mut usage) } == 0 {
        std::thread::sleep(Duration::from_millis(3));
        file = file.or_else(|| File::open(output).ok());
        while let Some(file) = file.as_mut().filter(|_| last.is_none() && (first.is_none() || lines.is_some()))
            && let Ok(size @ 1..) = file.read(&mut buffer)
        {
            first.get_or_insert_with(Instant::now);
            seen += memchr::memchr_iter(b'\n', &buffer[..size]).count();
            if lines.is_some_and(|lines| seen >= lines) {
                last = Some(Instant::now());
                kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
            }
        }
    }
    assert!(if lines.is_some() { last.is_some() } else { status == 0 }, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let last = last.unwrap_or_else(Instant::now);
    Cost {
        // A very short run can end between two looks.
        seconds: (last - first.unwrap_or(began)).as_secs_f64(),
        whole_seconds: (last - began).as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mib: usage.ru_maxrss as f64 / if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 },
    }
}

/// The number after `label` in one of a running process's files in `/proc`.
pub fn process_figure(process: u64, file: &str, label: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{process}/{file}")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()).unwrap().parse().unwrap()
}
