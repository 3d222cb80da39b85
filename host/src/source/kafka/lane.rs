//! One partition's progress: which messages are repeats, and when a barrier may be passed. No I/O.
//!
//! A barrier has a beginning and an end in partition 0, with its events between them, and the same end in every other
//! partition. Partition 0 passes the beginning once the group has committed that all partitions have reached it. The
//! others pass the end once it has committed that partition 0 has. A reader that is cut short within a barrier begins
//! its next session with another, whose stamps are higher, so nobody is left waiting.

use std::sync::Arc;
use std::time::Instant;

use crate::change::{Bookmark, Op, Progress, Stamp, partition_name};
use crate::format::workers::Envelope;

const SECOND_SINK: &str =
    "it is from a second `kafka` sink of the reader's; a topic can have only one, so give each its own `topic`";

pub struct Lane {
    pub bookmark: Bookmark,
    pub name: Arc<str>,
    pub barrier: Option<Barrier>,
}

/// Its message is not passed yet.
pub struct Barrier {
    offset: i64,
    stamp: Stamp,
    partitions: i32,
    pub since: Instant,
}

impl Lane {
    pub fn new(topic: &str, bookmark: Bookmark) -> Self {
        Self { name: partition_name(topic, bookmark.partition), bookmark, barrier: None }
    }

