//! The names of folders and columns.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

/// Readers make a column of this, so it is not `date`, which many tables have.
pub const PARTITION: &str = "change_date";
/// Well within the 255 bytes of a file's name, and with the rest of a path within the 1,024 of S3's keys.
const LONGEST: usize = 160;

/// One step of a path, that no other name gives, even where letter case is ignored. It never begins with `_` or `.`,
/// which readers take as hidden, and has nothing that they would take as a glob or a partition.
pub fn step(name: &str) -> String {
    let mut step = String::new();
    for (at, byte) in name.bytes().enumerate() {
        match byte {
            b'a'..=b'z' | b'0'..=b'9' | b'-' => step.push(byte.into()),
            b'_' if at > 0 => step.push('_'),
            b'A'..=b'Z' => step.extend(['!', byte.to_ascii_lowercase().into()]),
            _ => step += &format!("%{byte:02X}"),
        }
    }
    match step.len() {
        0 => "%".into(),
        1..=LONGEST => step,
        _ => format!("{}~{}", &step[..LONGEST], hex::encode(&Sha256::digest(name)[..16])),
    }
}

/// Appends `_` to a name while it is among `own` or an earlier column has it. Most readers ignore letter case.
pub fn columns(names: &[&str], own: &[&str]) -> Vec<String> {
    let mut taken: HashSet<String> = own.iter().map(|&name| name.into()).collect();
    taken.insert(PARTITION.into());
    // The names that can stay are settled first, so that none of them is pushed aside.
    let stays: Vec<bool> = names.iter().map(|name| taken.insert(name.to_lowercase())).collect();
    let settle = |(&name, mut is_free): (&&str, bool)| {
        let mut name = name.to_owned();
        while !is_free {
            name.push('_');
            is_free = taken.insert(name.to_lowercase());
        }
        name
    };
    names.iter().zip(stays).map(settle).collect()
}
