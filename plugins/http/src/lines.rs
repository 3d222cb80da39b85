//! The changes since the last flush, numbered in one run, and their lines, which stay in the host.
//!
//! A format may give a change no line, or two. Parts are ranges of changes, so that no cut parts the lines of one.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use tailrace_sdk::{Batch, Encoded, Format, Op};

const PIECE: u64 = 1 << 20;

pub struct Lines {
    format: Format,
    batches: Vec<Held>,
    /// An encoding can be several times its batch and counts against `memory`, so only the latest is kept, with its
    /// batch's index. Halving comes back to it many times.
    latest: RefCell<Option<(usize, Rc<Encoded>)>>,
}

struct Held {
    batch: Batch,
    changes: Range<usize>,
}

impl Lines {
    pub fn new(format: Format) -> Self {
        Self { format, batches: Vec::new(), latest: RefCell::new(None) }
    }

    pub fn count(&self) -> usize {
        self.batches.last().map_or(0, |held| held.changes.end)
    }

    pub fn push(&mut self, batch: Batch) {
        let changes = self.count()..self.count() + batch.len() as usize;
        if !changes.is_empty() {
            self.batches.push(Held { batch, changes });
        }
    }

    pub fn clear(&mut self) {
        *self.latest.get_mut() = None;
        self.batches.clear();
    }

    pub fn reject(&self, change: usize, reason: &str) {
        let Held { batch, changes } = &self.batches[self.index_of(change)];
        batch.reject((change - changes.start) as u32, reason);
    }

    /// Whether the text of these changes has the id of one.
    pub fn show_ids(&self, part: &Range<usize>) -> bool {
        // An announcement, which has no id, is a batch by itself. Asking for a long batch's ids would be costly.
        let has_ids = |Held { batch, changes }: &Held| {
            changes.len() > 1 || batch.ops() != [Op::Schema] || batch.ids().iter().any(|id| !id.is_empty())
        };
        self.format == Format::Native && self.batches[self.indexes(part)].iter().any(has_ids)
    }

    pub fn is_blank(&self, part: &Range<usize>) -> bool {
        self.spans(part).all(|(_, span)| span.is_empty())
    }

    /// The text of these changes, in pieces of at most 1 MiB.
    pub fn pieces(&self, part: &Range<usize>) -> impl Iterator<Item = Vec<u8>> + use<'_> {
        self.spans(part).flat_map(|(encoded, Range { start, end })| {
            (start..end).step_by(PIECE as usize).map(move |at| encoded.read(at, (end - at).min(PIECE) as u32))
        })
    }

    /// Where the lines of these changes are, in each batch's encoding.
    fn spans(&self, part: &Range<usize>) -> impl Iterator<Item = (Rc<Encoded>, Range<u64>)> + use<'_> {
        let Range { start: from, end: to } = *part;
        self.indexes(part).map(move |index| {
            let (changes, encoded) = (&self.batches[index].changes, self.encode(index));
            let span = if from <= changes.start && changes.end <= to {
                0..encoded.size()
            } else {
                let (ends, origins) = (encoded.ends(), encoded.origins());
                let offset = |change: usize| {
                    let earlier = origins.partition_point(|&origin| changes.start + (origin as usize) < change);
                    ends[..earlier].last().copied().unwrap_or(0)
                };
                offset(from)..offset(to)
            };
            (encoded, span)
        })
    }

    fn index_of(&self, change: usize) -> usize {
        self.batches.partition_point(|held| held.changes.end <= change)
    }

    /// The batches that have changes of a part, which must not be empty.
    fn indexes(&self, part: &Range<usize>) -> Range<usize> {
        self.index_of(part.start)..self.index_of(part.end - 1) + 1
    }

    fn encode(&self, index: usize) -> Rc<Encoded> {
        let kept = self.latest.take().filter(|(latest, _)| *latest == index).map(|(_, encoded)| encoded);
        let encoded = kept.unwrap_or_else(|| Rc::new(self.batches[index].batch.encode(self.format.name())));
        self.latest.replace(Some((index, encoded.clone())));
        encoded
    }
}
