//! A transform's key-value state. The host holds it, so that it outlives an instance that traps.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use wasmtime::{Result, ensure, format_err};

use super::bindings::state::Host;
use super::instance::State;
use crate::checkpoint::ValueEdits;
use crate::mutex::lock;

const LONGEST_KEY: usize = 1 << 10;
/// About what a map takes for an entry.
const OVERHEAD: usize = 64;

#[derive(Clone, Default)]
pub struct KeyValues(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    values: HashMap<String, Arc<[u8]>>,
    size: usize,
    /// What the keys that the current call has touched were before it.
    undo: ValueEdits,
    undo_size: usize,
    /// What earlier calls have changed, until it is taken to be committed.
    changed: ValueEdits,
}

fn size_of(key: &str, value: Option<&Arc<[u8]>>) -> usize {
    OVERHEAD + key.len() + value.map_or(0, |value| value.len())
}

impl Entries {
    fn put(&mut self, key: &str, value: Option<Arc<[u8]>>) -> Option<Arc<[u8]>> {
        let old = match value {
            Some(value) => {
                self.size += size_of(key, Some(&value));
                self.values.insert(key.into(), value)
            }
            None => self.values.remove(key),
        };
        old.inspect(|old| self.size -= size_of(key, Some(old)))
    }
}

impl KeyValues {
    pub fn new(stored: Vec<(String, Arc<[u8]>)>) -> Self {
        let size = stored.iter().map(|(key, value)| size_of(key, Some(value))).sum();
        Self(Arc::new(Mutex::new(Entries { values: stored.into_iter().collect(), size, ..Entries::default() })))
    }

    fn entries(&self) -> MutexGuard<'_, Entries> {
        lock(&self.0)
    }

    pub fn get(&self, key: &str) -> Option<Arc<[u8]>> {
        self.entries().values.get(key).cloned()
    }

    /// Returns the memory that the state then takes.
    pub fn set(&self, key: String, value: Option<Arc<[u8]>>) -> usize {
        let mut entries = self.entries();
        let old = entries.put(&key, value);
        if !entries.undo.contains_key(&key) {
            entries.undo_size += size_of(&key, None);
            entries.undo.insert(key, old);
        }
        entries.size.max(entries.undo_size)
    }

    /// Keeps or undoes what a call has written.
    pub fn settle(&self, has_succeeded: bool) {
        let mut entries = self.entries();
        entries.undo_size = 0;
        for (key, old) in std::mem::take(&mut entries.undo) {
            let new = entries.values.get(&key).cloned();
            if !has_succeeded {
                entries.put(&key, old);
            } else if new != old {
                entries.changed.insert(key, new);
            }
        }
    }

    /// What has changed since the last time, and its size.
    pub fn take_edits(&self) -> (ValueEdits, usize) {
        let edits = std::mem::take(&mut self.entries().changed);
        let size = edits.iter().map(|(key, value)| size_of(key, value.as_ref())).sum();
        (edits, size)
    }
}

impl State {
    fn key_values(&self, key: &str) -> Result<&KeyValues> {
        ensure!(key.len() <= LONGEST_KEY, "a key of its state is longer than the limit of 1 KiB");
        self.key_values.as_ref().ok_or_else(|| format_err!("only a transform that says `keeps-state` has state"))
    }

    fn write_value(&self, key: String, value: Option<Arc<[u8]>>) -> Result<()> {
        let may_grow = value.is_some() || self.key_values(&key)?.get(&key).is_none();
        let size = self.key_values(&key)?.set(key, value);
        ensure!(!may_grow || size <= self.most_memory, "its state is over its `memory` limit");
        Ok(())
    }
}

impl Host for State {
    fn get(&mut self, key: String) -> Result<Option<Vec<u8>>> {
        Ok(self.key_values(&key)?.get(&key).map(|value| value.to_vec()))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<()> {
        self.write_value(key, Some(value.into()))
    }

    fn delete(&mut self, key: String) -> Result<()> {
        self.write_value(key, None)
    }
}
