//! What is safe to commit. A plain state machine, with no I/O.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::change::{Shape, TableId};
use crate::checkpoint::{Edit, Mark, SinkRecord};

/// A sink has made everything up to a mark durable. Only a sink's stage can make one.
pub struct Acknowledgement {
    pub(super) sink: usize,
    /// `None` for a flush before the session's first mark.
    pub(super) mark: Option<Mark>,
    /// The mark whose shapes the sink knows. `None` while it is still skipping what it had at the start.
    pub(super) shapes_through: Option<u64>,
    /// Its state and watermark, which may be past the mark.
    pub(super) record: SinkRecord,
}

struct Account {
    name: String,
    record: SinkRecord,
    acknowledged: Option<Mark>,
    shapes_through: Option<u64>,
    changed: bool,
}

pub struct Ledger {
    accounts: Vec<Account>,
    /// By mark, oldest first. Marks without edits are not kept, so a sink that buffers for long costs no memory.
    edits: VecDeque<(u64, Vec<Edit>)>,
    /// The changes of shape among those.
    shapes: VecDeque<(u64, TableId, Option<Arc<Shape>>)>,
    committed: u64,
}

impl Ledger {
    pub fn new(sinks: impl Iterator<Item = (String, SinkRecord)>) -> Self {
        let accounts = sinks.map(|(name, record)| Account {
            name,
            record,
            acknowledged: None,
            shapes_through: None,
            changed: false,
        });
        Self { accounts: accounts.collect(), edits: VecDeque::new(), shapes: VecDeque::new(), committed: 0 }
    }

    pub fn hold(&mut self, sequence: u64, edits: Vec<Edit>) {
        for edit in &edits {
            if let Edit::Table(id, table) = edit {
                self.shapes.push_back((sequence, *id, table.as_ref().map(|table| table.shape.clone())));
            }
        }
        self.edits.push_back((sequence, edits));
    }

    pub fn acknowledge(&mut self, Acknowledgement { sink, mark, shapes_through, record }: Acknowledgement) {
        let account = &mut self.accounts[sink];
        let record = SinkRecord { ahead: std::mem::take(&mut account.record.ahead), ..record };
        (account.acknowledged, account.shapes_through, account.record, account.changed) =
            (mark, shapes_through, record, true);
    }

    /// The newest mark that every sink has acknowledged in this session.
    fn checkpoint(&self) -> Option<&Mark> {
        let marks: Option<Vec<&Mark>> = self.accounts.iter().map(|account| account.acknowledged.as_ref()).collect();
        marks?.into_iter().min_by_key(|mark| mark.sequence)
    }

    /// Whether a commit would store more than a position.
    pub fn has_edits_due(&self) -> bool {
        self.edits.front().zip(self.checkpoint()).is_some_and(|((sequence, _), mark)| *sequence <= mark.sequence)
    }

    /// One transaction's worth, and the new checkpoint if it has one.
    pub fn take(&mut self) -> (Vec<Edit>, Option<Mark>) {
        let mark = self.checkpoint().filter(|mark| mark.sequence > self.committed).cloned();
        let mut edits = Vec::new();
        if let Some(mark) = &mark {
            self.committed = mark.sequence;
            let due = self.edits.partition_point(|&(sequence, _)| sequence <= mark.sequence);
            edits.extend(self.edits.drain(..due).flat_map(|(_, edits)| edits));
            edits.push(Edit::Checkpoint(mark.checkpoint.clone()));
            self.shapes.retain(|&(sequence, ..)| sequence > mark.sequence);
        }
        for account in self.accounts.iter_mut().filter(|account| account.changed) {
            account.changed = false;
            // A sink that is still skipping what it has keeps its shapes of then.
            if let Some(own) = account.shapes_through {
                let known = self.shapes.iter().take_while(|&&(sequence, ..)| sequence <= own);
                let latest: BTreeMap<_, _> = known.map(|(_, id, shape)| (id, shape.clone())).collect();
                account.record.ahead = latest.into_values().flatten().collect();
            }
            edits.push(Edit::Sink(account.name.clone(), Some(account.record.clone())));
        }
        (edits, mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Lsn;
    use crate::checkpoint::{Checkpoint, Saved};

    #[test]
    fn the_checkpoint_is_the_slowest_sinks_mark_with_exactly_its_edits() {
        for seed in 0..200 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let mut ledger = Ledger::new((0..3).map(|sink| (sink.to_string(), SinkRecord::default())));
            let (mut saved, mut sent, mut acknowledged) = (Saved::default(), 0, [0; 3]);
            for _ in 0..200 {
                let sink = dice.usize(..3);
                match dice.u8(..3) {
                    0 => {
                        sent += 1;
                        ledger.hold(sent, vec![Edit::Warnings(vec![sent.to_string()])]);
                    }
                    1 if acknowledged[sink] < sent => {
                        let sequence = dice.u64(acknowledged[sink] + 1..=sent);
                        acknowledged[sink] = sequence;
                        let checkpoint = Checkpoint::between(Lsn(sequence).into(), 0);
                        let mark = Mark { sequence, checkpoint, between_transactions: true, urgent: false };
                        let record = SinkRecord { state: Some(vec![sequence as u8]), ..SinkRecord::default() };
                        ledger.acknowledge(Acknowledgement { sink, mark: Some(mark), shapes_through: None, record });
                    }
                    _ => {
                        ledger.take().0.into_iter().for_each(|edit| saved.apply(edit));
                        let slowest = acknowledged.into_iter().min().filter(|&slowest| slowest > 0);
                        assert_eq!(
                            saved.checkpoint.clone().map(|stored| stored.position),
                            slowest.map(|at| Lsn(at).into())
                        );
                        assert_eq!(saved.warnings, Vec::from_iter(slowest.map(|at| at.to_string())));
                        let state = saved.sinks.get(&sink.to_string()).and_then(|record| record.state.clone());
                        assert_eq!(state, (acknowledged[sink] > 0).then(|| vec![acknowledged[sink] as u8]));
                    }
                }
            }
        }
    }
}