    /// False for a message that the producer has repeated, or that has come late from its last session. A barrier's
    /// message names the sink that has written it.
    pub fn is_new(&self, stamp: Stamp, sink: Option<&[u8]>) -> Result<bool, &'static str> {
        let Progress { passed, writer: (writer, since), .. } = self.bookmark.progress;
        if stamp > passed {
            Ok(true)
        } else if stamp.epoch < passed.epoch {
            Err("it is from an older reader than the messages before it; a topic can have only one")
        } else if stamp.session < since.session || sink.is_some_and(|name| crc32fast::hash(name) != writer) {
            // Nobody will send this again.
            Err(SECOND_SINK)
        } else {
            Ok(false)
        }
    }

    /// Moves past a message, which has no stamp if it was set aside or repeated.
    pub fn pass(&mut self, offset: i64, stamp: Option<Stamp>) {
        let Bookmark { offset: next, progress, .. } = &mut self.bookmark;
        *next = offset + 1;
        if let Some(stamp) = stamp {
            (progress.passed, progress.reached) = (stamp, stamp.max(progress.reached));
        }
    }

    /// Takes the message with this `tailrace.barrier`, from the sink with this name.
    pub fn meet(&mut self, offset: i64, stamp: Stamp, (header, sink): (&str, &[u8])) -> Result<(), &'static str> {
        let parts = header.split_once(' ').and_then(|(part, count)| Some((part, count.parse::<i32>().ok()?)));
        let is_count = |&(_, count): &(&str, i32)| (self.bookmark.partition + 1..=1_000_000).contains(&count);
        match (parts.filter(is_count), self.bookmark.partition) {
            (Some(("end", _)), 0) => {
                self.pass(offset, Some(stamp));
                self.bookmark.progress.is_in_barrier = false;
            }
            (Some(("begin", partitions)), 0) | (Some(("end", partitions)), _) => {
                self.bookmark.progress.reached = stamp.max(self.bookmark.progress.reached);
                self.barrier = Some(Barrier { offset, stamp, partitions, since: Instant::now() });
            }
            _ => return Err("its `tailrace.barrier` is malformed"),
        }
        let (writer, name) = (&mut self.bookmark.progress.writer, crc32fast::hash(sink));
        if writer.0 != name || writer.1.epoch != stamp.epoch {
            *writer = (name, stamp);
        }
        Ok(())
    }

    /// How many of the first partitions it waits for.
    pub fn awaited(&self) -> i32 {
        self.barrier.as_ref().map_or(0, |barrier| if self.bookmark.partition == 0 { barrier.partitions } else { 1 })
    }

    /// Passes its barrier, or else gives the partitions that hold it back. `group` has what is committed of each.
    pub fn try_barrier(&mut self, group: &[Option<Bookmark>]) -> Vec<i32> {
        let Some(&Barrier { offset, stamp, partitions, .. }) = self.barrier.as_ref() else { return Vec::new() };
        let is_there = |&at: &i32| group[at as usize].as_ref().is_some_and(|other| other.progress.reached >= stamp);
        let behind: Vec<i32> = (0..self.awaited()).filter(|at| !is_there(at)).collect();
        if behind.is_empty() {
            self.barrier = None;
            self.pass(offset, Some(stamp));
            let progress = &mut self.bookmark.progress;
            progress.is_in_barrier = self.bookmark.partition == 0;
            // Keys have moved between partitions, so an id that is lower than the last one need not be a repeat.
            if std::mem::replace(&mut progress.partitions, partitions) != partitions {
                progress.logged = Default::default();
            }
        }
        behind
    }

    /// Whether the reader has gone back to its checkpoint, and sends again what this partition has had.
    pub fn has_had(&self, stamp: Stamp, event: &Envelope<'_>) -> bool {
        let Progress { logged: (epoch, order, count, suffix), reshaped: (reshaped, at), .. } = &self.bookmark.progress;
        if event.only_announces() {
            // It may announce a shape that the table has left since.
            return stamp.epoch == reshaped.epoch && stamp.session != reshaped.session && event.order <= *at;
        }
        event.count > 0
            && (stamp.epoch, event.order, event.count, event.suffix) <= (*epoch, *order, *count, suffix.as_str())
    }

    /// For an event that is passed on.
    pub fn note(&mut self, stamp: Stamp, event: &Envelope<'_>) {
        let progress = &mut self.bookmark.progress;
        if event.count > 0 {
            progress.logged = (stamp.epoch, event.order, event.count, event.suffix.into());
        }
        if progress.is_in_barrier && matches!(event.op, Op::Schema | Op::Drop) {
            progress.reshaped = (stamp, event.order);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    /// Each message is a barrier's header, `row`, or `event` for what a barrier holds.
    type Log = VecDeque<(Stamp, &'static str)>;

    /// A reader's sessions, of which each but the last is cut short: within a barrier, any partition may lack its part.
    fn written(dice: &mut fastrand::Rng) -> Vec<Log> {
        let mut logs = vec![Log::new(); 3];
        for session in 1..=4 {
            let mut stamps = (1..).map(|sequence| Stamp { epoch: 1, session, sequence });
            let rounds = dice.usize(1..4);
            for round in 1..=rounds {
                let is_cut = round == rounds && session < 4;
                let own = ["begin 3", "event", "end 3"].map(|part| (stamps.next().unwrap(), part));
                logs[0].extend(&own[..if is_cut { dice.usize(..=3) } else { 3 }]);
                logs[1..].iter_mut().for_each(|log| log.extend((!is_cut || dice.bool()).then_some(own[2])));
                for _ in 0..if is_cut { 0 } else { dice.usize(..6) } {
                    logs[dice.usize(..3)].push_back((stamps.next().unwrap(), "row"));
                }
            }
        }
        logs
    }

    #[test]
    fn a_barriers_event_comes_after_all_earlier_rows_and_before_all_later_ones_whatever_crashes() {
        for seed in 0..300 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let logs = written(&mut dice);
            let start = |partition| Bookmark { partition, offset: 0, progress: Progress::default() };
            let mut lanes = [0, 1, 2].map(|partition| Lane::new("shop", start(partition)));
            let (mut group, mut delivered) = (vec![None::<Bookmark>; 3], Vec::new());
            for _ in 0..5000 {
                let at = dice.usize(..3);
                let lane = &mut lanes[at];
                let next = lane.bookmark.offset;
                match (dice.u8(..20), logs[at].get(next as usize)) {
                    (0, _) => *lane = Lane::new("shop", group[at].clone().unwrap_or(start(at as i32))),
                    (1..6, _) => group[at] = Some(lane.bookmark.clone()),
                    _ if lane.barrier.is_some() => drop(lane.try_barrier(&group)),
                    (_, Some(&(stamp, part @ ("row" | "event")))) => {
                        delivered.push((stamp, part));
                        lane.pass(next, Some(stamp));
                    }
                    (_, Some(&(stamp, header))) => lane.meet(next, stamp, (header, b"kafka")).unwrap(),
                    (_, None) => {}
                }
            }
            let ends: Vec<_> = group.iter().flatten().map(|bookmark| bookmark.offset as usize).collect();
            assert_eq!(ends, Vec::from_iter(logs.iter().map(Log::len)), "seed {seed}");
            for (index, &(event, _)) in delivered.iter().enumerate().filter(|(_, (_, part))| *part == "event") {
                assert!(delivered[..index].iter().all(|&(stamp, part)| stamp <= event || is_own(&logs, stamp, part)));
                assert!(delivered[index..].iter().all(|&(stamp, _)| stamp >= event), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_late_message_is_dropped_only_if_its_own_sink_has_begun_again() {
        let stamp = |session, sequence| Stamp { epoch: 1, session, sequence };
        let mut lane = Lane::new("shop", Bookmark { partition: 0, offset: 0, progress: Progress::default() });
        lane.meet(0, stamp(5, 2), ("end 1", b"kafka")).unwrap();
        lane.meet(1, stamp(6, 2), ("end 1", b"kafka")).unwrap();
        assert_eq!([None, Some(&b"kafka"[..])].map(|sink| lane.is_new(stamp(5, 3), sink)), [Ok(false); 2]);
        assert_eq!(lane.is_new(stamp(6, 1), Some(b"other")), Err(SECOND_SINK));
        lane.meet(2, stamp(7, 2), ("end 1", b"other")).unwrap();
        assert_eq!([6, 7].map(|session| lane.is_new(stamp(session, 3), None)), [Err(SECOND_SINK), Ok(true)]);
    }

    /// A new owner of partition 0 repeats its later rows after the event.
    fn is_own(logs: &[Log], stamp: Stamp, part: &'static str) -> bool {
        logs[0].contains(&(stamp, part))
    }
}
