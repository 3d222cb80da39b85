//! Tells differences from changes in flight.
//!
//! A round waits until the sink has flushed all that the source had committed when it was last read, and then looks at
//! the copy and the source in turn. If the source has not changed, the copy must equal it. A key is cleared as soon as
//! two successive looks agree. A row can change and change back between two looks, so there are several, and a key
//! differs only after two rounds in which neither side was seen to change, or all rounds if only the source was.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::Halt;
use super::findings::{Difference, Findings};
use super::sides::{Destination, Original};
use super::suspect::{Suspect, Tally};
use super::target::{Row, Target};
use super::watch::Watch;
use crate::error::Result;

const ROUNDS: usize = 5;
/// In a round. There are fewer where each reads the whole table.
const LOOKS: usize = 4;
const SWEEPS: usize = 2;
const KEYS_A_READ: usize = 200;

pub struct Recheck<'a, 'config> {
    pub target: &'a Target,
    pub original: Original<'a>,
    pub copy: &'a mut Destination,
    pub watch: &'a mut Watch<'config>,
}

/// One look at one side.
struct Look<'a> {
    target: &'a Target,
    suspects: &'a mut [Suspect],
    places: HashMap<u128, usize>,
    /// By the suspects' places.
    found: HashMap<usize, Tally>,
    current: HashMap<usize, Tally>,
}

impl<'a> Look<'a> {
    fn new(target: &'a Target, suspects: &'a mut [Suspect]) -> Self {
        let places = suspects.iter().enumerate().map(|(place, suspect)| (suspect.identity, place)).collect();
        Self { target, suspects, places, found: HashMap::new(), current: HashMap::new() }
    }

    fn see(&mut self, row: Row<'_>) -> Result<()> {
        let (target, print) = (self.target, self.target.print(row));
        if let Some(&place) = self.places.get(&print.identity) {
            self.current.entry(place).or_default().add(print.digest);
            self.suspects[place].label.get_or_insert_with(|| target.label(row));
        }
        Ok(())
    }

    /// Reads don't add up: under a collation that ignores case, two of them can find the same row.
    fn end_read(&mut self) {
        self.found.extend(self.current.drain());
    }

    fn start_over(&mut self) {
        self.found.clear();
        self.current.clear();
    }

    fn finish(mut self, tell: fn(&mut Suspect, Tally)) {
        self.end_read();
        for (place, suspect) in self.suspects.iter_mut().enumerate() {
            tell(suspect, self.found.get(&place).copied().unwrap_or_default());
        }
    }
}

impl Recheck<'_, '_> {
    pub async fn settle(&mut self, mut suspects: Vec<Suspect>, findings: &mut Findings) -> Result<(), Halt> {
        for suspect in &mut suspects {
            let keys = self.target.source_keys(&suspect.clue);
            suspect.source_keys = keys.filter(|keys| keys.iter().all(|key| self.original.can_find(key)));
        }
        for _ in 0..ROUNDS {
            self.watch.check_settled(self.target, self.copy.name()).await?;
            self.watch.await_delivery(self.copy.name()).await?;
            for look in 0..LOOKS {
                if look >= SWEEPS && suspects.iter().any(|suspect| suspect.source_keys.is_none()) {
                    break;
                }
                self.look_at_copy(&mut suspects).await?;
                suspects.retain(|suspect| !suspect.is_cleared());
                self.look_at_source(&mut suspects).await?;
                suspects.retain(|suspect| !suspect.is_cleared());
                if suspects.is_empty() {
                    return Ok(());
                }
                // So as not to keep step with a writer.
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..20))).await;
            }
            findings.differences.extend(suspects.extract_if(.., Suspect::end_round).map(Difference::from));
            if suspects.is_empty() {
                break;
            }
        }
        findings.differences.extend(suspects.extract_if(.., |suspect| suspect.is_stuck()).map(Difference::from));
        findings.restless += suspects.len();
        self.watch.check_settled(self.target, self.copy.name()).await
    }

    async fn look_at_copy(&mut self, suspects: &mut [Suspect]) -> Result<(), Halt> {
        let keys: Option<Vec<Vec<String>>> = suspects.iter().map(|suspect| suspect.clue.key.clone()).collect();
        let mut look = Look::new(self.target, suspects);
        // The destination may refuse even to look for a key, as one that is out of its column's range.
        let is_done = match keys {
            Some(keys) => self.seek_in_copy(&keys, &mut look).await.is_ok(),
            None => false,
        };
        if !is_done {
            look.start_over();
            self.copy.choose(&self.target.shape).await?;
            self.copy.read_rest(self.target, |row| look.see(row)).await?;
        }
        look.finish(Suspect::see_copy);
        Ok(())
    }

    async fn seek_in_copy(&mut self, keys: &[Vec<String>], look: &mut Look<'_>) -> Result<(), Halt> {
        self.copy.choose(&self.target.shape).await?;
        for keys in keys.chunks(KEYS_A_READ) {
            self.copy.seek(keys).await?;
            self.copy.read_rest(self.target, |row| look.see(row)).await?;
            look.end_read();
        }
        Ok(())
    }

    /// Keys are tried even where a sweep follows, so that a repair never holds one that the source refuses.
    async fn look_at_source(&mut self, suspects: &mut [Suspect]) -> Result<(), Halt> {
        let mut look = Look::new(self.target, suspects);
        match self.seek_in_source(&mut look).await {
            Err(Halt::Skip(_)) if !self.original.chain.is_broken() => {
                look.suspects.iter_mut().for_each(|suspect| suspect.source_keys = None);
            }
            outcome => outcome?,
        }
        if look.suspects.iter().any(|suspect| suspect.source_keys.is_none()) {
            look.start_over();
            self.original.read_all(self.target, |_, row| look.see(row)).await?;
        }
        look.finish(Suspect::see_source);
        Ok(())
    }

    async fn seek_in_source(&mut self, look: &mut Look<'_>) -> Result<(), Halt> {
        let mut lanes: BTreeMap<usize, Vec<Vec<String>>> = BTreeMap::new();
        for (lane, key) in look.suspects.iter().filter_map(|suspect| suspect.source_keys.as_ref()).flatten() {
            lanes.entry(*lane).or_default().push(key.clone());
        }
        for (lane, keys) in lanes {
            for keys in keys.chunks(KEYS_A_READ) {
                self.original.read(self.target, lane, Some(keys), |row| look.see(row)).await?;
                look.end_read();
            }
            self.original.hang_up(lane).await;
        }
        Ok(())
    }
}
