//! The changes since the last flush, as one run of numbered lines that stay in the host.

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
    lines: Range<usize>,
}

impl Lines {
    pub fn new(format: Format) -> Self {
        Self { format, batches: Vec::new(), latest: RefCell::new(None) }
    }

    pub fn count(&self) -> usize {
        self.batches.last().map_or(0, |held| held.lines.end)
    }

    pub fn push(&mut self, batch: Batch) {
        let lines = self.count()..self.count() + batch.len() as usize;
        if !lines.is_empty() {
            self.batches.push(Held { batch, lines });
        }
    }

    pub fn clear(&mut self) {
        *self.latest.get_mut() = None;
        self.batches.clear();
    }

    pub fn reject(&self, line: usize, reason: &str) {
        let Held { batch, lines } = &self.batches[self.index_of(line)];
        batch.reject((line - lines.start) as u32, reason);
    }

    /// Whether the text of these lines has the id of a change.
    pub fn show_ids(&self, part: &Range<usize>) -> bool {
        // An announcement, which has no id, is a batch by itself. Asking for a long batch's ids would be costly.
        let has_ids = |Held { batch, lines }: &Held| {
            lines.len() > 1 || batch.ops() != [Op::Schema] || batch.ids().iter().any(|id| !id.is_empty())
        };
        self.format == Format::Native && self.batches[self.indexes(part)].iter().any(has_ids)
    }

    /// The text of these lines, in pieces of at most 1 MiB.
    pub fn pieces(&self, part: &Range<usize>) -> impl Iterator<Item = Vec<u8>> + use<'_> {
        let Range { start: from, end: to } = *part;
        self.indexes(part).flat_map(move |index| {
            let (lines, encoded) = (&self.batches[index].lines, self.encode(index));
            let (start, end) = if from <= lines.start && lines.end <= to {
                (0, encoded.size())
            } else {
                let ends = encoded.ends();
                let offset = |line: usize| ends[..line - lines.start].last().copied().unwrap_or(0);
                (offset(from.max(lines.start)), offset(to.min(lines.end)))
            };
            (start..end).step_by(PIECE as usize).map(move |at| encoded.read(at, (end - at).min(PIECE) as u32))
        })
    }

    fn index_of(&self, line: usize) -> usize {
        self.batches.partition_point(|held| held.lines.end <= line)
    }

    /// The batches that have lines of a part, which must not be empty.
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
