//! Holds a transaction until its end, in a file once it is large. The file has no name, and is gone with the process.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};

const IN_MEMORY: usize = 4 << 20;
const HEADER: usize = 13;

pub struct Record<'a> {
    /// An event's type.
    pub kind: u8,
    pub number: u64,
    pub body: &'a [u8],
    /// It was rolled back.
    pub is_void: bool,
}

pub struct Spool {
    folder: Arc<Path>,
    file: Option<File>,
    filed: u64,
    memory: Vec<u8>,
    /// In order.
    voids: Vec<Range<u64>>,
    /// It is reported by [`Self::replay`], since nothing is wrong with the event that met it.
    fault: Option<io::Error>,
}

impl Spool {
    pub fn new(folder: Arc<Path>) -> Self {
        Self { folder, file: None, filed: 0, memory: Vec::new(), voids: Vec::new(), fault: None }
    }

    pub fn size(&self) -> u64 {
        self.filed + self.memory.len() as u64
    }

    pub fn push(&mut self, kind: u8, number: u64, body: &[u8]) {
        self.memory.reserve(if self.memory.is_empty() { 4096 } else { HEADER });
        self.memory.push(kind);
        self.memory.extend_from_slice(&number.to_le_bytes());
        self.memory.extend_from_slice(&(body.len() as u32).to_le_bytes());
        match self.memory.len() + body.len() > IN_MEMORY {
            true => self.spill(body),
            false => self.memory.extend_from_slice(body),
        }
    }

    /// Marks all that came after the spool had this size.
    pub fn roll_back(&mut self, to: u64) {
        self.voids.truncate(self.voids.partition_point(|void| void.start < to));
        self.voids.push(to..self.size());
    }

    pub fn replay(mut self) -> Result<Replay> {
        if self.file.is_some() {
            self.spill(&[]);
        }
        let rewound = self.fault.take().map_or_else(|| self.file.iter_mut().try_for_each(Seek::rewind), Err);
        rewound.map_err(|cause| failed(&self.folder, cause))?;
        let file = self.file.take().map(|file| BufReader::with_capacity(256 << 10, file));
        Ok(Replay { end: self.size(), spool: self, file, at: 0, void: 0 })
    }

    fn spill(&mut self, body: &[u8]) {
        if self.fault.is_none() {
            self.fault = self.write(body).err();
        }
        self.filed += (self.memory.len() + body.len()) as u64;
        self.memory.clear();
    }

    fn write(&mut self, body: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        file.write_all(&self.memory).and_then(|()| file.write_all(body))
    }
}

pub struct Replay {
    spool: Spool,
    file: Option<BufReader<File>>,
    at: u64,
    end: u64,
    /// The first void that is not behind.
    void: usize,
}

impl Replay {
    pub fn next(&mut self) -> Result<Option<Record<'_>>> {
        if self.at == self.end {
            return Ok(None);
        }
        let voids = &self.spool.voids;
        self.void += voids[self.void..].iter().take_while(|void| void.end <= self.at).count();
        let is_void = voids.get(self.void).is_some_and(|void| void.start <= self.at);
        let [kind, number @ .., a, b, c, d]: [u8; HEADER] = self.read(HEADER)?.try_into().unwrap_or_default();
        let body = self.read(u32::from_le_bytes([a, b, c, d]) as usize)?;
        Ok(Some(Record { kind, number: u64::from_le_bytes(number), body, is_void }))
    }

    fn read(&mut self, length: usize) -> Result<&[u8]> {
        let Spool { memory, folder, .. } = &mut self.spool;
        self.at += length as u64;
        let Some(file) = &mut self.file else { return Ok(&memory[self.at as usize - length..self.at as usize]) };
        memory.resize(memory.len().max(length), 0);
        file.read_exact(&mut memory[..length]).map_err(|cause| failed(folder, cause))?;
        Ok(&memory[..length])
    }
}

fn failed(folder: &Path, cause: io::Error) -> Error {
    Error::failure(format!(
        "can't hold a large transaction in {}: {cause}. Nothing is lost: mend that and run again",
        folder.display()
    ))
}
