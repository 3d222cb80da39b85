//! Event ids: hexadecimal fields of fixed width, so that their order as text is the order of delivery.

use super::{Batch, Cell, Event, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EventId {
    /// See [`Place::count`].
    pub count: u64,
    /// 0 for a logged event; for any other, a number that no run reuses.
    pub serial: u64,
    /// Text that tells apart the events made from one.
    pub suffix: Cell,
}

impl EventId {
    /// For a `schema` event that only announces a table.
    pub const NONE: Self = Self::logged(0);

    pub const fn logged(count: u64) -> Self {
        Self { count, serial: 0, suffix: Cell::EMPTY }
    }

    /// The id of the nth event made from this one. It sorts after this one and before the next.
    pub fn split(self, data: &mut Vec<u8>, nth: usize) -> Self {
        if self == Self::NONE {
            return self;
        }
        let suffix = [self.suffix.bytes(data).unwrap_or_default(), format!("-{nth:08x}").as_bytes()].concat();
        Self { suffix: Cell::append(data, &suffix), ..self }
    }
}

impl Batch {
    /// How the ids of an epoch begin.
    pub fn id_prefix(epoch: u64) -> String {
        format!("{epoch:011x}-")
    }

    /// How the ids of the events at a place begin.
    pub fn id_at(epoch: u64, Place { transaction, count }: Place) -> String {
        format!("{}{transaction:016x}-{count:010x}", Self::id_prefix(epoch))
    }

    /// Writes an event's id, if it has one.
    pub fn write_id(&self, event: &Event, out: &mut Vec<u8>) {
        if event.id != EventId::NONE {
            out.extend_from_slice(&self.id_start(event));
            self.write_id_end(event, out);
        }
    }

    /// The part of an id that a transaction's events share.
    pub fn id_start(&self, event: &Event) -> [u8; 29] {
        let mut start = [b'-'; 29];
        start[..11].copy_from_slice(&hex(self.epoch)[5..]);
        start[12..28].copy_from_slice(&hex(self.transaction(event).order));
        start
    }

    #[inline]
    pub fn write_id_end(&self, Event { id, .. }: &Event, out: &mut Vec<u8>) {
        out.extend_from_slice(&hex(id.count)[6..]);
        if id.serial != 0 {
            out.push(b'-');
            out.extend_from_slice(&hex(id.serial));
        }
        if id.suffix != Cell::EMPTY {
            out.extend_from_slice(id.suffix.bytes(&self.data).unwrap_or_default());
        }
    }

    pub fn id(&self, event: &Event) -> String {
        let mut id = Vec::new();
        self.write_id(event, &mut id);
        String::from_utf8_lossy(&id).into_owned()
    }
}

/// Sixteen hexadecimal digits, eight at a time.
#[inline]
fn hex(number: u64) -> [u8; 16] {
    let digits = |half: u32| {
        let mut spread = u64::from(half);
        spread = (spread | spread << 16) & 0x0000_ffff_0000_ffff;
        spread = (spread | spread << 8) & 0x00ff_00ff_00ff_00ff;
        spread = (spread | spread << 4) & 0x0f0f_0f0f_0f0f_0f0f;
        let letters = (spread + 0x0606_0606_0606_0606) >> 4 & 0x0101_0101_0101_0101;
        u128::from(spread + 0x3030_3030_3030_3030 + letters * u64::from(b'a' - b'0' - 10))
    };
    (digits((number >> 32) as u32) << 64 | digits(number as u32)).to_be_bytes()
}

#[cfg(test)]
mod tests {
    #[test]
    fn hex_digits_match_the_standard_formatter() {
        let mut dice = fastrand::Rng::with_seed(1);
        for number in [0, u64::MAX].into_iter().chain((0..1000).map(|_| dice.u64(..))) {
            assert_eq!(super::hex(number), format!("{number:016x}").as_bytes());
        }
    }
}
