//! Values as JSON text, written straight from their bytes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use wide::u8x16;

use super::{Cell, Kind, Pen, Run, marked};

/// Writes a value that is held as [`Batch`](super::Batch) holds it.
pub fn write_value(out: &mut Vec<u8>, kind: Kind, value: &[u8]) {
    Pen::over(out, |pen| put_value(pen, kind, value.into()));
}

/// The same, for a value in its batch's buffer.
#[inline(always)]
pub fn put_value(pen: &mut Pen, kind: Kind, value: Run) {
    let is_bare = match kind {
        Kind::Boolean | Kind::Integer | Kind::Unsigned | Kind::Json | Kind::Array => true,
        // NaN and the infinities are strings.
        Kind::Float32 | Kind::Float64 => value.bytes().last().is_some_and(u8::is_ascii_digit),
        Kind::Bytes => {
            return pen.lend(|out| {
                out.push(b'"');
                write_base64(out, value.bytes());
                out.push(b'"');
            });
        }
        _ => false,
    };
    if is_bare { pen.put_run(value) } else { put_string(pen, value) }
}

pub fn write_base64(out: &mut Vec<u8>, bytes: &[u8]) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("the room is the encoding's size");
}

/// Quotes and escapes UTF-8 text.
pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    Pen::over(out, |pen| put_string(pen, text.into()));
}

#[inline(always)]
fn put_string(pen: &mut Pen, text: Run) {
    pen.put(b"\"");
    match text.short() {
        Some(block) if marked(block, needs_escape).trailing_zeros() as usize >= text.len() => pen.put_run(text),
        _ => pen.lend(|out| write_escaped(out, text)),
    }
    pen.put(b"\"");
}

#[inline(never)]
fn write_escaped(out: &mut Vec<u8>, mut text: Run) {
    Pen::over(out, |pen| {
        loop {
            let plain = pen.put_until(text, needs_escape);
            match text.get(plain) {
                None => return,
                Some(byte @ (b'"' | b'\\')) => pen.put(&[b'\\', byte]),
                Some(control) => pen.lend(|out| write_control(out, control)),
            }
            text = text.skip(plain + 1);
        }
    });
}

#[inline(always)]
fn needs_escape(block: u8x16) -> u8x16 {
    block.simd_lt(u8x16::splat(b' ')) | block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\'))
}

fn write_control(out: &mut Vec<u8>, byte: u8) {
    match byte {
        b'\n' => out.extend_from_slice(b"\\n"),
        b'\r' => out.extend_from_slice(b"\\r"),
        b'\t' => out.extend_from_slice(b"\\t"),
        _ => {
            out.extend_from_slice(b"\\u00");
            out.extend_from_slice(&[b'0' + (byte >> 4), b"0123456789abcdef"[usize::from(byte & 15)]]);
        }
    }
}

/// Whether a `decimal` column can hold this.
pub fn is_decimal(text: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    text == "NaN" || unsigned == "Infinity" || unsigned.splitn(2, '.').all(digits)
}

/// Stores a valid document as a batch holds it.
pub fn append_compact(data: &mut Vec<u8>, document: &str) -> Cell {
    let start = data.len();
    data.extend_from_slice(document.as_bytes());
    let end = start + compact(&mut data[start..]);
    data.truncate(end);
    Cell::spanning(start..end)
}

/// Removes the white space between a valid document's tokens, in place, and returns its new length. Numbers and
/// escapes stay as they are, and nesting costs nothing.
pub fn compact(document: &mut [u8]) -> usize {
    let (mut read, mut written) = (0, 0);
    while let Some(&byte) = document.get(read) {
        let start = read;
        read += 1;
        match byte {
            b' ' | b'\t' | b'\n' | b'\r' => {}
            b'"' => {
                while let Some(at) = document.get(read..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
                    read += at + 1;
                    if document[read - 1] == b'"' {
                        break;
                    }
                    read = document.len().min(read + 1);
                }
                document.copy_within(start..read, written);
                written += read - start;
            }
            _ => {
                document[written] = byte;
                written += 1;
            }
        }
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(dice: &mut fastrand::Rng) -> String {
        let alphabet: Vec<char> = "aaaaaaaaaaaa \"\\\n\r\t\0\x1f!#[]\x7fé😀".chars().collect();
        (0..dice.usize(..40)).map(|_| alphabet[dice.usize(..alphabet.len())]).collect()
    }

    #[test]
    fn any_text_reads_back_as_it_was() {
        let mut dice = fastrand::Rng::with_seed(2);
        for _ in 0..5000 {
            let (text, mut json) = (random_text(&mut dice), Vec::new());
            write_string(&mut json, text.as_bytes());
            assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
        }
    }

    #[test]
    fn compacting_removes_only_the_space_between_tokens() {
        let mut dice = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let value = serde_json::json!({ random_text(&mut dice): [random_text(&mut dice), 1.5, null] });
            let mut document = serde_json::to_vec_pretty(&value).unwrap();
            let length = compact(&mut document);
            assert_eq!(document[..length], serde_json::to_vec(&value).unwrap());
        }
    }
}
