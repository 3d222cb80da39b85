//! Loads new rows with `COPY`.

use bytes::BufMut;
use tailrace_copy::{Verdict, Work};
use tailrace_sdk::Cell;

use crate::binary::Binary;
use crate::messages::{message, plain};
use crate::values::Form;

/// The size of a `CopyData` message, which the server holds whole.
const PIECE_BYTES: usize = 64 << 10;
/// The signature, no flags and no extension.
const BINARY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BINARY_TRAILER: i16 = -1;

/// `target` is the table with its columns.
pub fn load(target: &str, work: &Work, out: &mut Vec<u8>) -> Verdict {
    let (forms, start): (Vec<Form>, _) = (work.fields().into_iter().map(Form::of).collect(), out.len());
    if as_binary(target, work, &forms, out).is_none() {
        out.truncate(start);
        plain(&format!("COPY {target} FROM STDIN"), out);
        in_pieces(work, out, |row, out| line(row, &forms, out))?;
    }
    message(b'c', out, |_| {});
    Ok(())
}

fn in_pieces<E>(
    work: &Work,
    out: &mut Vec<u8>,
    write: impl Fn(&[Cell], &mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    let mut rows = work.rows().peekable();
    while rows.peek().is_some() {
        message(b'd', out, |out| {
            let end = out.len() + PIECE_BYTES;
            while let Some(row) = rows.next_if(|_| out.len() < end) {
                write(row, out)?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn as_binary(target: &str, work: &Work, forms: &[Form], out: &mut Vec<u8>) -> Option<()> {
    let types: Vec<Binary> = work.fields().into_iter().map(Binary::of).collect::<Option<_>>()?;
    let tuple = |row: &[Cell], out: &mut Vec<u8>| {
        out.put_u16(row.len() as u16);
        for ((cell, form), binary) in row.iter().zip(forms).zip(&types) {
            let Cell::Value(value) = cell else {
                out.put_i32(-1);
                continue;
            };
            form.check(value).ok()?;
            binary.write(value, out)?;
        }
        Some(())
    };
    plain(&format!("COPY {target} FROM STDIN (FORMAT binary)"), out);
    message(b'd', out, |out| out.extend_from_slice(BINARY_HEADER));
    in_pieces(work, out, |row, out| tuple(row, out).ok_or(())).ok()?;
    message(b'd', out, |out| out.put_i16(BINARY_TRAILER));
    Some(())
}

#[inline]
fn line(row: &[Cell], forms: &[Form], out: &mut Vec<u8>) -> Verdict {
    for (cell, form) in row.iter().zip(forms) {
        let start = out.len();
        match cell {
            Cell::Value(value) => {
                form.write(value, out)?;
                escape(out, start).ok_or_else(|| form.refuse_nul())?;
            }
            _ => out.extend_from_slice(b"\\N"),
        }
        out.push(b'\t');
    }
    out.pop();
    out.push(b'\n');
    Ok(())
}

/// Escapes the text from `start` on, in place. `None` if it has a NUL.
#[inline]
fn escape(out: &mut Vec<u8>, start: usize) -> Option<()> {
    let is_special = |byte: u8| byte == b'\\' || byte <= b'\r';
    let (mut from, mut added) = (out.len(), out[start..].iter().filter(|&&byte| is_special(byte)).count());
    out.resize(from + added, 0);
    while added > 0 {
        from -= 1;
        let byte = out[from];
        out[from + added] = match byte {
            0 => return None,
            b'\n' => b'n',
            b'\r' => b'r',
            other => other,
        };
        if is_special(byte) {
            added -= 1;
            out[from + added] = b'\\';
        }
    }
    Some(())
}
