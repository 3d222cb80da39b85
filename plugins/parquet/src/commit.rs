//! Makes a flush's files visible, each whole and once.
//!
//! 1. Files are staged under `_tailrace`, with names that no reader looks for and that are never used again.
//! 2. The manifest is replaced in one step. It has the watermark and the files' places, and is the commit.
//! 3. Each file is moved to its place.
//!
//! After a crash, a staged file that the manifest lists is moved, and any other removed. A listed file that is not
//! staged has been moved already, so it is never brought back after the user has pruned it. The host then resumes from
//! the manifest's watermark. Every step can be repeated, so a call that asked for a retry goes on where it was.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use chrono::Utc;
use serde::{Deserialize, Serialize};
use tailrace_sdk::{Failure, Result, SinkSetup};
use wasip2::random::random::get_random_u64;

use crate::drafts::File;
use crate::names;
use crate::store::Store;

/// A call with thousands of files must not meet the sink's `timeout`, or it would start over for ever.
const LONGEST_TURN: Duration = Duration::from_secs(60);
const STAGED: &str = ".staged";

pub struct Turn(Instant);

impl Turn {
    pub fn begin() -> Self {
        Self(Instant::now())
    }

    pub fn go_on(&self) -> Result<()> {
        match self.0.elapsed() < LONGEST_TURN {
            true => Ok(()),
            false => Err(Failure::Retry { message: "it has more files to store".into(), delay: Some(Duration::ZERO) }),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    /// In hexadecimal.
    watermark: String,
    files: Vec<String>,
}

pub struct Committer {
    store: Box<dyn Store>,
    manifest: String,
    stage: String,
    /// Sets this instance's file names apart.
    token: u64,
    named: u64,
    /// A file that is not stored yet, and its place.
    uploading: Option<(String, File)>,
    /// The places of the staged files.
    staged: Vec<String>,
    /// From a commit until all its files are in place.
    is_publishing: bool,
}

impl Committer {
    /// Gives the watermark of the last commit too.
    pub fn recover(store: Box<dyn Store>, setup: &SinkSetup) -> Result<(Self, Option<Vec<u8>>)> {
        let mut home = format!("_tailrace/{}/{}", names::step(&setup.pipeline()), names::step(&setup.name()));
        // A worker must not take the others' staged files for leftovers. No two have the same first partition.
        if let Some(partitions) = setup.partitions() {
            home = format!("{home}/worker-{}", partitions.first().map_or("", String::as_str));
        }
        let mut this = Self {
            store,
            manifest: format!("{home}/manifest.json"),
            stage: format!("{home}/staged"),
            token: get_random_u64(),
            named: 0,
            uploading: None,
            staged: Vec::new(),
            is_publishing: false,
        };
        let (watermark, places) = this.read_manifest()?.unzip();
        let mut leftovers = this.list_staged()?;
        for place in places.unwrap_or_default() {
            let staged = this.staged_path(&place);
            if leftovers.remove(&staged) {
                this.store.rename(&staged, &place)?;
            }
        }
        leftovers.iter().try_for_each(|path| this.store.remove(path))?;
        this.store.settle()?;
        Ok((this, watermark))
    }

    fn read_manifest(&mut self) -> Result<Option<(Vec<u8>, Vec<String>)>> {
        let Some(bytes) = self.store.read(&self.manifest)? else { return Ok(None) };
        let manifest = serde_json::from_slice::<Manifest>(&bytes).ok();
        let parts = manifest.and_then(|manifest| Some((hex::decode(manifest.watermark).ok()?, manifest.files)));
        let advice = "remove it to go on, though the last flush may then be repeated or incomplete";
        parts.map(Some).ok_or_else(|| Failure::Fatal(format!("{} is damaged; {advice}", self.manifest)))
    }

    fn list_staged(&mut self) -> Result<HashSet<String>> {
        let names = self.store.list(&self.stage)?.into_iter().filter(|name| name.ends_with(STAGED));
        Ok(names.map(|name| format!("{}/{name}", self.stage)).collect())
    }

    fn staged_path(&self, place: &str) -> String {
        let name = place.rsplit('/').next().unwrap_or(place);
        format!("{}/{}{STAGED}", self.stage, name.trim_end_matches(".parquet"))
    }

    /// The last file must be uploaded.
    pub fn stage(&mut self, file: File) -> Result<()> {
        self.named += 1;
        let time = Utc::now().format("%Y%m%dT%H%M%SZ");
        self.uploading = Some((format!("{}/{time}-{:016x}-{}.parquet", file.folder, self.token, self.named), file));
        self.upload()
    }

    pub fn upload(&mut self) -> Result<()> {
        if let Some((place, file)) = &self.uploading {
            let path = self.staged_path(place);
            self.store.create(&path, &file.content.0)?;
        }
        self.staged.extend(self.uploading.take().map(|(place, _)| place));
        Ok(())
    }

    pub fn commit(&mut self, watermark: &[u8], turn: &Turn) -> Result<()> {
        if !self.is_publishing {
            let present = self.list_staged()?;
            if !self.staged.iter().all(|place| present.contains(&self.staged_path(place))) {
                return Err(Failure::BufferLost(format!("another program has removed files from {}", self.stage)));
            }
            let manifest = Manifest { watermark: hex::encode(watermark), files: self.staged.clone() };
            self.store.settle()?;
            self.store.replace(&self.manifest, serde_json::to_vec(&manifest)?)?;
            self.store.settle()?;
            self.is_publishing = true;
        }
        while let Some(place) = self.staged.last() {
            turn.go_on()?;
            let path = self.staged_path(place);
            self.store.rename(&path, place)?;
            self.staged.pop();
        }
        self.store.settle()?;
        self.is_publishing = false;
        Ok(())
    }
}
