//! The form that `batch.pack` gives. wit/data.wit describes it.

use crate::change::{Batch, Cell};

const NULL: u32 = u32::MAX;
const ABSENT: u32 = u32::MAX - 1;

pub fn pack(batch: &Batch) -> Vec<u8> {
    let mut out = Vec::with_capacity(batch.size());
    for event in &batch.events {
        out.push(event.op as u8);
        out.extend_from_slice(&batch.shape(event).id.to_le_bytes());
        for image in [event.before, event.after] {
            out.extend_from_slice(&NULL.to_le_bytes());
            let Some(cells) = batch.image(event, image) else { continue };
            let start = out.len();
            for &cell in cells {
                let (length, bytes) = match cell.bytes(&batch.data) {
                    Some(bytes) => (bytes.len() as u32, bytes),
                    None => (if cell == Cell::NULL { NULL } else { ABSENT }, &[][..]),
                };
                out.extend_from_slice(&length.to_le_bytes());
                out.extend_from_slice(bytes);
            }
            let length = (out.len() - start) as u32;
            out[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
        }
    }
    out
}
