//! Writes the messages of the extended protocol in place, so that no row is copied twice.

use bytes::BufMut;

const TEXT_ARRAY: u32 = 1009;
const BINARY: u16 = 1;

/// Appends what `body` writes, after its length. A message's own length counts the four bytes too.
pub fn sized<T>(out: &mut Vec<u8>, extra: usize, body: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let start = out.len();
    out.put_u32(0);
    let outcome = body(out);
    let length = (out.len() - start - size_of::<u32>() + extra) as u32;
    out[start..][..size_of::<u32>()].copy_from_slice(&length.to_be_bytes());
    outcome
}

pub fn message<T>(tag: u8, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    out.put_u8(tag);
    sized(out, size_of::<u32>(), body)
}

/// `Parse`, `Bind` and `Execute`, of the unnamed statement. `parameters` writes so many arrays of text.
pub fn extended<T>(sql: &str, count: usize, out: &mut Vec<u8>, parameters: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    message(b'P', out, |out| {
        out.put_slice(format!("\0{sql}\0").as_bytes());
        out.put_u16(count as u16);
        (0..count).for_each(|_| out.put_u32(TEXT_ARRAY));
    });
    let outcome = message(b'B', out, |out| {
        out.put_slice(b"\0\0");
        [1, BINARY, count as u16].into_iter().for_each(|number| out.put_u16(number));
        let outcome = parameters(out);
        out.put_u16(0);
        outcome
    });
    message(b'E', out, |out| out.put_bytes(0, 1 + size_of::<u32>()));
    outcome
}

pub fn plain(sql: &str, out: &mut Vec<u8>) {
    extended(sql, 0, out, |_| {});
}

pub fn sync(out: &mut Vec<u8>) {
    message(b'S', out, |_| {});
}
