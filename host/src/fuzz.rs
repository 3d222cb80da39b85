//! The fuzz targets. Each takes any bytes, and panics only where the code under it is at fault.
//!
//! `tests/fuzz/run` drives one with libFuzzer. The tests here drive all with seeded damage to the same samples.

pub use crate::source::{binlog, ddl, pgoutput};

#[cfg(test)]
mod tests {
    use std::path::Path;

    fn damage(sample: &[u8], dice: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = sample.to_vec();
        for _ in 0..dice.usize(1..8) {
            let (at, from) = (dice.usize(..bytes.len()), dice.usize(..sample.len()));
            let piece = &sample[from..sample.len().min(from + dice.usize(1..24))];
            match dice.u8(..8) {
                0 => drop(bytes.splice(at..at, piece.iter().copied())),
                1 if bytes.len() > piece.len() => drop(bytes.drain(at..bytes.len().min(at + piece.len()))),
                2 | 3 => bytes[at] = dice.choice([0, 1, 0x7f, 0x80, 0xfe, 0xff]).unwrap(),
                4 => bytes[at] = piece[0],
                _ => bytes[at] ^= 1 << dice.u8(..8),
            }
        }
        bytes
    }

    /// `target` returns how much it understood, which shows that the samples reach the code.
    fn survives(target: fn(&[u8]) -> usize, folder: &str, rounds: u64) {
        let samples = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests").join(folder)).unwrap();
        for path in samples.map(|entry| entry.unwrap().path()) {
            let sample = std::fs::read(&path).unwrap();
            assert!(target(&sample) > 0, "nothing of {} is understood", path.display());
            for seed in 0..rounds {
                let damaged = damage(&sample, &mut fastrand::Rng::with_seed(seed));
                assert!(std::panic::catch_unwind(|| target(&damaged)).is_ok(), "seed {seed} on {}", path.display());
            }
        }
    }

    #[test]
    fn no_statement_makes_the_ddl_reader_panic() {
        survives(super::ddl, "cases/mysql", 60);
    }

    #[test]
    fn a_damaged_binlog_gives_errors_or_valid_values() {
        survives(super::binlog, "fuzz/binlog", 300);
    }

    #[test]
    fn damaged_pgoutput_messages_give_errors_or_values() {
        survives(super::pgoutput, "fuzz/pgoutput", 3000);
    }
}
