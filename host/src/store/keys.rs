//! The key and the JSON of each record.

use std::ops::Range;

use serde::Serialize;
use serde_json::from_slice;

use super::letters::TALLY;
use crate::change::Place;
use crate::checkpoint::{Edit, Saved, ValueEdits};

/// Begins the keys that sort last, so that a summary can stop before the bulk of the file.
pub const BULK: char = '~';
pub const EARLIER: &str = "~earlier/";

pub enum Write<'a> {
    Put(String, Vec<u8>),
    /// Unless the key is there.
    Add(String, Vec<u8>),
    Remove(String),
    RemoveAll(Range<String>),
    Values(&'a str, &'a ValueEdits),
    KeepValues(&'a [String]),
    RemoveLetter(&'a str),
    DropLetters(&'a [String], &'a str),
}

fn json(record: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("records are plain data")
}

fn set(key: String, record: &Option<impl Serialize>) -> Write<'static> {
    match record {
        Some(record) => Write::Put(key, json(record)),
        None => Write::Remove(key),
    }
}

/// These sort as their places do.
fn earlier(Place { transaction, count }: Place) -> String {
    format!("{EARLIER}{transaction:016x}/{count:016x}/")
}

pub fn write(edit: &Edit) -> Write<'_> {
    match edit {
        Edit::Pipeline(record) => Write::Put("pipeline".into(), json(record)),
        Edit::Source(record) => Write::Put("source".into(), json(record)),
        Edit::Checkpoint(record) => Write::Put("checkpoint".into(), json(record)),
        Edit::Warnings(record) => Write::Put("warnings".into(), json(record)),
        Edit::Move(number, record) => Write::Put(format!("~move/{number}"), json(record)),
        Edit::Table(id, record) => set(format!("~table/{id}"), record),
        Edit::Definition(name, record) => set(format!("~definition/{name}"), record),
        Edit::Job(id, record) => set(format!("job/{id}"), record),
        Edit::Request(number, record) => set(format!("request/{number}"), record),
        Edit::Sink(name, record) => set(format!("sink/{name}"), record),
        Edit::Earlier(place, name, record) => Write::Add(earlier(*place) + name, json(record)),
        Edit::Forget(places) => Write::RemoveAll(earlier(places.start)..earlier(places.end)),
        Edit::Values(owner, edits) => Write::Values(owner, edits),
        Edit::KeepValues(owners) => Write::KeepValues(owners),
        Edit::RemoveLetter(key) => Write::RemoveLetter(key),
        Edit::DropLetters { keys, passed } => Write::DropLetters(keys, passed),
    }
}

/// `None` if the record is unreadable.
pub fn read(saved: &mut Saved, key: &str, json: &[u8]) -> Option<()> {
    match key.split_once('/').unwrap_or((key, "")) {
        ("pipeline", _) => saved.pipeline = from_slice(json).ok()?,
        ("source", _) => saved.source = from_slice(json).ok()?,
        ("checkpoint", _) => saved.checkpoint = from_slice(json).ok()?,
        ("warnings", _) => saved.warnings = from_slice(json).ok()?,
        (TALLY, _) => saved.letters = from_slice(json).ok()?,
        ("~move", number) => drop(saved.moves.insert(number.parse().ok()?, from_slice(json).ok()?)),
        ("~table", id) => drop(saved.tables.insert(id.parse().ok()?, from_slice(json).ok()?)),
        ("~definition", name) => drop(saved.definitions.insert(name.into(), from_slice(json).ok()?)),
        ("job", id) => drop(saved.jobs.insert(id.parse().ok()?, from_slice(json).ok()?)),
        ("request", number) => drop(saved.requests.insert(number.parse().ok()?, from_slice(json).ok()?)),
        ("sink", name) => drop(saved.sinks.insert(name.into(), from_slice(json).ok()?)),
        ("~earlier", rest) => {
            let mut parts = rest.splitn(3, '/');
            let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
            let place = Place { transaction: number()?, count: number()? };
            saved.earlier.insert((place, parts.next()?.into()), from_slice(json).ok()?);
        }
        _ => {}
    }
    Some(())
}
