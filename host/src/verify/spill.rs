//! Matches the rows of two sides that come in no common order, in bounded memory.
//!
//! Each row is a record in one of some unnamed files, chosen by its identity: the side, the identity, the digest, and
//! the length and the JSON of its clue.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use super::suspect::{Suspect, Tally};
use super::target::{Clue, Print};
use crate::error::{Error, Result};

const PARTITIONS: u128 = 64;
/// A partition with more records than this is gone through several times, each for a share of its identities.
const RECORDS_A_PASS: u64 = 500_000;

#[derive(Clone, Copy)]
pub enum Side {
    Source,
    Copy,
}

struct Partition {
    file: BufWriter<File>,
    records: u64,
    passes_made: u64,
}

pub struct Spill {
    folder: PathBuf,
    partitions: Vec<Partition>,
    found: Vec<Suspect>,
}

fn failed(folder: &Path, cause: io::Error) -> Error {
    Error::failure(format!("can't use a temporary file in {}: {cause}", folder.display()))
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        let mut partitions = Vec::new();
        for _ in 0..PARTITIONS {
            let file = tempfile::tempfile_in(folder).map_err(|cause| failed(folder, cause))?;
            partitions.push(Partition { file: BufWriter::new(file), records: 0, passes_made: 0 });
        }
        Ok(Self { folder: folder.into(), partitions, found: Vec::new() })
    }

    pub fn add(&mut self, side: Side, print: Print, clue: &Clue) -> Result<()> {
        let partition = &mut self.partitions[(print.identity % PARTITIONS) as usize];
        partition.add(side, print, clue).map_err(|cause| failed(&self.folder, cause))
    }

    /// Once all rows are added, some more of the identities on which the sides disagree. Empty at the end.
    pub fn suspects(&mut self, most: usize) -> Result<Vec<Suspect>> {
        while self.found.len() < most
            && let Some(partition) = self.partitions.last_mut()
        {
            if partition.passes_made == partition.passes() {
                self.partitions.pop();
            } else {
                partition.pass(&mut self.found).map_err(|cause| failed(&self.folder, cause))?;
            }
        }
        Ok(self.found.split_off(self.found.len().saturating_sub(most)))
    }
}

impl Partition {
    fn add(&mut self, side: Side, print: Print, clue: &Clue) -> io::Result<()> {
        let clue = serde_json::to_vec(clue)?;
        self.records += 1;
        self.file.write_all(&[side as u8])?;
        self.file.write_all(&print.identity.to_le_bytes())?;
        self.file.write_all(&print.digest.to_le_bytes())?;
        self.file.write_all(&clue.len().to_le_bytes())?;
        self.file.write_all(&clue)
    }

    fn passes(&self) -> u64 {
        self.records.div_ceil(RECORDS_A_PASS)
    }

    fn pass(&mut self, found: &mut Vec<Suspect>) -> io::Result<()> {
        let (passes, share) = (u128::from(self.passes()), u128::from(self.passes_made));
        self.passes_made += 1;
        self.file.rewind()?;
        let mut input = BufReader::new(self.file.get_ref());
        let mut seen: HashMap<u128, (Tally, Tally, Vec<u8>)> = HashMap::new();
        for _ in 0..self.records {
            let [side] = take::<1>(&mut input)?;
            let (identity, digest) = (u128::from_le_bytes(take(&mut input)?), u128::from_le_bytes(take(&mut input)?));
            let mut clue = vec![0; usize::from_le_bytes(take(&mut input)?)];
            input.read_exact(&mut clue)?;
            if (identity / PARTITIONS) % passes == share {
                let ((source, copy, best), is_source) = (seen.entry(identity).or_default(), side == Side::Source as u8);
                Tally::add(if is_source { source } else { copy }, digest);
                // The source's clue has its own key too.
                if is_source || best.is_empty() {
                    *best = clue;
                }
            }
        }
        for (identity, (source, copy, clue)) in seen {
            if source != copy {
                found.push(Suspect::new(identity, source, copy, serde_json::from_slice(&clue)?));
            }
        }
        Ok(())
    }
}

fn take<const LENGTH: usize>(input: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}
