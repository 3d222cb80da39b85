//! Tells a last line that a crash has torn from one that only lacks its line break, and from another program's.

use std::io::{self, BufReader, Read};

use serde::de::IgnoredAny;
use tailrace_sdk::{Format, Result};

use crate::output::{Output, WRITER};
use crate::state::{needs_signing, openings};

const PIECE: u64 = 1 << 16;
/// Stands for any digit of an epoch, since the line is from an earlier one.
const DIGIT: &str = "#";

/// Where such a line begins.
pub fn find(output: &Output, format: Format, id_prefix: &str) -> Result<Option<u64>> {
    let start = line_start(output, output.length())?;
    // Debezium and Maxwell themselves write lines like those, but leave no note.
    if start == output.length() || needs_signing(format) && output.read_note(WRITER)?.is_none() {
        return Ok(None);
    }
    let openings = openings(format, &id_prefix.replace(|letter: char| letter.is_ascii_hexdigit(), DIGIT));
    let (head, mut is_own) = (read_head(output, start)?, false);
    if openings.iter().any(|opening| agrees(opening, &head)) {
        // One that is too short to tell goes by the line before it.
        let earlier = read_head(output, line_start(output, start.saturating_sub(1))?)?;
        let shows = |head: &[u8]| openings.iter().any(|opening| head.len() >= opening.len() && agrees(opening, head));
        is_own = shows(&head) || shows(&earlier);
    }
    let parse = || serde_json::from_reader::<_, IgnoredAny>(BufReader::new(Rest { output, offset: start }));
    Ok((is_own && parse().is_err_and(|fault| !fault.is_io())).then_some(start))
}

/// Just past the last line break before `end`.
fn line_start(output: &Output, mut end: u64) -> Result<u64> {
    while end > 0 {
        let from = end.saturating_sub(PIECE);
        if let Some(at) = output.read(from, end - from)?.iter().rposition(|&byte| byte == b'\n') {
            return Ok(from + at as u64 + 1);
        }
        end = from;
    }
    Ok(0)
}

/// After a power cut, a file can have zeros where its last writes were.
fn read_head(output: &Output, start: u64) -> Result<Vec<u8>> {
    Ok(output.read(start, 64)?.into_iter().take_while(|&byte| byte != 0).collect())
}

/// As far as both go.
fn agrees(opening: &str, head: &[u8]) -> bool {
    let fits = |(wanted, found): (u8, &u8)| match DIGIT.as_bytes() == [wanted] {
        true => found.is_ascii_hexdigit(),
        false => *found == wanted,
    };
    opening.bytes().zip(head).all(fits)
}

/// A line can be larger than the plugin's memory.
struct Rest<'a> {
    output: &'a Output,
    offset: u64,
}

impl Read for Rest<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let piece = self.output.read(self.offset, buffer.len() as u64).map_err(|_| io::ErrorKind::Other)?;
        buffer[..piece.len()].copy_from_slice(&piece);
        self.offset += piece.len() as u64;
        Ok(piece.len())
    }
}
